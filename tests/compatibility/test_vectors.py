import shutil
from contextlib import closing

from appliance.storage.migrations import STEPS
from appliance.storage.sql import connect
from tests.compatibility.record import RELEASES


def test_an_upgrade_keeps_the_vectors_of_short_records_and_drops_those_made_from_a_long_ones_start(tmp_path):
    shutil.unpack_archive(RELEASES / "0.2.0" / "files.tar.xz", tmp_path)
    with closing(connect(tmp_path / "musespace" / "musespace.db")) as db:
        long, short = db.execute("SELECT row FROM memory_record ORDER BY length(sealed) LIMIT 2").get
        db.execute("UPDATE memory_record SET sealed = zeroblob(length(sealed) + 1000) WHERE row = ?", (long,))
        db.execute("DELETE FROM memory_vector")
        db.executemany("INSERT INTO memory_vector VALUES (?, x'01', x'02')", [(long,), (short,)])
        db.pragma("foreign_keys", False)
        db.execute(STEPS[4]).fetchall()
        assert db.execute("SELECT row, passages FROM memory_vector").fetchall() == [(short, 1)]
