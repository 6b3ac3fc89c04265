import shutil
import subprocess
from pathlib import Path

import pytest

from appliance.recovery.places import moving
from appliance.storage.objects.directory import DirectoryStore
from tests.harness import eventually, ok, require_program
from tests.recovery.instances import contents, sentence


def reasons(instance):
    return [line["reason"] for line in instance.burn_log()]


def test_a_running_server_follows_a_move_and_the_old_copy_restores_nothing(live):
    muse, old = live.join(), live.authority
    secret, archive = muse.remember(), live.backup()
    live.authority = Path(live.json("authority", "move", "elsewhere")["authority"])
    ended = contents(old)
    ok(muse.forget(secret))
    assert reasons(live) == ["opened", "moved", "arrived", "forgotten"]
    assert contents(old) == ended
    assert live.restart().health() == "ok"

    done = live.run("restore", archive, "--data", "stale", "--key", live.key, "--authority", old, exits=4)
    assert f"has moved to {live.authority}" in sentence(done)
    live.restored(archive).start()
    assert muse.read(secret).status_code == 410


def test_a_deletion_that_lands_during_the_copy_moves_too(live, monkeypatch):
    muse, copy_segments = live.join(), moving._copy_segments
    waiting = [muse.remember()]

    def copy_and_forget(*args):
        copy_segments(*args)
        while waiting:
            ok(muse.forget(waiting.pop()))

    monkeypatch.setattr(moving, "_copy_segments", copy_and_forget)
    live.json("authority", "move", "elsewhere")
    eventually(lambda: reasons(live) == ["opened", "forgotten", "moved", "arrived"])


@pytest.mark.parametrize("writes_that_succeed", range(9))
def test_a_move_cut_off_at_any_write_is_finished_by_running_it_again(live, monkeypatch, writes_that_succeed):
    muse, write, allowed = live.join(), DirectoryStore.write, iter(range(writes_that_succeed))
    secret, archive = muse.remember(), live.backup()
    live.stop()

    def write_until_cut_off(self, *args, **options):
        if next(allowed, None) is None:
            raise OSError(5, "Input/output error")
        write(self, *args, **options)

    with monkeypatch.context() as failing:
        failing.setattr(DirectoryStore, "write", write_until_cut_off)
        assert "Input/output error" in sentence(live.run("authority", "move", "elsewhere", exits=4))
    live.run("restore", archive, "--data", "early", "--key", live.key, "--authority", "elsewhere", exits=4)
    live.json("authority", "move", "elsewhere")
    live.start()
    ok(muse.forget(secret))
    assert reasons(live) == ["opened", "moved", "arrived", "forgotten"]


def test_a_journal_can_move_back_to_where_it_was(live):
    live.stop()
    for place in ("elsewhere", "elsewhere", live.authority):
        live.json("authority", "move", place)
    assert reasons(live.start()) == ["opened", "moved", "arrived", "moved", "arrived"]


def test_a_move_to_a_wrong_place_or_from_a_superseded_copy_changes_nothing(live, new_instance):
    stranger = new_instance("stranger").start()
    before = contents(live.authority), contents(stranger.authority)
    assert "another deletion journal" in sentence(live.run("authority", "move", stranger.authority, exits=4))
    assert "must be outside" in sentence(live.run("authority", "move", live.data / "inside", exits=2))
    assert "cannot be used" in sentence(live.run("authority", "move", stranger.key / "below", exits=4))
    assert (contents(live.authority), contents(stranger.authority)) == before

    live.stop()
    live.restored(live.backup())
    assert "does not hold the journal" in sentence(live.run("authority", "move", "elsewhere", exits=1))


def test_offsite_to_another_disk_can_be_run_twice(live, other_disk):
    first = Path(live.backup())
    for _ in range(2):
        assert "Passed" in live.run("offsite", other_disk).stdout
    assert not first.exists()
    assert (other_disk / "backups" / first.name).exists()
    status = live.json("status")
    assert (status["findings"], status["backups"]["archives"], status["last_drill"]["ok"]) == ([], 3, True)


def test_the_recovery_kit_is_a_key_file_and_warns_of_the_disk(live, system_programs):
    kit = live.folder / "kit.txt"
    kit.write_text(live.run("recovery-kit").stdout)
    assert kit.read_text().count("would die with it") == 2
    subprocess.run([require_program("age"), "-d", "-i", kit, live.backup()], capture_output=True, check=True)


def test_a_move_from_a_laptop_to_a_server_under_a_new_origin(new_appliance, tmp_path):
    """The runbook's steps, in its order."""
    laptop, server = new_appliance("--hosted-memory", name="laptop").start(), new_appliance(name="server")

    def muse(*args):
        return laptop.run("muse", *args, "--identity", "muse.json").stdout

    muse("join", laptop.url, "--handle", "juniper", "--memory")
    kept = muse("remember", "Ada likes green tea").strip()
    burn_log = laptop.burn_log()
    laptop.stop()
    laptop.run("backup", "--data", laptop.data)
    laptop.run("authority", "move", "carry/authority", "--data", laptop.data)
    shutil.copytree(laptop.data / "backups", tmp_path / "carry/backups")
    shutil.copy(laptop.key, tmp_path / "carry")
    arrived = (tmp_path / "carry").rename(tmp_path / "arrived")

    flags = ["--key", arrived / "recovery.key", "--authority", arrived / "authority", "--origin", server.url]
    assert server.json("restore", arrived / "backups", *flags)["origin"] == server.url
    server.start()
    muse("join", server.url, "--handle", "juniper")
    muse("use", server.url)
    assert kept in muse("recall", "tea", "--json")
    assert server.burn_log()[:1] == burn_log
    assert ok(laptop.start().http.get("/healthz"))["status"] == "memory_closed"
