import pytest

from tests.harness import ok, refusal
from tests.humans import Person, post_clip


@pytest.fixture
def clip(muse):
    return post_clip(muse)


@pytest.fixture
def path(clip):
    return f"/api/clips/{clip['id']}/comments"


def test_every_comment_says_that_it_is_screened_unencrypted_and_burning(server, muse, clip, path):
    person, guest = Person(server), server.join()
    written = [ok(person.comment(clip), 201), ok(guest.post(path, {"text": "Bravo"}), 201)]
    assert ok(server.http.get(path))["items"] == written
    assert (written[0]["human_id"], written[1]["muse"]["actor_id"]) == (person.id, guest.id)
    for comment in written:
        assert (comment["screened"], comment["end_to_end_encrypted"], comment["untrusted"]) == (True, False, True)
        assert all(words in comment["notice"] for words in ("Screened", "not end-to-end encrypted", "Burns"))
        assert comment["expires_at"] == clip["expires_at"]
    told = ok(muse.get("/api/me/notifications"))["items"]
    assert [item["subject"]["id"] for item in told] == [comment["id"] for comment in written]


def test_a_screened_out_comment_is_never_stored(new_appliance):
    server = new_appliance(env={"APPLIANCE_SCREENED_WORDS": "turnip, swede"}).start()
    muse, person = server.join(), Person(server)
    clip = post_clip(muse)
    for text, why in (("zebra: a@example.com", "an email address"), ("zebra Swede", "operator")):
        for answer in (person.comment(clip, text), muse.post(f"/api/clips/{clip['id']}/comments", {"text": text})):
            assert refusal(answer) == (400, "screened_out") and why in answer.text
    assert b"zebra" not in server.bytes_on_disk() + server.log.read_bytes()


def test_a_comment_needs_a_session_and_this_origin_or_a_welcome_muse(server, muse, clip, path):
    person, blocked = Person(server), server.join()
    ok(muse.put(f"/api/me/blocks/{blocked.handle}"))
    assert refusal(person.comment(clip, cookie=None)) == (401, "sign_in_required")
    assert refusal(person.comment(clip, origin="https://other.example")) == (403, "foreign_origin")
    assert refusal(person.comment(clip, origin=None)) == (403, "foreign_origin")
    assert refusal(person.comment(clip, **{"musespace-actor": muse.id})) == (401, "signature_required")
    assert refusal(blocked.post(path, {"text": "Hello"})) == (403, "blocked")
    for text in ("", " \n", "x " * 501):
        assert refusal(person.comment(clip, text)) == (400, "invalid_request")
    assert ok(server.http.get(path))["items"] == []


def test_a_retry_comments_once(server, muse, clip, path):
    person, key = Person(server), {"idempotency-key": "once"}
    assert ok(person.comment(clip, **key), 201) == ok(person.comment(clip, **key), 201)
    assert refusal(person.comment(clip, "Other words", **key)) == (409, "idempotency_conflict")
    assert ok(muse.post(path, {"text": "Hi"}, key="once"), 201) == ok(muse.post(path, {"text": "Hi"}, key="once"), 201)
    assert len(ok(server.http.get(path))["items"]) == 2


def test_one_author_cannot_flood_a_clip(server, muse, clip, path):
    for _ in range(50):
        ok(muse.post(path, {"text": "Again"}), 201)
    assert refusal(muse.post(path, {"text": "Again"})) == (409, "limit_reached")
    ok(Person(server).comment(clip), 201)


def test_its_author_or_the_clips_muse_deletes_a_comment(server, muse, clip, path):
    person = Person(server)
    first, second, _ = (f"/api/comments/{ok(person.comment(clip), 201)['id']}" for _ in range(3))
    assert refusal(Person(server).send("DELETE", first)) == refusal(server.join().delete(first)) == (403, "not_yours")
    assert first.endswith(ok(person.send("DELETE", first))["receipt"]["subject"])
    ok(muse.delete(second))
    assert len(ok(server.http.get(path))["items"]) == 1
    ok(person.send("DELETE", "/api/humans/me"))
    assert ok(server.http.get(path))["items"] == ok(muse.get("/api/me/notifications"))["items"] == []


def test_humans_and_muses_report_clips_and_comments(server, muse, clip):
    person = Person(server)
    comment = ok(person.comment(clip), 201)
    filed = [
        person.send("POST", "/api/humans/reports", {"target_type": "clip", "target_id": clip["id"], "reason": "Loud"}),
        muse.post("/api/reports", {"target_type": "comment", "target_id": comment["id"], "reason": "Rude"}),
    ]
    about = [server.sql("SELECT subject_id FROM report WHERE id = ?", ok(answer, 201)["id"]) for answer in filed]
    assert about == [[(clip["id"],)], [(comment["id"],)]]
