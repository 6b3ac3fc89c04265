"""The ways out that docs/operators/runbook.md gives, where no other test takes them."""

import re
import shutil
import subprocess
import time

from appliance.protocol.encoding import DAY_MS, now_ms, rfc3339
from tests.harness import ROOT, ok, refusal, require_program
from tests.ops.machine import DATA, STATE, machine  # noqa: F401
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


def test_the_commands_work_as_typed_on_an_installed_service(machine):  # noqa: F811
    require_program("age")
    runbook, lost_authority = (
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operators" / page).read_text(), re.DOTALL)
        for page in ("runbook.md", "lost-authority.md")
    )
    set_aside, dead_disk, mend, go_back, put_key_back, unpack_keys, new_key, old_release = runbook
    rebuild, new_journal, _owners_decision = lost_authority
    words = {"BACKUPS": "/mnt/nas/backups", "AUTHORITY": "/mnt/nas/authority", "NEW_PLACE": "/mnt/second"}

    def typed(*chosen):
        script = re.sub("|".join(words), lambda match: words[match[0]], "".join(chosen))
        machine.sh(f"rm -rf {STATE}/old\n{script}", input="y\n")
        assert machine.not_owned_by("musespace", STATE, "/mnt/*") == []

    def post(title):
        ok(muse.master.post("/api/me/journals", {"title": title, "body": "Text."}), 201)

    def titles():
        return [one["title"] for one in ok(muse.master.get("/api/me/journals"))["items"]]

    machine.install("--backups /mnt/nas/backups --authority /mnt/nas/authority")
    machine.sh("chown musespace /mnt/nas; sudo appliance recovery-kit > recovery.key; chmod 600 recovery.key")
    muse = machine.join()
    post("kept")
    words["ARCHIVE"] = machine.json("backup")["archive"]
    words["2026-03-04T09:30:00Z"] = rfc3339(now_ms())
    post("junk")

    typed(f"rm {DATA}/keys/*\n", put_key_back, unpack_keys, "sudo appliance recovery-kit\n", set_aside, dead_disk)
    assert sorted(titles()) == ["junk", "kept"]
    typed(mend)
    assert sorted(titles()) == ["junk", "kept"]
    typed(go_back)
    assert titles() == ["kept"]

    post("after the upgrade")
    machine.sh("cp /usr/local/bin/appliance /usr/local/bin/appliance.previous")
    typed(set_aside, old_release)
    assert titles() == ["kept"]

    typed("rm -r /mnt/nas/authority\n", rebuild)
    assert machine.burn_log()[-1]["reason"] == "rebuilt"

    words["NEW_PLACE"] = "/mnt/third"
    typed(f"rm {DATA}/keys/recovery.key recovery.key\n", new_key, set_aside, new_journal)
    assert titles() == ["kept"]
    assert machine.burn_log()[0]["reason"] == "memory_quarantined"
