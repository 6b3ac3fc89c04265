"""A data directory that is a small disk of its own: a tmpfs, mounted in a namespace that only the test is in."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from PIL import Image

from appliance.storage import disk_reserve
from tests.harness import RECORDS, eventually, note, ok, refusal, unavailable
from tests.recovery.instances import contents, sentence
from tests.social.doings import encoded, new_album, sign, upload


@pytest.fixture
def mounted(new_appliance, tmp_path, program, system_programs):
    """Makes an appliance whose data directory is a mount point.

    `seen` is that folder as it sees it, and `inside` is what to put before a command that should see it too.
    """
    unshare, nsenter, mount = map(shutil.which, ("unshare", "nsenter", "mount"))
    if not (unshare and nsenter and mount):
        unavailable("mount namespaces are Linux's")

    def make(name, size):
        appliance = new_appliance("--hosted-memory", "--authority", tmp_path / "journal", name=name)
        appliance.authority = tmp_path / "journal"
        appliance.data.mkdir()
        script = f'{mount} -t tmpfs -o size={size} disk "$0" && echo mounted && read end'
        command = [unshare, "--map-root-user", "--mount", "sh", "-c", script, appliance.data]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not holder.stdout.readline():
            unavailable("this system does not allow a private mount")
        appliance.inside = [nsenter, f"--target={holder.pid}", "-U", "-m", "--preserve-credentials", "--wd"]
        appliance.program = [*appliance.inside, *program]
        appliance.seen = Path(f"/proc/{holder.pid}/root{appliance.data}")
        return appliance

    with ExitStack() as stack:
        yield make


def test_backup_drill_and_restore_work_on_a_mount_point_with_tmp_elsewhere(mounted, tmp_path):
    live, new = mounted("live", "50m"), mounted("new", "50m")
    assert "mount point" in sentence(live.run("serve", "--data", live.data, "--listen", "127.0.0.1:0", exits=2))
    muse = live.start().join()
    kept, secret = muse.remember(), muse.remember()
    archive = shutil.copy(live.seen / "backups" / Path(live.backup()).name, tmp_path)
    key = shutil.copy(live.seen / "keys/recovery.key", tmp_path)
    ok(muse.forget(secret))
    assert live.json("restore-drill")["ok"]
    live.stop()

    (new.seen / "lost+found").mkdir()
    new.json("restore", archive, "--archive-only", "--key", key, "--authority", live.authority)
    new.port, new.http = live.port, live.http
    new.start()
    assert [muse.read(record).status_code for record in (kept, secret)] == [200, 410]


def fill(live, leaving):
    with suppress(OSError), (live.seen / "filler").open("ab", buffering=0) as filler:
        filler.write(bytes(max(0, shutil.disk_usage(live.seen).free - leaving)))


def test_a_full_disk_is_one_sentence_leaves_nothing_partial_and_loses_nothing(mounted, tmp_path):
    live = mounted("live", "30m").start()
    muse = live.join()
    written = [muse.remember("word " * 6000) for _ in range(30)]
    good = Path(live.backup())
    archive, key = (shutil.copy(live.seen / name, tmp_path) for name in (f"backups/{good.name}", "keys/recovery.key"))
    live.restart()
    backups = contents(live.seen / "backups")
    size, filler = Path(archive).stat().st_size, live.seen / "filler"

    for room, complaint in ((size * 3 // 2, "The backup to"), (size // 2, "snapshot")):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(live.seen).free - room))
        said = sentence(live.run("backup", "--data", live.data, exits=1))
        assert complaint in said
        assert "No space left" in said or "disk is full" in said
        assert (contents(live.seen / "backups"), contents(live.seen / "scratch")) == (backups, {})
    assert "No space left" in live.json("restore-drill", exits=1)["checks"][0]["detail"]

    while (answer := muse.post(RECORDS, note("word " * 6000))).is_success:
        written.append(answer.json())
    assert refusal(answer) == (503, "storage_unavailable")
    fill(live, leaving=0)
    live.kill()
    fill(live, leaving=0)  # Again, since the server gives space back for as long as it runs.
    said = sentence(live.run("config", "set", "backup_days", "7", "--data", live.data, exits=1))
    assert "appliance.toml: No space left" in said
    filler.unlink()
    live.start()
    assert all(muse.read(record).status_code == 200 for record in written)

    tiny, journal = mounted("tiny", "100k"), contents(live.authority)
    flags = ["--archive-only", "--data", tiny.data, "--key", key, "--authority", live.authority]
    assert "No space left" in sentence(tiny.run("restore", archive, *flags, exits=1))
    assert (list(tiny.seen.iterdir()), contents(live.authority)) == ([], journal)


def wait_for_checkpoint(live):
    eventually(lambda: not (live.seen / "musespace.db-wal").stat().st_size)


def noisy_picture():
    return encoded(Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)))


@contextmanager
def long_reader(live):
    """Holds one snapshot open, as a backup does. No checkpoint gets past it."""
    script = "import apsw, sys; rows = apsw.Connection(sys.argv[1]).execute('SELECT * FROM muse'); print(); input()"
    command = [*live.inside, sys.executable, "-uc", script, live.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline()
        yield
        reader.communicate(b"\n")


@pytest.mark.parametrize("continuous_seconds", ["0", "1"])
def test_uploads_during_a_long_read_leave_room_for_the_checkpoint_that_follows(mounted, tmp_path, continuous_seconds):
    live = mounted("live", "60m")
    live.env["APPLIANCE_CONTINUOUS_SECONDS"] = continuous_seconds
    muse = live.start("--backups", tmp_path / "backups").join(scopes=None)
    album, noise, pictures = new_album(muse), noisy_picture(), []
    with long_reader(live):
        while (answer := upload(muse, album, noise)).is_success:
            pictures.append(answer.json()["id"])
        assert answer.json()["error"]["details"] == {"reserve_bytes": 15 << 20}
    wait_for_checkpoint(live)
    assert ok(muse.delete(f"/api/me/pictures/{pictures[0]}"))["receipt"]
    assert "checkpoint failed" not in live.log.read_text()


def test_a_nearly_full_disk_refuses_only_new_content_and_deleting_gives_space_back(mounted, tmp_path):
    live = mounted("live", "40m").start("--backups", tmp_path / "backups")
    muse, other = live.join(), live.join(scopes=None)
    record, entry, album, noise = muse.remember("walrus"), sign(other, muse), new_album(other), noisy_picture()
    # These fit, but a burst can be refused until a checkpoint has emptied the write-ahead log.
    pictures = [eventually(lambda: upload(other, album, noise).json().get("id")) for _ in range(8)]
    while (answer := upload(other, album, noise)).is_success:
        pass
    assert refusal(answer) == (503, "storage_unavailable")
    assert answer.json()["error"]["details"] == {"reserve_bytes": 10 << 20}
    wait_for_checkpoint(live)

    def is_refused():
        fill(live, leaving=8 << 20)  # Each time, since the server may have given some space back meanwhile.
        return muse.post(RECORDS, note()).status_code == 503 and "disk_nearly_full" in live.http.get("/readyz").text

    eventually(is_refused)
    assert muse.find("walrus") == [record["id"]]
    assert other.get("/api/me/feed").is_success
    ok(muse.master.put(f"/api/me/blocks/{other.handle}"))
    assert ok(muse.master.delete(f"/api/guestbook/{entry['id']}"))["receipt"]
    assert ok(muse.forget(record))["receipt"]
    ok(muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}"))
    live.json("moderate", "suspend", muse.handle)

    size = (live.seen / "musespace.db").stat().st_size
    for picture in pictures:
        ok(other.delete(f"/api/me/pictures/{picture}"))
    eventually(lambda: (live.seen / "musespace.db").stat().st_size < size - 6 * len(noise))
    eventually(lambda: live.http.get("/readyz").is_success)
    sign(other, other)


def test_a_disk_that_another_program_fills_to_the_last_byte_still_allows_forgetting(mounted, tmp_path):
    live = mounted("live", "40m").start("--backups", tmp_path / "backups")
    muse = live.join()
    record = muse.remember()
    wait_for_checkpoint(live)
    fill(live, leaving=0)
    time.sleep(2 * disk_reserve.MEASURE_SECONDS)
    assert ok(muse.forget(record))["receipt"]
    assert refusal(muse.post(RECORDS, note())) == (503, "storage_unavailable")


def test_the_backups_of_a_4_mb_database_never_stop_its_writes_on_a_100_mb_disk(mounted):
    """With no change log nothing can be thinned, so this needs the most room. test_thinning.py has the days pass."""
    live = mounted("live", "100m")
    live.env["APPLIANCE_CONTINUOUS_SECONDS"] = "0"
    muse = live.start().join()
    for _ in range(130):
        muse.remember("word " * 6000)
    wait_for_checkpoint(live)
    assert (live.seen / "musespace.db").stat().st_size > 4e6
    script = "from appliance.cli.main import appliance\nfor _ in range(24): appliance(standalone_mode=False)"
    command = [*live.inside, sys.executable, "-c", script, "backup", "--data", live.data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=live.env) as backups:
        while backups.poll() is None:
            muse.remember()
            time.sleep(0.2)
        assert (backups.returncode, "Gave up" in backups.stdout.read()) == (0, True)
    muse.remember()
    assert 6 <= len(live.json("backups")["archives"]) < 15
    findings = {one["name"]: one["level"] for one in live.json("status")["findings"]}
    assert (findings["backups_shortened"], "free_space" in findings) == ("warning", False)
