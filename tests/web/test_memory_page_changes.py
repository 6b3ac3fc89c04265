"""Changing and forgetting on the Memory page, with double clicks, lost answers and a muse that writes meanwhile."""

import pytest
from playwright.sync_api import expect

from tests.harness import RECORDS, citing, note, ok
from tests.memory.search.meaning import embedded
from tests.social.doings import items
from tests.web.memory_page import listed, open_record, press, unlock, view
from tests.web.studio import expire, hurry


@pytest.fixture
def opened(server, muse, open_tab):
    return lambda: unlock(server, open_tab(f"{server.url}/memory"), muse)


def lose_answers(tab, pattern):
    """The server carries out each request, and a gateway's error comes back in place of its answer."""
    tab.route(pattern, lambda route: (route.fetch(), route.fulfill(status=500)))
    return lambda: tab.unroute(pattern)


def texts(muse):
    return [record["payload"]["text"] for record in items(muse.get(RECORDS))]


def test_a_correction_changes_only_what_was_typed_and_mends_what_it_invalidated(muse, opened):
    kept = {"thread": "t", "occurred_at": "2024-01-02T03:04:05.678901Z", "tags": ["a,b", " c"], "pinned": True}
    data = {"account": 2**63 - 1, "price": 1.0}
    source = muse.remember(payload={"text": "Lyon", **data}, externalSources=[{"type": "url", "id": "x"}], **kept)
    derived = muse.remember("two\r\nlines", sources=citing(source))
    tab = opened()
    press(open_record(tab, "Lyon"), "Correct")
    tab.get_by_role("textbox", name="Text").fill("Porto")
    tab.get_by_role("button", name="Save").dblclick()
    expect(tab.locator(".history b")).to_have_text(["Text corrected", "Written"])
    corrected = ok(muse.read(source))
    assert repr(corrected["payload"]) == repr({"text": "Porto", **data})
    assert (kept | {"externalSources": source["externalSources"]}).items() <= corrected.items()

    view(tab, "Needs correcting")
    expect(listed(tab)).to_have_count(1)
    press(open_record(tab, "lines"), "Correct")
    press(tab, "Save")
    expect(listed(tab)).to_have_count(0)
    mended = ok(muse.read(derived))
    assert (mended["state"], mended["payload"], mended["sources"]) == ("active", derived["payload"], citing(corrected))


def test_writing_outlasts_a_conflict_and_a_key_that_expires(server, muse, opened):
    record = muse.remember("first")
    tab = opened()
    press(open_record(tab, "first"), "Correct")
    tab.get_by_role("textbox", name="Text").fill("the human's")
    muse.correct(record, "the muse's", subject="Ana")
    press(tab, "Save")
    expect(tab.locator("#editor-other")).to_contain_text("the muse's")
    expect(tab.locator("#editor").get_by_label("Subject")).to_have_value("Ana")

    tab.once("dialog", lambda question: question.dismiss())
    press(tab, "Cancel")
    expect(tab.get_by_role("textbox", name="Text")).to_have_value("the human's")

    expire(server, muse, "console")
    hurry(tab)
    expect(tab.locator("#unlock .outcome")).to_contain_text("What you were writing will be there")
    assert "the muse's" not in tab.content()
    unlock(server, tab, muse)
    press(tab, "Save")
    expect(tab.locator(".history blockquote")).to_have_text(["the human's", "the muse's", "first"])
    assert ok(muse.read(record))["subject"] == "Ana"
    press(tab, "Lock")
    pane = open_record(unlock(server, tab, muse), "the human's")
    expect(pane.locator(".history > li").first).to_contain_text("by you, on the Memory page")


def test_superseding_and_pinning_each_happen_once(muse, opened):
    old = muse.remember("Lyon", kind="intention")
    tab = opened()
    pane = open_record(tab, "Lyon")
    pane.get_by_role("button", name="Pin").dblclick()
    expect(pane.get_by_role("button", name="Unpin")).to_be_focused()
    assert ok(muse.read(old))["revision"] == 2

    press(pane, "Supersede")
    tab.get_by_role("textbox", name="Text").fill("Porto")
    mend = lose_answers(tab, "**/supersede")
    press(tab, "Save")
    expect(tab.locator("#editor .outcome")).to_contain_text("did not confirm")
    mend()
    press(tab, "Save")
    expect(pane.locator(".payload")).to_have_text("Porto")
    assert texts(muse) == ["Porto", "Lyon"] and ok(muse.read(old))["superseded_at"]
    press(pane, "Mark done")
    expect(pane.locator(".history b")).to_have_text(["Marked done", "Written"])
    press(open_record(tab, "Lyon"), "Make current")
    expect(tab.locator("#views [name=intentions] .count")).to_have_text("1")


