"""The backups go on to the place that the operator last named, and never to the disk beneath its mount point."""

import shutil

import pytest

from tests.compatibility.record import RELEASES
from tests.harness import Appliance
from tests.in_process import ApplianceWithInProcessCommands
from tests.recovery.change_logs import piece_files
from tests.recovery.instances import sentence
from tests.recovery.places.test_places import mount, unmount


@pytest.mark.parametrize("named_by", ["flag", "variable"])
def test_a_place_that_a_later_start_names_is_still_used_by_a_plain_one(new_instance, new_appliance, tmp_path, named_by):
    new_instance().start().stop()
    site, nas = new_appliance(kind=ApplianceWithInProcessCommands), tmp_path / "nas"
    if named_by == "flag":
        site.start("--backups", "nas")
    else:
        site.env["APPLIANCE_BACKUPS"] = "nas"
        site.start().env.pop("APPLIANCE_BACKUPS")
    assert site.json("status")["backups"]["location"] == str(nas)
    site.saved().stop()
    before = piece_files(nas)
    plain = new_instance(change_log=True).start()
    plain.join()
    plain.stop()
    assert len(piece_files(nas)) > len(before)


def test_a_flag_that_names_a_place_which_cannot_be_used_saves_nothing(live, tmp_path):
    live.stop()
    (tmp_path / "file").touch()
    saved = (live.data / "appliance.toml").read_text()
    done = Appliance.run(live, "serve", "--listen", "127.0.0.1:0", "--backups", "file", exits=2)
    assert "The backups cannot go to" in done.stderr
    assert (live.data / "appliance.toml").read_text() == saved


@pytest.fixture
def first_release(new_instance, tmp_path):
    """As it left an instance whose archives went to a share, which is now not mounted."""
    shutil.unpack_archive(RELEASES / "0.1.0/files.tar.xz", tmp_path)
    site = new_instance()
    site.share = (site.data / "backups").rename(tmp_path / "share")
    site.run("config", "set", "backups", site.share)
    unmount(site.share)
    return site


def test_an_upgrade_from_the_first_release_adopts_only_the_place_with_its_archives(first_release, new_appliance):
    site = first_release
    assert "mount its disk" in Appliance.run(site, "serve", "--listen", "127.0.0.1:0", exits=1).stderr
    assert "mount its disk" in sentence(site.run("backup", exits=1))
    assert site.json("status")["backups"]["place"] == "not_mounted"
    assert (list(site.share.iterdir()), site.sql("PRAGMA user_version")) == ([], [(1,)])

    mount(site.share)
    new_appliance().start().saved().stop()
    assert len(list(site.share.glob("*.age"))) > 1
    unmount(site.share)
    assert "mount its disk" in sentence(site.run("backup", exits=1))


def test_a_share_that_was_replaced_before_that_upgrade_is_taken_when_the_operator_says_so(first_release):
    first_release.run("backup", "--new-place")
    assert len(list(first_release.share.glob("*.age"))) == 1


def test_the_real_share_is_taken_back_after_the_disk_beneath_it_was_marked(new_instance, tmp_path):
    live = new_instance(backups=tmp_path / "share").start()
    live.backup()
    (mark,) = (tmp_path / "share").glob(".musespace-*")
    mark.unlink()
    live.backup()
    assert mark.exists()
