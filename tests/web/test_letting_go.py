"""Both of the owner's pages open from a link, and let go of everything when their key ends."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from playwright.sync_api import expect

from appliance.protocol.encoding import unb64
from tests.commands import Member
from tests.harness import eventually, ok
from tests.identity.page_links import PageLink
from tests.identity.test_pairing import studio_of
from tests.social.doings import publish
from tests.web.memory_page import listed, open_record, shown, unlock
from tests.web.studio import (
    agree,
    button,
    expire,
    field,
    hurry,
    open_post,
    pair,
    posts_of,
    press,
    second_tab,
    status,
    studio_keys,
    write_post,
)
from tests.web.test_memory_page import EVERYTHING_STORED

STORED = "JSON.stringify([localStorage, sessionStorage])"


def drafts_kept(tab, muse):
    """How many. They are encrypted, so looking for their words would always fail."""
    return sum(muse.id in name for name in tab.evaluate("Object.keys(localStorage)"))


def type_into(tab, control, text):
    """As a person does, so that Undo knows of it."""
    control.click()
    tab.keyboard.insert_text(text)


def undo_and_redo(tab, control):
    """All that the page shows on the way."""
    control.click()
    seen = ""
    for keys in ["Control+z"] * 3 + ["Control+Shift+z"] * 3:
        tab.keyboard.press(keys)
        seen += shown(tab)
    return seen


def test_the_printed_link_opens_memory_once_and_a_reload_needs_nothing_more(server, open_tab, tmp_path):
    ada = Member(server.url, tmp_path)
    ada.agent.remember("private words")
    url = ada.text("open", "--print").strip()
    tab = open_tab(f"{server.url}/report/sent")
    sent = []
    tab.on("request", lambda request: sent.append(f"{request.url.partition('#')[0]} {request.post_data}"))
    tab.route("**/use", lambda route: (route.fetch(), route.abort()), times=1)
    tab.goto(url)
    expect(open_record(tab, "private words").get_by_role("button", name="Forget…")).to_be_visible()
    assert tab.url == f"{server.url}/memory" and url.rpartition("=")[2] not in str(sent)
    tab.reload()
    expect(listed(tab)).to_have_text(["private words"])
    expect(open_tab(url).locator("#unlock .outcome")).to_contain_text("That link has been used")

    studio = tab.context.new_page()
    studio.goto(ada.text("open", "studio", "--print").strip())
    expect(status(studio)).to_have_text("This home is not published.")
    studio.wait_for_url(f"{server.url}/studio")
    assert len(studio_keys(ada.agent)) == 1
    expect(listed(tab)).to_have_text(["private words"])


def test_the_command_opens_a_real_browser_by_a_private_file_and_then_removes_it(server, browser, tmp_path, monkeypatch):
    ada = Member(server.url, tmp_path)
    ada.agent.remember("private words")
    asked = tmp_path / "asked"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BROWSER", f"""sh -c 'echo "$0" > {asked}'""")
    with ThreadPoolExecutor() as pool, browser.new_context() as context:
        opening = pool.submit(ada.text, "open")
        tab = context.new_page()
        tab.goto(eventually(lambda: asked.exists() and asked.read_text().strip()), wait_until="commit")
        expect(listed(tab)).to_have_text(["private words"])
        assert opening.result(20) == "The Memory page is open in your browser.\n"
    assert not list(tmp_path.glob("*.html"))


def test_a_revocation_empties_every_idle_tab_within_ten_seconds_and_undo_brings_nothing_back(server, open_either_tab):
    muse, stranger = server.join(), server.join()
    muse.remember("zebra remembered")
    memory = unlock(server, open_either_tab(f"{server.url}/memory"), muse)
    studio = memory.context.new_page()
    studio.goto(f"{server.url}/studio")
    button(studio, "Owner console").click()
    studio.locator("[name=keyName]").fill("zebra's key")
    button(studio, "Journal").click()
    type_into(studio, field(studio, "Body"), "zebra unpublished")
    memory.bring_to_front()
    type_into(memory, memory.get_by_label("Search memory"), "zebra")
    button(open_record(memory, "zebra remembered"), "Correct").click()
    type_into(memory, memory.get_by_role("textbox", name="Text"), " and a zebra corrected")
    assert drafts_kept(studio, muse) == 1

    studio_key = studio_keys(muse)[0]
    deadline = time.monotonic() + 10  # From before the revocation, which holds before it is answered.
    ok(muse.master.delete(f"/api/me/keys/{studio_key}"))
    expect(memory.locator("#locked")).to_be_visible(timeout=10_000)
    expect(studio.locator("#pair .outcome")).to_contain_text("revoked", timeout=10_000)
    for tab in (memory, studio):
        assert "zebra" not in shown(tab) + tab.evaluate(STORED) and not drafts_kept(tab, muse)
    assert time.monotonic() < deadline

    unlock(server, memory, stranger)
    assert "zebra" not in undo_and_redo(memory, memory.get_by_label("Search memory"))
    studio.bring_to_front()
    button(studio, "Journal").click()
    assert "zebra" not in undo_and_redo(studio, field(studio, "Body"))
    type_into(studio, field(studio, "Body"), "okapi, in one post")
    button(studio, "New post").click()
    assert "okapi" not in undo_and_redo(studio, field(studio, "Body"))


def test_a_rotation_while_the_browser_was_away_leaves_nothing_and_another_muses_link_asks_first(
    server, open_tab, tmp_path
):
    ada, bea = Member(server.url, tmp_path), server.join()
    studio = open_tab(PageLink(server, bea, scopes=()).url)
    field(studio, "Mood").fill("zebra of bea's")
    for answer, handle in (("dismiss", bea.handle), ("accept", ada.handle)):
        with studio.expect_event("dialog", lambda question, answer=answer: getattr(question, answer)() or True):
            studio.evaluate("(url) => setTimeout(() => location.assign(url))", PageLink(server, ada.agent, ()).url)
        expect(studio.locator("#whose")).to_have_text(f"@{handle}")
    assert studio_keys(bea) == [] and "zebra" not in shown(studio) and not drafts_kept(studio, bea)

    field(studio, "Mood").fill("zebra of ada's")
    eventually(lambda: drafts_kept(studio, ada.agent))
    studio.goto(f"{server.url}/report/sent")
    ada.run("rotate")
    studio.goto(f"{server.url}/memory")
    expect(studio.locator("#unpaired")).to_be_visible()
    assert not drafts_kept(studio, ada.agent)


def test_memory_is_hidden_while_the_site_is_out_of_reach_and_locking_one_tab_locks_all(server, muse, open_tab):
    muse.remember("private words")
    tab = open_tab(f"{server.url}/memory")
    tab.clock.install()
    tab.reload()
    button(open_record(unlock(server, tab, muse), "private words"), "Correct").click()
    tab.get_by_role("textbox", name="Text").fill("half written")
    tab.context.set_offline(True)
    tab.clock.fast_forward(10_000)
    expect(tab.locator("#out-of-reach")).to_be_visible()
    assert "private words" not in shown(tab) and "half written" not in shown(tab)
    tab.context.set_offline(False)
    expect(tab.get_by_role("textbox", name="Text")).to_have_value("half written")

    button(second_tab(tab), "Lock").click()
    expect(tab.locator("#unlock .outcome")).to_contain_text("locked in another tab")
    assert "private words" not in shown(tab)
    assert "half written" not in shown(unlock(server, tab, muse))


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_what_waited_for_a_key_that_ended_is_never_done_and_only_an_expiry_keeps_the_text(server, open_tab, ending):
    muse = server.join()
    publish(muse, "Old", "stays")
    studio = open_tab(PageLink(server, muse, scopes=()).url)
    open_post(studio, "Old")
    studio.context.set_offline(True)
    agree(studio)
    press(studio, "Delete", "Deleting…")
    write_post(studio, "New", "unpublished words")
    press(studio, "Publish", "Publishing…")
    if ending == "revoked":
        ok(muse.master.delete(f"/api/me/keys/{studio_keys(muse)[0]}"))
    else:
        expire(server, muse, "studio")
    studio.context.set_offline(False)
    hurry(studio)
    expect(studio.locator("#pair .outcome")).to_contain_text(ending)
    assert "unpublished words" not in shown(studio) + studio.evaluate(STORED)
    assert bool(drafts_kept(studio, muse)) == (ending == "expired")

    pair(studio, muse)
    button(studio, "Journal").click()
    expect(status(studio)).to_contain_text("Unsaved changes" if ending == "expired" else "A new post.")
    expect(studio.locator("#posts .meta")).to_have_text(["published"])
    assert posts_of(muse) == [("Old", "stays", "published")]


def test_a_draft_opens_only_with_a_key_that_the_server_gives_to_that_muses_studio(server, open_tab):
    muse, stranger = server.join(), server.join()
    keys = [ok(studio_of(server, one).get("/api/me"))["draft_key"] for one in (muse, muse, stranger)]
    assert keys[0] == keys[1] != keys[2]
    assert not any("draft_key" in ok(other.get("/api/me")) for other in (muse, muse.master))

    studio = open_tab(PageLink(server, muse, scopes=()).url)
    field(studio, "Mood").fill("zebra")
    eventually(lambda: drafts_kept(studio, muse))
    ((name, kept),) = ((name, json.loads(text)) for name, text in studio.evaluate("Object.entries(localStorage)"))
    plain = json.loads(AESGCM(unb64(keys[0], 32)).decrypt(unb64(kept["nonce"], 12), unb64(kept["sealed"]), None))
    assert plain["draft"]["text"]["mood"] == "zebra"
    assert not any(secret in studio.evaluate(EVERYTHING_STORED) for secret in ("zebra", keys[0]))

    # As 0.2.0 kept it, beside one that is damaged.
    former = {name: json.dumps({"owner": kept["owner"], **plain}), f"{name}2": json.dumps(kept | {"sealed": "AAAA"})}
    studio.evaluate("(entries) => Object.assign(localStorage, entries)", former)
    studio.reload()
    expect(field(studio, "Mood")).to_have_value("zebra")
    eventually(lambda: "zebra" not in studio.evaluate(STORED))


def test_a_paragraph_that_opens_with_a_latin_name_keeps_its_direction_on_both_pages(server, open_tab):
    muse, persian = server.join(), "Python یک زبان برنامه نویسی است"
    muse.remember(f"{persian}\nAn English line", subject="Ada و دوستان او")
    tab = unlock(server, open_tab(f"{server.url}/memory"), muse)
    expect(tab.locator("#results .subject")).to_have_css("direction", "rtl")
    record = open_record(tab, "Python")
    for place in (tab.locator("#results"), record):
        expect(place.locator(".text > span").first).to_have_css("direction", "rtl")
        expect(place.locator(".text > span").first).to_have_text(persian)
    button(record, "Correct").click()
    text = tab.get_by_role("textbox", name="Text")
    expect(text).to_have_attribute("dir", "rtl")
    text.fill("English\nیک زبان")  # The browser's own guess is right for each line.
    expect(text).to_have_attribute("dir", "auto")

    studio = tab.context.new_page()
    studio.goto(f"{server.url}/studio")
    field(studio, "Mood").fill(persian)
    for page in (studio, second_tab(studio)):
        expect(field(page, "Mood")).to_have_css("direction", "rtl")
