"""How much room the backups must leave on their disk, and the note that they had to be cut short for it."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import now_ms
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.objects import deadline
from appliance.storage.objects.places import STAT_SECONDS, nearest_existing
from appliance.storage.objects.store import S3_SCHEME


class Shortage(NamedTuple):
    wanted: int = 0  # The bytes to free, so that the next backup fits and writes go on while it is made.
    needed: int = 0  # The least that is of any use. If the backups cannot free this, something else fills the disk.


class Shortened(Struct):
    version: Literal[1]
    until_ms: int  # When what was given up would have expired anyway.


def shortage(data: DataDir, place: str) -> Shortage:
    """None is measured while a backup or a drill has its copies on the disk, since those are about to go."""
    if place.startswith(S3_SCHEME) or data.has_snapshot():
        return Shortage()
    return deadline.Call(f"room in {place}", STAT_SECONDS, lambda: _measure(data, Path(place))).result()


def _measure(data: DataDir, place: Path) -> Shortage:
    folder, size = nearest_existing(place), database_bytes(data)
    free = shutil.disk_usage(folder).free
    if folder.stat().st_dev != data.path.stat().st_dev:
        wanted, needed = 2 * size, size  # An archive, and the change log until the one after it.
    else:
        # The server holds a quarter as much again as its reserve. A backup needs two copies of a database that grows.
        needed = DiskReserve(data.database).reserve_bytes
        wanted = needed * 5 // 4 + size * 5 // 2
    return Shortage(max(0, wanted - free), max(0, needed - free))


def database_bytes(data: DataDir) -> int:
    return sum(path.stat().st_size for path in data.path.glob(f"{data.database.name}*"))


def _note_path(data: DataDir) -> Path:
    return data.path / "backups.shortened"


def note_shortened(data: DataDir, until_ms: int) -> None:
    with suppress(OSError):  # The log says it too.
        files.write(_note_path(data), msgspec.json.encode(Shortened(1, until_ms)), replace=True)


def is_shortened(data: DataDir) -> bool:
    try:
        return msgspec.json.decode(_note_path(data).read_bytes(), type=Shortened).until_ms > now_ms()
    except (OSError, ValueError):
        return False
