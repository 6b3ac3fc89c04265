"""Recognising a backups' place by a mark that is put there.

A share that is not mounted looks like an empty folder on the local disk. So the data directory notes each place that it
has marked, and nothing is written to one that has neither its mark nor an archive. By the same mark a restore knows
that it is reading the real place, and not a stray copy.
"""

import asyncio
import errno
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive_store import owner_id
from appliance.recovery.backups import history
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME, ObjectStore
from appliance.storage.sql import connect

SCHEMA_BEFORE_MARKS = 1
UNRECOGNISED = "it holds nothing of what earlier backups left there"
UNRECOGNISED_FIX = "mount its disk, or if this is a new one, run `appliance backup --new-place`"

_CONTENT = b'{"format": "musespace-backups", "version": 1}\n'


class _Note(Struct):
    version: Literal[1]
    places: set[str]


def _name(key: RecoveryKey) -> str:
    return f".musespace-{owner_id(key)}"


def _note_path(data: DataDir) -> Path:
    return data.path / "backups.marked"


def known_places(data: DataDir) -> set[str]:
    """The places outside the data directory that have been backed up to."""
    try:
        return msgspec.json.decode(_note_path(data).read_bytes(), type=_Note).places
    except FileNotFoundError:
        return _used_by_first_release(data)
    except ValueError:  # The next backup writes it again.
        return set()


def _used_by_first_release(data: DataDir) -> set[str]:
    """That release marked and noted nothing, so only its history shows that its place must hold archives."""
    if not (data.database.exists() and data.operations.exists()):
        return set()
    with closing(connect(data.database)) as connection:
        if connection.pragma("user_version") != SCHEMA_BEFORE_MARKS:
            return set()
    place = settings_file.load(data).backups
    was_used = not Path(place).is_relative_to(data.path) and asyncio.run(history.outcomes(data))["backup"].last_success
    return {place} if was_used else set()


def _save(data: DataDir, places: set[str]) -> None:
    if places != known_places(data) or (places and not _note_path(data).exists()):
        files.write(_note_path(data), msgspec.json.encode(_Note(1, places), order="sorted"), replace=True)


def note(data: DataDir, place: str) -> None:
    """From here on, the place must have its mark."""
    _save(data, known_places(data) | {place})


def forget(data: DataDir, place: str) -> None:
    """The next backup to that place takes it as it finds it."""
    _save(data, known_places(data) - {place})


def is_unrecognised(store: ObjectStore, key: RecoveryKey, data: DataDir) -> bool:
    return (
        str(store) in known_places(data) and store.read(_name(key)) is None and not archive_store.archives(store, key)
    )


def require_recognised(store: ObjectStore, key: RecoveryKey, data: DataDir) -> None:
    if is_unrecognised(store, key, data):
        raise OSError(errno.ENODEV, f"{UNRECOGNISED}; {UNRECOGNISED_FIX}")


def prepare(store: ObjectStore, key: RecoveryKey, data: DataDir) -> None:
    """Create and mark a new place, or recognise a known one. A folder inside the data directory needs no mark."""
    require_recognised(store, key, data)
    store.prepare()
    if not Path(str(store)).is_relative_to(data.path):
        if store.read(_name(key)) is None:
            store.write(_name(key), _CONTENT, replace=True)
        note(data, str(store))


def unmark(store: ObjectStore, key: RecoveryKey, data: DataDir) -> None:
    forget(data, str(store))
    store.delete(_name(key))


def is_marked(place: str, key: RecoveryKey) -> bool:
    """Whether new backups should go there. Not if it lies inside a data directory, even one that has lost files."""
    folders = [] if place.startswith(S3_SCHEME) else map(DataDir, (Path(place), *Path(place).parents))
    with suppress(OSError):
        if not any(folder.database.exists() or folder.settings.exists() for folder in folders):
            return open_store(place).read(_name(key)) is not None
    return False
