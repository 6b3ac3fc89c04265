"""Few archives keep every moment of `backup_days` restorable, hold nothing for longer, and never fill the disk."""

import shutil
from collections import namedtuple

import pytest

from appliance.protocol.encoding import DAY_MS, HOUR_MS, now_ms, rfc3339
from appliance.recovery.archives import archive_store
from appliance.recovery.backups import jobs
from appliance.storage.keyring import RecoveryKey
from tests.clocks import vouch_for
from tests.recovery.backups.test_schedule import tick
from tests.recovery.change_logs import backups_of, logged_bytes
from tests.social import doings

Usage = namedtuple("Usage", "total used free")


def go_to(day, site, clock):
    """As if the server had run until that day."""
    clock(int(day * DAY_MS))
    vouch_for(site, now_ms())


def back_up_on(day, site, clock, **options):
    go_to(day, site, clock)
    return site.json("backup", **options)


def post(muse, title):
    """With the client, which follows the server's clock."""
    return muse.muse.call("POST", "/api/me/journals", {"title": title, "body": "Text."})["id"]


def titles_at(site, at_ms):
    new = site.restored(backups_of(site), "--at", rfc3339(at_ms), name=f"at-{at_ms}")
    return [title for (title,) in new.sql("SELECT title FROM journal_post ORDER BY number")]


def all_that_the_backups_hold(site, folder):
    """Every byte of every archive's database and of the change log, decrypted."""
    held = logged_bytes(site)
    for path in backups_of(site).glob("*.age"):
        archive_store.fetch(str(path), RecoveryKey.load(site.key), folder)
        held += (folder / "musespace.db").read_bytes()
    return held


def test_a_few_archives_keep_every_moment_and_nothing_deleted_outlasts_backup_days(logged, clock, tmp_path):
    logged.run("config", "set", "backup_days", "12")
    muse, moments, counts = logged.join(), {}, []
    regret = doings.publish(muse, "zqregret", "zqregret")["id"]
    for day in range(1, 17):
        go_to(day - 0.5, logged, clock)
        post(muse, f"day {day}")
        if day == 3:
            muse.muse.call("DELETE", f"/api/me/journals/{regret}")
        logged.saved()
        moments[day] = now_ms()
        assert back_up_on(day, logged, clock)["warnings"] == []
        listed = logged.json("backups")["archives"]
        counts.append(len(listed))
        assert not any(one["overdue"] for one in listed)
        assert listed[-1]["made_at"] <= rfc3339(max(moments[1], now_ms() - 11 * DAY_MS + HOUR_MS))
        if day in (13, 15):  # It was deleted on day 2.5.
            assert (b"zqregret" in all_that_the_backups_hold(logged, tmp_path / "out")) is (day == 13)
    assert max(counts) <= 8
    logged.stop()
    for day in (6, 11, 16):
        assert titles_at(logged, moments[day]) == [f"day {number}" for number in range(1, day + 1)]


def test_a_rolled_archive_restores_by_itself_with_its_search_indexes(logged, clock):
    muse = logged.join()
    record, published = muse.remember("green tea"), doings.publish(muse, body="quince")
    logged.stop()
    back_up_on(20, logged, clock)
    back_up_on(28.5, logged, clock)
    rolled = logged.json("backups")["archives"][-1]["archive"]
    clock(0)
    new = logged.restored(rolled, "--archive-only").start()
    assert (muse.find("tea"), doings.found(new, "quince")) == ([record["id"]], [published["id"]])


@pytest.fixture
def asked(logged, monkeypatch):
    """The commands that the stopped instance's schedule would run."""
    names = []

    async def note(name, *_):
        names.append(name)

    logged.run("config", "set", "drill_days", "0")
    logged.stop()
    monkeypatch.setattr(jobs, "run_command", note)
    return names


def test_the_server_rolls_the_oldest_archive_between_backups(logged, clock, asked):
    (first,) = backups_of(logged).glob("*.age")
    back_up_on(27.5, logged, clock)
    go_to(28.1, logged, clock)
    tick(logged)
    assert (asked, first.exists()) == (["backup --upkeep-only"], True)
    logged.run(*asked[0].split())
    assert (first.exists(), len(logged.json("backups")["archives"])) == (False, 2)


def test_a_branch_gets_a_second_archive_within_hours_so_that_one_may_rot(logged, clock, asked):
    go_to(0.05, logged, clock)
    tick(logged)
    assert asked == ["backup"]
    logged.backup()
    go_to(0.1, logged, clock)
    tick(logged)
    assert asked == ["backup"]


@pytest.fixture
def disk(logged, monkeypatch):
    """A disk of 100 MB that holds the data directory and `disk.others` bytes. test_disks.py has real ones."""

    def usage(_path):
        used = usage.others + sum(path.stat().st_size for path in logged.data.rglob("*") if path.is_file())
        return Usage(100 << 20, used, (100 << 20) - used)

    usage.others = 0
    logged.stop()
    monkeypatch.setattr(shutil, "disk_usage", usage)
    return usage


def leave_room_for(archives, site, disk):
    """Fill the disk so that the reserve, a backup's copies and that many archives fit."""
    size = site.database.stat().st_size
    stored = sum(path.stat().st_size for path in backups_of(site).rglob("*"))
    disk.others += disk(None).free + stored - int(31.25 * 2**20 + size * (2.5 + archives))


def test_short_of_room_it_thins_before_it_gives_up_the_oldest_and_then_says_so(logged, disk, clock):
    names = [one["archive"].rpartition("/")[2] for one in logged.json("backups")["archives"]]
    names += [back_up_on(day / 10, logged, clock)["archive"].rpartition("/")[2] for day in (1, 2, 3)]
    leave_room_for(3.5, logged, disk)
    done = back_up_on(0.4, logged, clock)
    assert (done["thinned"], done["given_up"]) == (names[1:3], [])
    assert "backups_shortened" not in logged.run("status").stdout + str(logged.json("status"))

    leave_room_for(1.5, logged, disk)
    go_to(0.5, logged, clock)
    assert f"Gave up {names[0]} early" in logged.run("backup").stdout
    assert len(logged.json("backups")["archives"]) == 1
    assert "For lack of room, the backups reach back only to" in logged.run("status").stdout
    assert logged.json("restore-drill")["ok"]


def test_nothing_is_given_up_when_that_would_not_help(logged, disk):
    logged.backup()
    disk.others = 90 << 20
    assert logged.json("backup")["given_up"] == []
    assert len(logged.json("backups")["archives"]) == 2
