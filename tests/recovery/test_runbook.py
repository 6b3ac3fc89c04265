"""The ways out that docs/runbook.md gives, where no other test takes them."""

import shutil
import subprocess
import time

from appliance.protocol.encoding import DAY_MS
from tests.harness import ok, refusal, require_program
from tests.ops.test_status import findings


def test_a_last_backup_without_the_authority_keeps_deletions_through_discarding_memory(live):
    muse = live.join()
    post = ok(muse.post("/api/me/journals", {"title": "Regret", "body": "Too hasty."}), 201)
    live.backup()
    ok(muse.delete(f"/api/me/journals/{post['id']}"))
    live.stop()
    shutil.rmtree(live.authority)
    new = live.restored(live.backup(), "--discard-memory")
    assert new.sql("SELECT count(*) FROM journal_post") == [(0,)]
    assert new.sql("SELECT handle FROM muse") == [(muse.handle,)]


def test_a_new_recovery_key_keeps_everything_but_memory(live, system_programs):
    muse = live.join()
    muse.remember()
    live.stop()
    live.key.unlink()
    subprocess.run([require_program("age-keygen"), "-o", live.key], capture_output=True, check=True)
    live.authority = live.folder / "new-journal"
    new = live.restored(live.backup(), "--discard-memory").start()
    assert ok(muse.master.get("/api/me"))["handle"] == muse.handle
    assert new.sql("SELECT count(*) FROM memory_record") == [(0,)]
    new.backup()
    assert new.json("restore-drill")["ok"]


def test_a_clock_that_was_ahead_is_reported_and_a_restore_mends_it(live):
    muse = live.join()
    kept = muse.remember()
    live.stop()
    live.sql(f"UPDATE instance SET nonce_floor_ms = {int(time.time() * 1000) + 400 * DAY_MS}")
    live.start()
    assert refusal(muse.read(kept)) == (401, "stale_timestamp")
    assert set(findings(live)) == {"clock"}
    live.stop()
    new = live.restored(live.backup()).start()
    assert ok(muse.read(kept)) == kept
    assert findings(new) == {}


def test_a_backup_of_a_superseded_copy_warns_that_another_copy_holds_the_journal(live):
    assert live.run("backup", "--data", live.data).stderr == ""
    live.restored(live.backup())
    live.becomes("superseded")
    assert "Another copy holds the journal" in live.run("backup", "--data", live.data).stderr
