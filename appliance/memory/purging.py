"""Memory's erasers: what a forget does to this database, and to any older copy of it."""

from msgspec import Struct

from appliance.deletion.erasers import RowMarkers
from appliance.memory import citations, event_log, index, store, temporary_copies
from appliance.memory.space import Space, ensure_space, space_of, suppress
from appliance.memory.store import Stored
from appliance.registry.hooks import Eraser
from appliance.storage.sql import Reader, Transaction, json_list

_AMONG = "row IN (SELECT value FROM json_each(?))"


class ForgetMarkers(Struct):
    """HMACs of the id and of the creating Idempotency-Key of every purged record."""

    muse: str
    ids: list[bytes]
    keys: list[bytes]
    mark: str  # Becomes memory_space.last_forget.
    everything: bool = False  # Then also any record that another copy of the database has and this one lacked.


def all_rows(db: Reader, space: Space) -> list[int]:
    return db.column("SELECT row FROM memory_record WHERE row BETWEEN ? AND ?", *space.span)


def condemned(db: Reader, space: Space, markers: ForgetMarkers) -> list[int]:
    if markers.everything:
        return all_rows(db, space)
    named = (db.value("SELECT row FROM memory_record WHERE marker = ?", marker) for marker in markers.ids)
    return citations.with_derivatives(db, filter(None, named), through_old_revisions=True)


def identities(db: Reader, rows: list[int]) -> list[tuple[str, bytes, bytes]]:
    """The id, the id's marker and the creating key's marker of each row."""
    return db.rows(f"SELECT id, marker, creation FROM memory_record WHERE {_AMONG}", json_list(rows))


def drop_records(tx: Transaction, space: Space, rows: list[int]) -> list[tuple[str, int]]:
    """Remove the rows, with their revisions, labels, postings and receipts. Returns their ids and revisions."""
    among = json_list(rows)
    sql = f"SELECT coalesce(sum(length(sealed)), 0) FROM memory_revision WHERE {_AMONG}"
    space.size -= tx.value(sql, among)
    dropped = []
    for row in rows:  # One at a time: together they may be as large as the quota.
        receipt, *columns = tx.row(f"DELETE FROM memory_record WHERE row = ? RETURNING receipt, {store.COLUMNS}", row)
        stored = Stored(*columns)
        store.unlink(tx, space, stored)
        tx.run("DELETE FROM receipt WHERE muse_id = ? AND key_digest = ?", space.muse_id, receipt)
        space.size -= len(stored.sealed)
        dropped.append((stored.id, stored.revision))
    space.records -= len(dropped)
    index.leave(tx)
    return dropped


def forget_rows(tx: Transaction, space: Space, rows: list[int]) -> None:
    """Drop these records and every copy of them, and suppress their return."""
    named = identities(tx, rows)
    suppress(tx, space, [marker for _, *pair in named for marker in pair])
    if rows:
        temporary_copies.drop_exports(tx, space, holding_row=min(rows))
        temporary_copies.drop_imports_holding(tx, space, [marker for _, marker, _ in named])
    event_log.append(tx, space, "forgotten", drop_records(tx, space, rows))
    space.save_counters(tx)


def drop_handed_over(tx: Transaction, space: Space) -> None:
    """The records live on elsewhere and may be handed back, so nothing is suppressed."""
    temporary_copies.drop_exports(tx, space)
    event_log.append(tx, space, "handed_over", drop_records(tx, space, all_rows(tx, space)))
    space.save_counters(tx)


def _forget(tx: Transaction, markers: ForgetMarkers) -> None:
    space = ensure_space(tx, markers.muse)
    if not space.number:
        return
    suppress(tx, space, [*markers.ids, *markers.keys])
    temporary_copies.drop_imports_holding(tx, space, markers.ids)
    if markers.everything:
        temporary_copies.drop_imports(tx, space)
    forget_rows(tx, space, condemned(tx, space, markers))
    tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", markers.mark, space.number)


def _forget_survives(db: Reader, markers: ForgetMarkers) -> bool:
    return any(db.value("SELECT 1 FROM memory_record WHERE marker = ?", marker) for marker in markers.ids)


def _close_account(tx: Transaction, account: RowMarkers) -> None:
    """The rest goes with the muse's row; records hang from it only by their numbering."""
    space = space_of(tx, account.id)
    temporary_copies.drop_exports(tx, space)
    temporary_copies.drop_imports_holding(tx, space, [])
    drop_records(tx, space, all_rows(tx, space))


def discard_all(tx: Transaction) -> None:
    """Every muse's memory, for a restore that has no journal to say what was forgotten."""
    tx.run("DELETE FROM receipt WHERE expires_ms IS NULL")
    for table in ("memory_record", "memory_label", "memory_index_queue", "memory_space"):
        tx.run(f"DELETE FROM {table}")
    tx.run("INSERT INTO memory_index (memory_index) VALUES ('delete-all')")


FORGET = Eraser("memory", ForgetMarkers, _forget, _forget_survives)
ACCOUNT = Eraser("account", RowMarkers, _close_account, lambda db, account: bool(space_of(db, account.id).number))
