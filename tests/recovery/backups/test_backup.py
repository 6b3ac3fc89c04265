import hashlib
import json
import os
import pty
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.recovery.archives import archive
from appliance.recovery.archives.inventory import inventory_of
from appliance.recovery.backups import expiry
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from tests.harness import Appliance, eventually, require_program
from tests.recovery.instances import aged, contents, sentence


def test_stock_age_and_tar_open_an_archive(live, tmp_path, system_programs):
    live.join().remember("door code")
    path = live.backup()
    (out := tmp_path / "out").mkdir()
    plain = subprocess.run([require_program("age"), "-d", "-i", live.key, path], capture_output=True, check=True).stdout
    subprocess.run([require_program("tar"), "-x"], input=plain, cwd=out, check=True)

    found = contents(out)
    listed = {member["name"]: member["sha256"] for member in json.loads(found.pop("manifest.json"))["files"]}
    assert found.pop("manifest.sig")
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in found.items()}
    assert set(found) == {"musespace.db", "appliance.toml", "keys/signing.key", "keys/continuity.key"}
    assert b"AGE-SECRET-KEY" not in plain
    assert b"door code" not in plain
    assert Path(path).stat().st_mode & 0o777 == 0o600


def test_a_backup_under_steady_writes_finishes_and_its_drill_passes(live):
    muse, stop, written = live.join(), threading.Event(), []

    def write():
        while not stop.is_set():
            written.append(muse.remember(f"note {len(written)}"))
            if len(written) % 10 == 0:
                muse.forget(muse.remember("passing thought")).raise_for_status()

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(write)
        try:
            eventually(lambda: len(written) > 20)
            before = list(written)
            done = Appliance.run(live, "backup")
            assert len(written) > len(before)
            assert json.loads(Appliance.run(live, "restore-drill", "--json").stdout)["ok"]
        finally:
            stop.set()
        writer.result()
    assert done.stderr == ""
    live.restored(live.data / "backups").start()
    assert all(muse.read(record).status_code == 200 for record in before)


def test_archives_expire_by_age_and_other_files_are_left_alone(live):
    first = live.backup()
    young, old = aged(live, first, days=27), aged(live, first, days=29)
    strangers = [old.with_name(old.name[:-16] + "00000000.tar.age"), old.with_name("notes.txt")]
    for path in strangers:
        path.touch()
    assert [one["overdue"] for one in live.json("backups")["archives"]] == [False, False, True]
    assert live.json("backup")["expired"] == [old.name]
    assert [path.exists() for path in (young, old, *strangers)] == [True, False, True, True]


def test_nothing_expires_unless_a_newer_archive_has_been_verified(live, monkeypatch):
    first = Path(live.backup())
    old = aged(live, first, days=40)
    first.unlink()
    data, inventory = DataDir(live.data), inventory_of(str(old.parent), RecoveryKey.load(live.key))
    assert expiry.Upkeep(inventory, data, settings_file.load(data), verified=first.name).remove().expired == []

    upload = DirectoryStore.upload
    monkeypatch.setattr(
        DirectoryStore, "upload", lambda self, name, chunks: upload(self, name, [b"".join(chunks)[:-1]])
    )
    assert "damaged" in sentence(live.run("backup", exits=3))
    assert list(old.parent.iterdir()) == [old]


def test_a_failure_in_mid_archive_leaves_no_partial_one_and_no_snapshot(live, monkeypatch):
    write_file = archive.tar.write_file

    def fail_at_the_keys(pipe, name, *content):
        if name.startswith("keys/"):
            raise OSError(5, "Input/output error")
        return write_file(pipe, name, *content)

    monkeypatch.setattr(archive.tar, "write_file", fail_at_the_keys)
    assert "Input/output error" in sentence(live.run("backup", exits=1))
    assert contents(live.data / "backups") == contents(live.data / "scratch") == {}


def test_a_backup_sweeps_what_a_killed_one_left(live):
    for leftover in ("backups/.partial-x", "scratch/tmpx/musespace.db"):
        (live.data / leftover).parent.mkdir(exist_ok=True)
        (live.data / leftover).touch()
    (live.data / "scratch/.DS_Store").touch()
    name = Path(live.backup()).name
    assert list(contents(live.data / "backups")) == [name]
    assert list(contents(live.data / "scratch")) == [".DS_Store"]
    muse = live.join()
    assert muse.forget(muse.remember()).json()["scrubbed"]


def test_backups_lists_each_archive_with_its_last_drill(live):
    assert "has none" in live.run("backups").stdout
    drilled, newest = live.backup(), live.backup()
    live.json("restore-drill", drilled)
    listed = live.json("backups")["archives"]
    assert [(one["archive"], one["last_drill"] and one["last_drill"]["ok"]) for one in listed] == [
        (newest, None),
        (drilled, True),
    ]
    _, first, second = live.run("backups").stdout.splitlines()
    assert "not drilled" in first
    assert "drill passed" in second


def test_a_terminal_gets_progress_bars_and_the_json_stays_clean(live):
    ours, theirs = pty.openpty()
    command = [*live.program, "backup", "--data", live.data, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=live.env) as backup:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How Linux says that the other end has closed.
            while more := os.read(ours, 4096):
                shown += more
        os.close(ours)
        assert json.loads(backup.stdout.read())["archive"]
    for stage in (b"Snapshot", b"Checking", b"Encrypting", b"Verifying", b"100%"):
        assert stage in shown


def test_a_folder_with_no_instance_is_exit_2(new_instance):
    for command in ("backup", "backups", "status", "recovery-kit"):
        assert "holds no MuseSpace" in sentence(new_instance().run(command, exits=2))
