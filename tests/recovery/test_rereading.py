"""Rot changes no listing. A running server still finds it within minutes, says so, and mends the backups."""

import asyncio
import os
from pathlib import Path

import pytest

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.monitoring.checks import status_of
from appliance.ops.rebuild import rebuild_authority
from appliance.protocol.encoding import HOUR_MS, MINUTE_MS
from appliance.recovery.backups import jobs, schedule
from appliance.recovery.backups.backup import back_up
from appliance.recovery.rot import rereading
from appliance.server.features import REGISTRY
from appliance.server.instance import opened
from appliance.storage.objects.directory import DirectoryStore
from tests.harness import ok
from tests.monitoring.verdicts import everywhere, offsite, on_the_page, problems  # noqa: F401
from tests.operating import with_workers  # noqa: F401
from tests.recovery.change_log.test_change_log import texts
from tests.recovery.change_logs import in_pieces, piece_files
from tests.recovery.instances import flip_a_bit


@pytest.fixture(autouse=True)
def listings_show_no_change(monkeypatch):
    listed = DirectoryStore.list
    monkeypatch.setattr(DirectoryStore, "list", lambda *args: [one._replace(tag="") for one in listed(*args)])


@pytest.mark.parametrize("which", ["archive", "piece"])
def test_rot_in_the_backups_is_a_problem_within_a_quarter_of_an_hour_and_is_mended_a_minute_later(
    offsite,  # noqa: F811
    clock,
    monkeypatch,
    which,
):
    async def back_up_here(_name, data, settings, _on_check):
        await asyncio.to_thread(back_up, data, settings, REGISTRY.snapshot_trims)
        return ""

    monkeypatch.setattr(jobs, "run_command", back_up_here)
    offsite.backup()
    in_pieces(offsite, offsite.muse, "four", "five")
    offsite.run("config", "set", "drill_days", "0")
    offsite.stop()
    rotting = max(offsite.backups.glob("*.age")) if which == "archive" else piece_files(offsite.backups)[-2]

    async def serve(data):
        async with opened(data, settings_file.load(data)) as services:
            planner = schedule._Schedule(services)

            async def status_at(minute):
                clock(minute * MINUTE_MS)
                await planner.run_due_jobs()
                return await asyncio.to_thread(status_of, data)

            assert (await status_at(1)).dead_disk.survives == "yes"
            flip_a_bit(rotting)
            found = await status_at(17)
            assert found.dead_disk.survives == ("yes" if which == "archive" else "no")  # An older archive is sound.
            assert [one.level for one in found.findings if rotting.name in one.detail][:1] == ["problem"]
            mended = await status_at(18)
            assert (mended.ok, mended.dead_disk.survives, mended.has("backups_damaged")) == (True, "yes", True)

    asyncio.run(serve(DataDir(offsite.data)))
    clock(0)
    offsite.restored(offsite.backups).start()
    assert texts(offsite.muse) == ["five", "four", "one", "three", "two"]


def test_rot_in_the_journal_ends_the_yes_and_a_rebuild_mends_it(offsite, monkeypatch):  # noqa: F811
    for _ in range(3):
        ok(offsite.muse.forget(offsite.muse.remember()))
    offsite.saved().restart()  # A start notes what it has verified, and need not read that again.
    on_the_page(offsite, "yes")
    flip_a_bit(min(offsite.authority.glob("*.segment")))
    monkeypatch.setattr(rereading, "SHORTEST_PAUSE_MS", 0)
    monkeypatch.setattr(rereading, "PAUSE_FACTOR", 0)
    assert "has been altered" in problems(everywhere(offsite, "partly", "the deletion journal"))["authority"]["detail"]
    rebuild_authority(DataDir(offsite.data), str(offsite.nas / "rebuilt"))
    everywhere(offsite, "yes")


def test_a_reading_that_takes_long_is_repeated_less_often_and_a_bucket_is_not_read(clock):
    pace = rereading.Pace()
    assert (pace.is_due("/mnt/backups"), pace.is_due("s3://bucket/backups")) == (True, False)
    assert not rereading.Pace(at_once=False).is_due("/mnt/backups")
    with pace.reading():
        clock(10_000)
    for hours, is_due in ((2, False), (3, True)):
        clock(hours * HOUR_MS)
        assert pace.is_due("/mnt/backups") is is_due


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="Only Linux is asked to drop its copy.")
def test_what_is_read_back_comes_from_the_disk_and_not_from_its_copy_in_ram(logged, monkeypatch):
    monkeypatch.setattr("appliance.ops.libraries.CHECKS", {})
    dropped, advise = set(), os.posix_fadvise

    def note(descriptor, offset, length, advice):
        advise(descriptor, offset, length, advice)
        if advice == os.POSIX_FADV_DONTNEED:
            dropped.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "posix_fadvise", note)
    in_pieces(logged, logged.join(), "one")
    logged.stop()
    assert Path(logged.backup()).stat().st_ino in dropped
    dropped.clear()
    logged.run("doctor", exits=(0, 1))
    stored = [*logged.data.glob("backups/*.age"), *piece_files(logged.data / "backups"), *logged.authority.glob("0*")]
    assert dropped >= {path.stat().st_ino for path in stored}
