"""`appliance offsite`: moving the deletion journal and the backups to another place."""

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.errors import Failure
from appliance.recovery import archive_store
from appliance.recovery.moving import move_authority
from appliance.recovery.streams import Progress, chunks_of, sha256_of
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import (
    ObjectStore,
    cause,
    is_same_place,
)


def move_offsite(data: DataDir, location: str, progress: Progress) -> None:
    """Move the authority to `location`/authority, and the archives to `location`/backups.

    Archives left in the old place would never expire, so they are deleted once their copies have been read back.
    """
    data.require_instance()
    settings_file.require_outside(data, location)
    key = Keyring(data).recovery
    old, new = open_store(settings_file.load(data).backups), open_store(f"{location}/backups")
    try:
        new.prepare()
        new.list()
        moving = archive_store.archives(old, key)
        if moving and is_same_place(old, new):
            moving = []
        for stored in moving:
            _copy_archive(old, new, stored, progress)
        move_authority(data, f"{location}/authority", {"backups": str(new)})
        for stored in moving:
            old.delete(stored.name)
    except OSError as error:
        raise Failure(f"The archives could not be moved from {old} to {new}: {cause(error)}.") from None


def _copy_archive(old: ObjectStore, new: ObjectStore, stored: archive_store.StoredArchive, progress: Progress) -> None:
    with progress("Copying", 3 * stored.size) as advance:
        with old.download(stored.name) as file:
            new.upload(stored.name, chunks_of(file, advance))
        with old.download(stored.name) as original, new.download(stored.name) as copy:
            if sha256_of(chunks_of(copy, advance)) != sha256_of(chunks_of(original, advance)):
                new.delete(stored.name)
                raise OSError(f"the copy of {stored.name} differs from it")
