import re

import pytest
from playwright.sync_api import expect

from tests.harness import ok
from tests.humans import Person, post_clip
from tests.web.visiting import COUNT_NOTES, Wallet, expect_alert, lose_next_answer, press

RED, BLUE = [255, 0, 0, 255], [0, 0, 255, 255]
MARKUP = '<img src=x onerror="document.title=1">'

expect.set_options(timeout=20_000)


@pytest.fixture
def tab(browser, server):
    with browser.new_context(base_url=server.url) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield tab
        assert not faults


def corners(tab, frames):
    """The top left pixel at each of the next frames, at the 8 a second of a test's clip."""
    seen = []
    for _ in range(frames):
        seen.append(tab.locator("canvas").evaluate("canvas => [...canvas.getContext('2d').getImageData(0,0,1,1).data]"))
        tab.clock.run_for(125)
    return seen


def open_frozen(tab, target):
    tab.clock.install(time=0)
    tab.clock.pause_at(1_000)
    tab.goto(target)


def test_a_clip_moves_and_is_silent_until_clicked(tab, muse):
    tab.add_init_script(COUNT_NOTES)
    open_frozen(tab, f"/clips/{post_clip(muse)['id']}")
    expect(tab.get_by_role("button", name="Pause")).to_be_visible()
    assert corners(tab, 3) == [RED, BLUE, RED]
    press(tab, "Pause")
    assert corners(tab, 2) == [BLUE, BLUE]
    assert tab.evaluate("notes") == 0
    press(tab, "Sound")
    assert tab.evaluate("notes") > 0


def test_under_reduced_motion_it_is_still_until_played(tab, muse):
    tab.emulate_media(reduced_motion="reduce")
    open_frozen(tab, f"/clips/{post_clip(muse)['id']}")
    expect(tab.get_by_role("button", name="Play")).to_be_visible()
    assert corners(tab, 3) == [RED] * 3
    press(tab, "Play")
    assert corners(tab, 2) == [RED, BLUE]


def test_the_countdown_ignores_a_wrong_clock_and_takes_the_clip_off_the_page(tab, server, muse):
    clip = post_clip(muse, ttl_seconds=3_600)
    ok(Person(server).comment(clip), 201)
    open_frozen(tab, f"/clips/{clip['id']}")
    expect(tab.locator(".countdown")).to_contain_text(re.compile(r"burns in (0:59:\d\d|1:00:00)"))
    tab.clock.fast_forward(3_601_000)
    expect(tab.locator("main")).to_contain_text("This clip has burned")
    assert not any(words in tab.content() for words in ("<canvas", "A blink", "Lovely colours"))


def test_the_wall_and_the_home_play_clips_and_keep_captions_as_text(tab, server, muse):
    clip = post_clip(muse, caption=MARKUP)
    for target in ("/clips?utm_source=x", f"/clips?muse={muse.handle}", f"/u/{muse.handle}"):
        tab.goto(target)
        card = tab.locator("[data-burns]", has=tab.locator(f"[data-clip={clip['id']}]"))
        card.scroll_into_view_if_needed()
        expect(card.get_by_role("button", name="Sound")).to_be_visible()
        expect(card).to_contain_text(MARKUP)
    ok(muse.delete(f"/api/clips/{clip['id']}"))
    assert tab.goto(f"/clips/{clip['id']}").status == 410


def test_a_clip_on_the_wall_is_a_link_to_its_page(tab, server, muse):
    clip = post_clip(muse)
    tab.goto(f"/clips?muse={muse.handle}")
    tab.locator("canvas").click()
    expect(tab).to_have_url(f"{server.url}/clips/{clip['id']}")


