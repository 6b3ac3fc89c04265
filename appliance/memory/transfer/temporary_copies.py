"""Deleting and expiring the temporary copies of records: exports and staged imports."""

import shutil
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.deletion import slices
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.memory.space import Space
from appliance.protocol.encoding import DAY_MS
from appliance.registry.hooks import Eraser, Rows, SlicedChange, SnapshotTrim, Sweep, Unlogged, always
from appliance.services import Services
from appliance.storage.sql import Reader, Transaction, Value, json_list

LIFETIME_MS = DAY_MS
MAX_PER_MUSE = 3  # Exports and staged imports are counted separately.
MAX_PER_LIMITED_KEY = 1  # Its export is counted apart, or it would notice the others.

_EXPORT_GONE = "UPDATE memory_export SET state = 'gone', key = NULL, manifest = NULL"


def exports_folder(services: Services) -> Path:
    return services[DataDir].path / "exports"


def _drop_export(tx: Transaction, export: RowMarkers) -> None:
    if tx.run(f"{_EXPORT_GONE} WHERE id = ?", export.id):
        tx.after_commit(partial(shutil.rmtree, exports_folder(tx.services) / export.id, ignore_errors=True))


def _drop_import(tx: Transaction, staged: RowMarkers, cause: Space | None = None) -> None:
    """The work counts as that of `cause`, if given, so that its forget is not called scrubbed before that is done."""
    sql = """UPDATE memory_import SET state = 'gone', manifest = x'' WHERE id = ? AND state = 'staged'
             RETURNING number, (SELECT muse_id FROM memory_space WHERE number = space)"""
    for number, owner in tx.rows(sql, staged.id):
        start_unstaging(tx, cause.muse_id if cause and cause.number else owner, number)


class Unstaging(Struct):
    number: int  # Of the import.


def start_unstaging(tx: Transaction, muse_id: str, import_number: int) -> None:
    slices.start(tx, UNSTAGE, muse_id, Unstaging(import_number))


def _unstage_slice(tx: Transaction, work: Unstaging) -> Unstaging | None:
    size = "coalesce(length(sealed), 0) + octet_length(tokens)"
    return work if slices.delete_some(tx, "memory_staged", "import = ?", work.number, size) else None


UNSTAGE = SlicedChange("unstage_import", Unstaging, _unstage_slice)


def _export_survives(db: Reader, export: RowMarkers) -> bool:
    return bool(db.value("SELECT 1 FROM memory_export WHERE id = ? AND state != 'gone'", export.id))


def _import_survives(db: Reader, staged: RowMarkers) -> bool:
    return bool(db.value("SELECT 1 FROM memory_import WHERE id = ? AND state = 'staged'", staged.id))


def _export_affects(_db: Reader, export: RowMarkers) -> Iterator[Rows]:
    yield Rows("memory_export", "id = ?", [export.id], ["state", "key", "manifest"])


def _import_affects(_db: Reader, staged: RowMarkers) -> Iterator[Rows]:
    yield Rows("memory_import", "id = ?", [staged.id], ["state", "manifest"])
    yield Rows("memory_staged", "import = (SELECT number FROM memory_import WHERE id = ?)", [staged.id])


EXPORT = Eraser("memory_export", RowMarkers, _drop_export, _export_survives, _export_affects, always)
IMPORT = Eraser("memory_import", RowMarkers, _drop_import, _import_survives, _import_affects, always)


def drop_exports(tx: Transaction, space: Space, where: str = "TRUE", *params: Value) -> None:
    """Delete finished exports, as part of another journaled deletion.

    An export that is still being built notices the deletion in `exports.finish`, and is built again.
    """
    sql = f"SELECT id FROM memory_export WHERE space = ? AND state = 'ready' AND {where}"
    for export_id in tx.column(sql, space.number, *params):
        _drop_export(tx, RowMarkers(export_id))


def drop_exports_holding(tx: Transaction, space: Space, rows: list[int]) -> None:
    """Call this while the records are still there. An export of other collections stays."""
    holds_one = """EXISTS (SELECT 1 FROM json_each(?) CROSS JOIN memory_record ON row = value WHERE row <= last_row
        AND (collections IS NULL OR collection IN (SELECT value FROM json_each(collections))))"""
    drop_exports(tx, space, holds_one, json_list(rows))


def drop_imports_holding(tx: Transaction, space: Space, markers: Collection[bytes]) -> None:
    """Delete the muse's staged imports that hold any of these records, as part of a forget.

    Imports of this muse's own exports are deleted too, whoever staged them, because the forget makes them stale.
    """
    import_ids = tx.column(
        """SELECT id FROM memory_import WHERE state = 'staged' AND (source_actor = ? OR space = ? AND EXISTS (
               SELECT 1 FROM memory_staged WHERE import = number AND marker IN (SELECT unhex(value) FROM json_each(?))
           ))""",
        space.muse_id,
        space.number,
        json_list(marker.hex() for marker in markers),
    )
    for import_id in import_ids:
        _drop_import(tx, RowMarkers(import_id), space)


def drop_imports(tx: Transaction, space: Space) -> None:
    for import_id in tx.column("SELECT id FROM memory_import WHERE space = ? AND state = 'staged'", space.number):
        _drop_import(tx, RowMarkers(import_id))


def evict_oldest(tx: Transaction, space: Space, eraser: Eraser[RowMarkers]) -> None:
    """Make room for one more export or import. They do not count against the quota, so their number is limited."""
    live = f"SELECT id FROM {eraser.kind} WHERE space = ? AND state NOT IN ('gone', 'applied')"
    beyond = "ORDER BY rowid DESC LIMIT -1 OFFSET ?"
    if eraser is IMPORT:
        evicted = tx.column(f"{live} {beyond}", space.number, MAX_PER_MUSE - 1)
    else:
        allowed = MAX_PER_LIMITED_KEY if space.wall.key_id else MAX_PER_MUSE
        evicted = tx.column(f"{live} AND key_id IS ? {beyond}", space.number, space.wall.key_id, allowed - 1)
        evicted += tx.column(f"{live} AND key_id NOT IN (SELECT id FROM muse_key)", space.number)
    for old_id in evicted:
        apply_and_journal(tx, eraser, "replaced", RowMarkers(old_id))


def _expire(tx: Transaction) -> bool:
    for export_id in tx.column("SELECT id FROM memory_export WHERE state != 'gone' AND expires_ms <= ?", tx.now_ms):
        apply_and_journal(tx, EXPORT, "expired", RowMarkers(export_id))
    for import_id in tx.column("SELECT id FROM memory_import WHERE state = 'staged' AND expires_ms <= ?", tx.now_ms):
        apply_and_journal(tx, IMPORT, "expired", RowMarkers(import_id))
    for folder in exports_folder(tx.services).glob("*"):  # A crash just after a commit can leave a folder behind.
        if not _export_survives(tx, RowMarkers(folder.name)):
            tx.after_commit(partial(shutil.rmtree, folder, ignore_errors=True))
    return False


EXPIRY = Sweep(_expire)
_IMPORTS_GONE = "UPDATE memory_import SET state = 'gone' WHERE state = 'staged'"
TRIM_EXPORTS = SnapshotTrim("memory_export", _EXPORT_GONE, after_restore=_EXPORT_GONE)
TRIM_IMPORTS = SnapshotTrim("memory_staged", f"DELETE FROM memory_staged; {_IMPORTS_GONE}", after_restore=_IMPORTS_GONE)
UNLOGGED = Unlogged(["memory_staged"])
