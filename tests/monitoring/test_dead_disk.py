"""The answer to "would I survive a dead disk?" is the same everywhere, is true, and comes with fixes that work."""

import os
import shutil
import threading
from datetime import datetime

import pytest

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.monitoring import survey
from appliance.ops.rebuild import rebuild_authority
from appliance.protocol.encoding import DAY_MS, now_ms, to_ms
from appliance.recovery.archives import archive_store
from appliance.recovery.rot import read_back
from appliance.storage.objects import disks
from appliance.storage.objects.places import open_store
from tests.harness import eventually, ok
from tests.monitoring.verdicts import everywhere, follow, on_the_page, problems
from tests.operating import Operator
from tests.recovery.change_logs import in_pieces, piece_files
from tests.recovery.instances import DAMAGE, aged, flip_a_bit, sentence
from tests.recovery.places.test_places import mount, unmount


def archives(site):
    return sorted(site.backups.glob("*.age"))


def test_sound_places_off_the_disk_are_a_yes_with_the_age_of_its_evidence(offsite):
    began_ms = now_ms()
    verdict = everywhere(offsite, "yes", "no drill has tried them yet")["dead_disk"]
    assert verdict["restorable"] is True
    assert began_ms <= to_ms(datetime.fromisoformat(verdict["checked_at"])) <= now_ms()
    assert verdict["evidence"] == "Checked just now. The archive was read back just now."
    assert verdict["losses"][0] == "Anything written in the last second."

    drilled = offsite.json("restore-drill")["dead_disk"]
    verdict = everywhere(offsite, "yes", "the last drill restored them")["dead_disk"]
    assert drilled | {"checked_at": None} == verdict | {"checked_at": None}


