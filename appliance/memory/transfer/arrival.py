"""The erasers for an arrival: the part of an import that is recorded in the deletion journal.

That part is the muse's suppression keys and markers, its epoch and its lineage. Because they are journaled, a restore
of this server keeps them even if it loses the imported records.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from appliance.memory import affected_rows, citations, purging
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
from appliance.memory.transfer.exports import lineage_of
from appliance.protocol.ciphers import keyed_name
from appliance.registry.hooks import Eraser, Rows, always, never
from appliance.storage.sql import Reader, Transaction, json_list


class ArrivalMarkers(Struct):
    muse: str
    sealed_keys: bytes
    markers: list[bytes]
    epoch: int
    lineage: list[str]
    reopens: str | None  # The handoff whose fence this lifts. The imported memory replaces the copy left here.
    mark: str  # Becomes memory_space.last_forget, because the markers may name records in an earlier export.
    keeps_copy: bool = False  # Keep the copy left here: the import has none of it, so it may be the only one.


def seal_keys(space: Space, keys: list[bytes]) -> bytes:
    return space.keys.storage.seal(msgspec.json.encode(keys), "arriving keys")


def _open_keys(space: Space, arrival: ArrivalMarkers) -> list[bytes]:
    return msgspec.json.decode(space.keys.storage.open(arrival.sealed_keys, "arriving keys"), type=list[bytes])


def _apply(tx: Transaction, arrival: ArrivalMarkers) -> None:
    space = ensure_space(tx, arrival.muse)
    if not space.number:
        return
    known_markers = tx.value("SELECT count(*) FROM memory_marker WHERE space = ?", space.number)
    add_suppression_keys(tx, space, _open_keys(space, arrival))
    suppress(tx, space, arrival.markers)
    if space.fence and space.fence == arrival.reopens:
        _reopen(tx, space, arrival)
    if tx.value("SELECT count(*) FROM memory_marker WHERE space = ?", space.number) > known_markers:
        purging.forget_rows(tx, space, _forgotten_elsewhere(tx, space))
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", arrival.mark, space.number)
    lineage = json_list(dict.fromkeys([*lineage_of(tx, space), *arrival.lineage]))
    tx.run(
        "UPDATE memory_space SET epoch = max(epoch, ?), lineage = ? WHERE number = ?",
        arrival.epoch,
        lineage,
        space.number,
    )


def _reopen(tx: Transaction, space: Space, arrival: ArrivalMarkers) -> None:
    """Lift the fence of an earlier handoff away from here, and dispose of the copy that it left behind."""
    if forgot_everything_since(tx, space, space.fence):
        purging.forget_rows(tx, space, purging.all_rows(tx, space))
    elif not arrival.keeps_copy:
        purging.drop_handed_over(tx, space)
    # A different memory has arrived, so nothing says what was forgotten from the one that left. Make its exports stale.
    if space.fence not in arrival.lineage:
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", arrival.mark, space.number)
    tx.run("UPDATE memory_handoff SET state = 'purged' WHERE id = ?", space.fence)
    tx.run("UPDATE memory_space SET fence = NULL WHERE number = ?", space.number)


def _forgotten_elsewhere(db: Reader, space: Space) -> list[int]:
    """The stored rows that a suppression marker names, with their derivatives."""
    records = db.rows("SELECT row, id FROM memory_record WHERE row BETWEEN ? AND ?", *space.span)
    suppressed = [row for row, record_id in records if is_suppressed(db, space, markers_for(space, "id", record_id))]
    return citations.with_derivatives(db, suppressed, through_old_revisions=True)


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


ARRIVAL = Eraser("memory_arrival", ArrivalMarkers, _apply, _is_unapplied, _affects, never)
FORGET = Eraser(
    purging.FORGET.kind,
    purging.ForgetMarkers,
    _suppress_handoffs,
    survives=lambda _db, _forget: False,
    affects=lambda _db, _forget: [],
    only_narrows=always,
)