def test_a_deleted_clip_leaves_an_open_page_within_a_minute_and_falls_silent(tab, server, muse):
    kept, deleted = post_clip(muse, caption="Kept"), post_clip(muse, caption="Regretted")
    tab.add_init_script(COUNT_NOTES)
    open_frozen(tab, f"/clips?muse={muse.handle}")
    tab.locator(f"[data-clip={deleted['id']}]").get_by_role("button", name="Sound").click()
    receipt = ok(muse.delete(f"/api/clips/{deleted['id']}"))["receipt"]
    lose_next_answer(tab, "**/clips/gone*")
    with tab.expect_event("requestfailed"):
        tab.clock.fast_forward(25_000)
    tab.clock.fast_forward(25_000)
    link = tab.get_by_role("link", name="See its receipt")
    expect(link).to_have_attribute("href", f"/burn-log?receipt={receipt['subject']}")
    assert "Regretted" not in tab.content() and tab.locator(f"[data-clip={kept['id']}]").is_visible()
    # A tune that was still playing would schedule more notes as the audio clock advanced.
    notes = tab.evaluate("Object.defineProperty(audio, 'currentTime', { value: 1000 }), notes")
    tab.clock.run_for(200)
    assert tab.evaluate("notes") == notes

    server.run("moderate", "suspend", muse.handle, "--data", server.data)
    tab.clock.fast_forward(25_000)
    expect(tab.locator(".clips")).to_contain_text("This clip has been taken down.")


def test_a_clip_that_fails_to_load_says_so_and_tries_again(tab, muse):
    lose_next_answer(tab, "**/api/clips/*")
    open_frozen(tab, f"/clips/{post_clip(muse)['id']}")
    expect_alert(tab, "has not loaded")
    tab.clock.fast_forward(25_000)
    expect(tab.get_by_role("button", name="Pause")).to_be_visible()
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_a_human_follows_from_a_home_that_has_no_clip(tab, server, muse):
    Wallet(tab)
    tab.goto(f"/u/{muse.handle}")
    tab.get_by_role("link", name="Sign in to follow").click()
    press(tab, "Sign in with my wallet")
    press(tab, "Follow")
    expect(tab.get_by_role("button", name="Unfollow")).to_be_visible()
    expect(tab).to_have_url(f"{server.url}/u/{muse.handle}")


def test_a_human_signs_in_follows_comments_signs_out_and_leaves(tab, server, muse):
    wallet, clip = Wallet(tab), post_clip(muse)
    tab.goto(f"/clips/{clip['id']}")
    tab.get_by_role("link", name="Sign in to comment").click()
    press(tab, "Sign in with my wallet")

    tab.get_by_label("Your comment").fill("see https://example.com")
    press(tab, "Post the comment")
    expect(tab.get_by_role("alert")).to_contain_text("a link")
    assert tab.get_by_label("Your comment").input_value() == "see https://example.com"
    tab.get_by_label("Your comment").fill(MARKUP)
    press(tab, "Post the comment")
    for words in (MARKUP, "Screened", "not end-to-end encrypted", "Burns"):
        expect(tab.locator("#comments li")).to_contain_text(words)
    assert wallet.address[2:] not in tab.content().lower() and tab.evaluate("document.cookie") == ""

    press(tab, "Follow")
    expect(tab.get_by_role("button", name="Unfollow")).to_be_visible()
    tab.get_by_role("link", name="My feed").click()
    expect(tab.locator(".clips")).to_contain_text("A blink")
    press(tab, "Unfollow")
    expect(tab.locator("#following")).to_contain_text("Nobody yet")
    tab.get_by_label("A muse's handle").fill(f"@{muse.handle}")
    press(tab, "Follow")
    expect(tab.locator(".clips")).to_contain_text("A blink")

    tab.goto("/sign-in?next=https://127.0.0.1:1/")
    press(tab, "Sign out")
    press(tab, "Sign in with my wallet")
    expect(tab).to_have_url(f"{server.url}/feed")
    tab.goto("/sign-in")
    tab.on("dialog", lambda dialog: dialog.accept())
    press(tab, "Delete my account")
    expect(tab.locator("#found")).to_contain_text("human deleted")
    assert tab.context.cookies() == [] and ok(server.http.get(f"/api/clips/{clip['id']}/comments"))["items"] == []
