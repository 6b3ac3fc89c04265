"""Deleting records, all in one transaction or slice by slice."""

from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from appliance.deletion import slices
from appliance.memory import event_log, index, store, temporary_copies
from appliance.memory.event_log import EventType
from appliance.memory.space import Space, space_of, suppress
from appliance.memory.store import Stored
from appliance.registry.hooks import SlicedChange
from appliance.storage.sql import Reader, Transaction, json_list

REVISIONS_AT_ONCE = 16

_ROW_IN_LIST = "row IN (SELECT value FROM json_each(?))"
_SIZED = """SELECT row, length(sealed) + (SELECT total(length(sealed)) FROM memory_revision WHERE row = record.row)
    FROM memory_record record WHERE {} ORDER BY row DESC LIMIT ?"""


class Drop(Struct):
    """Records to delete. The newest go first, since deleting a record before those that cite it costs more."""

    muse: str
    event: EventType | None  # What the event log says of each.
    suppresses: bool  # Whether they are forgotten for good, and so leave markers.
    rows: list[int] | None = None  # None for every record.


class Identity(NamedTuple):
    id: str
    marker: bytes  # The HMAC of its id.
    creation: bytes  # The HMAC of the Idempotency-Key that created it.
    collection: int


def identities(db: Reader, rows: list[int]) -> list[Identity]:
    sql = f"SELECT id, marker, creation, collection FROM memory_record WHERE {_ROW_IN_LIST} ORDER BY row"
    return [Identity(*row) for row in db.rows(sql, json_list(rows))]


def fits_one_slice(db: Reader, rows: list[int]) -> bool:
    if len(rows) > slices.SLICE_ROWS:
        return False
    return sum(size for _, size in db.rows(_SIZED.format(_ROW_IN_LIST), json_list(rows), -1)) <= slices.SLICE_BYTES


def drop_now(tx: Transaction, space: Space, rows: list[int], event: EventType | None, *, suppresses: bool) -> None:
    """Delete records with their revisions, labels, postings and idempotency records."""
    if suppresses:
        listed = identities(tx, rows)
        for collection, some in groupby(listed, attrgetter("collection")):
            suppress(tx, space, [marker for one in some for marker in (one.marker, one.creation)], collection)
        temporary_copies.drop_imports_holding(tx, space, [one.marker for one in listed])
    sql = f"SELECT coalesce(sum(length(sealed)), 0) FROM memory_revision WHERE {_ROW_IN_LIST}"
    space.size -= tx.value(sql, json_list(rows))
    dropped = []
    # One at a time, since together they may be as large as the quota. The newest goes first here as it does among
    # slices, so that the order of events does not depend on how many records went.
    for row in sorted(rows, reverse=True):
        key_digest, *columns = tx.row(
            f"DELETE FROM memory_record WHERE row = ? RETURNING receipt, {store.COLUMNS}", row
        )
        stored = Stored(*columns)
        store.unlink(tx, space, stored)
        tx.run("DELETE FROM receipt WHERE muse_id = ? AND key_digest = ?", space.muse_id, key_digest)
        space.size -= len(stored.sealed)
        dropped.append((stored.id, stored.revision, stored.collection))
    space.records -= len(dropped)
    if event:
        event_log.append(tx, space, event, dropped)
    space.save_counters(tx)


def start_dropping_all(tx: Transaction, space: Space, event: EventType | None, *, suppresses: bool = False) -> None:
    temporary_copies.drop_exports(tx, space)
    slices.start(tx, DROP, space.muse_id, Drop(space.muse_id, event, suppresses))
    if not slices.is_pending(tx, space.muse_id):
        index.flush_deletes(tx, space)


def start_forgetting(tx: Transaction, space: Space, rows: list[int]) -> None:
    """`rows` must include everything that derives from them."""
    temporary_copies.drop_exports_holding(tx, space, rows)
    parts = [Drop(space.muse_id, "forgotten", True, part) for part in slices.split(sorted(rows, reverse=True))]
    slices.start(tx, DROP, space.muse_id, *parts)


def drop_slice(tx: Transaction, drop: Drop) -> Drop | None:
    space = space_of(tx, drop.muse)
    if drop.rows is None:
        sized = tx.rows(_SIZED.format("row BETWEEN ? AND ?"), *space.span, slices.SLICE_ROWS + 1)
    else:
        sized = tx.rows(_SIZED.format(_ROW_IN_LIST), json_list(drop.rows), slices.SLICE_ROWS + 1)
    if not sized:
        return None
    if sized[0][1] > slices.SLICE_BYTES and _drop_some_revisions(tx, space, sized[0][0]):
        return drop
    rows = sorted(slices.one_slice(sized))
    drop_now(tx, space, rows, drop.event, suppresses=drop.suppresses)
    if len(rows) == len(sized):
        return None
    return replace(drop, rows=drop.rows and [row for row in drop.rows if row < rows[0]])


def _drop_some_revisions(tx: Transaction, space: Space, row: int) -> bool:
    """For a record whose history alone is more than a slice."""
    sql = """DELETE FROM memory_revision WHERE rowid IN (SELECT rowid FROM memory_revision WHERE row = ? LIMIT ?)
             RETURNING length(sealed)"""
    sizes = tx.column(sql, row, REVISIONS_AT_ONCE)
    space.size -= sum(sizes)
    space.save_counters(tx)
    return bool(sizes)


DROP = SlicedChange("drop_records", Drop, drop_slice)
