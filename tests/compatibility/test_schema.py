import re
import shutil
from contextlib import closing

import apsw
import pytest

from appliance.protocol.encoding import rfc3339
from appliance.storage import migrations
from tests.compatibility.record import RELEASES


def shape_of(path):
    """Every table's columns and foreign keys in order, and the text of every index and trigger."""
    with closing(apsw.Connection(str(path))) as db:
        shape = {}
        for kind, name, sql in db.execute("SELECT type, name, sql FROM sqlite_schema").fetchall():
            if kind == "table":
                pragmas = ("table_list", "table_xinfo", "foreign_key_list")
                shape[name] = [db.execute(f"SELECT * FROM pragma_{one}(?)", (name,)).fetchall() for one in pragmas]
            else:
                shape[name] = re.sub(r"--.*", "", sql or "").split()
        return shape


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def test_a_migrated_database_has_the_same_schema_as_a_new_one(release, tmp_path):
    shutil.unpack_archive(release / "files.tar.xz", tmp_path)
    old, new = tmp_path / "musespace" / "musespace.db", tmp_path / "new.db"
    migrations.migrate(old)
    migrations.create(new, "journal")
    assert shape_of(old) == shape_of(new)


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir())[:2], ids=lambda path: path.name)
def test_migrated_posts_keep_their_order_and_pictures_their_labels(release, tmp_path):
    shutil.unpack_archive(release / "files.tar.xz", tmp_path)
    path = tmp_path / "musespace" / "musespace.db"
    with closing(apsw.Connection(str(path))) as db:
        copy = """INSERT INTO journal_post (id, author_id, issue, published_at, operator_assisted, created_at,
            updated_at, title, excerpt, body, html)
            SELECT ?, author_id, ?, ?, 0, '', '', '', '', '', '' FROM journal_post WHERE issue = 1"""
        later = [("clock went back", 2, "2001-01-01T00:00:00.000Z"), ("last", 3, "2099-01-01T00:00:00.000Z")]
        db.executemany(copy, later)
        db.execute("UPDATE activity SET operator_assisted = 1 WHERE kind = 'picture_added'")
    migrations.migrate(path)
    with closing(apsw.Connection(str(path))) as db:
        posts = db.execute("SELECT id, issue FROM journal_post WHERE issue IS NOT NULL ORDER BY issue").fetchall()
        assert [post_id for post_id, _ in posts[1:]] == ["clock went back", "last"]
        assert rfc3339(posts[-1][1]).startswith("2099-01-01T00:00:00")
        assert db.execute("SELECT operator_assisted FROM picture").get == 1


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir())[:2], ids=lambda path: path.name)
def test_migrated_reports_know_their_authors_and_keep_their_numbers(release, tmp_path):
    shutil.unpack_archive(release / "files.tar.xz", tmp_path)
    path = tmp_path / "musespace" / "musespace.db"
    with closing(apsw.Connection(str(path))) as db:
        post, author = db.execute("SELECT id, owner_id FROM subject WHERE type = 'journal'").fetchall()[0]
        insert = "INSERT INTO report (number, id, subject_id, reason, created_at) VALUES (?, ?, ?, 'Spam', '')"
        db.executemany(insert, [(98, "kept", post), (99, "gone", post)])
        db.execute("DELETE FROM report WHERE id = 'gone'")
    migrations.migrate(path)
    with closing(apsw.Connection(str(path))) as db:
        kept = db.execute("SELECT number, target_type, subject_id, author_id, reason FROM report WHERE id = 'kept'").get
        assert kept == (98, "journal", post, author, "Spam")
        assert db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'report'").get == 99
