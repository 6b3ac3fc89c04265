"""Opening the object store at a location (a folder or an s3:// URL), and telling whether it shares the data's disk."""

import os
from functools import partial
from pathlib import Path
from typing import Literal

from appliance.config.datadir import DataDir
from appliance.storage.objects import bounded, deadline, disks
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.store import S3_SCHEME, ObjectStore

Place = Literal["same_disk", "other_disk", "ram", "object_storage"]

STAT_SECONDS = 2
UNCACHE_SECONDS = 10


def open_store(location: str) -> ObjectStore:
    """Every operation on the store has a deadline."""
    if location.startswith(S3_SCHEME):
        from appliance.storage.objects.s3 import S3Store  # obstore is slow to import, and most instances never need it.

        return bounded.BoundedStore(S3Store(location))
    return bounded.BoundedStore(DirectoryStore(Path(location)))


def uncache(store: ObjectStore) -> None:
    """Call this before reading a store back. A bucket is never cached here."""
    if not store.remote:
        deadline.Call(str(store), UNCACHE_SECONDS, DirectoryStore(Path(str(store))).uncache).result()


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))


def place_of(location: str, data: DataDir) -> Place:
    if location.startswith(S3_SCHEME):
        return "object_storage"
    try:
        return deadline.Call(f"disk of {location}", STAT_SECONDS, partial(_compare, Path(location), data)).result()
    except OSError:  # The data's own disk is answering.
        return "other_disk"


def _compare(folder: Path, data: DataDir) -> Place:
    existing = nearest_existing(folder)
    if existing.stat().st_dev == data.path.stat().st_dev:
        return "same_disk"
    under = disks.disks_under(existing)
    if disks.RAM in under:
        return "ram"
    return "same_disk" if under & {*disks.disks_under(data.path), disks.CONTAINER_LAYER} else "other_disk"
