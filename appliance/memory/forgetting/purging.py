"""Purging records: what a forget covers, its erasers for this database and any older copy, and the deleting itself."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from appliance.deletion import slices
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.memory.forgetting import affected_rows
from appliance.memory.records import citations, event_log, store, superseding
from appliance.memory.records.event_log import EventType
from appliance.memory.records.store import Stored
from appliance.memory.search import index
from appliance.memory.space import Space, ensure_space, lapse_marker, space_of, suppress
from appliance.memory.transfer import temporary_copies
from appliance.protocol.encoding import new_id
from appliance.registry.hooks import Eraser, Rows, SlicedChange, always
from appliance.storage.sql import Reader, Transaction, json_list

REVISIONS_AT_ONCE = 16

_ROW_IN_LIST = "row IN (SELECT value FROM json_each(?))"
_SIZED = """SELECT row, length(sealed) + (SELECT total(length(sealed)) FROM memory_revision WHERE row = record.row)
    FROM memory_record record WHERE {} ORDER BY row DESC LIMIT ?"""

_creations: WeakKeyDictionary[Reader, dict[int, dict[bytes, bytes]]] = WeakKeyDictionary()


class ForgetMarkers(Struct):
    """A forget's entry in the deletion journal: HMACs of each purged record's id and creating Idempotency-Key."""

    muse: str
    ids: list[bytes]
    keys: list[bytes]  # One for each id, and then any markers of a lapse.
    mark: str  # A random value that becomes memory_space.last_forget, which makes earlier exports stale.
    everything: bool = False  # If set, also purge records that are not listed, as another copy may have some.
    lapsed: bool = False  # Their 30 days in the trash ended, and nobody asked for this.


class ForgetPlan(NamedTuple):
    """What a forget covers. It holds for as long as the memory's event log is at `position`."""

    position: int
    rows: list[int]
    ids: list[str]  # Of the records within the wall.
    history: list[str]
    markers: ForgetMarkers


def plan_for(db: Reader, space: Space, named: list[int] | None, *, lapsed: bool = False) -> ForgetPlan:
    """The plan for these rows and their derivatives, or with None for every record."""
    rows = all_rows(db, space) if named is None else citations.with_derivatives(db, named, through_old_revisions=True)
    listed = identities(db, rows)
    ids = [one.id for one in listed if space.wall.may_read(one.collection)]
    id_markers, key_markers = [one.marker for one in listed], [one.creation for one in listed]
    if lapsed:  # The history of a forgotten record stays out as that does.
        sql = """SELECT creation FROM json_each(?) CROSS JOIN memory_trash ON row = value JOIN memory_record USING (row)
                 WHERE reason != 'history'"""
        key_markers += map(lapse_marker, db.column(sql, json_list(rows)))
    history = [] if named is None else list(superseding.history_of(db, space, rows).values())
    markers = ForgetMarkers(space.muse_id, id_markers, key_markers, new_id("fgt"), named is None, lapsed)
    return ForgetPlan(space.position, rows, ids, history, markers)


def purge_and_journal(tx: Transaction, space: Space, plan: ForgetPlan) -> str:
    """Forget, in slices if need be. Returns the id of the deletion-journal entry."""
    markers, reason = plan.markers, "expired" if plan.markers.lapsed else "forgotten"
    if fits_one_slice(tx, plan.rows):
        return apply_and_journal(tx, FORGET, reason, markers)
    here = replace(markers, ids=[], keys=markers.keys[len(markers.ids) :])  # The slices store each record's own two.
    entry_id = apply_and_journal(tx, FORGET, reason, markers, here=here)
    if not markers.everything:
        start_forgetting(tx, space, plan.rows)
    return entry_id


def all_rows(db: Reader, space: Space) -> list[int]:
    sql = f"SELECT row FROM memory_record WHERE row BETWEEN ? AND ? AND {space.is_shown} ORDER BY row"
    return db.column(sql, *space.span)


def last_row(db: Reader, space: Space) -> int:
    """0 if the muse has no records."""
    return db.value("SELECT max(row) FROM memory_record WHERE row BETWEEN ? AND ?", *space.span) or 0


