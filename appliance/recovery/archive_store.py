"""Archives in a folder or an object store: naming, listing, fetching and expiring them."""

import re
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from appliance.protocol.encoding import DAY_MS, from_ms, now_ms, sha256_hex, to_ms
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery import archive
from appliance.recovery.streams import Progress, no_progress
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import ObjectStore, cause

_TIME = "%Y%m%dT%H%M%S.%f"
_NAME = re.compile(r"musespace-([0-9]{8}T[0-9]{6}\.[0-9]{3})Z-([0-9a-f]{8})\.tar\.age")


class StoredArchive(NamedTuple):
    name: str
    size: int
    made_ms: int
    owner: str


def _owner_id(key: RecoveryKey) -> str:
    """Identifies the recovery key in an archive's name.

    Instances that share a folder therefore do not restore or expire each other's archives.
    """
    return sha256_hex(key.authority_signer.public)[:8]


def name_for(key: RecoveryKey, made_ms: int) -> str:
    return f"musespace-{from_ms(made_ms).strftime(_TIME)[:-3]}Z-{_owner_id(key)}.tar.age"


def _all_archives(store: ObjectStore) -> list[StoredArchive]:
    return [
        StoredArchive(name, size, to_ms(datetime.strptime(match[1], _TIME).replace(tzinfo=UTC)), match[2])
        for name, size, _ in store.list()
        if (match := _NAME.fullmatch(name))
    ]


def archives(store: ObjectStore, key: RecoveryKey) -> list[StoredArchive]:
    """The archives made with this recovery key, oldest first."""
    try:
        return [stored for stored in _all_archives(store) if stored.owner == _owner_id(key)]
    except FileNotFoundError:
        return []


def expire(store: ObjectStore, key: RecoveryKey, days: int, verified: str | None) -> list[str]:
    """Delete the archives that are over `days` old and also older than the archive `verified`. Returns their names.

    If `verified` is not in the store, nothing is deleted.
    """
    own = archives(store, key)
    verified_ms = next((stored.made_ms for stored in own if stored.name == verified), 0)
    expired = [stored.name for stored in own if stored.made_ms < min(verified_ms, now_ms() - days * DAY_MS)]
    for name in expired:
        store.delete(name)
    return expired


def locate(location: str, key: RecoveryKey) -> str:
    """The archive at `location`, or the newest there if it is a folder or a prefix."""
    if location.endswith(".age") or Path(location).is_file():
        return location
    try:
        store = open_store(location)
        # If no archive belongs to this recovery key, try the others, so that the error says that the key is wrong.
        found = archives(store, key) or _all_archives(store)
    except FileNotFoundError:
        found = []
    except OSError as error:
        raise ArchiveUnreadable(f"{location} cannot be read: {cause(error)}.") from None
    if not found:
        raise ArchiveUnreadable(f"There is no archive at {location}; `appliance backup` makes one.")
    return f"{location}/{found[-1].name}"


def fetch(location: str, key: RecoveryKey, folder: Path | None, progress: Progress = no_progress) -> archive.Manifest:
    """Unpack the archive at `location` into `folder`. If `folder` is None, only verify it."""
    place, _, name = location.rpartition("/")
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open_store(place or "/").download(name))
        except OSError as error:
            raise ArchiveUnreadable(f"{location} cannot be read: {cause(error)}.") from None
        return archive.unpack(source, location, key, folder, progress)
