"""kill -9, under load and in the middle of each long operation."""

import itertools
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from appliance.client import handoff
from appliance.client.transport import Transport, Unreachable
from appliance.storage import migrations
from tests.faults import faulty
from tests.faults.dead_disks import lose_disks
from tests.faults.disasters import Survivor
from tests.faults.soak import soak
from tests.harness import RECORDS, Appliance, note, ok, refusal
from tests.memory.transfer.test_handoff import Traveller


def test_no_acknowledged_write_is_lost_no_forget_returns_and_no_request_replays(new_appliance):
    requests, forgotten = soak(new_appliance(kind=Survivor).start(), kills=4, seed=1)
    assert requests > forgotten > 0


def test_nothing_that_was_taken_away_returns_after_a_dead_disk_under_load(new_appliance):
    witnesses = lose_disks(new_appliance(kind=Survivor).start(), rounds=2, seed=1, longest_seconds=2)
    assert sum(len(witness.forgotten) for witness in witnesses) > 0


def killed_at_each_step(appliance, *args, stride):
    """Runs a command again and again, killed later each time, until it finishes. Yields after each kill."""
    for step in itertools.count(1, stride):
        command = [*faulty.program("kill", step), *map(str, args)]
        done = subprocess.run(command, env=appliance.env, cwd=appliance.folder, capture_output=True, text=True)
        if done.returncode != -signal.SIGKILL:
            assert (done.returncode, step > 2 * stride) == (0, True), done.stderr
            return
        yield


@pytest.fixture
def remembering(own):
    own.muse = own.join()
    own.kept, own.secret = own.muse.remember("kept"), own.muse.remember("secret")
    return own


def test_a_killed_backup_leaves_no_archive_that_fails_and_no_snapshot_behind(remembering):
    own = remembering
    for _ in killed_at_each_step(own, "backup", stride=1):
        ok(own.muse.read(own.kept))
    archives = list(filter(Path.is_file, (own.data / "backups").iterdir()))
    assert all(own.json("restore-drill", archive)["ok"] for archive in archives)
    assert list((own.data / "scratch").iterdir()) == []


def test_a_killed_restore_is_never_served_half_done_and_can_be_run_again(remembering, new_appliance):
    own = remembering
    archive = own.backup()
    ok(own.muse.forget(own.secret))
    own.stop()
    new = new_appliance(name="restored", port=own.port)
    restore = ["restore", archive, "--data", new.data, "--key", own.key, "--authority", own.authority]
    for _ in killed_at_each_step(own, *restore, stride=2):
        if new.database.exists():  # It is moved in last, so the restore is complete.
            break
    new.start()
    assert ok(own.muse.read(own.kept)) == own.kept
    assert refusal(own.muse.read(own.secret)) == (410, "memory_forgotten")


def test_a_killed_first_run_is_finished_by_the_next(new_appliance):
    for step in (2, 9, 16, 23, 30):
        appliance = new_appliance("--hosted-memory", name=f"first{step}")
        command = [*faulty.program("kill", step), "serve", "--data", appliance.data, "--listen", "127.0.0.1:0"]
        assert subprocess.run(command, env={}, capture_output=True, timeout=60).returncode == -signal.SIGKILL
        muse = appliance.start().join()
        ok(muse.forget(muse.remember()))
        appliance.stop()


def test_a_migration_killed_halfway_leaves_the_database_as_it_was(remembering):
    own = remembering
    own.stop()
    step = "DELETE FROM memory_record; CREATE TABLE big AS SELECT randomblob(30e6); SELECT die()"
    script = f"""if True:
        import apsw, os
        from appliance.cli.main import main
        from appliance.storage.migrations import STEPS
        STEPS[{migrations.current_version() + 1}] = {step!r}
        apsw.connection_hooks.append(lambda db: db.create_scalar_function("die", lambda: os.kill(os.getpid(), 9)))
        main()"""
    command = [sys.executable, "-c", script, "serve", "--data", own.data]
    assert subprocess.run(command, env={}, capture_output=True, timeout=60).returncode == -signal.SIGKILL
    own.start()
    assert own.sql("PRAGMA user_version") == [(migrations.current_version(),)]
    assert ok(own.muse.read(own.kept)) == own.kept


@pytest.fixture(scope="module")
def two_servers(tmp_path_factory, program):
    servers = [Appliance(tmp_path_factory.mktemp("handoff"), "--hosted-memory", program=program) for _ in range(2)]
    yield servers
    for server in servers:
        server.stop()


@pytest.mark.parametrize("step", ["/handoffs", "/exports", "/parts/0", "/head", "/apply"])
def test_both_servers_killed_after_any_step_of_a_handoff_still_end_with_one_writer(
    two_servers, tmp_path, monkeypatch, step
):
    source, destination = (one if one.process and one.process.poll() is None else one.start() for one in two_servers)
    traveller = Traveller(tmp_path, source)
    before, send = traveller.holdings(source), Transport.send

    def send_then_kill(transport, method, target, *args, **options):
        answer = send(transport, method, target, *args, **options)
        if method == "GET" or not target.endswith(step):
            return answer
        source.kill()
        destination.kill()
        raise Unreachable

    with monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(Transport, "send", send_then_kill)
        traveller.move(destination)
    source.start()
    destination.start()
    assert not traveller.can_correct(source)
    assert handoff.hand_off(traveller.path, destination.url, approve=print).records == len(before)
    assert (traveller.holdings(destination), traveller.can_correct(destination)) == (before, True)
    assert refusal(traveller.at(destination).post(RECORDS, note("a secret"), key="secret")) == (410, "memory_forgotten")
