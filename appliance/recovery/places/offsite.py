"""`appliance offsite`: moving the deletion journal, the archives and the change log to another place."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.errors import Failure
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.streams import Progress, chunks_of, sha256_of
from appliance.recovery.change_log.pieces import PieceStore
from appliance.recovery.places import place_marks
from appliance.recovery.places.moving import move_authority, require_movable
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring, RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.probing import is_same_place, require_usable
from appliance.storage.objects.store import PARALLEL_REQUESTS, ObjectStore, cause, delete_many
from appliance.storage.sql import Reader, connect

FOLLOW_SECONDS = 15


def move_offsite(data: DataDir, location: str, progress: Progress) -> None:
    """Move the authority to `location`/authority, and the archives and the change log to `location`/backups.

    Both places are tried before anything is copied. Backups that are left in a place which is not in use would never
    expire, so the old ones are deleted once their copies have been read back, and the copies if the move fails.
    """
    require_movable(data, f"{location}/authority")
    key = Keyring(data).recovery
    old, new = open_store(settings_file.load(data).backups), open_store(f"{location}/backups")
    try:
        place_marks.require_recognised(new, key, data)
        new.prepare()
        require_usable(new)
        if not archive_store.archives(old, key) or is_same_place(old, new):
            move_authority(data, f"{location}/authority", {"backups": str(new)})
            place_marks.prepare(new, key, data)
            return
        copied: set[str] = set()
        try:
            place_marks.prepare(new, key, data)
            _copy_backups(old, new, key, copied, progress)
            move_authority(data, f"{location}/authority", {"backups": str(new)})
        except BaseException:
            if settings_file.from_file(data).get("backups") != str(new):
                with suppress(OSError):
                    _remove_backups(new, key, data, copied)
            raise
        _wait_until_server_leaves(data, str(new))
        _copy_backups(old, new, key, copied, progress)
        _remove_backups(old, key, data, copied)
    except OSError as error:
        raise Failure(f"The archives could not be moved from {old} to {new}: {cause(error)}.") from None


def _copy_backups(old: ObjectStore, new: ObjectStore, key: RecoveryKey, copied: set[str], progress: Progress) -> None:
    """Copy the archives and the pieces that are not among `copied`, and add their names to it."""
    for stored in archive_store.archives(old, key):
        if stored.name not in copied:
            copied.add(stored.name)
            _copy_archive(old, new, stored, progress)
    old_pieces = PieceStore(str(old), key)
    names = {name for name, _ in old_pieces.objects()}
    copied.update(names)
    _copy_pieces(old_pieces, PieceStore(str(new), key), names)


def _remove_backups(store: ObjectStore, key: RecoveryKey, data: DataDir, copied: set[str]) -> None:
    """Remove only what is also in the other place."""
    place_marks.unmark(store, key, data)
    pieces = PieceStore(str(store), key)
    delete_many(store, [stored.name for stored in archive_store.archives(store, key) if stored.name in copied])
    delete_many(pieces.store, [name for name, _ in pieces.objects() if name in copied])


def _copy_archive(old: ObjectStore, new: ObjectStore, stored: archive_store.StoredArchive, progress: Progress) -> None:
    with progress("Copying", 3 * stored.size) as advance:
        with old.download(stored.name) as file:
            new.upload(stored.name, chunks_of(file, advance))
        with old.download(stored.name) as original, new.download(stored.name) as copy:
            if sha256_of(chunks_of(copy, advance)) != sha256_of(chunks_of(original, advance)):
                new.delete(stored.name)
                raise OSError(f"the copy of {stored.name} differs from it")


def _copy_pieces(old: PieceStore, new: PieceStore, names: set[str]) -> None:
    """Copy those that the new place lacks, and read each back."""

    def copy(name: str) -> None:
        if (sealed := old.store.read(name)) is not None:  # Otherwise it has been merged into another piece.
            new.store.write(name, sealed, replace=True)
            if new.store.read(name) != sealed:
                new.store.delete(name)
                raise OSError(f"the copy of {name} differs from it")

    new.store.prepare()
    lacking = names - {name for name, _ in new.objects()}
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "copy") as threads:
        list(threads.map(copy, lacking))


def _wait_until_server_leaves(data: DataDir, new_place: str) -> None:
    """A running server follows the move within seconds, and until then ships its changes to the old place."""
    deadline = time.monotonic() + FOLLOW_SECONDS
    while server_ships_elsewhere(data, new_place) and time.monotonic() < deadline:
        time.sleep(0.1)


def server_ships_elsewhere(data: DataDir, place: str) -> bool:
    """Whether a server is running whose change log goes to another place."""
    with closing(connect(data.database)) as connection:
        state = outbox.state_of(Reader(connection, Services()))
    return bool(state and state.place not in (None, place)) and data.is_locked()
