"""The erasers for an arrival: the part of an import that is recorded in the deletion journal.

That part is the muse's suppression keys and markers, its epoch and its lineage. Because they are journaled, a restore
of this server keeps them even if it loses the imported records.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from appliance.deletion import slices
from appliance.memory.forgetting import affected_rows, purging
from appliance.memory.records import citations
from appliance.memory.space import (
    Space,
    add_suppression_keys,
    ensure_space,
    is_suppressed,
    markers_for,
    space_of,
    suppress,
    suppression_keys,
)
from appliance.memory.transfer import temporary_copies
from appliance.memory.transfer.exports import lineage_of
from appliance.protocol.ciphers import keyed_name
from appliance.registry.hooks import Eraser, Rows, SlicedChange, always, never
from appliance.storage.sql import Reader, Transaction, json_list

MARKERS_AT_ONCE = 2_000


class ArrivalMarkers(Struct):
    muse: str
    sealed_keys: bytes
    markers: list[bytes]
    epoch: int
    lineage: list[str]
    reopens: str | None  # The handoff whose fence this lifts. The imported memory replaces the copy left here.
    mark: str  # Becomes memory_space.last_forget, because the markers may name records in an earlier export.
    keeps_copy: bool = False  # Keep the copy left here: the import has none of it, so it may be the only one.


class Suppressing(Struct):
    """Markers that have arrived. If any is new, `mark` becomes memory_space.last_forget."""

    muse: str
    mark: str
    markers: list[bytes]


class Scan(Struct):
    """A pass over a muse's records that forgets those which have been forgotten elsewhere, if `mark` has been set."""

    muse: str
    mark: str
    last_row: int = 0  # The last that has been looked at.
    found: list[int] = []  # Rows that are yet to be deleted.


def seal_keys(space: Space, keys: list[bytes]) -> bytes:
    return space.keys.storage.seal(msgspec.json.encode(keys), "arriving keys")


def _open_keys(space: Space, arrival: ArrivalMarkers) -> list[bytes]:
    return msgspec.json.decode(space.keys.storage.open(arrival.sealed_keys, "arriving keys"), type=list[bytes])


def _apply(tx: Transaction, arrival: ArrivalMarkers) -> None:
    space = ensure_space(tx, arrival.muse)
    if not space.number:
        return
    add_suppression_keys(tx, space, _open_keys(space, arrival))
    if space.fence and space.fence == arrival.reopens:
        _reopen(tx, space, arrival)
    if arrival.markers:
        parts = slices.split(arrival.markers, MARKERS_AT_ONCE)
        slices.start(tx, SUPPRESS, arrival.muse, *(Suppressing(arrival.muse, arrival.mark, part) for part in parts))
        slices.start(tx, SCAN, arrival.muse, Scan(arrival.muse, arrival.mark))
    lineage = json_list(dict.fromkeys([*lineage_of(tx, space), *arrival.lineage]))
    tx.run(
        "UPDATE memory_space SET epoch = max(epoch, ?), lineage = ? WHERE number = ?",
        arrival.epoch,
        lineage,
        space.number,
    )


def _reopen(tx: Transaction, space: Space, arrival: ArrivalMarkers) -> None:
    """Lift the fence of an earlier handoff away from here, and dispose of the copy that it left behind."""
    if forgot_everything_elsewhere(tx, space, suppression_keys(space), arrival.markers):
        purging.start_dropping_all(tx, space, "forgotten", suppresses=True)
    elif not arrival.keeps_copy:
        purging.start_dropping_all(tx, space, "handed_over")
    # A different memory has arrived, so nothing says what was forgotten from the one that left. Make its exports stale.
    if space.fence not in arrival.lineage:
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", arrival.mark, space.number)
    tx.run("UPDATE memory_handoff SET state = 'purged' WHERE id = ?", space.fence)
    tx.run("UPDATE memory_space SET fence = NULL WHERE number = ?", space.number)


