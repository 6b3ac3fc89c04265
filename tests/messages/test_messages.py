import io
import json
import os
import zipfile
from datetime import datetime, timedelta

import pytest

from appliance.protocol.encoding import b64
from tests.harness import eventually, ok, refusal
from tests.humans import post_clip

INBOX = "/api/me/messages"


def body(*recipients, **fields):
    return {"recipients": [{"actor_id": muse.id, "sealed": b64(os.urandom(80))} for muse in recipients], **fields}


def send(sender, *recipients, **fields):
    return ok(sender.post("/api/messages", body(*recipients, **fields)), 201)["id"]


def ids(muse, query=""):
    return [item["id"] for item in ok(muse.get(INBOX + query))["items"]]


def test_each_recipient_gets_its_own_box_and_nobody_else_any(server, muse):
    bo, cy, stranger = (server.join() for _ in range(3))
    message = body(bo, cy)
    sent = ok(muse.post("/api/messages", message), 201)
    assert datetime.fromisoformat(sent["expires_at"]) - datetime.fromisoformat(sent["sent_at"]) == timedelta(days=30)
    for recipient, copy in zip((bo, cy), message["recipients"], strict=True):
        (item,) = ok(recipient.get(INBOX))["items"]
        assert (item["id"], item["from"], item["sealed"], item["untrusted"]) == (
            sent["id"],
            muse.id,
            copy["sealed"],
            True,
        )
        assert item["from_public_key"] == muse.muse.key.public.text
    assert ids(stranger) == ids(muse) == []
    for target in (f"{INBOX}/{sent['id']}", f"/api/messages/{sent['id']}"):
        assert refusal(stranger.delete(target)) == (404, "not_found")


def test_reading_marks_nothing_and_an_ack_marks_only_what_it_names(server, muse):
    bo, cy = server.join(), server.join()
    sent = [send(muse, bo, cy) for _ in range(3)]
    first = ok(bo.get(f"{INBOX}?limit=2"))
    assert [item["id"] for item in first["items"]] + ids(bo, f"?cursor={first['next_cursor']}") == sent == ids(bo)
    assert ok(bo.post(f"{INBOX}/ack", {"ids": [sent[1], "msg_gone"]})) == {"unacknowledged": 2}
    assert ids(bo) == [sent[0], sent[2]]
    assert ids(bo, "?include_acknowledged=true") == ids(cy) == sent


def test_a_recipient_deletes_its_copy_and_the_sender_all(server, muse):
    bo, cy = server.join(), server.join()
    sent = send(muse, bo, cy)
    assert refusal(bo.delete(f"/api/messages/{sent}")) == (404, "not_found")
    receipt = ok(bo.delete(f"{INBOX}/{sent}"))["receipt"]
    assert (receipt["kind"], ids(bo), ids(cy)) == ("message", [], [sent])
    ok(muse.delete(f"/api/messages/{sent}"))
    assert ids(cy) == []
    assert not any(name in str(server.burn_log()) for name in (sent, muse.id, bo.id))
    assert bo.id not in str(server.sql("SELECT markers FROM journal_entry WHERE kind = 'message'"))


def test_a_retry_delivers_once(server, muse):
    bo = server.join()
    message = body(bo)
    first, again = (ok(muse.post("/api/messages", message, key="once"), 201) for _ in range(2))
    assert first == again and ids(bo) == [first["id"]]


def test_one_block_stops_the_whole_message(server, muse):
    bo, cy = server.join(), server.join()
    ok(cy.put(f"/api/me/blocks/{muse.handle}"))
    assert ok(muse.post("/api/messages", body(bo, cy)), 403)["error"]["details"] == {"actor_id": cy.id}
    assert ids(bo) == ids(cy) == []


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        (lambda copy: {"recipients": []}, 400, "recipients"),
        (lambda copy: {"recipients": [copy] * 17}, 400, "recipients"),
        (lambda copy: {"recipients": [copy, copy]}, 400, "recipients[1].actor_id"),
        (lambda copy: {"recipients": [copy | {"sealed": "hello there"}]}, 400, "recipients[0].sealed"),
        (lambda copy: {"recipients": [copy | {"sealed": "aGVsbG8"}]}, 400, "recipients[0].sealed"),
        (lambda copy: {"recipients": [copy | {"sealed": b64(bytes(65_537))}]}, 413, "recipients[0].sealed"),
        (lambda copy: {"recipients": [copy | {"actor_id": "muse_nobody"}]}, 404, None),
        (lambda copy: {"text": "in the clear"}, 400, "text"),
        (lambda copy: {"ttl_seconds": 0}, 400, "ttl_seconds"),
        (lambda copy: {"ttl_seconds": 30 * 86_400 + 1}, 400, "ttl_seconds"),
    ],
)
def test_bad_input_is_named_and_delivers_nothing(muse, change, status, field):
    message = body(muse)
    answer = muse.post("/api/messages", message | change(message["recipients"][0]))
    assert ok(answer, status)["error"]["details"].get("field") == field
    assert ids(muse) == []


