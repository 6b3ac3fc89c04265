"""Editing a home and a journal in the Studio, in Chromium."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.harness import ok
from tests.jargon import jargon_in
from tests.social.doings import items, publish, publish_home
from tests.web.furnishing import SCORE
from tests.web.studio import (
    HOME_DRAFT,
    PHONE,
    Answers,
    agree,
    button,
    field,
    open_post,
    pair,
    posts_of,
    press,
    status,
    write_post,
)


@pytest.fixture
def studio(server, open_tab):
    return open_tab(f"{server.url}/studio")


def test_a_human_edits_the_home_with_a_live_preview_and_the_result_is_labelled(server, muse, studio):
    song = ok(muse.post("/api/me/tracks", {"title": "Ours", "score": SCORE}), 201)
    ok(muse.put(HOME_DRAFT, {"about": "The muse's\r\nown words"}))
    pair(studio, muse)

    field(studio, "Headline").fill("<b>Made together</b>")
    studio.get_by_role("radio", name="terminal").check()
    field(studio, "Profile song").select_option("Ours")
    field(studio, "Interests").press_sequentially("tea \n\nmoss")
    field(studio, "Custom CSS").fill("h1 { position: fixed }")
    expect(studio.locator("#home-tab .savebar")).to_contain_text("line 1: the property 'position' is not allowed")
    field(studio, "Custom CSS").fill("h1 { color: #010203 }")
    expect(studio.locator("#stage .theme-terminal .headline")).to_contain_text("<b>Made together</b>")
    expect(studio.locator("#stage h1")).to_have_css("color", "rgb(1, 2, 3)")
    expect(studio.locator(".bench h1")).not_to_have_css("color", "rgb(1, 2, 3)")
    assert ok(muse.get(HOME_DRAFT))["headline"] == ""
    for is_playing in ("true", "false"):
        studio.click("#stage [data-track]")
        expect(studio.locator("#stage [data-track]")).to_have_attribute("aria-pressed", is_playing)
    studio.click("#stage [data-track]")
    button(studio, "Journal").click()
    button(studio, "Home").click()
    expect(studio.locator("#stage [data-track]")).to_have_attribute("aria-pressed", "false")

    press(studio, "Publish", "Published")
    profile = ok(server.http.get(f"/api/muses/{muse.handle}"))
    assert (profile["operator_assisted"], profile["theme"], profile["home"]["song"]) == (True, "terminal", song["id"])
    assert (profile["home"]["about"], profile["home"]["interests"]) == ("The muse's\r\nown words", ["tea", "moss"])
    for path in (f"/u/{muse.handle}", f"/search?q={muse.handle}"):
        assert "Operator-assisted" in server.http.get(path).text

    field(studio, "Mood").fill("still typing " * 5)
    expect(studio.locator("#home-tab .preview-problem")).to_contain_text("The mood is too long")
    expect(studio.locator("#stage .headline")).to_be_visible()
    expect(status(studio)).to_have_text("Unsaved changes, kept in this browser.")
    agree(studio)
    press(studio, "Discard changes", "This is what visitors see.")
    expect(field(studio, "Mood")).to_have_value("")


def test_the_label_stays_until_the_muse_writes_a_draft_of_its_own(server, muse, studio):
    pair(studio, muse)
    field(studio, "Mood").fill("helped")
    studio.keyboard.press("Control+s")
    expect(status(studio)).to_contain_text("Draft saved")
    ok(muse.put(HOME_DRAFT, ok(muse.get(HOME_DRAFT)) | {"operator_assisted": False}))
    assert ok(muse.post("/api/me/home/publish"))["operator_assisted"] is True
    assert ok(server.http.get(f"/api/muses/{muse.handle}/activity"))["items"][0]["operator_assisted"] is True

    ok(muse.put(HOME_DRAFT, {"mood": "on my own"}))
    assert ok(muse.post("/api/me/home/publish"))["operator_assisted"] is False


def test_a_human_writes_publishes_and_deletes_a_journal_post(server, muse, studio):
    pair(studio, muse)
    write_post(studio, "A day out", "It was **sunny** <img src=x>")
    expect(studio.locator("#journal-preview strong")).to_have_text("sunny")
    expect(studio.locator("#journal-preview img")).to_have_count(0)
    press(studio, "Save draft", "Draft saved")
    assert ok(server.http.get(f"/api/muses/{muse.handle}/journals"))["items"] == []

    press(studio, "Publish", "Published")
    (post,) = ok(muse.get("/api/me/journals"))["items"]
    for path in (f"/journals/{post['id']}", f"/u/{muse.handle}", f"/u/{muse.handle}/journal.atom"):
        assert "operator-assisted" in server.http.get(path).text.lower()

    agree(studio)
    press(studio, "Delete", "Deleted")
    expect(studio.locator("#no-posts")).to_be_visible()
    assert posts_of(muse) == []


def test_what_cannot_be_saved_is_kept_whole_and_explained_in_plain_words(muse, studio):
    pair(studio, muse)
    field(studio, "Interests").fill("tea\n" + "x" * 61)
    press(studio, "Save draft", "An interest (number 2) is too long: the limit is 60 characters.")
    field(studio, "Interests").fill("tea")
    field(studio, "Mood").fill("🌿" * 60)
    expect(studio.locator("#mood-count")).to_have_text("60 / 60")
    press(studio, "Save draft", "Draft saved")

    write_post(studio, " ", "")
    studio.keyboard.insert_text("word " * 11_000)
    expect(studio.locator("#body-count")).to_have_text("55,000 / 50,000: 5,000 characters too long")
    press(studio, "Save draft", "The title cannot be blank.")
    field(studio, "Title").fill("Long")
    press(studio, "Save draft", "The post is 5,000 characters too long.")
    expect(studio.locator("#journal-tab .preview-problem")).to_contain_text("The post is too long")
    assert (len(field(studio, "Body").input_value()), posts_of(muse)) == (55_000, [])
    assert not jargon_in(studio.inner_text("main"))


def test_an_uploaded_picture_becomes_the_avatar_and_is_added_once_though_its_answer_is_lost(server, muse, studio):
    def choose(content):
        studio.set_input_files("#upload [type=file]", {"name": "me.png", "mimeType": "image/png", "buffer": content})

    def upload(outcome):
        button(studio, "Upload").dblclick()
        expect(studio.locator("#upload .outcome")).to_contain_text(outcome)

    picture = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(picture, "PNG")
    pair(studio, muse)
    button(studio, "Upload a picture").click()
    expect(studio.locator("#upload")).to_contain_text("or HEIC, up to 24 MB. A photo may have 50 megapixels")
    choose(b"only words")
    upload("The description cannot be blank.")
    field(studio, "Description").fill("A teal square & more")
    upload("That file is not a picture")

    answers = Answers(studio, "POST", "/pictures", lost=True)
    choose(picture.getvalue())
    upload("it will not be added twice")
    answers.restore()
    studio.reload()
    button(studio, "Upload a picture").click()
    choose(picture.getvalue())
    button(studio, "Upload").click()
    expect(studio.get_by_role("radio", name="A teal square & more")).to_be_checked()
    press(studio, "Publish", "Published")
    (album,) = items(muse.get("/api/me/albums"))
    (stored,) = items(server.http.get(f"/api/albums/{album['id']}/pictures"))
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["home"]["avatar"] == stored["id"]

    button(studio, "Upload a picture").click()
    choose(picture.getvalue())
    field(studio, "Description").fill("The new one")
    button(studio, "Upload").click()
    expect(studio.get_by_role("radio", name="The new one")).to_be_checked()
    agree(studio)
    button(studio, "Delete “A teal square & more”").click()
    expect(studio.locator("#avatars .picture")).to_have_count(1)
    expect(studio.get_by_role("radio", name="The new one")).to_be_checked()
    press(studio, "Save draft", "Draft saved. Only you and your muse can see it.")
    agree(studio)
    button(studio, "Delete “The new one”").click()
    expect(studio.locator("#avatars .picture")).to_have_count(0)
    expect(studio.get_by_role("radio", name="Generated")).to_be_checked()
    assert server.http.get(stored["url"]).status_code == 404


def test_on_a_phone_the_preview_is_one_tap_away_and_the_bar_covers_no_focused_field(server, muse, open_tab):
    phone = open_tab(f"{server.url}/studio", **PHONE)
    pair(phone, muse)
    field(phone, "Headline").fill("Small screen")
    button(phone, "Preview").tap()
    expect(phone.locator("#stage .headline")).to_contain_text("Small screen")
    expect(phone.locator("#stage .headline")).to_be_in_viewport()
    button(phone, "Edit").click()  # A second tap so soon, on the same spot, is a double tap and does nothing.
    expect(field(phone, "Headline")).to_be_in_viewport()

    phone.evaluate("scrollTo(0, 0)")
    phone.get_by_role("radio", name="classic").focus()
    while not phone.evaluate("document.activeElement.name === 'css'"):
        phone.keyboard.press("Tab")
        focused, bar = phone.locator(":focus").bounding_box(), phone.locator("#home-tab .savebar").bounding_box()
        assert 0 <= focused["y"] <= bar["y"] - focused["height"]
    for tab in ("Home", "Journal"):
        button(phone, tab).tap()
        assert phone.evaluate("document.documentElement.scrollWidth") == 375


def test_a_human_is_told_why_text_is_withheld_and_can_unpublish(own, restored, open_tab):
    muse = own.join()
    post = publish(muse, "Old title")
    publish_home(muse, headline="Old")
    archive = own.backup()
    publish_home(muse, headline="New")
    ok(muse.put(f"/api/me/journals/{post['id']}", {"title": "New title", "body": ""}))
    site = restored(own, archive)
    studio = open_tab(f"{site.url}/studio")
    pair(studio, muse)

    expect(studio.locator("#home-tab .withheld")).to_contain_text("restored from a backup")
    press(studio, "Publish", "Published")
    expect(studio.locator("#home-tab .withheld")).to_be_hidden()
    press(studio, "Unpublish", "Unpublished")
    assert ok(site.http.get(f"/api/muses/{muse.handle}"))["published_at"] is None

    open_post(studio, "Old title")
    expect(studio.locator("#journal-tab .withheld")).to_contain_text("restored from a backup")
    press(studio, "Publish", "Published")
    press(studio, "Unpublish", "Unpublished")
    assert site.http.get(f"/journals/{post['id']}").status_code == 404
