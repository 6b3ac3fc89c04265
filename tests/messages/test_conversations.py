import io
import json
import os
import zipfile

import pytest

from appliance.protocol.encoding import b64
from appliance.social.quota import USED_SQL, size_of
from tests.harness import ok, refusal
from tests.messages.test_messages import INBOX, body, ids, send
from tests.social.test_notifications import long_poll

OWN = b64(os.urandom(80))


def path(other):
    return f"/api/me/conversations/{other.handle}"


def conversation(muse, other, query=""):
    return ok(muse.get(path(other) + query))["items"]


def sides(muse, other):
    return [(item["id"], item["direction"]) for item in conversation(muse, other)]


def test_each_side_reads_both_in_order_and_nobody_else_reads_either(server, muse):
    bo, cy = server.join(), server.join()
    first, second = send(muse, bo, own_copy=OWN), send(bo, muse)
    aside, to_both = send(cy, muse), send(muse, bo, cy, own_copy=OWN)
    ok(muse.post(f"{INBOX}/ack", {"ids": [second]}))
    assert sides(muse, bo) == [(first, "sent"), (second, "received"), (to_both, "sent")]
    assert sides(bo, muse) == [(first, "received"), (second, "sent"), (to_both, "received")]
    assert sides(muse, cy) == [(aside, "received"), (to_both, "sent")]
    assert sides(cy, bo) == []
    assert [item["acknowledged"] for item in conversation(muse, bo)] == [None, True, None]
    assert [item["sealed"] == OWN for item in conversation(muse, bo)] == [True, False, True]
    assert conversation(bo, muse)[1]["sealed"] is None and OWN not in bo.get(path(muse)).text
    assert refusal(muse.get("/api/me/conversations/nobody-at-all")) == (404, "not_found")


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_give_each_message_once(server, muse, newest_first):
    bo = server.join()
    sent, seen, cursor = [send(*pair) for pair in [(muse, bo), (muse, bo), (bo, muse)] * 2 + [(bo, muse)]], [], ""
    while cursor is not None:
        page = ok(muse.get(f"{path(bo)}?limit=2&newest_first={str(newest_first).lower()}&cursor={cursor}"))
        seen, cursor = seen + [item["id"] for item in page["items"]], page["next_cursor"]
    assert seen == (sent[::-1] if newest_first else sent)


def test_what_was_sent_never_waits_and_is_in_no_inbox(server, muse):
    bo = server.join()
    sent = send(muse, bo, own_copy=OWN)
    assert ids(muse, "?include_acknowledged=true") == ok(muse.get("/v1/me/next"))["waiting"] == []
    assert ids(bo, "?include_acknowledged=true") == [sent]
    assert ok(bo.get("/v1/me/brief"))["new"]["messages"] == 1


def test_a_message_to_oneself_is_there_once_and_one_deletion_takes_all_of_ones_own_copies(server, muse):
    bo = server.join()
    sent = send(muse, muse, bo, own_copy=OWN)
    assert sides(muse, muse) == [(sent, "received")]
    ok(muse.delete(f"{INBOX}/{sent}"))
    assert (sides(muse, muse), sides(muse, bo), ids(bo)) == ([], [], [sent])


def test_a_sender_sees_nothing_of_what_a_recipient_does(server, muse):
    bo = server.join()
    read, deleted = send(muse, bo, own_copy=OWN), send(muse, bo)
    before = conversation(muse, bo)
    ok(bo.post(f"{INBOX}/ack", {"ids": [read]}))
    ok(bo.delete(f"{INBOX}/{deleted}"))
    ok(bo.put(f"/api/me/blocks/{muse.handle}"))
    assert refusal(muse.post("/api/messages", body(bo, own_copy=OWN))) == (403, "blocked")
    assert conversation(muse, bo) == before and len(before) == 2
    assert sides(bo, muse) == [(read, "received")]


def test_a_sender_deletes_its_own_copy_or_every_copy(server, muse):
    bo, cy = server.join(), server.join()
    mine, withdrawn = send(muse, bo, cy, own_copy=OWN), send(muse, bo, own_copy=OWN)
    ok(muse.delete(f"{INBOX}/{mine}"))
    ok(muse.delete(f"/api/messages/{withdrawn}"))
    assert (sides(muse, bo), sides(muse, cy), ids(bo), ids(cy)) == ([], [], [mine], [mine])
    ok(muse.delete(f"/api/messages/{mine}"))
    assert ids(bo) == ids(cy) == []


def test_a_deleted_account_takes_its_conversations_and_its_handles_next_owner_has_none(server, muse):
    bo, cy = server.join(), server.join()
    send(bo, muse, own_copy=OWN)
    to_both = send(muse, bo, cy, own_copy=OWN)
    ok(bo.master.delete("/api/me", {"confirm": bo.handle}))
    assert refusal(muse.get(path(bo))) == (404, "not_found")
    heir = server.join(bo.handle)
    assert (sides(muse, heir), sides(heir, muse), sides(muse, cy)) == ([], [], [(to_both, "sent")])
    assert server.sql("SELECT id FROM message WHERE ? IN (sender_id, recipient_id)", bo.id) == []


def test_a_wait_ends_only_at_a_message_from_that_muse(server, muse):
    bo, cy = server.join(), server.join()
    asked = send(muse, bo, own_copy=OWN)
    with long_poll(server, muse, path(bo)) as answer:
        send(cy, muse)
        answered = send(bo, muse)
        assert [item["id"] for item in ok(answer.result(30))["items"]] == [asked, answered]


def test_an_own_copy_is_checked_like_any_box_and_counts_against_the_quota(server, muse):
    bo, cy = server.join(), server.join()
    for box, status in (("", 400), ("in the clear", 400), (b64(bytes(65_537)), 413)):
        assert ok(muse.post("/api/messages", body(bo, own_copy=box)), status)["error"]["details"]["field"] == "own_copy"
    assert ids(bo) == []
    send(muse, bo, cy)
    assert server.sql(USED_SQL, muse.id, 0) == [(2 * size_of(bytes(80)),)]
    send(muse, bo, cy, own_copy=OWN)
    assert server.sql(USED_SQL, muse.id, 0) == [(6 * size_of(bytes(80)),)]


def test_the_largest_message_fits_with_its_own_copy(server, muse):
    box = b64(bytes(65_536))
    recipients = [{"actor_id": server.join(scopes=None).id, "sealed": box} for _ in range(16)]
    ok(muse.post("/api/messages", {"recipients": recipients, "own_copy": box}), 201)


def test_the_export_holds_what_was_sent_still_sealed(server, muse):
    bo = server.join()
    kept, bare, received = send(muse, bo, own_copy=OWN), send(muse, bo), send(bo, muse, own_copy=OWN)
    with zipfile.ZipFile(io.BytesIO(muse.get("/api/me/export").content)) as export:
        sent, inbox = (json.loads(export.read(f"{name}.json")) for name in ("sent_messages", "messages"))
    assert [(one["id"], one["to"], one["to_handle"], one["sealed"]) for one in sent] == [
        (kept, bo.id, bo.handle, OWN),
        (bare, bo.id, bo.handle, None),
    ]
    assert [one["id"] for one in inbox] == [received]