def rows_to_purge(db: Reader, space: Space, markers: ForgetMarkers) -> list[int]:
    """The rows in this database that a forget covers: those that it lists, and their derivatives."""
    if markers.everything:
        return all_rows(db, space)
    if not (listed := _listed(db, space, markers)):  # An old journal mostly names records that no archive has.
        return []
    return citations.with_derivatives(db, listed.values(), through_old_revisions=True)


def _listed(db: Reader, space: Space, markers: ForgetMarkers) -> dict[bytes, int]:
    """By id marker, the rows that a forget names.

    A restore can lose a record, and its key then makes it again under another id. So where the id is not here, the
    record that the same key made stands for it.
    """
    sql = "SELECT marker, row FROM memory_record WHERE marker = ?"
    found = []
    for marker, key in zip(markers.ids, markers.keys, strict=False):
        row = db.row(sql, marker)
        if not (row or markers.lapsed) and (earlier := _markers_by_creation(db, space).get(key)):
            row = db.row(sql, earlier)
        found.append(row)
    return dict(filter(None, found))


def _markers_by_creation(db: Reader, space: Space) -> dict[bytes, bytes]:
    """Read once for all the entries that one transaction replays, since an index would cost every write."""
    known = _creations.setdefault(db, {})
    if space.number not in known:
        sql = "SELECT creation, marker FROM memory_record WHERE row BETWEEN ? AND ?"
        known[space.number] = dict(db.rows(sql, *space.span))
    return known[space.number]


def forget_rows(tx: Transaction, space: Space, rows: list[int]) -> None:
    """Delete records and the exports and imports that hold them, and store markers so that they cannot return."""
    temporary_copies.drop_exports_holding(tx, space, rows)
    drop_now(tx, space, rows, "forgotten", suppresses=True)
    index.flush_deletes(tx, space)


def _forget(tx: Transaction, markers: ForgetMarkers) -> None:
    space = ensure_space(tx, markers.muse)
    if not space.number:
        return
    temporary_copies.drop_imports_holding(tx, space, markers.ids)
    if markers.everything:
        temporary_copies.drop_imports(tx, space)
        if space.records:
            start_dropping_all(tx, space, "forgotten", suppresses=True)
    elif rows := rows_to_purge(tx, space, markers):
        forget_rows(tx, space, rows)
    suppress(tx, space, [*markers.ids, *markers.keys])  # Last, since only a record that is here has a known collection.
    tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", markers.mark, space.number)


def _forget_survives(db: Reader, markers: ForgetMarkers) -> bool:
    return any(db.value("SELECT 1 FROM memory_record WHERE marker = ?", marker) for marker in markers.ids)


def _purge_account(tx: Transaction, account: RowMarkers) -> None:
    """Delete an account's records, exports and staged imports. The rest of its memory goes by cascade.

    Records have no foreign key to the muse; only the range of their row numbers says whose they are.
    """
    space = space_of(tx, account.id)
    temporary_copies.drop_imports_holding(tx, space, [])
    if space.number:
        temporary_copies.drop_imports(tx, space)
        start_dropping_all(tx, space, None)


def _forget_affects(db: Reader, markers: ForgetMarkers) -> Iterator[Rows]:
    yield affected_rows.space_columns(markers.muse, "last_forget")
    if markers.everything:
        yield from affected_rows.every_record(markers.muse)
    elif listed := _listed(db, space_of(db, markers.muse), markers):
        yield from affected_rows.marked_records(markers.muse, listed)
    else:
        yield from affected_rows.counters_and_copies(markers.muse)


FORGET = Eraser(
    "memory",
    ForgetMarkers,
    _forget,
    _forget_survives,
    _forget_affects,
    # A server that has been replaced cannot know whether the new one has brought a record back from the trash.
    only_narrows=lambda markers: not (markers.everything or markers.lapsed),
)
ACCOUNT = Eraser(
    "account",
    RowMarkers,
    _purge_account,
    survives=lambda db, account: bool(space_of(db, account.id).number),
    affects=lambda _db, account: affected_rows.every_record(account.id),
    only_narrows=always,
)


# The deleting, in one transaction or slice by slice.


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
            f"DELETE FROM memory_record WHERE row = ? RETURNING key_digest, {store.COLUMNS}", row
        )
        stored = Stored(*columns)
        store.unlink(tx, space, stored)
        tx.run("DELETE FROM idempotency_record WHERE muse_id = ? AND key_digest = ?", space.muse_id, key_digest)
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
