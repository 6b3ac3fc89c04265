"""Opening the object store at a location (a folder or an s3:// URL), and telling whether it shares the data's disk."""

import os
from pathlib import Path
from typing import Literal

from appliance.config.datadir import DataDir
from appliance.storage.objects import bounded, deadline
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.store import S3_SCHEME, ObjectStore

Place = Literal["same_disk", "other_disk", "object_storage"]

STAT_SECONDS = 2


def open_store(location: str) -> ObjectStore:
    """Every operation on the store has a deadline."""
    if location.startswith(S3_SCHEME):
        from appliance.storage.objects.s3 import S3Store  # obstore is slow to import, and most instances never need it.

        return bounded.BoundedStore(S3Store(location))
    return bounded.BoundedStore(DirectoryStore(Path(location)))


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))


def place_of(location: str, data: DataDir) -> Place:
    """Two file systems count as two disks, though they may be partitions of one."""
    if location.startswith(S3_SCHEME):
        return "object_storage"

    def stat() -> os.stat_result:
        return nearest_existing(Path(location)).stat()

    try:
        found = deadline.Call(f"disk of {location}", STAT_SECONDS, stat).result()
    except TimeoutError:  # The data's own disk is answering.
        return "other_disk"
    return "same_disk" if found.st_dev == data.path.stat().st_dev else "other_disk"
