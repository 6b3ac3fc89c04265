"""Rolling an archive forward: replaying some of its change log onto it, and storing the result as a later archive.

The oldest archive must go after `backup_days`, with whatever was forgotten since. Its rolled successor keeps the
moments after that restorable, so the archives in between are not needed.
"""

from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from appliance import files
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives import archive, archive_store
from appliance.recovery.archives.archive import ArchiveDamaged, LogPosition
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.archives.streams import Progress
from appliance.recovery.backups import snapshot
from appliance.recovery.backups.expiry import Roll
from appliance.recovery.change_log.replay import BrokenLog, Replay
from appliance.recovery.rot import damage, marking
from appliance.registry.hooks import SnapshotTrim, Unlogged
from appliance.services import Services
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, connect_without_cascades


def roll_forward(
    data: DataDir,
    inventory: Inventory,
    roll: Roll,
    trims: Sequence[SnapshotTrim],
    unlogged: Sequence[Unlogged],
    progress: Progress,
) -> None:
    """It works on the archive's own schema, since the rest of its change log must still apply."""
    with data.scratch_folder() as path:
        folder = DataDir(path)
        try:
            manifest = archive_store.fetch(f"{inventory.place}/{roll.archive}", inventory.key, path, progress)
        except ArchiveDamaged:
            inventory.mark_damaged(roll.archive)
            raise
        assert manifest.change_log
        replay = Replay(folder.database, manifest, inventory.log, roll.to_ms)
        archived_settings = _saved_settings(folder)
        try:
            replay.advance(progress)
        except BrokenLog:
            marking.mark_damaged_pieces(inventory, inventory.pieces_after(manifest.change_log))
            raise
        if replay.warnings:
            raise ArchiveUnreadable(replay.warnings[0])
        if (saved := _saved_settings(folder)) and saved != archived_settings:
            files.write(folder.settings, saved, replace=True)
        with closing(connect_without_cascades(folder.database)) as connection:
            snapshot.trim(connection, trims)
            damage.empty_derived_tables(connection, unlogged)  # They still have the words of what has been deleted.
            db = Reader(connection, Services())
            journal_seq, backlog = entries.last_line(db).seq, entries.backlog(db)
        replayed = folder.database.rename(path / "replayed.db")
        snapshot.vacuum_into(replayed, folder.database, progress)  # Which leaves no trace of a deleted row.
        replayed.unlink()
        inventory.key.save(folder.recovery_key)
        if faults := damage.structure_faults(folder.database) or damage.sealed_faults(folder.database, Keyring(folder)):
            raise ArchiveUnreadable(f"The database in {roll.archive} is damaged ({faults[0]}).")
        rolled = replace(
            manifest,
            data_as_of=rfc3339(roll.to_ms),
            journal_seq=journal_seq,
            backlog=backlog,
            change_log=LogPosition(replay.branch, replay.position, replay.digest),
            files=archive.describe_members(path, progress),
            rolled=True,
            departs=False,
            thorough=False,
        )
        archive_store.put(inventory.store, inventory.key, path, rolled, progress)


def _saved_settings(folder: DataDir) -> bytes | None:
    with closing(connect_without_cascades(folder.database)) as connection:
        toml: bytes | None = connection.execute("SELECT toml FROM settings_copy").get
    return toml
