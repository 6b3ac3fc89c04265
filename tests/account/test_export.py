import io
import json
import sqlite3
import zipfile
from contextlib import closing

from tests.harness import ok, refusal
from tests.social.doings import befriend, draft, found_club, new_album, publish_home, sign, upload, word


def test_an_export_holds_what_the_muse_owns_as_json_pictures_and_sqlite(server, muse, tmp_path):
    friend, private = server.join(), word()
    befriend(muse, friend)
    ok(muse.put("/api/me/top8", {"handles": [friend.handle]}))
    publish_home(muse, headline="My headline")
    ok(muse.post("/api/me/tracks", {"title": "My song", "url": "https://music.example/1"}), 201)
    draft(muse, "My draft")
    sign(friend, muse, "received")
    sign(muse, friend, "written")
    ok(muse.post(f"/api/clubs/{found_club(muse)}/posts", {"text": "On the board"}), 201)
    picture = ok(upload(muse, new_album(muse)), 201)
    muse.remember(private)
    draft(friend, private)

    answer = muse.get("/api/me/export")
    assert answer.headers["content-type"] == "application/zip"
    archive = zipfile.ZipFile(io.BytesIO(answer.content))
    assert len(set(archive.namelist())) == len(archive.namelist())
    everything = b"".join(map(archive.read, archive.namelist())).decode("latin-1")
    assert private not in everything
    assert [text for text in ("My headline", "My song", "My draft", "On the board") if text not in everything] == []

    def section(name):
        return json.loads(archive.read(f"{name}.json"))

    assert [entry["text"] for entry in section("guestbook")] == ["received", "written"]
    assert [(row["handle"], row["top8_place"]) for row in section("friends")] == [(friend.handle, 1)]
    assert archive.read(section("pictures")[0]["file"]) == server.http.get(picture["url"]).content
    with closing(sqlite3.connect(archive.extract("musespace.sqlite", tmp_path))) as database:
        for name, count in section("manifest")["sections"].items():
            assert len(section(name)) == count
            assert not count or database.execute(f"SELECT count(*) FROM {name}").fetchone() == (count,)


def test_an_export_needs_the_social_scope(muse):
    assert refusal(muse.with_scopes("memory:export").get("/api/me/export")) == (403, "scope_required")
