"""Opening the object store at a location (a folder or an s3:// URL), and telling whether it shares the data's disk."""

import os
from pathlib import Path
from typing import Literal

from appliance.config.datadir import DataDir
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.store import S3_SCHEME, ObjectStore

Place = Literal["same_disk", "other_disk", "object_storage"]


def open_store(location: str) -> ObjectStore:
    if location.startswith(S3_SCHEME):
        from appliance.storage.objects.s3 import S3Store  # obstore is slow to import, and most instances never need it.

        return S3Store(location)
    return DirectoryStore(Path(location))


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))


def place_of(location: str, data: DataDir) -> Place:
    """Two file systems count as two disks, though they may be partitions of one."""
    if location.startswith(S3_SCHEME):
        return "object_storage"
    return "same_disk" if nearest_existing(Path(location)).stat().st_dev == data.path.stat().st_dev else "other_disk"
