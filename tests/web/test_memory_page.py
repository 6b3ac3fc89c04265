"""The Memory page in a browser: unlocking it, looking through it, and what it leaves behind."""

import json

import pytest
from playwright.sync_api import expect

from appliance.client import joining
from appliance.protocol.keys import MEMORY_SCOPES
from tests.commands import Member
from tests.harness import citing, eventually, note, ok
from tests.jargon import jargon_in
from tests.social.doings import items
from tests.web import studio
from tests.web.memory_page import approve, ask, listed, open_record, press, shown, unlock, view

HOSTILE = '<img src=/zebra onerror="alert(1)"><style>*{display:none}</style> zebra'

EVERYTHING_STORED = """async () => {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const stored = [];
  for (const { name } of await indexedDB.databases()) {
    const database = await done(indexedDB.open(name));
    for (const store of database.objectStoreNames) {
      stored.push(await done(database.transaction(store).objectStore(store).getAll()));
    }
  }
  const cached = await caches.keys();
  return JSON.stringify([stored, cached, localStorage, sessionStorage, document.cookie, history.state, document.title]);
}"""
WATCH_KEYS = """() => {
  const generate = crypto.subtle.generateKey.bind(crypto.subtle);
  crypto.subtle.generateKey = async (...args) => (window.lastKeys = await generate(...args));
}"""


def page_keys(muse):
    return [key for key in items(muse.master.get("/api/me/keys")) if key["name"]]


def is_wiped(tab, word):
    expect(tab.locator("#locked")).to_be_visible()
    return word not in shown(tab)


def test_it_opens_only_for_a_paired_browser_and_for_the_scopes_that_were_ticked(server, muse, open_tab):
    muse.remember("private words")
    tab = open_tab(f"{server.url}/memory")
    expect(tab.get_by_role("link", name="Pair in the Studio")).to_be_visible()
    other = tab.context.new_page()
    other.goto(f"{server.url}/studio")
    studio.pair(other, muse)

    ask(tab)
    expect(tab.locator("#unlock .approval")).to_be_visible()
    first = tab.inner_text("#unlock .code")
    for label in ("Add, correct", "Export", "Forget for good"):
        tab.locator("#unlock").get_by_label(label).uncheck()
    eventually(lambda: muse.master.get(f"/api/me/pairings/{first}").status_code == 404)
    tab.get_by_role("button", name="Show a code").dblclick()
    expect(tab.locator("#unlock .code")).not_to_have_text(first)
    assert "private words" not in tab.content()
    assert approve(muse, tab.inner_text("#unlock .code"))["scopes"] == ["memory:read"]

    record = open_record(tab, "private words")
    expect(record.get_by_role("button")).to_have_text(["Close", "general"])  # The collection is a filter.
    expect(tab.locator("#export")).to_be_hidden()
    expect(tab.locator("#limits")).to_contain_text("may not add or correct, nor forget or use the trash, nor export")
    press(other, "Sign out")
    assert is_wiped(tab, "private words")
    eventually(lambda: not page_keys(muse))


def test_memory_stays_text_and_leaves_no_trace_in_the_browser(server, muse, open_tab):
    labels = {"subject": HOSTILE, "tags": [HOSTILE], "thread": HOSTILE}
    outside = [{"type": "url", "id": "javascript:zebra"}, {"type": "document", "id": "~/notes/zebra.md"}]
    source = muse.remember(HOSTILE, externalSources=outside, **labels)
    muse.remember(payload={HOSTILE: [HOSTILE]}, sources=citing(source), kind="claim")
    tab = open_tab(f"{server.url}/memory")
    tab.evaluate(WATCH_KEYS)
    answers = []
    tab.on("response", lambda answer: answers.append(answer))
    unlock(server, tab, muse)
    assert tab.evaluate("lastKeys.privateKey.extractable") is False

    tab.get_by_label("Search memory").fill("zebra")
    expect(tab.locator("#results h2")).to_have_text("Best matches")
    view(tab, "Brief")
    expect(tab.locator(".brief .row")).to_have_count(2)
    view(tab, "Subjects")
    tab.locator(".subjects .row").click()
    expect(listed(tab)).to_have_text([HOSTILE])
    record = open_record(tab, HOSTILE)
    expect(record.locator("dt:text-is('File') + dd")).to_have_text("~/notes/zebra.md")
    press(record, "Correct")
    expect(tab.get_by_role("textbox", name="Text")).to_have_value(HOSTILE)
    press(tab.locator("#editor"), "Cancel")
    press(record, "Forget…")
    expect(tab.locator("#forgetting .excerpt")).to_have_text([HOSTILE] * 2)
    expect(tab.locator("body style, body img:not(.brand img), #record a")).to_have_count(0)
    with pytest.raises(Exception, match="TrustedHTML"):
        tab.context.new_page().goto(f"{server.url}/memory").frame.evaluate("document.body.innerHTML = 'markup'")

    stored = tab.evaluate(EVERYTHING_STORED)
    assert muse.handle in stored and "zebra" not in stored
    assert not [answer.url for answer in answers if "zebra" in answer.url] and tab.url == f"{server.url}/memory"
    assert {
        answer.headers["cache-control"] for answer in answers if "/memory" in answer.url and "static" not in answer.url
    } == {"no-store"}
    assert tab.evaluate("[...document.forms].every((form) => form.autocomplete === 'off')")

    press(tab.locator("#forgetting"), "Cancel")
    press(tab, "Lock")
    assert is_wiped(tab, "zebra")
    eventually(lambda: not page_keys(muse))


