"""Telling one disk from two. The layouts that a test cannot make are copies of what Linux shows in /sys and /proc."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from appliance.config.datadir import DataDir
from appliance.storage.objects import disks
from appliance.storage.objects.places import place_of
from tests.harness import unavailable

DEVICES = {"sda": 0, "sda/sda1": 1, "sda/sda2": 2, "sda/sda3": 3, "sdb": 16, "sdb/sdb1": 17, "dm-0": 100, "zram0": 200}
ANONYMOUS = os.makedev(0, 77)
MOUNTS = r"""
1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 0:70 /@b /mnt/sub\040volume rw shared:5 - btrfs /dev/sda2 rw
3 1 0:71 / /mnt/crypt rw - btrfs /dev/mapper/vault rw
4 1 0:72 / /mnt/ram rw - tmpfs none rw
5 4 0:73 / /mnt/ram/nas rw - nfs4 nas:/export rw
6 1 0:74 / /mnt/a rw - zfs tank/a rw
7 1 0:75 / /mnt/b rw - zfs tank/b rw
8 1 0:76 / /mnt/layer rw - overlay overlay rw
"""


@pytest.fixture
def under(tmp_path, monkeypatch):
    for folder in ("dev/block", "class/block"):
        (tmp_path / folder).mkdir(parents=True)
    for name, minor in DEVICES.items():
        (device := tmp_path / "devices" / name).mkdir(parents=True)
        if "/" in name:
            (device / "partition").touch()
        (tmp_path / f"dev/block/8:{minor}").symlink_to(device)
        (tmp_path / "class/block" / device.name).symlink_to(device)
    for folder in ("slaves", "dm"):
        (tmp_path / "devices/dm-0" / folder).mkdir()
    (tmp_path / "devices/dm-0/slaves/sda3").symlink_to(tmp_path / "devices/sda/sda3")
    (tmp_path / "devices/dm-0/dm/name").write_text("vault\n")
    (tmp_path / "mountinfo").write_text(MOUNTS.lstrip())
    monkeypatch.setattr(disks, "SYS", tmp_path)
    monkeypatch.setattr(disks, "MOUNTS", tmp_path / "mountinfo")

    def disks_under(where):
        number = os.makedev(8, DEVICES[where]) if where in DEVICES else ANONYMOUS
        return disks.disks_under(
            SimpleNamespace(stat=lambda: SimpleNamespace(st_dev=number), resolve=lambda: Path(where))
        )

    return disks_under


def test_partitions_volumes_and_subvolumes_of_one_disk_are_that_disk(under):
    for where in ("sda/sda1", "sda/sda2", "dm-0", "/mnt/sub volume/backups", "/mnt/crypt"):
        assert under(where) == {"sda"}, where
    assert under("sdb/sdb1") == {"sdb"}
    assert under("/mnt/a") == under("/mnt/b") != under("/mnt/ram/nas/backups") == {"nfs4 nas:/export"}
    assert under("/mnt/ram/backups") == under("zram0") == {disks.RAM}
    assert under("/mnt/layer") == {disks.CONTAINER_LAYER}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows what a file system is kept on.")
def test_a_real_tmpfs_is_ram(tmp_path):
    if not Path("/dev/shm").is_dir() or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        unavailable("there is no second file system")
    assert place_of("/dev/shm/not/made/yet", DataDir(tmp_path)) == "ram"


def test_a_real_image_on_the_datas_disk_is_that_disk(exfat, tmp_path):
    assert place_of(exfat.url, DataDir(tmp_path)) == "same_disk"
