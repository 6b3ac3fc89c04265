"""What a restore does for an operator who is in a hurry, and gives no flag."""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from appliance.protocol.encoding import DAY_MS, now_ms, rfc3339
from appliance.storage.objects.directory import DirectoryStore
from tests.harness import RECORDS, eventually, ok, refusal
from tests.humans import post_clip
from tests.recovery.change_log.test_change_log import texts
from tests.recovery.change_logs import backups_of, piece_files, snapshot_of_backups
from tests.recovery.instances import contents, flip_a_bit, sentence
from tests.recovery.restores.test_restore import refused
from tests.recovery.test_drill import failures
from tests.social import doings


def flags_for(site, *more):
    return ["--key", site.key, "--authority", site.authority, *more]


def take_away_in_an_outage(site):
    """Returns a check that none of it has come back."""
    revoked, author = site.join(), site.join()
    post = doings.publish(author)["id"]
    archive = site.backup()
    site.authority.rename(away := site.folder / "away")
    assert revoked.master.delete(f"/api/me/keys/{revoked.credentials.key_id}").status_code == 503
    ok(author.delete(f"/api/me/journals/{post}"))

    def check(new):
        assert refusal(revoked.get("/api/me")) == (401, "unknown_key")
        assert new.http.get(f"/api/journals/{post}").status_code == 404

    return archive, lambda: away.rename(site.authority), check


@pytest.mark.parametrize(("flags", "kept"), [([], 20), (["--archive-only"], 0)])
def test_the_newest_archive_by_name_has_the_later_writes_and_nothing_taken_away_in_an_outage(logged, flags, kept):
    writer = logged.join()
    archive, end_outage, check = take_away_in_an_outage(logged)
    for number in range(20):
        writer.remember(f"note {number}")
    logged.stop()
    end_outage()
    assert logged.json("restore-drill", archive, *flags)["ok"]
    new = logged.restored(archive, *flags).start()
    check(new)
    assert len(texts(writer)) == kept
    assert ["leaves out the later changes" in warning for warning in new.outcome["warnings"]] == [True] * len(flags)


def test_what_only_a_later_archive_knows_to_be_taken_away_stays_away(live):
    archive, end_outage, check = take_away_in_an_outage(live)
    live.stop()
    live.backup()
    end_outage()
    new = live.restored(archive).start()
    check(new)
    assert "whatever only the later" in new.outcome["warnings"][0]


def test_an_archive_from_an_earlier_branch_needs_a_flag_to_lose_the_later_one(logged):
    muse, earlier = logged.join(), logged.backup()
    logged.stop()
    logged.sql("UPDATE change_log SET recording = 0")
    logged.start()
    muse.remember("on the second branch")
    logged.stop()
    complaint = refused(logged, earlier, 3)
    assert f"name {backups_of(logged)} instead" in complaint
    logged.restored(earlier, "--at", complaint.rpartition(" ")[2]).start()
    assert texts(muse) == []


def test_a_record_that_expired_stays_in_the_trash_though_the_archive_has_a_later_expiry(live):
    muse = live.join()
    record = muse.remember(expires_at=rfc3339(now_ms() + DAY_MS))
    archive = live.backup()
    ok(muse.send("PATCH", f"{RECORDS}/{record['id']}", {"expected_revision": 1, "expires_at": rfc3339(now_ms() + 900)}))
    eventually(lambda: muse.read(record).is_error and live.burn_log()[-1]["reason"] == "expired")
    live.restored(archive).start()
    assert refusal(muse.read(record)) == (410, "record_trashed")


def test_a_restore_into_a_scratch_folder_leaves_production_alone(logged):
    muse = logged.join()
    clip, burn_log = post_clip(muse), logged.burn_log()
    said = sentence(logged.run("restore", backups_of(logged), *flags_for(logged, "--data", "trial"), exits=5))
    assert all(words in said for words in (str(logged.data), "--take-over", "restore-drill"))
    assert (logged.burn_log(), (logged.folder / "trial").exists()) == (burn_log, False)
    muse.remember()
    ok(logged.http.get(f"/api/clips/{clip['id']}"))


@pytest.mark.parametrize(("answer", "exits"), [(b"\n", 5), (b"y\n", 0)])
def test_at_a_terminal_it_asks_before_it_takes_over(logged, answer, exits):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [*logged.program, "restore", backups_of(logged), *flags_for(logged, "--data", logged.folder / "new")]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, env=logged.env)
    os.close(ours), os.close(theirs)
    assert (done.returncode, "Replace it? [y/N]" in done.stderr) == (exits, True)
    assert logged.burn_log()[-1]["reason"] == ("opened" if exits else "restored")


def test_a_dry_run_says_what_the_restore_then_does_and_changes_nothing(logged):
    muse, older = logged.join(), logged.backup()
    muse.remember()
    flip_a_bit(backups_of(logged) / logged.saved().backup())
    command = ["restore", backups_of(logged), *flags_for(logged, "--dry-run")]
    assert f"is running, in {logged.data}" in logged.run(*command).stdout
    logged.stop()
    before = contents(logged.folder)
    foreseen = json.loads(logged.run(*command, "--data", "restored", "--json").stdout)
    assert contents(logged.folder) == before
    assert (foreseen["archive"], foreseen["server"]) == (older, "stopped")
    assert "is not empty" in sentence(logged.run(*command, "--data", logged.data, exits=5))

    done = logged.restored(backups_of(logged)).outcome
    assert all(foreseen[name] == done[name] for name in foreseen.keys() & done.keys())
    assert {"archive", "data_as_of", "changes_applied", "head", "warnings"} <= foreseen.keys() & done.keys()


