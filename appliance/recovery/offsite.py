"""`appliance offsite`: moving the deletion journal, the archives and the change log to another place."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.errors import Failure
from appliance.recovery import archive_store, place_marks
from appliance.recovery.change_log.pieces import PieceStore
from appliance.recovery.moving import move_authority
from appliance.recovery.streams import Progress, chunks_of, sha256_of
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import PARALLEL_REQUESTS, ObjectStore, cause, is_same_place
from appliance.storage.sql import Reader, connect

FOLLOW_SECONDS = 15


def move_offsite(data: DataDir, location: str, progress: Progress) -> None:
    """Move the authority to `location`/authority, and the archives and the change log to `location`/backups.

    Backups left in the old place would never expire, so they are deleted once their copies have been read back.
    """
    data.require_instance()
    settings_file.require_outside(data, location)
    key = Keyring(data).recovery
    old, new = open_store(settings_file.load(data).backups), open_store(f"{location}/backups")
    try:
        new.prepare()
        new.list()
        place_marks.mark(new, key, data)
        archives = archive_store.archives(old, key)
        if not archives or is_same_place(old, new):
            move_authority(data, f"{location}/authority", {"backups": str(new)})
            return
        old_pieces, new_pieces = PieceStore(str(old), key), PieceStore(str(new), key)
        for stored in archives:
            _copy_archive(old, new, stored, progress)
        _copy_pieces(old_pieces, new_pieces)
        move_authority(data, f"{location}/authority", {"backups": str(new)})
        _wait_until_server_leaves(data, str(old))
        _copy_pieces(old_pieces, new_pieces)
        place_marks.unmark(old, key)
        for stored in archives:
            old.delete(stored.name)
        for name, _ in old_pieces.objects():
            old_pieces.store.delete(name)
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


def _copy_pieces(old: PieceStore, new: PieceStore) -> None:
    """Copy those that the new place lacks, and read each back."""

    def copy(name: str) -> None:
        if (sealed := old.store.read(name)) is not None:  # Otherwise it has been merged into another piece.
            new.store.write(name, sealed, replace=True)
            if new.store.read(name) != sealed:
                new.store.delete(name)
                raise OSError(f"the copy of {name} differs from it")

    new.store.prepare()
    lacking = {name for name, _ in old.objects()} - {name for name, _ in new.objects()}
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "copy") as threads:
        list(threads.map(copy, lacking))


def _wait_until_server_leaves(data: DataDir, old_place: str) -> None:
    """A running server follows the move within seconds, and until then ships its changes to the old place."""
    deadline = time.monotonic() + FOLLOW_SECONDS
    with closing(connect(data.database)) as connection:
        db = Reader(connection, Services())
        while data.is_locked() and time.monotonic() < deadline:
            if not ((state := outbox.state_of(db)) and state.place == old_place):
                return
            time.sleep(0.1)