def forgot_everything_elsewhere(db: Reader, space: Space, keys: list[bytes], arriving: list[bytes]) -> bool:
    """Whether the muse has run forget-everything since the handoff that fenced it here, given the arriving markers."""
    markers = {keyed_name(key, "handoff", space.fence) for key in keys}
    return is_suppressed(db, space, markers) or not markers.isdisjoint(arriving)


def _suppress_slice(tx: Transaction, part: Suppressing) -> None:
    space = space_of(tx, part.muse)
    if suppress(tx, space, part.markers):
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", part.mark, space.number)


def _scan_slice(tx: Transaction, scan: Scan) -> Scan | None:
    space = space_of(tx, scan.muse)
    if space.last_forget != scan.mark:
        return None
    found, last_row, is_last = scan.found, scan.last_row, False
    if not found:
        sql = "SELECT row, id FROM memory_record WHERE row > ? AND row <= ? ORDER BY row LIMIT ?"
        records = tx.rows(sql, max(last_row, space.span[0]), space.span[1], slices.SLICE_ROWS)
        named = [row for row, record_id in records if is_suppressed(tx, space, markers_for(space, "id", record_id))]
        found = citations.with_derivatives(tx, named, through_old_revisions=True)
        last_row, is_last = records[-1][0] if records else last_row, len(records) < slices.SLICE_ROWS
    if found:
        temporary_copies.drop_exports_holding(tx, space, found)
        rest = purging.drop_slice(tx, purging.Drop(scan.muse, "forgotten", True, found))
        found = (rest and rest.rows) or []
    return None if is_last and not found else Scan(scan.muse, scan.mark, last_row, found)


def _is_unapplied(db: Reader, arrival: ArrivalMarkers) -> bool:
    space = space_of(db, arrival.muse)
    return bool(space.number) and not (
        set(_open_keys(space, arrival)) <= set(suppression_keys(space))
        and all(is_suppressed(db, space, [marker]) for marker in arrival.markers)
    )


def _suppress_handoffs(tx: Transaction, forget: purging.ForgetMarkers) -> None:
    """On a forget-everything, suppress each handoff in the memory's lineage.

    This covers imported records that a restore has lost, which the forget cannot list by id.
    """
    if forget.everything:
        space = space_of(tx, forget.muse)
        suppress(tx, space, [markers_for(space, "handoff", handoff_id)[0] for handoff_id in lineage_of(tx, space)])


def forgot_everything_since(db: Reader, space: Space, handoff_id: str | None) -> bool:
    """Whether the muse has run forget-everything since this handoff."""
    return handoff_id is not None and is_suppressed(db, space, markers_for(space, "handoff", handoff_id))


def _affects(db: Reader, arrival: ArrivalMarkers) -> Iterator[Rows]:
    yield affected_rows.space_columns(arrival.muse, "suppression_keys", "last_forget", "epoch", "lineage", "fence")
    if arrival.reopens:
        yield Rows("memory_handoff", "id = ?", [arrival.reopens], ["state"])
        yield from affected_rows.every_record(arrival.muse)
    space, arrived = space_of(db, arrival.muse), set(arrival.markers)
    keys = {*suppression_keys(space), *_open_keys(space, arrival)}
    forgotten = [
        marker
        for record_id, marker in affected_rows.record_ids(db, arrival.muse)
        if any(keyed_name(key, "id", record_id) in arrived for key in keys)
    ]
    yield from affected_rows.marked_records(arrival.muse, forgotten)


SUPPRESS = SlicedChange("suppress_markers", Suppressing, _suppress_slice)
SCAN = SlicedChange("forget_suppressed", Scan, _scan_slice)
ARRIVAL = Eraser("memory_arrival", ArrivalMarkers, _apply, _is_unapplied, _affects, never)
FORGET = Eraser(
    purging.FORGET.kind,
    purging.ForgetMarkers,
    _suppress_handoffs,
    survives=lambda _db, _forget: False,
    affects=lambda _db, _forget: [],
    only_narrows=always,
)
