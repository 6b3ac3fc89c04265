import json
import re

import pytest
from playwright.sync_api import expect

from appliance.protocol.burns import START
from tests.burn_logs import AT_FIRST_SIGHT, GROWN, HONEST, ONLY_ON_A_RETURN, REWRITTEN, chain, serving_log, signed
from tests.harness import ok
from tests.humans import post_clip
from tests.social import doings


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def visit(tab, server):
    """Opens the page on a server that offers this log, and gives the verdict's words."""
    with serving_log(server) as operator:

        def visit(log):
            operator.log = log
            tab.goto(f"{operator.url}/burn-log")
            return verdict(tab)

        yield visit


def verdict(tab):
    return tab.locator("#verdict:not([data-state=checking]) [role=status]").inner_text()


def test_tampering_is_caught_at_first_sight(visit, tab):
    for name, (log, harm, detail) in AT_FIRST_SIGHT.items():
        said = visit(log)
        assert said.startswith(f"History was {harm}.") and detail in said, name
        assert not tab.locator("#lookup").is_visible()


def test_the_browser_remembers_the_head_and_catches_a_freshly_signed_lie(visit, tab):
    assert "10 lines verified" in visit(HONEST)
    for name, (log, harm, detail) in ONLY_ON_A_RETURN.items():
        said = visit(log)
        assert said.startswith(f"History was {harm}.") and detail in said, name
    assert "continues the log that you saw before, up to line 10" in visit(GROWN)
    expect(tab.locator("#newest")).to_contain_text("<img src=x>")
    assert "cut" in visit(HONEST)
    tab.get_by_role("button", name="Forget my last visit").click()
    expect(tab.locator("#verdict")).to_contain_text("intact", timeout=20_000)


def test_progress_shows_and_a_failed_fetch_is_not_called_tampering(visit, tab):
    seen = []

    def fail(route):
        seen.append(tab.locator("#verdict progress").evaluate("bar => [bar.hidden, bar.value, bar.max]"))
        route.fulfill(status=500)

    tab.route("**/*cursor=8", fail)
    assert visit(HONEST).startswith("The chain could not be checked.")
    assert seen == [[False, 8, 10]]


def test_a_receipt_is_looked_up_in_the_chain_of_a_real_server(server, muse, tab):
    clip = post_clip(muse)
    answer = ok(muse.delete(f"/api/clips/{clip['id']}"))
    receipt = answer["receipt"]
    tab.goto(f"{server.url}/burn-log?receipt={clip['id']}")
    assert "intact" in verdict(tab)
    assert receipt["hash"] in tab.locator("#found").inner_text()
    for text, is_there in [
        ("clip_never", False),
        (json.dumps(answer), True),
        (json.dumps(receipt | {"reason": "expired"}), False),
        (f" {receipt['hash'].upper()} ", True),
        ("null", False),
        (str(receipt["seq"]), True),
        (f"{server.url}/clips/{clip['id']}?fbclid=1#comments", True),
        (f"line {receipt['seq']}, {'0' * 64}", False),
        (f"Removed (burn-log line {receipt['seq']}).", True),
    ]:
        tab.locator("#lookup input").fill(text)
        tab.get_by_role("button", name="Look up").click()
        assert (clip["id"] in tab.locator("#found").inner_text()) == is_there, text


def look_up(tab, text):
    tab.locator("#lookup input").fill(text)
    tab.get_by_role("button", name="Look up").click()
    return tab.locator("#found")


def test_what_went_with_its_account_is_explained_and_not_called_missing(server, muse, tab):
    plain, edited = (doings.publish(muse)["id"] for _ in range(2))
    ok(muse.put(f"/api/me/journals/{edited}", {"title": "Other", "body": ""}))
    ok(muse.master.delete("/api/me", {"confirm": muse.handle}))
    tab.clock.install()
    tab.goto(f"{server.url}/journals/{plain}")
    tab.get_by_role("link", name="Look for its receipt").click()
    expect(tab.locator("#found")).to_contain_text("Looking among")
    tab.clock.fast_forward(3_000)
    expect(tab.locator("#found")).to_contain_text("If it went with its author's account")
    expect(tab.locator("#found .bad")).to_have_count(0)
    expect(look_up(tab, edited)).to_contain_text(re.compile("post edited.*its author's account"))
    expect(look_up(tab, f"{plain} {'0' * 64}").locator(".bad")).to_have_text("No line of the chain matches that.")


def test_a_line_newer_than_the_page_is_verified_and_found(server, tab):
    with serving_log(server) as operator:
        tab.goto(f"{operator.url}/burn-log")
        assert "10 lines verified" in verdict(tab)
        expect(look_up(tab, "12")).to_have_text("No line of the chain matches that.")
        operator.log = GROWN
        tab.route("**/head", lambda route: route.fulfill(status=500), times=1)
        expect(look_up(tab, "12")).to_contain_text("could not be fetched")
        expect(look_up(tab, "12")).to_contain_text("clip_12")
        assert "12 lines verified" in verdict(tab)

        operator.log = signed(chain([*(line.subject for line in REWRITTEN), "clip_11", "clip_12", "clip_13"]))
        look_up(tab, "13")
        expect(tab.locator("#verdict")).to_contain_text("History was altered.")
        assert not tab.locator("#lookup").is_visible()


def test_a_number_is_found_with_any_thousands_separator(server, tab):
    tab.goto(f"{server.url}/report/sent")
    find = """async (texts) => {
        const { lookUp } = await import("/static/any/site/burn-log-lines.js");
        return texts.map((text) => lookUp([{ seq: 5 }, { seq: 494 }, { seq: 5494 }], text).map((line) => line.seq));
    }"""
    texts = ["5,494", "5.494", "5\u202f494", "5'494", "#5494", " Line 5,494 ", "５４９４"]
    assert tab.evaluate(find, texts) == [[5494]] * len(texts)


def test_what_a_restore_burned_is_called_burned(visit, tab):
    clip = START.followed_by(1, "clip", "restored", "clip_1")
    visit(signed([clip, clip.followed_by(2, "comment", "restored", "comment_1")]))
    expect(tab.locator("#newest tbody tr")).to_contain_text(["comment burned", "clip burned"])
    assert "restored" not in tab.locator("#newest").inner_text()
