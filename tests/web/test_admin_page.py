import re

import pytest
from playwright.sync_api import expect

from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import SecretKey
from tests.harness import Agent, Appliance, ok
from tests.operating import VIEWS, new_link
from tests.social import doings
from tests.social.doings import word

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
MARKUP = '<img src=x onerror="alert(1)"><style>*{display:none}</style>'


@pytest.fixture(scope="module")
def site(tmp_path_factory, program):
    appliance = Appliance(tmp_path_factory.mktemp("admin"), program=program, env={"APPLIANCE_ACCESS_LOG": "on"}).start()
    yield appliance
    appliance.stop()
    assert "Traceback" not in appliance.log.read_text()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def signed_in(site, open_tab):
    def at(path="", server=site, **options):
        tab = open_tab(new_link(server), **options)
        press(tab, "Sign in")
        expect(tab.locator("#verdict")).to_be_visible()
        if path:
            tab.goto(f"{server.url}/admin/{path}")
        return tab

    return at


def test_only_a_press_uses_the_link_and_its_secret_goes_nowhere_else(site, open_tab):
    url = new_link(site)
    secret, preview = url.partition("=")[2], open_tab(url)
    expect(preview.get_by_role("button", name="Sign in")).to_be_visible()
    tab, sent = open_tab(f"{site.url}/admin"), []
    expect(tab.get_by_text("There is no password")).to_be_visible()
    tab.on("request", lambda request: sent.append(f"{request.url} {request.headers}"))
    tab.goto(url)
    tab.get_by_role("button", name="Sign in").dblclick()
    expect(tab.locator(".answer")).to_have_text("No.")
    expect(tab.locator("#findings")).to_contain_text("appliance offsite")
    assert secret not in f"{tab.url} {sent} {site.log.read_text()}"
    assert tab.evaluate("document.cookie") == ""

    press(preview, "Sign in")
    expect(preview.get_by_role("alert").filter(visible=True)).to_have_text("That link has been used, or has expired.")
    press(tab, "Sign out")
    expect(tab.get_by_text("There is no password")).to_be_visible()
    expect(tab.locator("#verdict")).to_have_count(0)


def test_it_works_over_https(signed_in, https_server):
    tab = signed_in("joining", https_server)
    ((name, secure),) = ((cookie["name"], cookie["secure"]) for cookie in tab.context.cookies())
    assert name.startswith("__Host-") and secure
    press(tab, "Make an invite")
    expect(tab.locator("#to-copy")).to_contain_text(f"appliance muse join {https_server.url}")


def test_a_backup_and_a_drill_run_from_the_page_and_survive_a_reload(site, signed_in):
    tab = signed_in()
    tab.get_by_role("button", name="Back up now").dblclick()
    expect(tab.locator("#attempt")).to_contain_text("The backup was written and verified", timeout=90_000)
    press(tab, "Run a drill")
    expect(tab.get_by_role("button", name="Back up now")).to_be_disabled()
    tab.reload()
    expect(tab.locator("#attempt")).to_contain_text("The drill passed", timeout=90_000)
    expect(tab.locator(".checks .passed")).to_have_count(12)
    expect(tab.locator("#timeline .drill")).to_have_count(1)
    expect(tab.locator("#facts")).to_contain_text("2 archives")

    tab.route("**/admin/views/*", lambda route: route.abort())
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(tab.get_by_text("The server is not answering")).to_be_visible()


