"""What an import brings besides records: the muse's suppression keys and markers, and its writer epoch.

They are journaled, so that a restore of this server keeps them even if it loses the records.
"""

import msgspec
from msgspec import Struct

from appliance.memory import citations, purging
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
from appliance.registry.hooks import Eraser
from appliance.storage.sql import Reader, Transaction, json_list


class ArrivalMarkers(Struct):
    muse: str
    sealed_keys: bytes
    markers: list[bytes]
    epoch: int
    lineage: list[str]
    reopens: str | None  # The fence that this lifts: the memory has come back, and replaces what was left here.
    mark: str  # Becomes memory_space.last_forget, since the markers may name what an earlier export holds.
    keeps_copy: bool = False  # It came back with none of what was left here, which may be the last copy.


def seal_keys(space: Space, keys: list[bytes]) -> bytes:
    return space.keys.storage.seal(msgspec.json.encode(keys), "arriving keys")


def _keys(space: Space, arrival: ArrivalMarkers) -> list[bytes]:
    return msgspec.json.decode(space.keys.storage.open(arrival.sealed_keys, "arriving keys"), type=list[bytes])


def _apply(tx: Transaction, arrival: ArrivalMarkers) -> None:
    space = ensure_space(tx, arrival.muse)
    if not space.number:
        return
    known_markers = tx.value("SELECT count(*) FROM memory_marker WHERE space = ?", space.number)
    add_suppression_keys(tx, space, _keys(space, arrival))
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
    if was_forgotten_whole(tx, space, space.fence):
        purging.forget_rows(tx, space, purging.all_rows(tx, space))
    elif not arrival.keeps_copy:
        purging.drop_handed_over(tx, space)
    if space.fence not in arrival.lineage:  # Another memory: nothing says what has been forgotten of the one that left.
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", arrival.mark, space.number)
    tx.run("UPDATE memory_handoff SET state = 'purged' WHERE id = ?", space.fence)
    tx.run("UPDATE memory_space SET fence = NULL WHERE number = ?", space.number)


def _forgotten_elsewhere(db: Reader, space: Space) -> list[int]:
    here = db.rows("SELECT row, id FROM memory_record WHERE row BETWEEN ? AND ?", *space.span)
    named = [row for row, record_id in here if is_suppressed(db, space, markers_for(space, "id", record_id))]
    return citations.with_derivatives(db, named, through_old_revisions=True)


def _lapsed(db: Reader, arrival: ArrivalMarkers) -> bool:
    space = space_of(db, arrival.muse)
    return bool(space.number) and not set(_keys(space, arrival)) <= set(suppression_keys(space))


def _forget_handoffs(tx: Transaction, forget: purging.ForgetMarkers) -> None:
    """Forgetting everything covers all that ever arrived, even records that a restore has lost and it cannot name."""
    if forget.everything:
        space = space_of(tx, forget.muse)
        suppress(tx, space, [markers_for(space, "handoff", handoff_id)[0] for handoff_id in lineage_of(tx, space)])


def was_forgotten_whole(db: Reader, space: Space, handoff_id: str | None) -> bool:
    """Whether everything was forgotten at some time after this handoff."""
    return handoff_id is not None and is_suppressed(db, space, markers_for(space, "handoff", handoff_id))


ARRIVAL = Eraser("memory_arrival", ArrivalMarkers, _apply, _lapsed)
FORGET = Eraser(purging.FORGET.kind, purging.ForgetMarkers, _forget_handoffs, lambda db, forget: False)