def test_a_successor_keeps_citations_and_thread_and_never_stands_beside_the_muses(muse, opened):
    kept = {"sources": citing(muse.remember("a letter")), "thread": "moving", "kind": "claim"}
    lyon = muse.remember("Lyon", **kept)
    tab = opened()
    press(open_record(tab, "Lyon"), "Supersede")
    tab.get_by_role("textbox", name="Text").fill("Porto")
    muse.remember("Nice", supersedes=[lyon["id"]], **kept)
    press(tab, "Save")
    expect(tab.locator("#editor .outcome")).to_contain_text("Your muse superseded this record meanwhile")
    expect(tab.locator("#editor-other")).to_contain_text("Nice")
    assert "Porto" not in texts(muse)
    press(tab, "Save")
    expect(tab.locator("#record .payload")).to_have_text("Porto")
    [current] = items(muse.get(f"{RECORDS}?kind=claim&superseded=false"))
    assert kept.items() <= current.items() and current["payload"] == {"text": "Porto"}


def test_a_tag_invalidates_nothing_and_a_search_says_what_it_leaves_out(muse, opened):
    source = muse.remember("Ana moved house")
    muse.remember("Ana needs a new bus pass", sources=citing(source))
    muse.remember("The anagram and the banana house")
    tab = opened()
    press(pane := open_record(tab, "moved house"), "Correct")
    tab.locator("#editor").get_by_label("Tags").fill("home")
    press(tab, "Save")
    expect(pane.locator(".history b")).to_have_text(["Tags changed", "Written"])
    tab.get_by_label("Search memory").fill("Ana")
    expect(tab.locator("#results h2")).to_have_text("Best matches")
    expect(listed(tab)).to_have_count(2)
    press(tab, "Show weaker matches")
    expect(listed(tab).last).to_contain_text("anagram")

    press(pane, "Correct")
    tab.get_by_role("textbox", name="Text").fill("Ana stayed")
    press(tab, "Save")
    expect(tab.locator("#results .notice")).to_contain_text("Search leaves out 1 record that needs correcting")
    press(tab, "Show it")
    expect(listed(tab)).to_have_text(["Ana needs a new bus pass"])


def test_an_owner_adds_a_record_and_settles_duplicates_in_one_click_each(muse, opened):
    for text in (
        "Ana lives in Lyon",
        "The dog is called Rex",
        "My dog is called Rex",
        "Bus 4 is late",
        "Bus 9 is late",
    ):
        muse.remember(text, kind="claim")
    tab = opened()
    press(tab, "Add a record")
    tab.get_by_role("textbox", name="Text").fill("Ana lives in Porto")
    mend = lose_answers(tab, "**/memory/records")
    press(tab, "Save")
    expect(tab.locator("#editor .outcome")).to_contain_text("did not confirm")
    mend()
    press(tab, "Save")
    expect(tab.locator("#record .payload")).to_have_text("Ana lives in Porto")
    view(tab, "Duplicates")
    for left, (words, choice) in enumerate(
        [("Bus", "Keep both"), ("Rex", "Keep the older"), ("Ana", "Keep the newer")]
    ):
        press(tab.locator(".cards > li", has_text=words), choice)
        expect(tab.locator(".cards > li")).to_have_count(2 - left)
    current = {record["payload"]["text"] for record in items(muse.get(f"{RECORDS}?superseded=false"))}
    assert current == {"Ana lives in Porto", "The dog is called Rex", "Bus 4 is late", "Bus 9 is late"}
    assert len(texts(muse)) == 6


def test_a_person_is_found_by_every_reason_and_any_record_can_be_opened_or_left_out(muse, opened):
    muse.remember("Is allergic to peanuts", subject="Ana López")
    muse.remember("Lunch with Ana López", tags=["food"])
    muse.remember("Ana earns 81,000", subject="salaries")
    muse.remember("López's divorce is final. " + "It took long. " * 30 + "The last words.")
    muse.remember("Ana Silva plays the oboe")
    muse.remember("Dinner with Ana López", tags=["food"], kind="claim")
    tab = opened()
    dialog = tab.locator("#forgetting")
    tab.get_by_label("Search memory").fill("Ana López")
    press(tab, "Filters")
    tab.locator("#filters").get_by_label("Kind").select_option("Claim")
    expect(listed(tab)).to_have_count(1)
    press(tab, "Forget what is listed…")
    expect(dialog.locator(".excerpt")).to_have_text(["Dinner with Ana López"])
    press(dialog, "Cancel")
    tab.locator("#chips button").click()

    press(tab, "Forget everything about this…")
    reasons = ["Filed under this subject (1)", "With all of these words (2)", "With a part of the name (2)"]
    expect(dialog.locator("h3")).to_have_text([*reasons, "Perhaps about someone or something else (1)"])
    expect(dialog.get_by_role("button", name="Forget 5 records")).to_be_enabled()
    divorce = dialog.locator("li", has_text="divorce")
    divorce.locator("summary").click()
    expect(divorce.locator("blockquote")).to_contain_text("The last words.")
    divorce.get_by_role("checkbox").uncheck()
    press(dialog, "Forget 4 records")
    expect(dialog.locator("h2")).to_have_text("4 records forgotten")
    assert [text[:9] for text in texts(muse)] == ["Ana Silva", "López's d"]


