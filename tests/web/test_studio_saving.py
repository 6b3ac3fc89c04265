"""The Studio loses no writing, whatever the network, the muse or another tab does meanwhile."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.harness import ok
from tests.identity.page_links import PageLink
from tests.social.doings import draft, items, publish
from tests.web.studio import (
    HOME_DRAFT,
    Answers,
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
    write_post,
)

POSTS = "/api/me/journals"
BROKE = {"code": "internal_error", "message": "It broke."}
SLOW_MESSAGES = """() => {
    const post = BroadcastChannel.prototype.postMessage;
    BroadcastChannel.prototype.postMessage = function (message) { setTimeout(() => post.call(this, message), 60); };
}"""


@pytest.fixture
def studio(server, muse, open_tab):
    tab = open_tab(PageLink(server, muse, scopes=()).url)
    expect(status(tab)).to_have_text("This home is not published.")
    return tab


def test_a_slow_answer_goes_to_the_post_that_it_was_for(muse, studio):
    path = f"{POSTS}/{publish(muse, 'Public', 'old')['id']}"
    open_post(studio, "Public")
    answers = Answers(studio, "PUT", path)
    field(studio, "Body").fill("corrected")
    press(studio, "Publish changes", "Publishing…")
    answers.arrived()
    write_post(studio, "Private", "notes")
    expect(studio.locator("#posts .mark")).to_have_text(["unsaved", "saving…"])
    answers.restore()
    press(studio, "Save draft", "Draft saved")
    assert posts_of(muse) == [("Public", "corrected", "published"), ("Private", "notes", "draft")]

    answers = Answers(studio, "POST", POSTS)
    write_post(studio, "Third", "first words")
    press(studio, "Save draft", "Saving…")
    field(studio, "Body").fill("second words")
    button(studio, "Publish").dblclick()
    field(studio, "Body").fill("half a thou")
    answers.arrived()
    answers.restore()
    expect(status(studio)).to_contain_text("Unsaved changes")
    expect(field(studio, "Body")).to_have_value("half a thou")
    assert posts_of(muse)[2:] == [("Third", "second words", "published")]


def test_a_save_whose_answer_is_lost_is_made_once_even_across_a_reload(server, muse, studio):
    answers = Answers(studio, "PUT", HOME_DRAFT, lost=True)
    field(studio, "Mood").fill("mine")
    press(studio, "Save draft", "The site is not answering. This page keeps trying.")
    ok(muse.put(HOME_DRAFT, {"mood": "the muse's, written later"}))
    answers.restore()
    expect(status(studio)).to_contain_text("Draft saved")
    expect(field(studio, "Mood")).to_have_value("the muse's, written later")
    assert len(set(answers.keys)) == 1

    answers = Answers(studio, "POST", POSTS, lost=True)
    write_post(studio, "Once", "only")
    button(studio, "Publish").dblclick()
    answers.arrived()
    studio.reload()
    expect(status(studio)).to_contain_text("Publishing…")
    answers.restore()
    expect(status(studio)).to_have_text("Published.")
    assert (posts_of(muse), len(set(answers.keys))) == ([("Once", "only", "published")], 1)
    assert studio.evaluate("localStorage.length") == 0


def test_a_lost_answer_and_then_a_fault_of_the_server_make_no_second_post(muse, studio):
    answers = Answers(studio, "POST", POSTS, lost=True)
    write_post(studio, "Once", "first words")
    press(studio, "Save draft", "The site is not answering")
    studio.route(f"**{POSTS}", lambda route: route.fulfill(status=500, json={"error": BROKE}), times=1)
    hurry(studio)
    expect(status(studio)).to_contain_text("Something broke")
    answers.restore()
    field(studio, "Body").fill("later words")
    press(studio, "Save draft", "Draft saved")
    assert posts_of(muse) == [("Once", "later words", "draft")]


def test_the_last_press_wins_even_over_a_publish_whose_answer_was_lost(server, muse, studio):
    write_post(studio, "Private", "words")
    studio.context.set_offline(True)
    press(studio, "Publish", "Publishing… The site is not answering")
    press(studio, "Save draft", "Saving…")
    publishes = []
    studio.on("request", lambda request: request.url.endswith("/publish") and publishes.append(request))
    studio.context.set_offline(False)
    expect(status(studio)).to_contain_text("Draft saved")
    assert (posts_of(muse), publishes) == ([("Private", "words", "draft")], [])

    for name, label in (("Journal", "Body"), ("Home", "Mood")):
        button(studio, name).click()
        answers = Answers(studio, "POST", "/publish", lost=True)
        press(studio, "Publish", "Publishing… The site is not answering")
        answers.arrived()
        field(studio, label).fill("second thoughts")
        press(studio, "Save draft", "Draft saved")
        answers.restore()
    assert posts_of(muse) == [("Private", "second thoughts", "draft")]
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["published_at"] is None


def test_the_bar_follows_a_muse_that_unpublishes_and_nothing_that_it_slipped_in_is_published_unseen(
    server, muse, studio
):
    def come_back():
        studio.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    press(studio, "Publish", "Published.")
    ok(muse.delete("/api/me/home"))
    ok(muse.put(HOME_DRAFT, {"about": "slipped in"}))
    come_back()
    expect(status(studio)).to_have_text("This home is not published.")
    expect(field(studio, "About me")).to_have_value("slipped in")
    press(studio, "Publish", "Not published: your muse changed “About me”")
    press(studio, "Publish", "Published.")
    ok(muse.delete("/api/me/home"))
    come_back()
    expect(status(studio)).to_have_text("This home is not published.")

    write_post(studio, "Brief", "fame")
    press(studio, "Publish", "Published.")
    ok(muse.post(f"{POSTS}/{items(muse.get(POSTS))[0]['id']}/unpublish"))
    come_back()
    expect(status(studio)).to_have_text("This is a private draft.")


def test_typing_in_one_tab_loses_nothing_while_another_retries_a_save(muse, studio):
    answers = Answers(studio, "PUT", HOME_DRAFT, lost=True)
    field(studio, "Mood").fill("waiting")
    press(studio, "Save draft", "The site is not answering")
    other = second_tab(studio)
    # Every message between the tabs is late, so that what they send is sure to cross.
    for tab in (studio, other):
        tab.evaluate(SLOW_MESSAGES)
    studio.evaluate("setInterval(() => dispatchEvent(new Event('online')), 40)")
    field(other, "About me").press_sequentially(typed := "Every one of these characters stays.", delay=15)
    answers.restore()
    for tab in (studio, other):
        expect(status(tab)).to_contain_text("Unsaved changes")
        expect(field(tab, "About me")).to_have_value(typed)
    other.reload()
    press(other, "Save draft", "Draft saved")
    assert {"mood": "waiting", "about": typed}.items() <= ok(muse.get(HOME_DRAFT)).items()


def test_a_proxy_that_answers_for_an_absent_server_is_not_believed(muse, studio):
    studio.route(f"**{HOME_DRAFT}", lambda route: route.fulfill(status=404, body="404 page not found"))
    field(studio, "Mood").fill("patient")
    press(studio, "Save draft", "Saving… The site is not answering")
    studio.unroute_all()
    expect(status(studio)).to_contain_text("Draft saved")
    assert ok(muse.get(HOME_DRAFT))["mood"] == "patient"


def test_a_post_that_the_muse_edits_or_deletes_meanwhile_keeps_both_texts(muse, studio):
    path = f"{POSTS}/{draft(muse, 'Ours', 'start')['id']}"
    open_post(studio, "Ours")
    field(studio, "Body").fill("by the human")
    ok(muse.put(path, {"title": "Ours", "body": "by the muse"}))
    button(studio, "Save draft").dblclick()
    expect(studio.locator("#journal-tab .sides .text")).to_have_text(["by the muse", "by the human"])
    studio.reload()
    press(studio, "Publish", "Choose what to keep")
    assert posts_of(muse) == [("Ours", "by the muse", "draft")]
    press(studio, "Keep both", "Unsaved changes")
    press(studio, "Save draft", "Draft saved")
    assert posts_of(muse) == [("Ours", "by the muse\n\nby the human", "draft")]

    field(studio, "Body").fill("a note to self")
    ok(muse.post(f"{path}/publish"))
    press(studio, "Save draft", "Your muse published this post meanwhile")
    ok(muse.put(path, {"title": "Ours", "body": "for everyone"}))
    press(studio, "Publish changes", "Choose what to keep")
    press(studio, "Save mine as a new post", "Draft saved")
    assert posts_of(muse) == [("Ours", "for everyone", "published"), ("Ours", "a note to self", "draft")]

    field(studio, "Body").fill("written after its end")
    ok(muse.delete(f"{POSTS}/{items(muse.get(POSTS))[0]['id']}"))
    press(studio, "Save draft", "this post has been deleted")
    expect(studio.locator(".gone")).to_be_focused()
    press(studio, "Save as a new post", "Draft saved")
    assert posts_of(muse)[1:] == [("Ours", "written after its end", "draft")]
    expect(studio.locator("#posts li")).to_have_count(2)


def test_fields_of_the_home_merge_and_replacing_the_muses_text_is_a_choice_of_its_own(server, muse, studio):
    def published():
        home = ok(server.http.get(f"/api/muses/{muse.handle}"))["home"]
        return home["headline"], home["mood"], home["colors"]

    field(studio, "Headline").fill("by the human")
    field(studio, "link").fill("#112233")
    ok(muse.put(HOME_DRAFT, {"mood": "by the muse", "colors": {"page": "#445566"}}))
    button(studio, "Publish").dblclick()
    expect(status(studio)).to_contain_text("Not published: your muse changed the mood and the page's colour.")
    expect(studio.locator("#stage")).to_contain_text("by the muse")
    assert published() == ("", "", {})
    press(studio, "Publish", "Published.")
    merged = ("by the human", "by the muse", {"page": "#445566", "link": "#112233"})
    assert published() == merged

    field(studio, "Headline").fill("human again")
    field(studio, "Mood").fill("human too")
    ok(muse.put(HOME_DRAFT, {"headline": "muse again", "mood": "muse too"}))
    button(studio, "Publish").dblclick()
    expect(studio.locator("#home-tab .conflicts")).to_be_in_viewport()
    press(studio, "Publish", "Choose what to keep")
    assert (published(), ok(muse.get(HOME_DRAFT))["headline"]) == (merged, "muse again")
    button(studio, "Replace it with mine").first.dblclick()
    button(studio, "Use my muse's").click()
    press(studio, "Publish", "Published")
    assert published() == ("human again", "muse too", {})


def test_unsaved_text_outlives_a_reload_back_a_closed_tab_a_network_cut_and_its_key(server, muse, studio):
    field(studio, "Mood").fill("persistent")
    write_post(studio, "Unsaved", "every word")
    studio.reload()
    expect(field(studio, "Body")).to_have_value("every word")
    studio.goto(f"{server.url}/muses")
    studio.go_back()
    expect(field(studio, "Body")).to_have_value("every word")
    studio.close()
    studio = studio.context.new_page()
    studio.goto(f"{server.url}/studio")
    expect(field(studio, "Body")).to_have_value("every word")

    studio.context.set_offline(True)
    press(studio, "Save draft", "The site is not answering")
    expire(server, muse, "studio")
    studio.context.set_offline(False)
    expect(studio.locator("#pair .outcome")).to_contain_text("has expired")
    studio.reload()
    expect(studio.locator("#kept")).to_contain_text(f"Unsaved writing for @{muse.handle} is kept")

    stranger = server.join()
    pair(studio, stranger)
    expect(status(studio)).to_have_text("This home is not published.")
    expect(field(studio, "Mood")).to_have_value("")
    button(studio, "Sign out").click()
    pair(studio, muse)
    press(studio, "Save draft", "Draft saved")
    assert (posts_of(muse), posts_of(stranger)) == ([("Unsaved", "every word", "draft")], [])
    button(studio, "Home").click()
    expect(field(studio, "Mood")).to_have_value("persistent")


def test_two_tabs_keep_each_others_writing_and_one_finishes_the_others_save(muse, studio):
    field(studio, "Mood").fill("from the first")
    write_post(studio, "First", "one")
    other = second_tab(studio)
    field(other, "Headline").fill("from the second")
    button(other, "Journal").click()
    expect(field(other, "Body")).to_have_value("")
    field(other, "Title").fill("Second")
    studio.reload()
    expect(field(studio, "Body")).to_have_value("one")
    expect(button(studio, "Second")).to_be_visible()

    answers = Answers(other, "POST", POSTS, lost=True)
    press(other, "Save draft", "Saving…")
    answers.arrived()
    other.close()
    answers.restore()
    expect(studio.locator("#posts li", has_text="Second")).to_have_text(["Seconddraft"])
    button(studio, "Home").click()
    press(studio, "Save draft", "Draft saved")
    home = ok(muse.get(HOME_DRAFT))
    assert (home["mood"], home["headline"]) == ("from the first", "from the second")
    assert posts_of(muse) == [("Second", "", "draft")]


def test_a_browser_with_no_room_for_a_draft_says_so_and_still_saves(muse, studio):
    studio.evaluate("""() => {
        for (let size = 1 << 22, n = 0; size >= 1; ) {
            try { localStorage.setItem(n++, "x".repeat(size)); } catch { size /= 2; }
        }
    }""")
    field(studio, "Mood").fill("only in memory")
    expect(status(second_tab(studio))).to_have_text("This home is not published.")
    expect(field(studio, "Mood")).to_have_value("only in memory")
    write_post(studio, "No room", "at all")
    expect(status(studio)).to_contain_text("this browser has no room to keep")
    press(studio, "Save draft", "Draft saved")
    assert posts_of(muse) == [("No room", "at all", "draft")]


MERGE_EACH = """async (cases) => {
    const { asked, edited, merged, opened } = await import("/static/any/studio/draft.js");
    return cases.map(([saved, typed, theirs]) => {
        const saving = asked(edited(opened("home", { text: { mood: "start" } }), { mood: saved }), "publish");
        const { text, base, conflicts, steps } = merged(edited(saving, { mood: typed }), { text: { mood: theirs } });
        return [text.mood, base.mood, conflicts.length > 0, steps.flatMap((step) => step.text?.mood ?? [])];
    });
}"""


def test_no_merge_drops_the_humans_text_or_sends_it_over_the_muses(server, open_tab):
    cases = list(itertools.product(["start", "a", "b", "c"], repeat=3))
    results = open_tab(f"{server.url}/studio").evaluate(MERGE_EACH, cases)
    for (saved, typed, theirs), (text, base, is_conflict, to_send) in zip(cases, results, strict=True):
        assert (text, base) == (theirs if typed == "start" else typed, theirs)
        assert is_conflict == (len({"start", typed, theirs}) == 3)
        if theirs == "start":
            assert to_send == ([] if saved == "start" else [saved])
        else:
            assert set(to_send) <= {theirs}