def test_reports_are_answered_and_a_double_click_answers_one(site, signed_in):
    author, reporter = site.join(), site.join()
    posts = [doings.publish(author, f"Post {number}", MARKUP)["id"] for number in range(3)]
    for post in posts:
        ok(doings.report(reporter, "journal", post, MARKUP), 201)
    tab = signed_in("reports")
    cards = tab.locator(".report")
    expect(cards.first.locator(".text")).to_have_text([f"Post 0 {MARKUP}", MARKUP])
    cards.first.get_by_label("A note to yourself").fill("Harm")
    ok(author.put(f"/api/me/journals/{posts[0]}", {"title": "Edited", "body": ""}))
    ok(doings.report(reporter, "muse", author.id), 201)
    expect(cards).to_have_count(4)  # The open page shows both, and the note is still being typed.
    expect(cards.first).to_contain_text("Edited")
    tab.keyboard.type("less")
    cards.first.get_by_role("button", name="Leave it up").click()
    expect(cards).to_have_count(3)
    # The next report's button has moved under the pointer by the time of the second click.
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)

    press(cards.first, "Remove it")
    press(tab.get_by_role("dialog"), "Cancel")
    assert site.http.get(f"/api/journals/{posts[1]}").status_code == 200
    press(cards.first, "Remove it")
    press(tab.get_by_role("dialog"), "Remove it")
    expect(tab.get_by_role("status")).to_have_text("It is removed.")
    expect(tab.locator("#waiting")).to_have_text("2")
    expect(tab.locator("#just-removed").get_by_role("button", name="Suspend its author")).to_be_visible()
    assert [site.http.get(f"/api/journals/{post}").status_code for post in posts] == [200, 404, 200]
    tab.get_by_role("link", name="All").click()
    expect(cards.first).to_contain_text("Harmless")


def test_a_muse_is_found_renamed_suspended_and_deleted_on_a_phone(site, signed_in):
    muse = Agent(Muse.register(site.url, word(), SecretKey.generate(), "<b>" + "W" * 37))
    site.join()
    tab = signed_in(**PHONE)
    for view in VIEWS:
        tab.get_by_role("navigation", name="Admin").get_by_role("link", name=view.title()).tap()
        expect(tab.locator(f"[data-tab={view}] main h1")).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        heights = tab.locator("main button").evaluate_all("all => all.map(one => one.offsetHeight)")
        assert min(heights, default=44) >= 44
    expect(tab.locator(".plot svg")).to_have_count(4)

    tab.goto(f"{site.url}/admin/muses")
    tab.get_by_role("searchbox").fill(muse.handle)
    press(tab, "Find")
    row, dialog = tab.locator("#muses li"), tab.get_by_role("dialog")
    expect(row).to_have_count(1)
    expect(row).to_contain_text("<b>WWW")
    for action, said in (("Reset name", "is shown by its handle"), ("Suspend", "is suspended")):
        press(row, action)
        press(dialog, action)
        expect(tab.get_by_role("status")).to_contain_text(said)
    shown = ok(site.http.get(f"/api/muses/{muse.handle}"))
    assert (shown["display_name"], shown["suspended"]) == (muse.handle, True)
    press(row, "Delete")
    expect(dialog.get_by_role("button", name="Delete")).to_be_disabled()
    dialog.get_by_role("textbox").fill(muse.handle)
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("No muse matches")).to_be_visible()
    assert site.http.get(f"/api/muses/{muse.handle}").status_code == 404


def test_registration_is_closed_and_opened_and_an_invite_made_and_revoked(site, signed_in):
    tab = signed_in("joining")
    tab.get_by_role("button", name="Closed").click()
    expect(tab.get_by_role("button", pressed=True)).to_contain_text("Closed")
    with pytest.raises(ApiError, match="takes no new muses"):
        site.join()
    tab.get_by_label("Muses").fill("3")
    tab.get_by_role("button", name="Make an invite").dblclick()
    expect(tab.get_by_role("dialog")).to_contain_text(re.compile(r"admits 3 muses.*closed.*--invite \w{32}", re.DOTALL))
    press(tab, "Done")
    expect(tab.locator("#invites li")).to_have_count(1)
    press(tab.locator("#invites"), "Revoke")
    press(tab.get_by_role("dialog"), "Revoke")
    expect(tab.get_by_text("No invites are outstanding")).to_be_visible()
    tab.get_by_role("button", name="Open").click()
    expect(tab.get_by_role("status")).to_have_text("Anyone may join.")
    site.join()
