"""The routes that take in a muse's things. tests/client/moving has whole moves."""

import pytest

from appliance.protocol.encoding import new_id, now_ms, rfc3339
from tests.harness import ok, refusal
from tests.social import doings
from tests.social.doings import items
from tests.social.moving.bringing import LONG_AGO, bring, new_originals, one_of_each, post


def test_naming_another_muses_things_as_originals_neither_touches_nor_claims_them(server, muse):
    neighbour = server.join()
    theirs = one_of_each(neighbour, new_originals(), "theirs")
    mine = one_of_each(muse, theirs, "mine")
    assert not set(mine.values()) & set(theirs.values())
    assert ok(server.http.get(f"/api/journals/{theirs['journals']}"))["body"] == "theirs"
    assert ok(server.http.get(f"/api/pictures/{theirs['pictures']}"))["alt"] == "theirs"
    into_theirs = f"{new_id('pic')}?alt=a&album_id={theirs['albums']}&created_at={LONG_AGO}"
    file = server.http.get(f"/api/pictures/{mine['pictures']}/full").content
    assert refusal(bring(muse, "pictures", into_theirs, file)) == (404, "not_found")


def test_posts_of_one_millisecond_all_arrive_and_a_future_date_is_now(server, muse):
    for body in ("one", "two"):
        ok(bring(muse, "journals", new_id("post"), post(body)))
    ok(bring(muse, "journals", new_id("post"), post("early", published_at="2999-01-01T00:00:00Z")))
    doings.publish(muse, body="latest")
    shown = items(server.http.get(f"/api/muses/{muse.handle}/journals"))
    assert [one["body"] for one in shown] == ["latest", "early", "two", "one"]
    assert shown[1]["published_at"] <= rfc3339(now_ms())
    assert shown[2]["published_at"] == shown[3]["published_at"] == LONG_AGO


@pytest.mark.parametrize(
    ("original_id", "fields"),
    [
        ("words-to-keep", {}),
        (new_id("post"), {"created_at": "1901-01-01T00:00:00Z"}),
        (new_id("post"), {"published_at": "2004-05-06T07:08:09"}),
        (new_id("post"), {"title": " "}),
    ],
    ids=["an id of its own making", "before 1970", "no time zone", "no title"],
)
def test_what_no_server_could_have_held_is_refused_whole(muse, original_id, fields):
    assert refusal(bring(muse, "journals", original_id, post(**fields))) == (400, "invalid_request")
    assert items(muse.get("/api/me/journals")) == items(muse.master.get("/api/me/arrivals")) == []


def test_what_the_operator_removed_does_not_arrive_again(server, muse):
    original = new_id("post")
    post_id = ok(bring(muse, "journals", original, post()))["id"]
    server.run("moderate", "remove", "journal", post_id, "--data", server.data)
    assert ok(bring(muse, "journals", original, post())) == {"original_id": original, "id": None}
    assert items(muse.get("/api/me/journals")) == []
