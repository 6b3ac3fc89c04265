"""A flipped bit is found by the next backup, and an older archive with the change log gives back what it spoiled."""

import json
import re
import shutil
from pathlib import Path

import pytest

from appliance.recovery.backups import backup
from tests.harness import ROOT, ok
from tests.humans import Person, post_clip
from tests.recovery.backups.test_thinning import back_up_on
from tests.recovery.change_log.test_change_log import texts
from tests.recovery.change_logs import backups_of, in_pieces, piece_files
from tests.recovery.instances import contents, flip_a_bit, sentence
from tests.recovery.restores.test_restore import refused
from tests.recovery.rot import flip_in, flip_in_index, flip_in_record
from tests.recovery.test_drill import failures
from tests.social import doings


def found(instance, command="status"):
    """Its findings about damage, by name."""
    findings = instance.json(command, exits=int(command == "doctor"))["findings"]
    return {one["name"]: one for one in findings if "damaged" in one["name"]}


@pytest.fixture
def site(logged):
    """Stopped, with one record in its second archive and one after it."""
    logged.muse = logged.join()
    logged.record = logged.muse.remember("green tea")
    logged.post = doings.publish(logged.muse, body="A walnut tree")
    logged.sound = logged.saved().backup()
    logged.muse.remember("later")
    logged.stop()
    return logged


def test_a_flipped_bit_in_an_index_is_noticed_and_after_30_days_a_restore_loses_nothing(site, clock):
    flip_in_index(site, site.record)
    assert "sqlite_autoindex_memory_record_2" in found(site, "doctor")["database_damaged"]["detail"]
    for day in (1, 8, 15, 22, 29, 30):
        assert back_up_on(day, site, clock, exits=1)["verified"] is False
        assert found(site)["database_damaged"]["level"] == "problem"
    listed = site.json("backups")["archives"]
    assert [one["damaged"] for one in listed] == [True] * (len(listed) - 1) + [False]
    assert not any(one["overdue"] for one in listed)  # Even the last sound one has been rolled forward.

    new = site.restored(backups_of(site)).start()
    assert new.outcome["archive"] == listed[-1]["archive"]
    clock(0)
    new.restart().sql("UPDATE instance SET nonce_floor_ms = 0")
    assert texts(site.muse) == ["green tea", "later"]
    assert (site.muse.find("tea"), new.sql("PRAGMA integrity_check")) == ([site.record["id"]], [("ok",)])


def flip_in_post(site, _record):
    flip_in(site, "journal_post", b"<p>A walnut tree")


def flip_in_search_index(site, _record):
    ((tokens,),) = site.sql("SELECT tokens FROM memory_index_queue ORDER BY posting LIMIT 1")
    flip_in(site, "memory_index_queue", tokens[:12].encode())


def flip_in_header(site, _record):
    flip_a_bit(site.database, 3)


@pytest.mark.parametrize("flip", [flip_in_index, flip_in_record, flip_in_post, flip_in_search_index, flip_in_header])
def test_the_fix_that_doctor_names_gives_everything_back(site, flip):
    flip(site, site.record)
    finding = found(site, "doctor")["database_damaged"]
    assert "green tea" not in json.dumps(finding)
    command = re.search(r"`appliance (restore --in-place[^`]*)`", finding["fix"])[1]
    assert "is kept in" in site.run(*command.split()).stdout

    site.start()
    assert (texts(site.muse), site.muse.find("green tea")) == (["green tea", "later"], [site.record["id"]])
    assert "A walnut tree</p>" in site.http.get(f"/journals/{site.post['id']}").text
    assert site.saved().json("backup")["verified"]
    assert found(site) == {}


def test_a_damaged_record_is_named_and_backups_are_verified_again_once_it_is_forgotten(site):
    flip_in_record(site, site.record)
    said = sentence(site.run("backup", exits=1))
    assert f"the record {site.record['id']} of {site.muse.id} does not open" in said
    assert f"`appliance restore --in-place --data {site.data}`" in said
    assert site.record["id"] in found(site)["database_damaged"]["detail"]

    site.start()
    ok(site.muse.forget(site.record))
    assert site.saved().json("backup")["verified"]
    assert (found(site), site.json("status")["last_backup"]["ok"]) == ({}, True)
    assert site.json("restore-drill")["ok"]


def test_with_no_change_log_a_damaged_record_costs_no_other(live):
    muse = live.join()
    damaged = muse.remember("damaged")
    live.backup()
    later = muse.remember("later")
    live.stop()
    flip_in_record(live, damaged)
    live.run("backup", exits=1)
    assert f"{damaged['id']} of {muse.id} does not decrypt" in failures(live)["remaining"]

    new = live.restored(backups_of(live)).start()
    assert damaged["id"] in new.outcome["warnings"][0]
    assert ok(muse.read(later)) == later


def test_with_no_sound_archive_a_restore_rebuilds_a_damaged_index(live):
    muse = live.join()
    record = muse.remember()
    live.stop()
    flip_in_index(live, record)
    assert "indexes were rebuilt" in live.run("restore", "--in-place").stderr
    live.start()
    assert ok(muse.read(record)) == record


def test_with_no_change_log_a_restore_in_place_ends_the_problem(new_instance):
    site = new_instance(continuous_seconds=0).start()
    record = site.join().remember()
    site.stop()
    flip_in_index(site, record)
    site.run("restore", "--in-place")
    assert (found(site), site.json("status")["last_backup"]["ok"]) == ({}, True)


