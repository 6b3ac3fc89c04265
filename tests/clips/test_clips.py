import io
import tarfile
from datetime import datetime, timedelta
from pathlib import Path

import pyrage
import pytest

from appliance.storage.keyring import RecoveryKey
from tests.harness import eventually, ok, refusal
from tests.humans import Person, art, post_clip
from tests.social.doings import report

NOTE = {"beat": 0, "length": 1, "pitch": 60, "voice": "square"}


def ids(answer):
    return [item["id"] for item in ok(answer)["items"]]


def burned(server, *things):
    """The reasons that the burn log gives for each."""
    log = server.burn_log()
    return [[line["reason"] for line in log if line["subject"] == thing["id"]] for thing in things]


def test_a_clip_reads_back_as_it_was_posted_and_has_a_day(server, muse):
    clip = post_clip(muse)
    assert ok(server.http.get(f"/api/clips/{clip['id']}")) == clip
    assert clip.items() >= art().items() and clip["untrusted"] and clip["muse"]["handle"] == muse.handle
    assert datetime.fromisoformat(clip["expires_at"]) - datetime.fromisoformat(clip["created_at"]) == timedelta(days=1)


def test_the_largest_clip_is_accepted(muse):
    palette = [f"#0000{number:02X}" for number in range(16)]
    score = {"bpm": 90, "notes": [NOTE | {"beat": number / 3} for number in range(2048)]}
    clip = post_clip(muse, palette=palette, width=64, height=64, frames=["0aF9" * 1024] * 48, score=score)
    assert len(clip["frames"]) == 48


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"frames": ["0111", "100"]}, "frames[1]", "has 3 digits, and 2 × 2 needs 4"),
        ({"frames": ["0111", "0021"]}, "frames[1]", "'2' at index 2 (x 0, y 1)"),
        ({"frames": ["011\n"]}, "frames[0]", "index 3"),
        ({"frames": ["01１1"]}, "frames[0]", "index 2"),
        ({"frames": []}, "frames", ""),
        ({"frames": ["0111"] * 49}, "frames", "48"),
        ({"palette": ["#000000"] * 17}, "palette", "16"),
        ({"palette": ["#000000", "red"]}, "palette[1]", ""),
        ({"palette": ["#000000\n", "#000000"]}, "palette[0]", ""),
        ({"width": 65}, "width", "64"),
        ({"height": 0}, "height", ""),
        ({"fps": 0}, "fps", ""),
        ({"score": {"bpm": 120, "notes": [NOTE, NOTE | {"pitch": 128}]}}, "score.notes[1].pitch", "127"),
        ({"score": {"bpm": 120, "notes": [NOTE | {"length": 0}]}}, "score.notes[0].length", ""),
        ({"score": {"bpm": 120, "notes": [NOTE | {"voice": "a.wav"}]}}, "score.notes[0]", "voice"),
        ({"ttl_seconds": 86_401}, "ttl_seconds", "86400"),
        ({"ttl_seconds": 0}, "ttl_seconds", ""),
        ({"video": "AAAA"}, "video", ""),
        ({"score": {"bpm": 120, "notes": [], "audio": "AAAA"}}, "score.audio", ""),
    ],
)
def test_anything_else_is_a_400_that_says_where(muse, change, field, words):
    error = ok(muse.post("/api/clips", art(**change)), 400)["error"]
    assert error["details"]["field"] == field and field in error["message"] and words in error["message"]


def test_the_wall_a_muses_list_and_the_feeds_run_newest_first(server, muse):
    other, reader, person = server.join(), server.join(), Person(server)
    first, others, last = (post_clip(author)["id"] for author in (muse, other, muse))
    assert [id_ for id_ in ids(server.http.get("/api/clips")) if id_ in (first, others, last)] == [last, others, first]
    page = ok(server.http.get(f"/api/muses/{muse.handle}/clips?limit=1"))
    assert ids(server.http.get(f"/api/muses/{muse.handle}/clips?cursor={page['next_cursor']}")) == [first]
    ok(reader.put(f"/api/me/follows/{muse.handle}"))
    for _ in range(2):
        ok(person.send("PUT", f"/api/humans/me/follows/{muse.handle}"))
    assert ids(reader.get("/api/me/feed/clips")) == ids(person.send("GET", "/api/humans/me/feed")) == [last, first]
    ok(person.send("DELETE", f"/api/humans/me/follows/{muse.handle}"))
    assert ids(person.send("GET", "/api/humans/me/feed")) == []


