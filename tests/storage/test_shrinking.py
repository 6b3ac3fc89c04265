import os

from PIL import Image

from tests.harness import eventually, ok
from tests.social.doings import encoded, new_album, upload


def test_a_database_in_the_mode_of_0_1_0_shrinks_and_restores_from_the_change_log(own, restored):
    muse = own.join()
    before = muse.remember("before the rewrite")
    own.stop()
    own.sql("PRAGMA auto_vacuum = NONE; VACUUM")
    assert own.sql("PRAGMA auto_vacuum") == [(0,)]
    own.start()

    album = new_album(muse.master)
    ok(upload(muse.master, album, encoded(Image.frombytes("L", (1_500, 1_500), os.urandom(1_500**2)))), 201)
    moved = muse.remember("on pages that will move " * 1_000)
    eventually(lambda: own.database.stat().st_size > 3_000_000)
    ok(muse.master.delete(f"/api/me/albums/{album}"))
    eventually(lambda: own.database.stat().st_size < 1_500_000)
    forgotten, after = muse.remember(), muse.correct(before, "after shrinking")
    ok(muse.forget(forgotten))

    assert own.saved().json("restore-drill")["ok"]
    new = restored(own, own.data / "backups")
    assert [ok(muse.read(record))["payload"] for record in (moved, after)] == [moved["payload"], after["payload"]]
    assert muse.read(forgotten).status_code == 410
    assert new.sql("PRAGMA auto_vacuum") == [(2,)]
    assert "Rewriting" not in new.log.read_text()
