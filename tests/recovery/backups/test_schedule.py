import asyncio
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from appliance.recovery.backups import history, jobs, schedule
from appliance.recovery.backups.history import Run
from appliance.server.instance import opened
from tests.harness import eventually, free_port
from tests.recovery.instances import aged

EVERY_SECOND = {"APPLIANCE_BACKUP_HOURS": "0.0003", "APPLIANCE_DRILL_DAYS": "0.00001"}


@pytest.fixture
def monitor():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.calls.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def commands(monkeypatch):
    """Notes each command instead of running it, and ends it as if it had been killed."""
    asked = []

    async def killed(name, *_):
        asked.append(name)
        return "It ended with status -9."

    monkeypatch.setattr(jobs, "run_command", killed)
    return asked


def outcomes(instance):
    return asyncio.run(history.outcomes(DataDir(instance.data)))


def tick(instance, times=1):
    async def run(data):
        async with opened(data, settings_file.load(data)) as services:
            planner = schedule._Schedule(services)
            for _ in range(times):
                await planner.run_due_jobs()

    asyncio.run(run(DataDir(instance.data)))


def test_a_server_left_alone_backs_up_drills_and_calls_its_heartbeat(new_appliance, monitor):
    alone = new_appliance(env=EVERY_SECOND | {"APPLIANCE_HEARTBEAT_URL": monitor.url}).start()
    eventually(lambda: len(monitor.calls) >= 2, 120)
    alone.stop()
    done = outcomes(alone)
    assert (alone.data / "backups" / done["backup"].last_success.archive).exists()
    assert "checks passed" in done["drill"].last_success.detail
    assert set(monitor.calls) == {"/secret-token"}
    assert "The scheduled drill succeeded" in alone.log.read_text()
    assert "secret-token" not in alone.log.read_text()


def test_a_failure_shows_in_status_the_log_and_the_metrics_and_calls_no_heartbeat(new_appliance, monitor, tmp_path):
    new_appliance("--backups", tmp_path / "file/backups").start().stop()  # A start would refuse a new place like it.
    shutil.rmtree(tmp_path / "file")
    (tmp_path / "file").touch()
    metrics = f"127.0.0.1:{free_port()}"
    env = EVERY_SECOND | {"APPLIANCE_HEARTBEAT_URL": monitor.url, "APPLIANCE_METRICS_LISTEN": metrics}
    alone = new_appliance("--backups", tmp_path / "file/backups", env=env).start()
    eventually(lambda: "The scheduled backup failed. The backup to" in alone.log.read_text(), 120)
    eventually(lambda: "musespace_backup_failed 1" in alone.http.get(f"http://{metrics}/metrics").text)
    alone.stop()
    status = alone.json("status")
    assert (status["ok"], status["last_backup"]["ok"], status["last_drill"]) == (False, False, None)
    assert "Not a directory" in status["last_backup"]["detail"]
    assert monitor.calls == []


def test_a_superseded_copy_makes_no_archive(live, commands, monkeypatch):
    live.restored(live.backup())
    live.becomes("superseded")
    live.stop()
    monkeypatch.setattr(schedule, "due_ms", lambda *_: 0)
    tick(live)
    assert commands == []


def test_a_fresh_instance_does_nothing_in_its_first_minutes(live, commands):
    tick(live)
    assert commands == []
    assert not (live.data / "operations.db").exists()


def test_a_job_that_is_killed_is_recorded_and_not_retried_at_once(live, commands):
    live.sql("UPDATE instance SET created_at = '2020-01-01T00:00:00.000Z'")
    tick(live, times=3)
    assert commands == ["backup"]
    assert "status -9" in outcomes(live)["backup"].last.detail


def test_a_damaged_history_neither_stops_backups_nor_makes_them_endless(live, commands):
    live.sql("UPDATE instance SET created_at = '2020-01-01T00:00:00.000Z'")
    (live.data / "operations.db").write_text("not a database" * 100)
    tick(live, times=3)
    assert commands == ["backup"]
    assert Path(live.backup()).exists()


def test_a_machine_that_was_off_for_40_days_backs_up_before_it_prunes(live, commands, monkeypatch):
    first = Path(live.backup())
    last_good = aged(live, first, days=40)
    first.unlink()
    history.record(DataDir(live.data), Run("backup", now_ms() - 40 * DAY_MS, 1, True, last_good.name, ""))
    tick(live)
    assert (commands, last_good.exists()) == (["backup"], True)

    monkeypatch.undo()
    history.record(DataDir(live.data), Run("backup", now_ms() - 2 * HOUR_MS, 1, False, None, "It failed."))
    tick(live)
    assert [path.name for path in first.parent.iterdir()] == [outcomes(live)["backup"].last_success.archive]
    assert not last_good.exists()


def test_an_archive_expires_on_time_between_backups(live, commands):
    newest = Path(live.backup())
    aged(live, newest, days=29)
    tick(live)
    assert (commands, list(newest.parent.iterdir())) == ([], [newest])


def test_when_a_job_is_due():
    def after(ok, started_ms):
        return schedule.due_ms(Run("backup", started_ms, 1, ok, None, ""), DAY_MS, since_ms=0)

    assert schedule.due_ms(None, DAY_MS, since_ms=1000) == 1000 + 15 * MINUTE_MS
    assert (after(True, 1000), after(False, 1000)) == (1000 + DAY_MS, 1000 + HOUR_MS)
    assert after(True, now_ms() + 365 * DAY_MS) < now_ms()