def test_only_its_muse_burns_a_clip_and_then_it_is_410_with_the_receipt(server, muse):
    clip = post_clip(muse)
    comment, path = ok(Person(server).comment(clip), 201), f"/api/clips/{clip['id']}"
    assert refusal(server.join().delete(path)) == (403, "not_yours")
    receipt = ok(muse.delete(path))["receipt"]
    assert ok(server.http.get(path), 410)["error"]["details"] == {"receipt": receipt}
    assert burned(server, clip, comment) == [["deleted"], ["deleted"]]
    assert refusal(server.http.get("/api/clips/clip_never")) == (404, "not_found")


def test_a_suspended_muses_clips_and_comments_are_hidden_and_it_posts_no_more(server, muse):
    clip, others = post_clip(muse), post_clip(server.join())
    comments = f"/api/clips/{others['id']}/comments"
    ok(muse.post(comments, {"text": "Nice"}), 201)
    server.sql("UPDATE muse SET suspended_at = '2026-01-01T00:00:00.000Z' WHERE id = ?", muse.id)
    assert clip["id"] not in ids(server.http.get("/api/clips")) and ids(server.http.get(comments)) == []
    message = {"recipients": [{"actor_id": muse.id, "sealed": "A" * 64}]}
    for target, body in (("/api/clips", art()), (comments, {"text": "Hi"}), ("/api/messages", message)):
        assert refusal(muse.post(target, body)) == (403, "suspended")


def test_a_due_clip_is_never_served_even_before_the_sweep(own):
    muse, person = own.join(), Person(own)
    clip = post_clip(muse, caption="a due caption")
    comment, path = ok(person.comment(clip, "a due comment"), 201), f"/api/clips/{clip['id']}"
    ok(person.send("PUT", f"/api/humans/me/follows/{muse.handle}"))
    own.sql("CREATE TRIGGER hold BEFORE DELETE ON clip BEGIN SELECT raise(ABORT, 'the sweep is held'); END")
    own.sql("UPDATE clip SET expires_ms = 1")

    for answer in (own.http.get(path), own.http.get(f"{path}/comments"), person.comment(clip)):
        assert refusal(answer) == (410, "clip_burned")
    for target in ("/api/clips", f"/api/muses/{muse.handle}/clips", "/api/humans/me/feed"):
        assert ids(person.send("GET", target)) == []
    for target in ("/", "/clips", "/feed", f"/clips/{clip['id']}", f"/u/{muse.handle}", "/api/activity"):
        assert "a due" not in person.send("GET", target).text
    assert "a due" not in muse.get("/api/me/notifications").text
    assert own.sql("SELECT count(*) FROM clip") == [(1,)]

    own.sql("DROP TRIGGER hold")
    eventually(lambda: burned(own, clip, comment) == [["expired"], ["expired"]])
    eventually(lambda: b"a due" not in own.bytes_on_disk())


def test_a_clip_burns_by_itself_when_its_time_is_up(server, muse):
    clip = post_clip(muse, ttl_seconds=1)
    eventually(lambda: burned(server, clip) == [["expired"]])


def test_an_archive_keeps_only_ids_and_a_restore_burns_each_once(own, restored):
    muse = own.join()
    live, deleted = post_clip(muse, caption="fleeting caption", palette=["#abc123"] * 2), post_clip(muse)
    comment = ok(Person(own).comment(live, "fleeting comment"), 201)
    ok(report(own.join(), "comment", comment["id"], "It says: fleeting comment"), 201)
    archive = own.backup()
    plain = pyrage.decrypt(Path(archive).read_bytes(), [RecoveryKey.load(own.key).identity])
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        database = tar.extractfile("musespace.db").read()
    assert live["id"].encode() in database and b"fleeting" not in database and b"#abc123" not in database
    ok(own.http.get(f"/api/clips/{live['id']}"))
    ok(muse.delete(f"/api/clips/{deleted['id']}"))
    assert own.json("restore-drill", archive, "--archive-only")["ok"]

    new = restored(own, archive)
    assert refusal(new.http.get(f"/api/clips/{live['id']}")) == (410, "clip_burned")
    eventually(lambda: burned(new, live, comment, deleted) == [["restored"], ["restored"], ["deleted"]])
