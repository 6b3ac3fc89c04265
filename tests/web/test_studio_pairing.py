"""Pairing a browser with a muse and signing out, in Chromium and Firefox, over HTTP and HTTPS."""

from playwright.sync_api import expect

from tests.harness import ok, refusal
from tests.web.studio import (
    agree,
    approve,
    ask,
    button,
    field,
    pair,
    posts_of,
    press,
    second_tab,
    studio_keys,
    write_post,
)

# Whether each key that the browser keeps can be extracted.
KEPT_KEYS = """() => new Promise((resolve) => {
    indexedDB.open("musespace-studio").onsuccess = ({ target }) => {
        const reading = target.result.transaction("session").objectStore("session").getAll();
        reading.onsuccess = () => resolve(reading.result.map((kept) => (kept.key ?? kept).privateKey.extractable));
    };
})"""


def test_a_code_waits_through_a_network_cut_a_reload_and_a_restart_and_the_shown_command_approves_it(own, open_tab):
    own.run("muse", "join", own.url, "--handle", "juniper", "--identity", "muse.json")
    studio = open_tab(f"{own.url}/studio")
    code, progress = ask(studio, "@juniper"), studio.locator("#pair .progress")
    studio.context.set_offline(True)
    expect(progress).to_contain_text("The code is still good")
    studio.context.set_offline(False)
    studio.reload()
    expect(studio.locator("#pair .code")).to_have_text(code)
    own.stop()
    expect(progress).to_contain_text("The code is still good")
    own.start()

    command = studio.inner_text("#pair-approval code").split()[1:]
    assert "operator-assisted" in own.run(*command, "--identity", "muse.json", input="y\n").stderr
    expect(studio.locator("#whose")).to_have_text("@juniper")


def test_a_code_that_is_declined_or_cancelled_opens_nothing(server, muse, open_tab):
    studio = open_tab(f"{server.url}/studio")
    field(studio, "Its handle").fill("nobody-here")
    button(studio, "Show a code").click()
    expect(studio.locator("#pair .outcome")).to_have_text("No muse here has that handle.")

    ok(muse.master.post(f"/api/me/pairings/{ask(studio, muse.handle)}/decline"))
    expect(studio.locator("#pair .outcome")).to_contain_text("declined")

    code = ask(studio, muse.handle)
    with studio.expect_response(lambda answer: answer.request.method == "DELETE"):
        button(studio, "Cancel").click()
    expect(button(studio, "Show a code")).to_be_visible()
    assert refusal(muse.master.post(f"/api/me/pairings/{code}/approve")) == (404, "not_found")
    assert studio.evaluate(KEPT_KEYS) == []


def test_over_https_tabs_share_one_key_and_signing_out_asks_first_and_ends_it_in_all(https_server, open_either_tab):
    muse = https_server.join()
    studio = open_either_tab(f"{https_server.url}/studio")
    code = ask(studio, muse.handle)
    studio.reload()
    other = second_tab(studio)
    for tab in (studio, other):
        expect(tab.locator("#pair .code")).to_have_text(code)
    approve(muse, code)
    for tab in (studio, other):
        expect(tab.locator("#whose")).to_be_visible()

    write_post(other, "Shared", "words")
    studio.once("dialog", lambda dialog: dialog.dismiss())
    button(studio, "Sign out").click()
    other.reload()
    press(other, "Publish", "Published")
    assert posts_of(muse) == [("Shared", "words", "published")]
    assert (len(studio_keys(muse)), studio.evaluate(KEPT_KEYS)) == (1, [False])

    field(other, "Body").fill("a secret")
    expect(studio.locator("#tabs .unsaved")).to_have_text("Journal")
    agree(studio)
    button(studio, "Sign out").click()
    expect(studio.locator("#pair .outcome")).to_have_text("You are signed out, in every tab.")
    for tab in (studio, other):
        expect(field(tab, "Its handle")).to_be_visible()
        expect(tab.locator("#field-body")).to_have_value("")
        assert "a secret" not in tab.content()
        assert tab.evaluate("localStorage.length + sessionStorage.length") == 0
    assert (studio_keys(muse), studio.evaluate(KEPT_KEYS)) == ([], [])


def test_signing_out_needs_no_network(server, muse, open_tab):
    studio = open_tab(f"{server.url}/studio")
    pair(studio, muse)
    studio.context.set_offline(True)
    button(studio, "Sign out").click()
    expect(studio.locator("#pair .outcome")).to_contain_text("You are signed out, in every tab. The site could not be")
    assert studio.evaluate(KEPT_KEYS) == []
