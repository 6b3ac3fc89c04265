"""The mark on a backups' place, by which a restore knows that it is reading the real one and not a stray copy."""

from contextlib import suppress
from pathlib import Path

from appliance.config.datadir import DataDir
from appliance.recovery.archive_store import owner_id
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME, ObjectStore

_CONTENT = b'{"format": "musespace-backups", "version": 1}\n'


def _name(key: RecoveryKey) -> str:
    return f".musespace-{owner_id(key)}"


def mark(store: ObjectStore, key: RecoveryKey, data: DataDir) -> None:
    """A folder inside the data directory is never marked: it goes with the data."""
    if not Path(str(store)).is_relative_to(data.path) and store.read(_name(key)) is None:
        store.write(_name(key), _CONTENT, replace=True)


def unmark(store: ObjectStore, key: RecoveryKey) -> None:
    store.delete(_name(key))


def is_marked(place: str, key: RecoveryKey) -> bool:
    """Whether new backups should go there. Not if it lies inside a data directory, even one that has lost files."""
    folders = [] if place.startswith(S3_SCHEME) else map(DataDir, (Path(place), *Path(place).parents))
    with suppress(OSError):
        if not any(folder.database.exists() or folder.settings.exists() for folder in folders):
            return open_store(place).read(_name(key)) is not None
    return False