def test_when_the_journal_shows_that_the_last_pieces_are_gone_both_refuse_and_name_the_way_on(logged, impatient):
    muse = logged.join()
    secret, _ = muse.remember("door code"), muse.remember("kept")
    early = set(piece_files(backups_of(logged.saved())))
    for number in range(10):
        muse.remember(f"note {number}")
    ok(muse.forget(secret))
    logged.stop()
    for path in set(backups_of(logged).glob("changes/*")) - early:
        path.unlink()

    complaint = refused(logged, backups_of(logged), 3)
    assert "The end of the change log is missing" in complaint
    at = re.search(r"add --at (\S+)$", complaint)[1]
    elsewhere = flags_for(logged, "--data", "absent")
    assert list(failures(logged, backups_of(logged), *elsewhere, exits=3).values()) == [complaint.partition(" ")[2]]
    assert f"--at {at}" in failures(logged, exits=3)["database"]
    assert refused(logged, backups_of(logged), 3, "--dry-run") == complaint
    logged.restored(backups_of(logged), "--at", at).start()
    assert texts(muse) == ["kept"]


@pytest.mark.parametrize("lost", ["the last pieces", "the last branch"])
def test_the_dead_servers_note_shows_a_missing_end_though_nothing_was_taken_away(logged, impatient, lost):
    muse = logged.join()
    muse.remember("kept")
    early = snapshot_of_backups(logged)
    if lost == "the last branch":
        logged.stop()
        logged.sql("UPDATE change_log SET recording = 0")
        logged.start()
    muse.remember("later")
    logged.saved().stop()

    complaint = refused(logged, early, 3)
    assert f"had shipped later changes to {backups_of(logged)}" in complaint
    elsewhere = flags_for(logged, "--data", "absent")
    assert list(failures(logged, early, *elsewhere, exits=3).values()) == [complaint.partition(" ")[2]]
    logged.restored(early, "--at", complaint.rpartition(" ")[2]).start()
    assert texts(muse) == ["kept"]


def test_a_second_try_at_a_restore_says_where_the_writes_of_the_first_are(logged):
    logged.stop()
    first = logged.restored(backups_of(logged), name="first").start()
    first.saved().stop()
    (warning,) = logged.restored(backups_of(logged)).outcome["warnings"]
    assert warning.endswith(f"is in {backups_of(first)}.")


@pytest.mark.parametrize("beside", ["authority", "backups", "key", "./musespace"])
def test_a_restore_leaves_a_running_server_of_an_earlier_release_alone(new_instance, tmp_path, monkeypatch, beside):
    monkeypatch.setattr("appliance.deletion.presence.write", lambda *_: None)
    places = {name: tmp_path / name for name in ("authority", "backups") if name != beside}
    site = new_instance("musespace" if beside == "./musespace" else "old", change_log=True, **places).start().saved()
    (site.data / "writer.home").unlink()
    key = site.key if beside == "key" else shutil.copy(site.key, tmp_path)
    assert f"is running, in {site.data}" in refused(site, backups_of(site), 5, key=key)
    site.stop()
    site.run("restore", backups_of(site), *flags_for(site, "--data", "new"))


def test_a_disk_that_dies_as_a_line_reaches_the_journal_is_not_taken_for_that(new_instance, monkeypatch, impatient):
    site = new_instance(change_log=True, continuous_seconds=600).start()
    muse, place, write = site.join(), backups_of(site), DirectoryStore.write
    post = doings.publish(muse)["id"]

    def die_at_the_segment(self, name, *args, **options):
        write(self, name, *args, **options)
        if name.endswith(".segment"):
            shutil.copytree(place, site.folder / "left-behind")
            shutil.copytree(site.authority, site.folder / "journal-left-behind")

    with monkeypatch.context() as dying:
        dying.setattr(DirectoryStore, "write", die_at_the_segment)
        assert ok(muse.delete(f"/api/me/journals/{post}"))["receipt"]
    site.stop()
    site.authority = site.folder / "journal-left-behind"
    assert site.restored(site.folder / "left-behind").sql("SELECT count(*) FROM muse") == [(1,)]


def test_a_drill_fails_unless_it_restored_the_live_branch(logged):
    logged.join().remember()
    logged.stop()
    earlier = snapshot_of_backups(logged)
    logged.sql("UPDATE change_log SET recording = 0")
    logged.start().join().remember()
    assert logged.saved().json("restore-drill")["ok"]
    logged.stop()
    shutil.rmtree(backups_of(logged))
    earlier.rename(backups_of(logged))
    assert "another branch" in failures(logged, exits=3)["database"]


def test_a_drill_fails_on_another_copys_changes_under_the_live_branchs_name(logged):
    logged.join().remember()
    logged.stop()
    logged.sql("UPDATE change_log SET digest = x'00'")
    assert "another branch" in failures(logged, exits=3)["database"]
