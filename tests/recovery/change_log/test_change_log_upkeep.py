"""Merging and expiring the change log, and what a wrong clock does to backups."""

import random

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from appliance.recovery.archives.inventory import inventory_of
from appliance.recovery.backups import expiry
from appliance.recovery.change_log import merging
from appliance.recovery.change_log.pieces import StoredPiece, chain
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from tests.clocks import vouch_for
from tests.harness import eventually
from tests.recovery.change_log.test_change_log import texts
from tests.recovery.change_logs import backups_of, in_pieces, moment, piece_files, piece_store


def archives(instance):
    return [one["archive"] for one in reversed(instance.json("backups")["archives"])]


def test_a_chain_covers_every_stored_change_however_pieces_overlap():
    chance = random.Random(1)
    for _ in range(2_000):
        spans = [(first := chance.randint(1, 20), first + chance.randint(0, 6)) for _ in range(chance.randint(0, 8))]
        after = chance.randint(0, 12)
        chosen = list(chain([StoredPiece("", 0, "", first, last, 0, "") for first, last in spans], after))
        stored = {position for first, last in spans for position in range(max(first, after + 1), last + 1)}
        assert {at for one in chosen for at in range(max(one.first, after + 1), one.last + 1)} == stored
        assert [one.last for one in chosen] == sorted({one.last for one in chosen})


def test_a_past_hours_pieces_are_merged_and_at_still_stops_inside_them(logged, clock):
    muse = logged.join()
    in_pieces(logged, muse, "one", "two")
    at = moment()
    in_pieces(logged, muse, "three")
    logged.stop()
    assert len(piece_files(backups_of(logged))) >= 3
    clock(HOUR_MS)
    logged.start()
    eventually(lambda: len(piece_files(backups_of(logged))) <= 2)  # Two if the test began just before the hour.
    in_pieces(logged, muse, "four")
    logged.stop()

    logged.restored(backups_of(logged), "--at", at, name="then").start()
    assert texts(muse) == ["one", "two"]
    logged.restored(backups_of(logged)).start()
    assert texts(muse) == ["four", "one", "three", "two"]


def test_a_merge_cut_off_after_any_step_leaves_a_log_that_restores(logged, clock, monkeypatch):
    in_pieces(logged, logged.join(), "one", "two", "three")
    logged.stop()
    clock(HOUR_MS)
    store, delete, counts = piece_store(logged), DirectoryStore.delete, []

    def delete_one_and_die(self, name):
        delete(self, name)
        raise OSError("killed")

    monkeypatch.setattr(DirectoryStore, "delete", delete_one_and_die)
    while True:
        try:
            merging.merge_past_hours(store, store.list())
            break
        except OSError:
            counts.append(len(store.list()))
            assert "Memory records: 3." in logged.run("restore-drill").stdout
    assert len(counts) >= 3
    assert counts == sorted(counts, reverse=True)


def test_a_replay_that_meets_a_merge_lists_again(logged, clock, monkeypatch):
    in_pieces(logged, logged.join(), "one", "two", "three")
    logged.stop()
    clock(HOUR_MS)
    store, read, merged = piece_store(logged), DirectoryStore.read, []

    def merge_first(self, name):
        if name.endswith(".changes") and not merged:
            merged.append(name)
            merging.merge_past_hours(store, store.list())
        return read(self, name)

    monkeypatch.setattr(DirectoryStore, "read", merge_first)
    assert "Memory records: 3." in logged.run("restore-drill").stdout
    assert merged[0] not in [one.name for one in store.list()]


def test_pieces_expire_with_the_archive_that_they_build_on(logged, clock):
    muse = logged.join()
    in_pieces(logged, muse, "one")
    logged.stop()
    (first,), early = archives(logged), piece_files(backups_of(logged))
    for day in (1, 27, 28):
        clock(day * DAY_MS - MINUTE_MS)
        assert logged.json("backup")["expired"] == []
    assert all(path.exists() for path in early)
    clock(28 * DAY_MS + MINUTE_MS)
    assert logged.json("backup")["expired"] == [first.rpartition("/")[2]]
    assert piece_files(backups_of(logged)) == []
    assert logged.json("restore-drill")["ok"]


def test_a_clock_that_is_a_year_ahead_prunes_nothing_and_its_archive_is_not_the_newest(logged, clock):
    muse = logged.join()
    in_pieces(logged, muse, "before")
    logged.backup()
    before = archives(logged)
    clock(365 * DAY_MS)
    future = logged.json("backup")
    logged.json("invite", "create")  # A change that is dated in the future.
    assert future["expired"] == []
    clock(0)
    in_pieces(logged, muse, "after")
    at, newest = moment(), logged.backup()
    assert archives(logged) == [*before, future["archive"], newest]

    assert logged.restored(backups_of(logged), "--at", at, name="then").sql("SELECT count(*) FROM memory_record") == [
        (2,)
    ]
    logged.stop()
    restored = logged.restored(backups_of(logged))
    assert restored.outcome["archive"] == newest
    logged.json("authority", "claim")
    for ahead_ms in (27.5 * DAY_MS, 28.5 * DAY_MS):  # The one from the future expires with its neighbours.
        clock(int(ahead_ms))
        logged.backup()
    assert len(archives(logged)) == 3  # With the successor of those that have expired.
    assert not {*before, future["archive"], newest} & set(archives(logged))


def test_after_weeks_of_being_off_the_old_archives_go_once_the_clock_has_settled(live, clock):
    old = live.backup()
    clock(40 * DAY_MS)
    assert live.json("backup")["expired"] == []
    clock(40 * DAY_MS + expiry.SETTLED_MS + MINUTE_MS)
    assert live.json("backup")["expired"] == [old.rpartition("/")[2]]


def test_a_server_that_has_watched_the_clock_expires_without_a_recent_archive(live, clock):
    old, verified = live.backup().rpartition("/")[2], live.backup().rpartition("/")[2]
    live.stop()
    data, inventory = DataDir(live.data), inventory_of(str(backups_of(live)), RecoveryKey.load(live.key))
    clock(40 * DAY_MS)
    assert expiry.Upkeep(inventory, data, settings_file.load(data), verified).remove().expired == []
    vouch_for(live, now_ms())
    assert expiry.Upkeep(inventory, data, settings_file.load(data), verified).remove().expired == [old]