def test_what_is_only_close_in_meaning_is_offered_but_not_ticked(new_appliance, model_folder, open_tab):
    site = new_appliance("--hosted-memory", "--embeddings", model_folder).start()
    muse = site.join()
    for text in ("Mother likes tulips", "Mom is kind", "The deploy runs on Fridays", "Owns an old car"):
        muse.remember(text)
    tab = unlock(site, open_tab(f"{site.url}/memory"), embedded(muse))
    dialog = tab.locator("#forgetting")
    tab.get_by_label("Search memory").fill("mother")
    press(tab, "Forget everything about this…")
    expect(dialog.locator("h3").nth(1)).to_have_text("Found by a search (1)")
    expect(dialog.get_by_role("button", name="Forget 1 record")).to_be_enabled()
    dialog.locator("li", has_text="Mom is").get_by_role("checkbox").check()
    press(dialog, "Forget 2 records")
    expect(dialog.locator("h2")).to_have_text("2 records forgotten")
    assert sorted(texts(muse)) == ["Owns an old car", "The deploy runs on Fridays"]


def test_a_forget_sends_the_history_to_the_trash_from_which_it_is_restored_or_emptied(muse, opened):
    older = muse.remember("the code is 4417")
    muse.remember("I can open it", sources=citing(older))
    muse.remember("the code is 9021", supersedes=[older["id"]])
    tab = opened()
    press(open_record(tab, "9021"), "Forget…")
    expect(tab.locator("#forgetting")).to_contain_text("2 older records will go to the trash")
    press(tab, "Forget 1 record")
    expect(tab.locator("#forgetting")).to_contain_text("2 older records went to the trash")
    press(tab, "Done")
    expect(tab.locator("#trash-notice")).to_contain_text("The trash has 2 records. The first goes for good on")
    assert not texts(muse)

    press(tab, "Look in the trash")
    press(tab.locator("#results li", has_text="I can open it"), "Restore")
    expect(tab.locator("#results [role=alert]")).to_contain_text("It derives from another record in the trash")
    press(tab.locator("#results li", has_text="A forgotten record had superseded it"), "Restore")
    expect(listed(tab)).to_have_count(0)
    assert texts(muse) == ["I can open it", "the code is 4417"]

    ids = [muse.remember(text)["id"] for text in ("rescued", "emptied")]
    ok(muse.post("/v1/me/memory/trash", {"ids": ids}))
    view(tab, "Timeline")
    view(tab, "Trash")
    press(tab, "Empty the trash…")
    expect(tab.get_by_role("button", name="Forget 2 records")).to_be_enabled()
    ok(muse.post("/v1/me/memory/trash/restore", {"ids": ids[:1]}))
    press(tab, "Forget 2 records")
    expect(tab.locator("#forgetting h2")).to_have_text("1 record forgotten")
    assert texts(muse)[0] == "rescued" and not items(muse.get("/v1/me/memory/trash"))


def test_a_forget_takes_no_more_than_was_previewed_and_its_receipt_verifies(muse, opened):
    first, second = muse.remember("first"), muse.remember("second")
    muse.remember("derived", sources=citing(first))
    muse.remember("kept")
    tab = opened()
    for text in ("first", "second"):
        tab.locator("#results li", has_text=text).get_by_role("checkbox").check()
    press(tab.locator("#selection"), "Forget…")
    expect(tab.locator("#forgetting .excerpt")).to_have_text(["second", "first", "derived"])
    second_click_of_a_double = {"detail": 2}
    tab.get_by_role("button", name="Forget 3 records").dispatch_event("click", second_click_of_a_double)
    assert not tab.inner_text("#forgetting .outcome")
    muse.remember("late", sources=citing(second))
    press(tab, "Forget 3 records")
    expect(tab.locator("#forgetting .outcome")).to_contain_text("nothing was forgotten")
    assert len(texts(muse)) == 5

    mend = lose_answers(tab, "**/memory/forget")
    tab.get_by_role("button", name="Forget 4 records").dblclick()
    expect(tab.locator("#forgetting .outcome")).to_contain_text("press again")
    mend()
    press(tab, "Forget 4 records")
    expect(tab.locator("#forgetting h2")).to_have_text("4 records forgotten")
    with tab.context.expect_page() as burn_log:
        tab.get_by_role("link", name="Verify it in the burn log").click()
    expect(burn_log.value.locator("#found .good")).to_be_visible()
    press(tab, "Done")
    expect(listed(tab)).to_have_text(["kept"])
    expect(tab.locator("#selection")).to_be_hidden()


def test_a_whole_subject_goes_even_beyond_one_request_and_in_old_revisions(muse, opened):
    for start in range(0, 1_000, 100):
        batch = [{"key": f"k{n}", "record": note(subject="Ana")} for n in range(start, start + 100)]
        ok(muse.post("/v1/me/memory/batch", {"items": batch}))
    muse.correct(muse.remember(subject="ana"), "filed elsewhere since", subject="Bea")
    muse.remember("kept", subject="Anabel")
    tab = opened()
    view(tab, "Subjects")
    tab.locator(".subjects .row", has_text="1,000 records").click()
    press(tab, "Forget everything about this…")
    press(tab, "Forget 1,001 records")
    expect(tab.locator(".receipt")).to_have_count(2)
    assert texts(muse) == ["kept"]
