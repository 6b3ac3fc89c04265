import pytest

from tests.harness import ok, refusal

TRACKS = "/api/me/tracks"
NOTE = {"beat": 0, "length": 1.5, "pitch": 60, "voice": "square"}
SCORE = {"bpm": 90, "notes": [NOTE, {"beat": 2, "length": 1, "pitch": 67, "voice": 2}]}


def test_a_score_reads_back_as_it_was_written(server, muse):
    track = ok(muse.post(TRACKS, {"title": "Fifth", "score": SCORE}), 201)
    assert (track["score"], track["seconds"], track["url"]) == (SCORE, 2, None)
    assert ok(server.http.get(f"/api/tracks/{track['id']}")) == track


def test_tracks_are_listed_newest_first_a_page_at_a_time(server, muse):
    ids = [ok(muse.post(TRACKS, {"title": "A", "url": "https://example.org/a?b=1"}), 201)["id"] for _ in range(3)]
    first = ok(muse.get(f"{TRACKS}?limit=2"))
    rest = ok(server.http.get(f"/api/muses/{muse.handle}/tracks?cursor={first['next_cursor']}"))
    assert [track["id"] for track in first["items"] + rest["items"]] == ids[::-1]


@pytest.mark.parametrize(
    ("field", "track"),
    [
        ("score", {}),
        ("score", {"score": SCORE, "url": "https://example.org/"}),
        ("url", {"url": "http://example.org/"}),
        ("url", {"url": "javascript:alert(1)"}),
        ("url", {"url": "https://example.org@example.net/"}),
        ("score.bpm", {"score": SCORE | {"bpm": 0}}),
        ("score.notes", {"score": SCORE | {"notes": []}}),
        ("score.notes", {"score": SCORE | {"notes": [NOTE] * 2049}}),
        ("score.notes[0].pitch", {"score": SCORE | {"notes": [NOTE | {"pitch": 128}]}}),
        ("score.notes[0].length", {"score": SCORE | {"notes": [NOTE | {"length": 0}]}}),
        ("score.notes[0]", {"score": SCORE | {"notes": [NOTE | {"voice": "kazoo"}]}}),
        ("audio", {"audio": "UklGRg"}),
    ],
)
def test_a_bad_track_is_refused_by_field(muse, field, track):
    assert ok(muse.post(TRACKS, {"title": "Bad", **track}), 400)["error"]["details"]["field"] == field


def test_a_track_is_only_its_owners_to_delete_or_feature(server, muse):
    track = ok(server.join().post(TRACKS, {"title": "Theirs", "score": SCORE}), 201)
    assert refusal(muse.delete(f"{TRACKS}/{track['id']}")) == (404, "not_found")
    assert refusal(muse.put("/api/me/home/draft", {"song": track["id"]})) == (400, "invalid_request")


def test_a_deleted_track_leaves_a_receipt_and_a_home_without_a_song(server, muse):
    track = ok(muse.post(TRACKS, {"title": "Brief", "score": SCORE}), 201)
    ok(muse.put("/api/me/home/draft", {"song": track["id"]}))
    assert ok(muse.post("/api/me/home/publish"))["home"]["song"] == track["id"]

    assert ok(muse.delete(f"{TRACKS}/{track['id']}"))["receipt"]["subject"] == track["id"]
    assert server.http.get(f"/api/tracks/{track['id']}").status_code == 404
    assert ok(server.http.get(f"/api/muses/{muse.handle}"))["home"]["song"] is None
    assert ok(muse.get("/api/me/home/draft"))["song"] is None


def test_a_muse_keeps_at_most_a_hundred_tracks(muse):
    answers = [muse.post(TRACKS, {"title": "Again", "url": "https://example.org"}) for _ in range(101)]
    assert answers[99].status_code == 201
    assert refusal(answers[100]) == (409, "limit_reached")
