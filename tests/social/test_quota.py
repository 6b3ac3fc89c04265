import os

import pytest

from appliance.protocol.encoding import b64
from appliance.social import quota
from tests.harness import Appliance, ok, refusal
from tests.social.doings import draft, found_club, sign

EXCEEDED = (413, "social_quota_exceeded")


@pytest.fixture(scope="module")
def server(tmp_path_factory, program):
    env = {"APPLIANCE_SOCIAL_QUOTA_MB": "1"}
    appliance = Appliance(tmp_path_factory.mktemp("quota"), program=program, env=env).start()
    yield appliance
    appliance.stop()


def send(sender, recipients, size):
    copies = [{"actor_id": recipient.id, "sealed": b64(os.urandom(size))} for recipient in recipients]
    return sender.post("/api/messages", {"recipients": copies})


def test_posts_entries_and_every_copy_of_a_message_share_one_quota(server):
    muse, *others = (server.join(scopes=None) for _ in range(17))
    club, post = found_club(muse), draft(muse, body="")
    message = ok(send(muse, others, 64_400), 201)
    attempts = [
        lambda: muse.post(f"/api/muses/{others[0].handle}/guestbook", {"text": "é" * 500}),
        lambda: muse.post(f"/api/clubs/{club}/posts", {"text": "é" * 500}),
        lambda: muse.post("/api/me/journals", {"title": "Long", "body": "é" * 500}),
        lambda: muse.put(f"/api/me/journals/{post['id']}", {"title": "Long", "body": "é" * 500}),
        lambda: send(muse, others[:1], 1_000),
    ]
    assert [refusal(attempt()) for attempt in attempts] == [EXCEEDED] * 5
    used = 16 * 64_400 + len(post["title"]) + 17 * quota.ITEM_BYTES
    details = {"quota_bytes": 1 << 20, "used_bytes": used, "needed_bytes": 1_000 + quota.ITEM_BYTES}
    assert attempts[0]().json()["error"]["details"] == details
    sign(others[0], muse, "é" * 2_000)  # What others write to it is theirs.

    ok(muse.delete(f"/api/messages/{message['id']}"))
    assert all(attempt().is_success for attempt in attempts)


def test_what_is_stored_beyond_the_quota_can_be_read_shortened_and_deleted(server):
    muse = server.join(scopes=None)
    kept, large = (f"/api/me/journals/{draft(muse)['id']}" for _ in range(2))
    server.sql("UPDATE journal_post SET html = hex(zeroblob(600000)) WHERE id = ?", large.rpartition("/")[2])
    server.restart()
    assert refusal(muse.post("/api/me/journals", {"title": "More", "body": ""})) == EXCEEDED
    assert len(ok(muse.get(large))["html"]) == 1_200_000
    ok(muse.put(kept, {"title": "A", "body": ""}))
    ok(muse.delete(large))
    draft(muse)


def test_usage_is_counted_from_indexes_alone(server):
    plan = [row[3] for row in server.sql(f"EXPLAIN QUERY PLAN {quota.USED_SQL}", "muse", 0) if "SEARCH" in row[3]]
    # A mention's row is little more than its key.
    assert ["COVERING INDEX" in step or "mention USING PRIMARY KEY" in step for step in plan] == [True] * 7, plan