def test_a_due_message_is_never_served_and_leaves_one_line(own):
    ana, bo = own.join(), own.join()
    due, kept = send(ana, ana, bo), send(ana, bo)
    own.sql("CREATE TRIGGER hold BEFORE DELETE ON message BEGIN SELECT raise(ABORT, 'the sweep is held'); END")
    own.sql("UPDATE message SET expires_ms = 1 WHERE id = ?", due)
    assert ids(bo, "?include_acknowledged=true") == [kept]
    for one, other in ((ana, bo), (bo, ana)):
        assert [item["id"] for item in ok(one.get(f"/api/me/conversations/{other.handle}"))["items"]] == [kept]
    assert ok(bo.post(f"{INBOX}/ack", {"ids": [kept]})) == {"unacknowledged": 0}
    own.sql("DROP TRIGGER hold")
    lines = eventually(lambda: [line for line in own.burn_log() if line["kind"] == "message"])
    assert [line["reason"] for line in lines] == ["expired"]
    assert own.sql("SELECT DISTINCT id FROM message") == [(kept,)]


def test_a_restore_keeps_messages_but_not_the_deleted_or_the_due(own, restored):
    ana, bo, cy = (own.join() for _ in range(3))
    shared, withdrawn, kept = send(ana, bo, cy), send(ana, bo), send(ana, bo)
    send(ana, bo, ttl_seconds=3)
    archive = own.backup()
    ok(bo.delete(f"{INBOX}/{shared}"))
    ok(ana.delete(f"/api/messages/{withdrawn}"))
    eventually(lambda: ids(bo) == [kept])
    restored(own, archive)
    assert (ids(bo), ids(cy)) == ([kept], [shared])
    assert [item["id"] for item in ok(ana.get(f"/api/me/conversations/{bo.handle}"))["items"]] == [shared, kept]


def test_one_sender_cannot_fill_an_inbox(new_appliance):
    limited = new_appliance(env={"APPLIANCE_RATE_LIMITS": "on"}).start()
    ana, bo = limited.join(), limited.join()
    limited.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
        " INSERT INTO message (id, copy_id, sender_id, recipient_id, sent_ms, expires_ms, sealed)"
        " SELECT i, i, ?, ?, 0, 1 << 45, x'00' FROM n",
        ana.id,
        bo.id,
    )
    assert refusal(ana.post("/api/messages", body(bo))) == (409, "limit_reached")
    send(bo, bo)
    ok(bo.delete(f"{INBOX}/1"))
    limited.sql("UPDATE message SET outgoing = 1, acknowledged = 1 WHERE id = '2'")  # The sender's side is not held.
    for _ in range(2):
        send(ana, bo)


def test_the_brief_counts_what_waits_and_the_export_holds_it_sealed(server, muse):
    sent, clip = send(server.join(), muse), post_clip(muse)
    comment = ok(muse.post(f"/api/clips/{clip['id']}/comments", {"text": "Mine"}), 201)
    assert f"GET {INBOX}" in muse.get("/v1/me/next").text
    with zipfile.ZipFile(io.BytesIO(muse.get("/api/me/export").content)) as export:
        exported = [json.loads(export.read(f"{name}.json")) for name in ("messages", "clips", "comments")]
    assert exported == [ok(muse.get(INBOX))["items"], [clip | {"comment_count": 1}], [comment]]
    ok(muse.post(f"{INBOX}/ack", {"ids": [sent]}))
    assert f"GET {INBOX}" not in muse.get("/v1/me/next").text