SLIPS = {
    "the archives removed": (lambda site: archives(site)[0].unlink(), "archives_missing"),
    "the folder removed": (lambda site: shutil.rmtree(site.backups), "backups_unrecognised"),
    "a bit of the archive": (lambda site: flip_a_bit(archives(site)[0]), "backups_broken"),
    "the archive cut short": (lambda site: os.truncate(archives(site)[0], 200), "backups_broken"),
    "a piece removed": (lambda site: piece_files(site.backups)[-2].unlink(), "backups_broken"),
    "the last piece removed": (lambda site: piece_files(site.backups)[-1].unlink(), "backups_broken"),
    "a bit of a piece": (lambda site: flip_a_bit(piece_files(site.backups)[-2]), "backups_broken"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_backups_that_would_not_restore_are_a_no_everywhere_until_the_fix_is_typed(offsite, slip):
    spoil, name = SLIPS[slip]
    on_the_page(offsite, "yes")
    spoil(offsite)
    status = everywhere(offsite, "no")
    assert status["dead_disk"]["restorable"] is False
    follow(offsite, problems(status)[name])
    in_pieces(offsite, offsite.muse, "four")
    assert everywhere(offsite, "yes")["dead_disk"]["restorable"] is True


def test_a_drill_that_fails_gives_the_same_no(offsite):
    piece_files(offsite.backups)[-1].unlink()
    printed = offsite.run("restore-drill", exits=3).stdout
    assert f"dead disk? No. {everywhere(offsite, 'no')['dead_disk']['summary']}" in printed


def test_a_damaged_archive_that_an_older_one_can_replace_is_a_problem_but_costs_nothing(offsite):
    offsite.backup()
    flip_a_bit(archives(offsite)[-1])
    found = problems(everywhere(offsite, "yes"))
    assert archives(offsite)[-1].name in found["archive_damaged"]["detail"]
    follow(offsite, found["archive_damaged"])
    assert "archive_damaged" not in problems(offsite.json("status"))


@pytest.mark.parametrize("found_by", ["doctor", "a new reading after two days"])
def test_rot_that_no_listing_shows_is_found(offsite, monkeypatch, found_by):
    offsite.stop()
    listed = archive_store.everyones_archives
    monkeypatch.setattr(
        archive_store, "everyones_archives", lambda store: [one._replace(tag="") for one in listed(store)]
    )
    assert offsite.json("status")["dead_disk"]["survives"] == "yes"
    flip_a_bit(archives(offsite)[0])
    with monkeypatch.context() as later:
        later.setattr("appliance.monitoring.dead_disk.now_ms", lambda: now_ms() + 330_000)
        evidence = offsite.json("status")["dead_disk"]["evidence"]
    assert evidence == "Checked 6 minutes ago. The archive was read back 6 minutes ago."  # So it was not read again.
    if found_by == "doctor":
        assert offsite.json("doctor", exits=1)["status"]["dead_disk"]["survives"] == "no"
    else:
        monkeypatch.setattr(read_back, "now_ms", lambda: now_ms() + 2 * DAY_MS)
    assert offsite.json("status")["dead_disk"]["survives"] == "no"


@pytest.mark.parametrize("damage", ["missing", "altered", "holed", "truncated"])
def test_a_journal_that_a_restore_would_refuse_is_never_a_yes_until_it_is_rebuilt(offsite, damage):
    for _ in range(3):
        ok(offsite.muse.forget(offsite.muse.remember()))
    on_the_page(offsite.saved(), "yes")
    DAMAGE[damage][0](offsite.authority)
    status = everywhere(offsite, "partly", "the deletion journal")
    assert (status["dead_disk"]["restorable"], set(problems(status))) == (False, {"authority"})
    rebuilt = rebuild_authority(DataDir(offsite.data), str(offsite.nas / "rebuilt"))  # As the runbook says.
    assert everywhere(offsite, "yes")["journal"]["seq"] == rebuilt.seq


def test_a_journal_that_was_rolled_back_with_the_data_is_exposed_by_the_archives(offsite):
    offsite.stop()
    shutil.copytree(offsite.authority, offsite.folder / "old-journal")
    with offsite.rolled_back():
        ok(offsite.muse.forget(offsite.muse.remember()))
        offsite.backup()
    shutil.rmtree(offsite.authority)
    shutil.copytree(offsite.folder / "old-journal", offsite.authority)
    status = offsite.json("status")
    assert (status["dead_disk"]["restorable"], "old copy" in problems(status)["authority"]["detail"]) == (False, True)


def test_a_disk_that_is_not_mounted_is_called_that_and_mounting_it_is_enough(offsite, monkeypatch):
    unmount(offsite.nas)
    monkeypatch.setattr(disks, "disks_under", lambda _: {"the data's disk"})
    status = everywhere(offsite, "no", "not mounted")
    assert (status["backups"]["place"], status["journal"]["place"]) == ("not_mounted", "not_mounted")
    assert all(problems(status)[name]["fix"].startswith("Mount") for name in ("authority", "backups_unrecognised"))
    shown = on_the_page(offsite, "no") + offsite.run("status").stdout + offsite.run("recovery-kit").stdout
    assert "Backups Not mounted" in shown
    assert "data's disk" not in shown
    offsite.stop()
    offsite.start()
    assert list(offsite.nas.iterdir()) == []
    monkeypatch.setattr(disks, "disks_under", lambda folder: {folder.stat().st_dev})
    mount(offsite.nas)
    everywhere(offsite, "yes")


def test_a_drill_of_the_disk_that_was_replaced_does_not_vouch_for_the_new_one(offsite):
    offsite.run("restore-drill")
    on_the_page(offsite, "yes", "the last drill restored them")
    shutil.rmtree(offsite.backups)
    follow(offsite, problems(offsite.json("status"))["backups_unrecognised"])
    everywhere(offsite, "yes", "no drill has tried them yet")


def test_a_look_that_hangs_lets_the_yes_lapse(offsite, monkeypatch):
    on_the_page(offsite, "yes")
    answered, look = threading.Event(), survey.Surveyor.look_at_backups
    with monkeypatch.context() as hung:
        hung.setattr(survey.Surveyor, "look_at_backups", lambda *args: answered.wait() and look(*args))
        hung.setattr(survey, "SLACK_SECONDS", 0)
        on_the_page(offsite, "unsure", "have not been checked lately")
    answered.set()
    on_the_page(offsite, "yes")


def test_a_copy_vouches_for_nothing_until_it_is_made_the_instance(offsite):
    offsite.stop()
    copy = offsite.beside("copy")
    shutil.copytree(offsite.data, copy.data)
    status = copy.json("status")
    assert (status["dead_disk"]["survives"], status["dead_disk"]["restorable"]) == ("unsure", None)
    follow(copy, problems(status)["copy"])
    assert copy.json("status")["dead_disk"]["survives"] == "yes"
    assert "superseded" in problems(offsite.json("status"))


def test_a_server_that_was_superseded_vouches_for_nothing(offsite):
    offsite.stop()
    offsite.restored(offsite.backups)
    status = offsite.json("status")
    assert (status["dead_disk"]["survives"], status["dead_disk"]["restorable"]) == ("unsure", None)


def test_a_journal_on_the_datas_disk_is_only_partly_until_its_fix_is_typed(with_workers, other_disk):
    site = with_workers(backups=other_disk / "backups").start()
    status = everywhere(site, "partly", "the deletion journal is on the same disk")
    follow(site, problems(status)["authority_same_disk"], other_disk / "journal")
    everywhere(site, "yes")
    site.stop()


def test_the_default_is_a_no_until_its_fix_is_typed(with_workers, other_disk):
    site = with_workers(name="a folder").start()
    site.env["APPLIANCE_DATA"] = str(site.data)
    status = everywhere(site, "no", "on the same disk as the data")
    assert status["dead_disk"]["restorable"] is True
    follow(site, status["findings"][0], other_disk)
    assert everywhere(site, "yes", "the last drill restored them")["findings"] == []
    site.stop()


def test_ram_is_no_disk_and_nothing_is_moved_there(offsite, monkeypatch):
    monkeypatch.setattr(disks, "RAM_FILE_SYSTEMS", ("tmpfs",))
    assert set(problems(everywhere(offsite, "no", "in RAM"))) == {"authority_in_ram", "backups_in_ram"}
    for command in (["offsite"], ["authority", "move"]):
        assert "is in RAM" in sentence(offsite.run(*command, offsite.nas / "other", exits=2))
    assert not (offsite.nas / "other").exists()


@pytest.mark.parametrize("setting", ["backup_hours", "drill_days", "continuous_seconds"])
def test_the_fix_for_a_setting_reaches_the_running_server(with_workers, setting):
    site = with_workers(**{setting: 0}).start()
    (finding,) = (one for one in site.json("status")["findings"] if one["name"].endswith("_off"))
    assert finding["detail"] in Operator(site).text("health")
    follow(site, finding)
    assert finding["detail"] not in Operator(site).text("health") + site.run("status").stdout
    site.stop()


def test_a_place_that_cannot_be_used_is_given_up_as_its_fix_says(offsite):
    shutil.rmtree(offsite.backups)
    offsite.backups.touch()
    follow(offsite, problems(everywhere(offsite, "no", "cannot be used"))["backups"], offsite.nas / "second")
    everywhere(offsite, "yes")


def test_a_new_place_is_in_doubt_until_the_restart_and_the_old_one_is_not_forgotten(offsite):
    offsite.run("config", "set", "backups", offsite.nas / "second")
    follow(offsite, problems(everywhere(offsite, "unsure", "not yet moved"))["backups_moved"])
    assert problems(everywhere(offsite, "yes")) == {}

    aged(offsite, archives(offsite)[0], days=40)
    fix = problems(offsite.json("status"))["archives_left"]["fix"]
    eventually(lambda: "is 40 days old, which is longer" in offsite.http.get("/memory-policy").text)
    assert os.system(f"PATH=/usr/bin:/bin; {fix.split('`')[1]}") == 0
    assert (problems(offsite.json("status")), archives(offsite), piece_files(offsite.backups)) == ({}, [], [])


def test_a_failed_drills_card_goes_once_a_drill_passes_at_the_terminal(offsite, monkeypatch):
    async def killed(*_):
        return "It ended with status -9."

    monkeypatch.setattr("appliance.recovery.backups.jobs.run_command", killed)
    ok(Operator(offsite).act("jobs", job="drill"))
    on_the_page(offsite, "unsure", "The drill failed")
    follow(offsite, problems(offsite.json("status"))["drill_failed"])
    assert "The drill failed" not in on_the_page(offsite, "yes")


@pytest.fixture
def in_bucket(with_workers, bucket):
    places = {"backups": f"{bucket.url}/backups", "authority": f"{bucket.url}/authority"}
    site = with_workers(env=bucket.env, **places).start()
    in_pieces(site, site.join(), "one", "two")
    yield site
    site.stop()


def test_an_idle_servers_looks_at_a_bucket_come_within_15_minutes_and_cost_under_600_a_day(in_bucket, bucket):
    in_bucket.stop()
    data = DataDir(in_bucket.data)
    surveyor, settings = survey.Surveyor(data), settings_file.load(data)

    def requests():
        bucket.requests.clear()
        assert surveyor.look_at_backups(settings).outlook.works
        assert not surveyor.look_at_authority(settings).error
        return len(bucket.requests)

    first, later = requests(), requests()
    looks = 86_400 / survey.BUCKET_SECONDS
    assert looks * later + DAY_MS / survey.RETENTION_MS * first < 600
    assert survey.BUCKET_SECONDS + survey.SLACK_SECONDS < 15 * 60


def test_a_servers_sign_of_life_does_not_make_it_read_the_journal_again(in_bucket, bucket):
    data = DataDir(in_bucket.data)
    surveyor, settings = survey.Surveyor(data), settings_file.load(data)
    surveyor.look_at_authority(settings)
    in_bucket.stop()  # It rewrites its note in the authority, as it does every minute.
    bucket.requests.clear()
    assert (surveyor.look_at_authority(settings).error, len(bucket.requests)) == (None, 1)


def test_what_status_finds_in_a_bucket_the_page_shows_at_once(in_bucket, bucket):
    on_the_page(in_bucket, "yes")
    store = open_store(f"{bucket.url}/backups")
    store.delete(store.list()[0].name)
    assert in_bucket.json("status")["dead_disk"]["survives"] == "no"
    on_the_page(in_bucket, "no", "holds no archive")
