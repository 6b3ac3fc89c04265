"""Memory's erasers: the deletes that a forget runs on this database, and again on any older copy of it."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.memory import affected_rows, citations, dropping, index, superseding, temporary_copies
from appliance.memory.space import Space, ensure_space, lapse_marker, space_of, suppress
from appliance.protocol.encoding import new_id
from appliance.registry.hooks import Eraser, Rows, always
from appliance.storage.sql import Reader, Transaction, json_list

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
    listed = dropping.identities(db, rows)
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
    if dropping.fits_one_slice(tx, plan.rows):
        return apply_and_journal(tx, FORGET, reason, markers)
    here = replace(markers, ids=[], keys=markers.keys[len(markers.ids) :])  # The slices store each record's own two.
    entry_id = apply_and_journal(tx, FORGET, reason, markers, here=here)
    if not markers.everything:
        dropping.start_forgetting(tx, space, plan.rows)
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
    dropping.drop_now(tx, space, rows, "forgotten", suppresses=True)
    index.flush_deletes(tx, space)


def _forget(tx: Transaction, markers: ForgetMarkers) -> None:
    space = ensure_space(tx, markers.muse)
    if not space.number:
        return
    temporary_copies.drop_imports_holding(tx, space, markers.ids)
    if markers.everything:
        temporary_copies.drop_imports(tx, space)
        if space.records:
            dropping.start_dropping_all(tx, space, "forgotten", suppresses=True)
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
        dropping.start_dropping_all(tx, space, None)


def discard_all(tx: Transaction) -> None:
    """Delete every muse's memory, for a restore that has no deletion journal to say what was forgotten."""
    tx.run("DELETE FROM receipt WHERE expires_ms IS NULL")
    for table in ("memory_record", "memory_label", "memory_index_queue", "memory_space"):
        tx.run(f"DELETE FROM {table}")
    tx.run("INSERT INTO memory_index (memory_index) VALUES ('delete-all')")
    _make_exports_stale(tx)


def quarantine_all(tx: Transaction, unknown_after: str) -> None:
    """Close every muse's memory until its owner decides, for a restore that has no deletion journal.

    A memory that is still quarantined keeps its earlier date. One with no records has nothing to lose, and stays open.
    """
    sql = "UPDATE memory_space SET quarantined_since = coalesce(quarantined_since, ?) WHERE records > 0"
    tx.run(sql, unknown_after)
    for muse_id in tx.column("SELECT muse_id FROM memory_space"):
        space = space_of(tx, muse_id)
        temporary_copies.drop_exports(tx, space)
        temporary_copies.drop_imports(tx, space)
    tx.run("UPDATE memory_space SET pinned_origin = NULL, pinned_key = NULL")  # The owner may have replaced the pin.
    # A repeated request waits for the burn-log line of the entry that it made, and the lost journal's will never come.
    tx.run("UPDATE memory_handoff SET entry = NULL")
    tx.run("DELETE FROM receipt WHERE CAST(result AS TEXT) ->> 'entry_id' IS NOT NULL")
    _make_exports_stale(tx)


def _make_exports_stale(tx: Transaction) -> None:
    """Stop every export that a muse has downloaded from being imported, since a lost forget may have covered it.

    That includes muses with no memory in this database, who may have written, exported and forgotten some since.
    """
    tx.run("INSERT OR IGNORE INTO memory_space (muse_id) SELECT id FROM muse")
    tx.run("UPDATE memory_space SET last_forget = ?", new_id("fgt"))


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
