import json
import shutil
from contextlib import closing

import apsw
import pytest

from appliance.messages.burning import SENT_COPY_ID
from appliance.storage import migrations
from tests.compatibility.record import RELEASES


def test_a_stored_message_gets_the_key_that_its_sender_had_when_it_was_sent(tmp_path):
    shutil.unpack_archive(RELEASES / "0.2.0" / "files.tar.xz", tmp_path)
    path = tmp_path / "musespace" / "musespace.db"
    with closing(apsw.Connection(str(path))) as db:
        muse, present = db.execute("SELECT muse_id, public_key FROM muse_key WHERE kind = 'master' LIMIT 1").get
        db.execute("DELETE FROM message; DELETE FROM journal_entry WHERE kind = 'master_key'")
        for at_ms, key in ((10, "first"), (20, "second")):
            markers = json.dumps({"muse": muse, "retired_key": key}).encode()
            sql = "INSERT INTO journal_entry (id, at_ms, kind, reason, subject, markers) VALUES (?, ?, ?, '', '', ?)"
            db.execute(sql, (key, at_ms, "master_key", markers))
        for sent_ms in (5, 15, 25):
            db.execute("INSERT INTO message VALUES (?1, ?1, ?1, ?2, ?2, ?1, 99, 0, x'00')", (sent_ms, muse))
    migrations.migrate(path)
    with closing(apsw.Connection(str(path))) as db:
        assert db.execute("SELECT sender_key FROM message ORDER BY sent_ms").get == ["first", "second", present]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_stored_messages_gain_the_senders_side_in_order_and_without_text(release, tmp_path):
    shutil.unpack_archive(RELEASES / release / "files.tar.xz", tmp_path)
    path = tmp_path / "musespace" / "musespace.db"
    with closing(apsw.Connection(str(path))) as db:
        ana, bo = db.execute("SELECT id FROM muse LIMIT 2").get
        db.execute("DELETE FROM message")
        for number, *parties in ((1, ana, bo), (2, bo, ana), (3, ana, ana)):
            db.execute("INSERT INTO message VALUES (?1, ?1, 'c', ?2, ?3, 1, 99, ?1 = 2, x'07')", (number, *parties))
    migrations.migrate(path)
    with closing(apsw.Connection(str(path))) as db:
        assert db.execute("SELECT id, copy_id, outgoing, acknowledged, sealed FROM message ORDER BY number").get == [
            ("1", SENT_COPY_ID, 1, 1, b""),
            ("1", "c", 0, 0, b"\7"),
            ("2", SENT_COPY_ID, 1, 1, b""),
            ("2", "c", 0, 1, b"\7"),
            ("3", "c", 0, 0, b"\7"),
        ]