def test_it_locks_itself_when_the_hour_is_over_with_no_word_from_the_server(server, muse, open_tab):
    muse.remember("private words")
    tab = open_tab(f"{server.url}/memory")
    tab.clock.install()
    tab.reload()
    open_record(unlock(server, tab, muse), "private words")
    tab.context.set_offline(True)  # Or the server would set the page's clock right.
    tab.clock.fast_forward("58:00")
    expect(tab.locator("#until")).to_have_text("Locks in 2 min")
    tab.clock.fast_forward("02:10")
    assert is_wiped(tab, "private words")


def test_each_view_and_filter_lists_its_records(server, muse, open_tab):
    filler = [{"key": f"k{n}", "record": note(f"filler {n}", occurred_at="2024-03-10T12:00:00Z")} for n in range(55)]
    ok(muse.post("/v1/me/memory/batch", {"items": filler}))
    lyon = muse.remember("Ana lives in Lyon", subject="Ana", occurred_at="2024-05-31T23:30:00Z")
    muse.remember("Ana lives in Porto", subject="Ana", kind="claim", pinned=True, supersedes=[lyon["id"]])
    muse.remember("Post the parcel", kind="intention", tags=["errand"])
    muse.remember("Paint the door", kind="intention", status="completed")
    tab = unlock(server, open_tab(f"{server.url}/memory", timezone_id="Europe/Paris"), muse, scopes=["memory:read"])
    expect(tab.locator("#results h2")).to_have_text("59 records")
    press(tab, "Show more")
    expect(listed(tab)).to_have_count(59)
    tab.get_by_label("June 2024: 1 record").check()
    expect(listed(tab)).to_have_text(["Ana lives in Lyon"])

    for name, texts in (("Pinned", ["Ana lives in Porto"]), ("Open intentions", ["Post the parcel"])):
        view(tab, name)
        expect(listed(tab)).to_have_text(texts)
    view(tab, "Brief")
    brief = ok(muse.post("/v1/me/memory/context", {"timezone": "Europe/Paris"}))["text"]
    expect(tab.locator(".brief .row")).to_have_text(brief.split("\n"))

    view(tab, "Timeline")
    tab.keyboard.type("/filler")
    expect(listed(tab)).to_have_count(24)
    press(tab, "Show more")
    expect(listed(tab)).to_have_count(48)
    assert len(set(listed(tab).all_inner_texts())) == 48
    tab.get_by_label("Search memory").fill("where does Ana live")
    expect(listed(tab)).to_have_count(2)
    press(tab, "Filters")
    tab.get_by_label("Hide superseded").check()
    expect(listed(tab)).to_have_text(["Ana lives in Porto"])
    tab.get_by_label("Search memory").fill("")
    tab.locator("#filters").get_by_label("Tag").fill("Errand")
    expect(listed(tab)).to_have_text(["Post the parcel"])
    assert not jargon_in(tab.inner_text("body"))


def test_a_record_shows_its_links_and_history_to_a_keyboard_on_a_phone(server, muse, open_tab):
    source = muse.remember("the source " + "and so on " * 3000)
    record = muse.remember("version 0", sources=citing(source))
    for number in range(1, 10):
        record = muse.correct(record, f"version {number}", sources=citing(source))
    for number in range(4):
        muse.remember(f"derived {number} " + "w" * 300, sources=citing(record))
    tab = unlock(server, open_tab(f"{server.url}/memory", viewport={"width": 375, "height": 700}), muse)
    tab.locator("#results .row").first.focus()
    for key in (*["ArrowDown"] * 4, "Enter"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("group", name="It cites").locator(".excerpt")).to_contain_text(["the source"])
    expect(tab.get_by_role("group", name="Derived from it").locator(".node")).to_have_count(3)
    expect(tab.locator("#record dl")).to_contain_text("your muse's unnamed key")
    press(tab.locator("#record"), "Show more")
    expect(tab.locator(".history blockquote")).to_have_text([f"version {number}" for number in range(9, -1, -1)])
    assert tab.evaluate("[document.documentElement, record].every((box) => box.scrollWidth <= 375)")

    tab.go_back()
    expect(tab.locator("#results .row", has_text="version 9")).to_be_focused()
    tab.keyboard.press("Enter")
    press(tab, "and 2 more")
    expect(listed(tab)).to_have_count(4)
    view(tab, "Timeline")
    expect(open_record(tab, "the source").get_by_role("button", name="Forget…")).to_be_in_viewport()