def test_every_kind_of_sealed_value_is_opened(live):
    muse = live.join()
    muse.correct(muse.remember(), "corrected")
    Person(live)
    live.stop()
    live.sql("INSERT INTO memory_vector SELECT row, x'00', x'00', 1 FROM memory_record")
    live.sql("UPDATE memory_revision SET sealed = x'00'; UPDATE human SET address = x'00'")
    live.sql("UPDATE memory_space SET suppression_keys = x'00'")
    faults = live.json("backup", exits=1)["damage"]
    assert [fault.split()[1] for fault in faults] == ["suppression", "earlier", "vector", "wallet"]


def test_no_sealed_column_is_overlooked():
    """A new one needs a check in recovery/rot/damage.py, unless no archive holds it or the server cannot open it."""
    opened = {"memory_record", "memory_revision", "memory_vector", "memory_space", "human", "change_outbox"}
    opened |= {"memory_collection", "muse_key"}
    excused = {"memory_export", "memory_staged", "human_challenge", "farewell", "message"}
    tables = re.findall(r"CREATE TABLE (\w+) \((.*?)\n\)", (ROOT / "schema.sql").read_text(), re.DOTALL)
    assert {name for name, columns in tables if "sealed" in columns} == opened | excused


def test_a_large_database_is_compared_weekly_and_then_no_archive_since_is_trusted(site, clock, monkeypatch):
    monkeypatch.setattr(backup, "ALWAYS_DEEP_BYTES", 0)
    flip_in_post(site, None)
    assert [back_up_on(day, site, clock)["verified"] for day in (1, 2, 7, 8)] == [True, True, False, False]
    new = site.restored(backups_of(site))
    assert new.outcome["archive"] == site.sound
    assert new.sql("SELECT html FROM journal_post") == [("<p>A walnut tree</p>\n",)]


def test_a_change_made_with_another_program_is_kept_once_the_operator_accepts_it(site):
    site.sql("UPDATE muse SET display_name = 'By hand'")
    assert "--accept-changes" in site.run("backup").stderr
    assert "a row of the table muse" in found(site)["database_damaged"]["detail"]
    assert site.json("backup", "--accept-changes")["verified"]
    assert (site.json("backup")["verified"], found(site)) == (True, {})
    assert "does not lead from" in refused(site, site.sound, 3)
    assert site.restored(backups_of(site)).sql("SELECT display_name FROM muse") == [("By hand",)]


@pytest.mark.parametrize("at", [30, 300, -20], ids=["in its header", "in its manifest", "at its end"])
def test_a_restore_passes_over_a_damaged_archive_and_loses_nothing(site, at):
    flip_a_bit(Path(site.sound), at)
    assert "is damaged" in site.json("restore-drill")["warnings"][0]
    assert found(site)["backups_damaged"]["level"] == "problem"
    new = site.restored(backups_of(site)).start()
    assert f"{site.sound} is damaged" in new.outcome["warnings"][0]
    assert texts(site.muse) == ["green tea", "later"]


def test_naming_a_damaged_archive_fails_the_drill_but_restores_all_the_same(site):
    flip_a_bit(Path(site.sound))
    assert "is damaged" in failures(site, site.sound, exits=3)["archive"]
    assert "is damaged" in refused(site, site.sound, 3, "--archive-only")
    site.restored(site.sound).start()
    assert texts(site.muse) == ["green tea", "later"]


def test_an_older_archive_is_not_taken_in_silence_if_it_would_lose_the_changes_after_the_damaged_one(site):
    site.sql("UPDATE change_log SET recording = 0")
    in_pieces(site.start(), site.muse, "on the second branch")
    site.stop()
    flip_a_bit(max(backups_of(site).glob("*.age")))
    assert "builds on is damaged" in refused(site, backups_of(site), 3)


@pytest.mark.parametrize("which", ["archive", "piece"])
def test_rot_in_old_backups_is_reported_within_a_week_and_a_good_copy_clears_it(site, clock, which):
    path = min(backups_of(site).glob("*.age")) if which == "archive" else piece_files(backups_of(site))[0]
    good = path.read_bytes()
    flip_a_bit(path)
    assert back_up_on(1, site, clock)["warnings"] == []
    assert path.name in back_up_on(7, site, clock)["warnings"][0]
    assert path.name in found(site)["backups_damaged"]["detail"]
    path.write_bytes(good)
    assert site.json("backup", "--thorough")["warnings"] == []


def test_the_database_that_was_set_aside_expires_as_an_archive_would(site, clock):
    site.run("restore", "--in-place")
    for day, is_kept in ((27, True), (28.5, False)):
        back_up_on(day, site, clock)
        assert bool(list(site.data.glob("replaced/*/musespace.db"))) is is_kept


def test_the_database_that_was_set_aside_keeps_no_clip_and_no_comment_on_one(logged):
    muse = logged.join()
    ok(Person(logged).comment(post_clip(muse), "Gone within a day"), 201)
    logged.stop()
    assert b"Gone within a day" in logged.database.read_bytes()
    logged.run("restore", "--in-place")
    kept = b"".join(contents(logged.data / "replaced").values())
    assert (muse.handle.encode() in kept, b"Gone within a day" in kept) == (True, False)


def test_a_restore_in_place_leaves_a_running_server_alone_and_refuses_a_copy(logged):
    assert "stop its server" in sentence(logged.run("restore", "--in-place", exits=5))
    assert not (logged.data / "replaced").exists()
    logged.stop()
    copy, journal = shutil.copytree(logged.data, logged.folder / "copy"), contents(logged.authority)
    assert "is a copy" in sentence(logged.run("restore", "--in-place", "--data", copy, exits=5))
    assert contents(logged.authority) == journal
