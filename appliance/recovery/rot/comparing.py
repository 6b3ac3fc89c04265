"""Comparing a snapshot with what an earlier archive and the change log say that it should hold.

A flipped bit in a post, a picture or a date breaks no rule that SQLite could check. But the change log holds rows as
they were written, and not the pages that they have lain in since, so it still has the right value.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice

from appliance.config.datadir import DataDir
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import ArchiveDamaged, LogPosition
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.archives.streams import Progress
from appliance.recovery.change_log.replay import BrokenLog, Replay
from appliance.recovery.rot import damage, marking
from appliance.registry.hooks import SnapshotTrim, Unlogged
from appliance.services import Services
from appliance.storage import outbox, patchsets
from appliance.storage.keyring import ARCHIVED_FILES, Keyring
from appliance.storage.sql import Reader, connect, connect_without_cascades

_SET_OUTSIDE_THE_LOG = {("memory_import", "archived")}  # By a backup, once it is verified.
# What stays the same for as long as a branch lasts, although the change log does not cover it.
_CONSTANTS = {
    "the schema": "SELECT type, name, tbl_name, sql FROM {0}.sqlite_schema ORDER BY name",
    "the schema's version": "PRAGMA {0}.user_version",
    "the table instance": "SELECT journal_id, created_at, position_floor, restored_at, data_as_of FROM {0}.instance",
}


def differences(
    snapshot: DataDir,
    keyring: Keyring,
    goal: LogPosition,
    inventory: Inventory,
    trims: Sequence[SnapshotTrim],
    unlogged: Sequence[Unlogged],
    progress: Progress,
) -> list[str] | None:
    """Clauses that name the values which differ. None if the change log does not lead to this snapshot at all.

    That includes a snapshot with more or fewer rows. Rot cannot add or remove one unnoticed by SQLite, so another
    program did.
    """
    with snapshot.scratch_folder() as folder, closing(connect(snapshot.database)) as connection:
        db, earlier = Reader(connection, Services(keyring)), DataDir(folder)
        if not _rebuild(db, earlier, goal, inventory, progress):
            return None
        with closing(connect_without_cascades(earlier.database)) as rebuilt:
            for trim in trims:
                rebuilt.execute(trim.sql).fetchall()
        connection.execute("ATTACH ? AS logged", (str(earlier.database),))
        found = [
            name for name, sql in _CONSTANTS.items() if db.rows(sql.format("main")) != db.rows(sql.format("logged"))
        ]
        found += [f"keys/{name}" for name in ARCHIVED_FILES if _key(snapshot, name) != _key(earlier, name)]
        if found:
            return found
        left_out = {*outbox.OWN_TABLES, *(table for one in unlogged for table in one.tables)}
        tables = [table for table in outbox.ordinary_tables(connection) if table not in left_out]
        counts = "SELECT (SELECT count(*) FROM main.{0}) = (SELECT count(*) FROM logged.{0})"
        if not all(db.value(counts.format(table)) for table in tables):
            return None
        return list(islice((row for table in tables for row in _changed_rows(db, table)), damage.MAX_FAULTS))


def _key(folder: DataDir, name: str) -> bytes:
    return (folder.keys / name).read_bytes().strip()


def _rebuild(snapshot: Reader, folder: DataDir, goal: LogPosition, inventory: Inventory, progress: Progress) -> bool:
    """Unpack the newest archive that can be trusted, and bring it to the snapshot's position. False if that fails."""
    shipped = outbox.current_state(snapshot).shipped
    for stored, manifest in reversed([one for one in inventory.archives if inventory.is_sound(one)]):
        start = manifest and manifest.compared and manifest.change_log
        if not (manifest and start and start.branch == goal.branch and start.position <= goal.position):
            continue
        try:
            archive_store.fetch(f"{inventory.place}/{stored.name}", inventory.key, folder.path, progress)
        except ArchiveDamaged:
            inventory.mark_damaged(stored.name)
            continue
        replay = Replay(folder.database, manifest, inventory.log)
        try:
            replay.advance_to(shipped, progress)
            waiting = islice(outbox.waiting(snapshot), replay.position - shipped, None)
            with closing(connect_without_cascades(folder.database)) as connection:
                patchsets.apply(connection, (change.patchset for change in waiting))
        except (BrokenLog, patchsets.Misfit):
            marking.mark_damaged_pieces(inventory, inventory.pieces_after(start))
            return False
        return (replay.position, replay.digest) in outbox.digests(snapshot)
    return False


def _changed_rows(db: Reader, table: str) -> Iterator[str]:
    described = db.rows("SELECT name, pk FROM pragma_table_info(?)", table)
    key = [name for name, is_key in described if is_key] or ["rowid"]
    same = [f'old."{name}" = new."{name}"' for name in key]
    same += [f'old."{name}" IS new."{name}"' for name, _ in described if (table, name) not in _SET_OUTSIDE_THE_LOG]
    changed = f"FROM logged.{table} old WHERE NOT EXISTS (SELECT 1 FROM main.{table} new WHERE {' AND '.join(same)})"
    if table == "memory_record":  # The ids of some other things are secrets.
        yield from db.column(f"SELECT 'the record ' || id {changed} LIMIT ?", damage.MAX_FAULTS)
    elif count := db.value(f"SELECT count(*) {changed}"):
        yield f"{'a row' if count == 1 else f'{count:,} rows'} of the table {table}"