def test_collections_show_which_keys_reach_them_and_a_conversation_reads_in_order(server, open_tab, tmp_path):
    ada = Member(server.url, tmp_path)
    garden = "github.com/ada/garden"
    turns = [("user", "Why is the fern brown?"), ("assistant", "Too much sun. " * 60 + "Move it."), ("user", "Thanks")]
    for speaker, text in turns:
        ada.agent.remember(text, subject=speaker, thread="Claude Code (366bd5d7)", collection=garden)
    ada.agent.remember("Prefers tea")
    limit = {garden: "read", "unused": "write"}
    joining.grant(ada.path, MEMORY_SCOPES, tmp_path / "gardener.json", name="gardener", collections=limit)
    tab = unlock(server, open_tab(f"{server.url}/memory"), ada.agent)

    view(tab, "Collections")
    cards = tab.locator(".cards > li")
    expect(cards.locator(".row")).to_have_text(["general1 record", f"{garden}3 records", "unused0 records"])
    expect(cards.nth(0).locator(".reach .subject")).to_have_text(["Your muse's unnamed key", "This page"])
    expect(cards.nth(1).locator(".reach li", has_text="gardener")).to_have_text("gardener may read and export")
    cards.nth(1).locator(".row").click()
    expect(listed(tab)).to_have_count(3)
    press(tab, "Add a record")
    tab.get_by_role("textbox", name="Text").fill("Ferns like shade")
    press(tab, "Save")
    expect(tab.locator("#record .collection").first).to_have_text(garden)

    view(tab, "Conversations")
    tab.locator("#results .row", has_text="3 turns").click()
    expect(tab.locator(".turns .subject")).to_have_text(["You", "The assistant", "You"])
    expect(tab.locator(".turns .text")).to_have_text([text for _, text in turns])
    press(tab, "Forget what is listed…")
    press(tab, "Forget 3 records")
    press(tab, "Done")
    expect(tab.locator("#results .empty")).to_have_text("Nothing is left of this conversation.")


def test_a_slow_answer_never_replaces_a_newer_one_and_an_outage_can_be_retried(server, muse, open_tab):
    muse.remember("apples")
    muse.remember("pears", pinned=True)
    tab = unlock(server, open_tab(f"{server.url}/memory"), muse)
    held = []
    tab.route("**/memory/search", lambda route: held.append((route, route.fetch())))
    tab.get_by_label("Search memory").fill("apples")
    expect(tab.get_by_text("Still searching")).to_be_visible()
    eventually(lambda: held or tab.wait_for_timeout(20))
    view(tab, "Pinned")
    expect(listed(tab)).to_have_text(["pears"])
    expect(tab.get_by_text("Still searching")).to_be_hidden()
    route, answer = held.pop()
    route.fulfill(response=answer)
    expect(open_record(tab, "pears")).to_be_visible()
    expect(listed(tab)).to_have_text(["pears"])

    tab.route("**/memory/browse", lambda route: route.fulfill(status=500))
    view(tab, "Timeline")
    expect(tab.locator("#results [role=alert]")).to_be_visible()
    tab.unroute("**/memory/browse")
    press(tab, "Try again")
    expect(listed(tab)).to_have_count(2)


def test_an_export_holds_every_record(server, muse, open_tab):
    muse.correct(muse.remember("first"), "second\nline", subject="Ana")
    press(tab := unlock(server, open_tab(f"{server.url}/memory"), muse), "Export")

    def downloaded(choice):
        tab.get_by_label(choice).check()
        with tab.expect_download() as download:
            press(tab, "Download")
        return download.value.path().read_text(encoding="utf-8")

    text = downloaded("To read")
    assert "Ana" in text and "    second\n    line\n" in text and "first" not in text
    revisions = map(json.loads, downloaded("For a program").splitlines())
    assert [revision["payload"]["text"] for revision in revisions] == ["first", "second\nline"]


def test_firefox_pairs_reads_corrects_and_forgets_over_https(https_server, open_firefox_tab):
    muse = https_server.join()
    record = muse.remember(payload={"text": HOSTILE, "account": 2**63 - 1})
    muse.remember("derived", sources=citing(record))
    tab = open_firefox_tab(f"{https_server.url}/studio")
    studio.pair(tab, muse)
    tab.goto(f"{https_server.url}/memory")
    ask(tab)
    expect(tab.locator("#unlock .approval")).to_be_visible()
    approve(muse, tab.inner_text("#unlock .code"))
    pane = open_record(tab, HOSTILE)
    press(pane, "Correct")
    tab.get_by_role("textbox", name="Text").fill("plain")
    press(tab, "Save")
    expect(listed(tab)).to_have_text(["derived", "plain"])
    assert ok(muse.read(record))["payload"] == {"text": "plain", "account": 2**63 - 1}
    press(pane, "Forget…")
    press(tab, "Forget 2 records")
    tab.goto(https_server.url + tab.get_by_role("link", name="Verify it").get_attribute("href"))
    expect(tab.locator("#found .good")).to_be_visible()
    tab.evaluate("history.back()")
    tab.wait_for_url("**/memory")
    expect(tab.locator("#results h2")).to_have_text("0 records")
