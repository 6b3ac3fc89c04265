"""Which physical disks hold a folder, as far as Linux shows it.

Two file systems may be partitions, logical volumes or subvolumes of one disk, or one may be an image inside the other.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

MOUNTS = Path("/proc/self/mountinfo")
SYS = Path("/sys")

RAM = "ram"
RAM_FILE_SYSTEMS = ("tmpfs", "ramfs", "devtmpfs")
CONTAINER_LAYER = "overlay"  # It is on one of the host's disks, and nothing in the container says which.


class _Mount(NamedTuple):
    point: Path
    kind: str
    source: str


def disks_under(existing: Path) -> set[str]:
    """Names that two folders have in common if the death of one disk takes both. A share counts as one disk."""
    number = existing.stat().st_dev
    device = SYS / f"dev/block/{os.major(number)}:{os.minor(number)}"
    if device.exists():
        return _disks_of(device)
    if not (mount := _mount_of(existing.resolve())):
        return {str(number)}
    if mount.kind in RAM_FILE_SYSTEMS:
        return {RAM}
    if mount.kind == "overlay":
        return {CONTAINER_LAYER}
    if mount.kind == "zfs":
        return {f"zfs {mount.source.partition('/')[0]}"}
    named = _device_named(mount.source)  # Btrfs gives each subvolume a number that is no device's.
    return _disks_of(named) if named else {f"{mount.kind} {mount.source}"}


def _disks_of(device: Path) -> set[str]:
    device = device.resolve()
    if (device / "partition").exists():
        return _disks_of(device.parent)
    if lower := list(device.glob("slaves/*")):  # LVM, encryption and RAID.
        return {disk for one in lower for disk in _disks_of(one)}
    if (backing := device / "loop/backing_file").exists() and (image := Path(backing.read_text().strip())).exists():
        return disks_under(image)
    return {RAM if re.fullmatch(r"z?ram[0-9]+", device.name) else device.name}


def _device_named(source: str) -> Path | None:
    """It looks only in /sys, since the service's sandbox has no disks in /dev."""
    if not source.startswith("/dev/"):
        return None
    name, devices = Path(source).name, SYS / "class/block"
    mapped = (found.parents[1] for found in devices.glob("dm-*/dm/name") if found.read_text().strip() == name)
    return devices / name if (devices / name).exists() else next(mapped, None)


def _mount_of(path: Path) -> _Mount | None:
    """None on a system other than Linux. A later mount hides an earlier one."""
    found = None
    for line in os.fsdecode(MOUNTS.read_bytes()).splitlines() if MOUNTS.exists() else ():
        own, _, of_file_system = line.partition(" - ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), own.split(" ")[4]))
        if path.is_relative_to(point) and not (found and point in found.point.parents):
            found = _Mount(point, *of_file_system.split(" ")[:2])
    return found
