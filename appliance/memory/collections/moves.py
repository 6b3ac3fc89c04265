"""Moving a record to another collection. That takes it from the keys that reach only the first, so it is journaled.

A restore can lose an imported record while the journal keeps its move. The eraser notes that in `memory_move_absent`,
and the note holds for the other copy of the record, whichever way the memory is then handed.
"""

from collections.abc import Iterator

from msgspec import Struct

from appliance.deletion import slices
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.memory.collections import names
from appliance.memory.collections.wall import GENERAL_TOKEN
from appliance.memory.forgetting import affected_rows
from appliance.memory.records import event_log
from appliance.memory.space import Space, ensure_space, space_of
from appliance.memory.transfer import temporary_copies
from appliance.memory.trash.moving import handoffs_of
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import new_id
from appliance.protocol.transfer import LostMove, Suppression
from appliance.registry.hooks import Eraser, Rows, SlicedChange, never
from appliance.storage.sql import Reader, Transaction

MOVED_AT_ONCE = 100  # Each is rewritten, and may be 64 KiB.


class Destination(Struct, array_like=True):
    id: bytes  # The HMAC of the record's id.
    collection: int  # A token.


class Moves(Struct):
    """One slice of an entry."""

    muse: str
    handoffs: int  # How many the memory had been through. A copy that a later one brings has a collection of its own.
    destinations: list[Destination]


class MoveMarkers(Moves):
    mark: str  # Becomes memory_space.last_forget, since an earlier export has the record in its former collection.


def move(tx: Transaction, space: Space, to: dict[str, str]) -> str:
    """Move records, given as each id's new collection. Returns the id of the deletion-journal entry.

    The eraser appends events of its own, so the caller must read the space again.
    """
    destinations = [Destination(space.keys.id_marker(one), names.keep(tx, space, name)) for one, name in to.items()]
    markers = MoveMarkers(space.muse_id, handoffs_of(tx, space), destinations, new_id("fgt"))
    return apply_and_journal(tx, MOVE, "moved", markers)


def _apply(tx: Transaction, markers: MoveMarkers) -> None:
    if number := ensure_space(tx, markers.muse).number:
        tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", markers.mark, number)
        _start(tx, markers)


def _start(tx: Transaction, moves: Moves) -> None:
    parts = slices.split(moves.destinations, MOVED_AT_ONCE)
    slices.start(tx, MOVE_SLICE, moves.muse, *(Moves(moves.muse, moves.handoffs, part) for part in parts))


def _move_slice(tx: Transaction, moves: Moves) -> None:
    space = space_of(tx, moves.muse)
    for to in moves.destinations:
        if not (found := tx.row("SELECT row, id, revision, collection FROM memory_record WHERE marker = ?", to.id)):
            sql = "REPLACE INTO memory_move_absent VALUES (?, ?, ?, ?)"
            tx.run(sql, space.number, to.id, moves.handoffs, to.collection)
            continue
        row, record_id, revision, former = found
        if former != to.collection:
            temporary_copies.drop_exports_holding(tx, space, [row])
            tx.run("UPDATE memory_record SET collection = ? WHERE row = ?", to.collection, row)
            names.drop_if_empty(tx, space, former)
            _name_from_keys(tx, space, to.collection)
            event_log.append(tx, space, "moved_out", [(record_id, revision, former)])
            event_log.append(tx, space, "moved_in", [(record_id, revision, to.collection)])
    space.save_counters(tx)


def _name_from_keys(tx: Transaction, space: Space, token: int) -> None:
    """If a restore has lost a collection's name, a key that is limited to it still has that."""
    sql = "SELECT 1 FROM memory_collection WHERE space = ? AND token = ?"
    if token == GENERAL_TOKEN or tx.value(sql, space.number, token):
        return
    for key_id, limit in tx.rows("SELECT id, collections FROM muse_key WHERE muse_id = ?", space.muse_id):
        for name in actors.opened_limit(tx, key_id, limit) or ():
            if space.keys.collection(name) == token:
                names.keep(tx, space, name)


def settle_imported(tx: Transaction, space: Space) -> None:
    """Move the lost records that an import has just brought again, unless another handoff has arrived since."""
    handoffs = handoffs_of(tx, space)
    tx.run("DELETE FROM memory_move_absent WHERE space = ? AND handoffs != ?", space.number, handoffs)
    sql = """DELETE FROM memory_move_absent AS absent
             WHERE space = ? AND EXISTS (SELECT 1 FROM memory_record WHERE marker = absent.marker)
             RETURNING marker, collection"""
    if returned := [Destination(*row) for row in tx.rows(sql, space.number)]:
        _start(tx, Moves(space.muse_id, handoffs, returned))


def lost(db: Reader, space: Space) -> list[LostMove]:
    sql = "SELECT marker, collection FROM memory_move_absent WHERE space = ? AND handoffs = ?"
    rows = db.rows(sql, space.number, handoffs_of(db, space))
    return [LostMove(marker, names.name_of(db, space, token)) for marker, token in rows]


def moves_of_copy(db: Reader, space: Space, arriving: Suppression) -> dict[str, str]:
    """What a handoff back moves in the copy that stayed here, if the other server had lost its own."""
    if not (arriving.moved and arriving.keys):
        return {}
    collections = {moved.marker: moved.collection for moved in arriving.moved}
    return {
        record_id: collections[marker]
        for record_id in db.column("SELECT id FROM memory_record WHERE row BETWEEN ? AND ?", *space.span)
        if (marker := keyed_name(arriving.keys[0], "id", record_id)) in collections
    }


def _state(to: Destination) -> str:
    return f"collection {to.id.hex()}"


def _unmet(db: Reader, markers: MoveMarkers) -> Iterator[str]:
    """The records that are not where the entry put them."""
    sql = "SELECT 1 FROM memory_record WHERE marker = ? AND collection != ? AND (key_digest IS NOT NULL OR ?)"
    no_handoff_since = handoffs_of(db, space_of(db, markers.muse)) == markers.handoffs
    return (_state(to) for to in markers.destinations if db.value(sql, to.id, to.collection, no_handoff_since))


def _affects(_db: Reader, markers: MoveMarkers) -> Iterator[Rows]:
    return affected_rows.moved_records(markers.muse, (to.id for to in markers.destinations))


MOVE_SLICE = SlicedChange("move_records", Moves, _move_slice)
MOVE = Eraser(
    "memory_move",
    MoveMarkers,
    _apply,
    survives=lambda db, markers: any(_unmet(db, markers)),
    affects=_affects,
    only_narrows=never,  # It also shows the record to the keys of its new collection.
    states=lambda markers: [_state(to) for to in markers.destinations],
    unmet=_unmet,
)
