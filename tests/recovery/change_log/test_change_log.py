"""Every commit reaches the backups' place, and a restore brings it back."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from appliance.protocol.encoding import now_ms
from appliance.recovery.change_log import shipping
from appliance.server.features import REGISTRY
from appliance.storage.objects.directory import DirectoryStore
from tests.harness import RECORDS, Appliance, citing, eventually, free_port, note, ok, refusal
from tests.humans import Person, post_clip
from tests.in_process import ApplianceWithInProcessCommands
from tests.ops.test_status import findings
from tests.recovery.change_logs import (
    backups_of,
    in_pieces,
    logged_bytes,
    moment,
    piece_files,
    snapshot_of_backups,
    tables_of,
)
from tests.recovery.instances import contents, sentence
from tests.social.doings import befriend, found, report
from tests.web.furnishing import furnish


def branch(instance):
    return instance.sql("SELECT branch FROM change_log")[0][0]


def texts(muse):
    return sorted(record["payload"]["text"] for record in muse.muse.pages(RECORDS))


def test_a_new_instance_survives_a_dead_disk_in_its_first_seconds(new_appliance, restored, tmp_path, impatient):
    site = new_appliance(
        "--hosted-memory", "--backups", tmp_path / "elsewhere", kind=ApplianceWithInProcessCommands
    ).start()
    assert len(list((tmp_path / "elsewhere").glob("*.age"))) == 1
    muse = site.join()
    record = muse.remember("green tea")
    site.saved().kill()
    site.key = shutil.copy(site.key, tmp_path)
    shutil.rmtree(site.data)

    restored(site, tmp_path / "elsewhere")
    assert ok(muse.read(record)) == record
    assert muse.find("tea") == [record["id"]]


@pytest.mark.fast
def test_a_restore_has_every_row_of_every_table_and_both_indexes(logged, impatient):
    host, guest, third = logged.join(), logged.join(), logged.join()
    gone = host.remember("door code")
    kept = host.correct(host.remember("coffee", tags=["drink"]), "green tea", tags=["drink"])
    furnish(host, guest, "quince")
    befriend(host, third)
    ok(host.put("/api/me/top8", {"handles": [guest.handle, third.handle]}))
    ok(host.forget(gone))
    logged.saved().backup()  # So that the rest is replayed onto rows that the archive has.
    ok(host.put("/api/me/top8", {"handles": [third.handle, guest.handle]}))  # A swap under a unique index.
    citer = host.remember("a cup at four", sources=citing(kept))
    furnish(guest, third, "medlar")
    ok(third.master.delete("/api/me", {"confirm": third.handle}))
    place = snapshot_of_backups(logged)
    logged.stop()
    before = tables_of(logged.database, but=["journal_entry"])

    new = logged.restored(place)
    assert tables_of(new.database, but=["journal_entry"]) == before
    assert new.outcome["changes_applied"] > 10
    assert "did not answer" in new.outcome["warnings"][0]
    new.start()
    assert (host.find("tea"), host.find("cup"), host.find("coffee door")) == ([kept["id"]], [citer["id"]], [])
    assert len(found(new, "medlar")) == len(found(new, "quince")) == 3
    assert new.sql("PRAGMA integrity_check") == [("ok",)]


def test_every_full_text_index_is_rebuilt_after_a_replay(server):
    rebuilt = {table for unlogged in REGISTRY.unlogged if unlogged.rebuild for table in unlogged.tables}
    indexes = {name for (name,) in server.sql("SELECT name FROM pragma_table_list WHERE type = 'virtual'")}
    assert indexes
    assert indexes <= rebuilt
    assert set(REGISTRY.unlogged_tables) <= {name for (name,) in server.sql("SELECT name FROM pragma_table_list")}


def test_data_as_of_is_the_last_change_and_archive_only_says_what_it_leaves_out(logged):
    muse = logged.join()
    muse.remember("before")
    archive = logged.backup()
    began = moment()
    muse.remember("after")
    logged.stop()
    ended = moment()

    alone = logged.restored(archive, "--archive-only", name="alone").start()
    assert (texts(muse), alone.outcome["changes_applied"]) == (["before"], 0)
    assert alone.outcome["data_as_of"] < began
    assert "later changes in the change log: 1, up to" in alone.outcome["warnings"][0]
    alone.stop()
    whole = logged.restored(archive).start()
    assert texts(muse) == ["after", "before"]
    assert began < whole.outcome["data_as_of"] < ended
    assert ok(muse.get("/v1/me/brief"))["restored"]["data_as_of"] == whole.outcome["data_as_of"]


def test_at_leaves_out_later_writes_and_undoes_no_later_deletion(logged):
    muse = logged.join()
    muse.remember("kept")
    secret = muse.remember("door code")
    at = moment()
    muse.remember("junk")
    logged.backup()
    ok(muse.forget(secret))
    logged.saved()

    assert logged.json("restore-drill", "--at", at)["data_as_of"] <= at
    new = logged.restored(backups_of(logged), "--at", at).start()
    assert (texts(muse), muse.read(secret).status_code) == (["kept"], 410)
    assert new.outcome["data_as_of"] <= at


def test_at_keeps_a_later_revocation_that_reached_only_the_change_log(logged):
    muse = logged.join()
    at = moment()
    with logged.authority_away():
        assert muse.master.delete(f"/api/me/keys/{muse.credentials.key_id}").status_code == 503
        logged.stop()
    new = logged.restored(backups_of(logged), "--at", at).start()
    assert refusal(muse.get("/api/me")) == (401, "unknown_key")
    assert new.burn_log()[-1]["reason"] == "revoked"


@pytest.mark.parametrize(
    ("at", "exits", "complaint"),
    [
        ("yesterday", 2, "is not a time"),
        ("2026-03-01T14:05:00", 2, "has no time zone"),
        ("0001-01-01T00:00:00+02:00", 2, "outside the years"),
        ("2001-01-01 00:00:00z", 3, "has no archive from before 2001-01-01T00:00:00.000Z; its earliest"),
    ],
)
def test_a_wrong_at_is_named(logged, at, exits, complaint):
    flags = ["--data", "new", "--key", logged.key, "--authority", logged.authority, "--at", at]
    assert complaint in sentence(logged.run("restore", backups_of(logged), *flags, exits=exits))


def test_a_moment_that_the_running_server_has_not_shipped_yet_is_waited_for(new_appliance):
    old = new_appliance("--hosted-memory", env={"APPLIANCE_CONTINUOUS_SECONDS": "60"}).start()
    muse = old.join()
    kept, at = muse.remember("before"), moment()
    muse.remember("after")
    new, flags = new_appliance(name="new"), ["--key", old.key, "--authority", old.authority, "--at", at]
    flags.append("--take-over")
    assert new.json("restore", old.data / "backups", *flags)["warnings"] == []
    assert new.sql("SELECT id FROM memory_record") == [(kept["id"],)]


def test_a_planned_move_under_load_loses_no_acknowledged_write(new_appliance, tmp_path):
    old = new_appliance("--hosted-memory").start()
    muses, written = [old.join() for _ in range(3)], []

    def write_until_refused(muse):
        while (answer := muse.post(RECORDS, note())).is_success:
            written.append(answer.json()["id"])
        return refusal(answer)

    new = new_appliance(name="new")
    with ThreadPoolExecutor(3) as threads:
        refusals = threads.map(write_until_refused, muses)
        eventually(lambda: len(written) > 30)
        flags = ["--key", old.key, "--authority", old.authority, "--take-over"]
        outcome = new.json("restore", old.data / "backups", *flags)
        assert set(refusals) == {(503, "instance_superseded")}
    assert (outcome["warnings"], outcome["head_witnessed"]) == ([], True)
    assert {record_id for (record_id,) in new.sql("SELECT id FROM memory_record")} == set(written)
    eventually(lambda: old.sql("SELECT branch, (SELECT count(*) FROM change_outbox) FROM change_log") == [(None, 0)])


def test_a_restarted_server_is_waited_for_again(logged):
    logged.stop()
    assert len(list(backups_of(logged).glob("changes/*.end"))) == 1
    first = branch(logged)
    logged.start()
    assert (list(backups_of(logged).glob("changes/*.end")), branch(logged)) == ([], first)
    assert len(logged.json("backups")["archives"]) == 1


def test_reads_ship_nothing_even_when_their_nonces_expire(own):
    muse = own.join()
    record = muse.remember()
    before = contents(backups_of(own.saved()))
    own.sql("INSERT INTO nonce VALUES (1, x'00', 1000)")
    own.restart()  # Its sweeps drop that nonce, and raise the floor.
    for _ in range(20):
        ok(muse.read(record))
        muse.find("note")
        ok(muse.get("/v1/me/brief?include=continuity"))
    assert own.sql("SELECT nonce_floor_ms FROM instance") == [(1000,)]
    assert contents(backups_of(own.saved())) == before


@pytest.mark.parametrize("server_runs", [True, False])
def test_a_command_in_another_process_leaves_no_gap(logged, server_runs):
    if not server_runs:
        logged.stop()
    invite = json.loads(Appliance.run(logged, "invite", "create", "--json").stdout)
    logged.saved().stop()
    new = logged.restored(backups_of(logged))
    assert [one["id"] for one in new.json("invite", "list")["items"]] == [invite["id"]]


def test_settings_saved_after_the_archive_come_back(own, restored):
    own.run("config", "set", "album_quota_mb", "7", "--data", own.data)
    eventually(lambda: b"album_quota_mb" in own.sql("SELECT toml FROM settings_copy")[0][0])
    assert restored(own, own.data / "backups").json("config", "show")["album_quota_mb"] == 7


def test_old_files_that_are_claimed_as_they_are_open_a_branch_and_at_still_reaches_the_other(new_instance, tmp_path):
    site = new_instance(change_log=True, backups=tmp_path / "elsewhere").start()
    muse = site.join()
    muse.remember("early")
    with site.rolled_back():
        muse.remember("on the first branch")
        first, at = branch(site), moment()
    site.json("authority", "claim", "--as-is")
    site.start()
    muse.remember("on the second branch")
    assert branch(site) != first
    site.stop()

    site.restored(tmp_path / "elsewhere", "--backups", tmp_path / "apart").start()
    assert texts(muse) == ["early", "on the second branch"]
    site.restored(tmp_path / "elsewhere", "--at", at, name="earlier").start()
    assert texts(muse) == ["early", "on the first branch"]


def test_an_absent_place_delays_the_log_raises_a_problem_and_loses_nothing(logged):
    muse, place = logged.join(), backups_of(logged)
    first = branch(logged.saved())
    away = place.rename(logged.folder / "unmounted")
    record = muse.remember("written meanwhile")
    eventually(lambda: findings(logged).get("change_log_late", {}).get("level") == "problem")
    assert logged.json("status")["unsaved_seconds"] > 0
    assert ok(muse.forget(muse.remember()))["scrubbed"] is False
    assert not place.exists()

    away.rename(place)
    eventually(lambda: "change_log_late" not in findings(logged.saved()))
    assert (logged.json("status")["unsaved_seconds"], branch(logged)) == (0, first)
    logged.restored(place).start()
    assert ok(muse.read(record)) == record


def test_writes_do_not_wait_for_a_place_that_hangs(logged, monkeypatch):
    muse, write, entered, released = logged.join(), DirectoryStore.write, threading.Event(), threading.Event()

    def hang(self, name, *args, **options):
        if name.endswith(".changes"):
            entered.set()
            released.wait()
        write(self, name, *args, **options)

    monkeypatch.setattr(DirectoryStore, "write", hang)
    try:
        muse.remember()
        entered.wait()
        assert [muse.remember()["revision"] for _ in range(5)] == [1] * 5
        assert ok(muse.forget(muse.remember()))["scrubbed"] is False
    finally:
        released.set()
    assert logged.saved().json("restore-drill")["ok"]


def test_a_queue_that_outgrows_its_bound_gives_way_to_a_new_archive(logged, monkeypatch):
    monkeypatch.setattr(shipping, "MAX_WAITING_BYTES", 5_000)
    muse, place = logged.join(), backups_of(logged)
    first = branch(logged.saved())
    away = place.rename(logged.folder / "unmounted")
    place.touch()
    began_ms = now_ms()
    written = [muse.remember(f"note {number}")["payload"]["text"] for number in range(10)]
    logged.restart()  # Nothing sweeps in this kind of instance, except at its start.
    assert branch(logged) != first
    assert logged.sql("SELECT count(*) FROM change_outbox") == [(0,)]
    assert began_ms <= logged.sql("SELECT unsaved_ms FROM change_log")[0][0] < now_ms()

    place.unlink()
    away.rename(place)
    logged.saved().restored(place).start()
    assert texts(muse) == written


def test_pieces_that_vanish_under_a_server_are_made_good_by_a_new_archive(logged):
    muse = logged.join()
    in_pieces(logged, muse, "one", "two", "three")
    piece_files(backups_of(logged))[-2].unlink()
    logged.restart().saved()
    logged.restored(backups_of(logged)).start()
    assert texts(muse) == ["one", "three", "two"]


def test_a_forget_empties_the_queue_before_it_says_scrubbed(new_instance):
    site = new_instance(change_log=True, continuous_seconds=600).start()
    muse = site.join()
    record = muse.remember()
    ((queued,),) = site.sql("SELECT patchset FROM change_outbox ORDER BY position DESC LIMIT 1")
    assert record["id"].encode() not in queued
    assert ok(muse.forget(record))["scrubbed"]
    site.stop()
    assert queued[:40] not in site.bytes_on_disk()
    assert record["id"].encode() in logged_bytes(site)


def test_clips_and_comments_never_enter_the_log_and_burn_once_after_a_restore(logged):
    muse, reporter, person = logged.join(), logged.join(), Person(logged)
    archived, burned = post_clip(muse, caption="a secret caption"), post_clip(muse)
    ok(report(reporter, "clip", burned["id"]), 201)
    logged.backup()
    later = post_clip(muse, caption="a secret caption")
    comment = ok(person.comment(later, "a secret comment"), 201)
    for kind, one in (("clip", later), ("comment", comment)):
        ok(report(reporter, kind, one["id"], "It gives away a secret"), 201)
    assert logged.run("moderate", "list", "--data", logged.data).stdout.count("It gives away a secret") == 2
    ok(muse.delete(f"/api/clips/{burned['id']}"))
    logged.stop()
    assert later["id"].encode() in logged_bytes(logged)
    assert b"a secret" not in logged_bytes(logged)
    assert person.wallet.address.encode() not in logged_bytes(logged)

    new = logged.restored(backups_of(logged)).start()
    eventually(lambda: len(new.burn_log()) >= 6)  # They burn at the start, and are shipped in the background.
    lines = {line["subject"]: line["reason"] for line in new.burn_log() if line["kind"] != "journal"}
    assert lines == {burned["id"]: "deleted", **dict.fromkeys([archived["id"], later["id"], comment["id"]], "restored")}
    assert len(new.burn_log()) == 6
    assert "clip_posted" not in new.http.get("/api/activity").text


def test_a_deleted_rows_text_is_not_logged_again(logged):
    muse = logged.join()
    entry = ok(muse.post(f"/api/muses/{muse.handle}/guestbook", {"text": "regrettable"}), 201)
    copies = logged_bytes(logged.saved()).count(b"regrettable")
    ok(muse.delete(f"/api/guestbook/{entry['id']}"))
    assert logged_bytes(logged.saved()).count(b"regrettable") == copies > 0
    assert b"regrettable" not in b"".join(contents(backups_of(logged)).values())


def test_turning_it_off_records_nothing_and_turning_it_on_opens_a_branch(logged):
    muse = logged.join()
    logged.run("config", "set", "continuous_seconds", "0", "--data", logged.data)
    pieces = piece_files(backups_of(logged.restart()))
    muse.remember("while off")
    assert (logged.sql("SELECT * FROM change_outbox"), piece_files(backups_of(logged))) == ([], pieces)
    status = logged.json("status")
    assert (findings(logged)["continuous_off"]["level"], status["unsaved_seconds"] > 0) == ("warning", True)
    assert "are not backed up" in ok(logged.http.get("/api/memory-policy"))["terms"]["backups"]

    logged.run("config", "set", "continuous_seconds", "", "--data", logged.data)
    logged.restart()
    muse.remember("while on")
    logged.restored(backups_of(logged)).start()
    assert texts(muse) == ["while off", "while on"]


def test_status_the_metrics_and_the_policy_show_it(new_appliance):
    metrics = f"127.0.0.1:{free_port()}"
    site = new_appliance("--hosted-memory", env={"APPLIANCE_METRICS_LISTEN": metrics}).start().saved()
    assert "ships within 1 s; unsaved now: 0.0 s" in site.run("status").stdout
    shown = httpx.get(f"http://{metrics}/metrics", trust_env=False).text
    assert "musespace_unsaved_seconds 0.0" in shown
    assert "musespace_change_log_up 1.0" in shown
    terms = ok(site.http.get("/api/memory-policy"))["terms"]
    assert (terms["continuous_seconds"], "within 1 s" in terms["backups"]) == (1, True)


def test_a_large_database_is_served_only_once_a_child_process_has_made_its_first_archive(new_instance, monkeypatch):
    monkeypatch.setattr("appliance.recovery.change_log.branch.IN_PROCESS_BYTES", 0)
    monkeypatch.setattr(shipping, "START_SECONDS", 0.5)
    site = new_instance(change_log=True).start()
    assert site.sql("SELECT place IS NOT NULL FROM change_log") == [(1,)]


def test_an_archive_that_takes_very_long_does_not_keep_the_server_closed(new_instance, monkeypatch):
    monkeypatch.setattr("appliance.recovery.change_log.branch.IN_PROCESS_BYTES", 0)
    monkeypatch.setattr(shipping, "START_SECONDS", 0.05)
    monkeypatch.setattr(shipping, "FIRST_ARCHIVE_SECONDS", 0)
    site = new_instance(change_log=True).start()
    assert site.sql("SELECT place FROM change_log") == [(None,)]
    muse = site.join()
    muse.remember("written while the archive was made")
    site.saved().restored(backups_of(site)).start()
    assert texts(muse) == ["written while the archive was made"]


def test_on_s3_it_ships_every_five_seconds_and_survives_an_outage(new_instance, bucket):
    site = new_instance(env=bucket.env, change_log=True, backups=f"{bucket.url}/backups").start()
    assert site.json("config", "show")["continuous_seconds"] == 5
    muse = site.join()
    bucket.fault = lambda *_: "refuse"
    assert ok(muse.forget(muse.remember()))["scrubbed"] is False  # It asks for the queue to be shipped at once.
    muse.remember("written in the outage")
    eventually(lambda: site.sql("SELECT error FROM change_log") != [(None,)])
    bucket.fault = None
    site.saved()
    bucket.requests.clear()
    for _ in range(3):
        muse.find("outage")
        time.sleep(shipping.POLL_SECONDS)
    assert bucket.requests == []

    new = site.restored(f"{bucket.url}/backups").start()
    assert texts(muse) == ["written in the outage"]
    assert new.outcome["backups"] == f"{bucket.url}/backups"


def test_offsite_takes_the_log_along_and_an_archive_from_before_goes_back_there(logged, other_disk):
    muse = logged.join()
    muse.remember("before")
    at = moment()
    muse.remember("between")
    (archive,) = logged.saved().json("backups")["archives"]
    logged.json("offsite", other_disk)
    muse.remember("after")
    logged.saved().stop()
    assert contents(logged.data / "backups") == {}
    logged.authority = other_disk / "authority"

    logged.restored(other_disk / "backups", "--at", at, "--backups", logged.folder / "trial", name="then").start()
    assert texts(muse) == ["before"]
    early = other_disk / "backups" / archive["archive"].rpartition("/")[2]
    flags = ["--key", logged.key, "--authority", logged.authority, "--take-over"]
    assert f"Its backups will go to {other_disk}/backups." in logged.run("restore", early, "--data", "a", *flags).stdout
    stray = shutil.copy(early, logged.folder)
    assert logged.restored(stray, name="stray").outcome["backups"] == f"{logged.folder}/stray/backups"
    logged.restored(other_disk / "backups").start()
    assert texts(muse) == ["after", "before", "between"]


def test_a_marked_place_that_was_copied_into_a_data_directory_gets_no_new_backups(new_instance, tmp_path):
    site = new_instance(backups=tmp_path / "elsewhere").start()
    site.backup()
    inside = shutil.copytree(tmp_path / "elsewhere", site.data / "copy")
    assert site.restored(inside).outcome["backups"] == str(tmp_path / "elsewhere")


def test_a_replaced_server_never_makes_the_backup_that_a_restore_follows(new_instance, tmp_path):
    old = new_instance(change_log=True, backups=tmp_path / "shared").start()
    muse = old.join()
    old.stop()
    new = old.restored(tmp_path / "shared").start()
    muse.remember("on the new server")
    new.saved()
    old.backup()  # It has not even heard of the claim.
    new.stop()
    old.restored(tmp_path / "shared", name="third").start()
    assert texts(muse) == ["on the new server"]
