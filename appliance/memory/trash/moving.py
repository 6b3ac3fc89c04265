"""Moving records into and out of the trash. Both ways are journaled, and the later entry wins.

An entry names every record that it moves, and its eraser also settles whatever else derives from them in the database
at hand. So no restore shows a trashed record, or forgets one that was brought back.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from appliance.deletion import slices
from appliance.deletion.erasers import apply_and_journal
from appliance.memory.forgetting import affected_rows
from appliance.memory.records import event_log
from appliance.memory.space import Space, ensure_space, space_of
from appliance.memory.transfer import temporary_copies
from appliance.memory.trash.settling import Stay, Stays, settled
from appliance.protocol.encoding import new_id
from appliance.protocol.records import TrashReason
from appliance.registry.hooks import Eraser, Rows, SlicedChange
from appliance.storage.sql import Reader, Transaction, json_list

_LISTED = "row IN (SELECT value FROM json_each(?1))"


class Group(Struct):
    """Records that end in the same state. With no reason, that is out of the trash."""

    reason: TrashReason | None
    forgets_ms: int | None
    ids: list[bytes]  # The HMACs of their ids.

    @property
    def stay(self) -> Stay | None:
        return stay_from(self.reason, self.forgets_ms)


class TrashMarkers(Struct):
    muse: str
    at_ms: int  # A record that comes back loses an expiry that had passed by then.
    mark: str  # Becomes memory_space.last_forget: an earlier export would show what is trashed, or trash what is back.
    handoffs: int  # How many the memory had been through. A copy that a later one brings has a state of its own.
    groups: list[Group]


class Move(Struct):
    """One slice of a change."""

    muse: str
    at_ms: int
    reason: TrashReason | None
    forgets_ms: int | None
    rows: list[int]


class TrashChange(NamedTuple):
    """A change that is worked out, perhaps in a thread. It holds for as long as the event log is at `position`."""

    position: int
    stays: Stays
    ids: dict[int, str]  # By row.
    markers: TrashMarkers
    moves: list[Move]


def stay_from(reason: TrashReason | None, forgets_ms: int | None) -> Stay | None:
    return Stay(reason, forgets_ms) if reason and forgets_ms is not None else None


def handoffs_of(db: Reader, space: Space) -> int:
    return db.value("SELECT json_array_length(lineage) FROM memory_space WHERE number = ?", space.number) or 0


def _by_stay(stays: Stays) -> dict[tuple[TrashReason | None, int | None], list[int]]:
    rows: dict[tuple[TrashReason | None, int | None], list[int]] = defaultdict(list)
    for row in sorted(stays):
        rows[stays[row] or (None, None)].append(row)
    # Events follow this order, which must not depend on which rows a group has: some may be beyond a key's wall.
    return dict(sorted(rows.items(), key=lambda group: (group[0][0] == "derived", str(group[0]))))


def _moves(space: Space, stays: Stays, at_ms: int) -> list[Move]:
    return [
        Move(space.muse_id, at_ms, *stay, part) for stay, rows in _by_stay(stays).items() for part in slices.split(rows)
    ]


def work_out(db: Reader, space: Space, wanted: Stays, at_ms: int) -> TrashChange:
    stays = settled(db, wanted, at_ms)
    sql = """SELECT json_group_array(json_array(row, memory_record.id, hex(marker)))
             FROM json_each(?) CROSS JOIN memory_record ON row = value"""
    named = msgspec.json.decode(db.value(sql, json_list(sorted(stays))))
    marker_of = {row: bytes.fromhex(marker) for row, _, marker in named}
    groups = [Group(*stay, [marker_of[row] for row in rows]) for stay, rows in _by_stay(stays).items()]
    markers = TrashMarkers(space.muse_id, at_ms, new_id("fgt"), handoffs_of(db, space), groups)
    ids = {row: record_id for row, record_id, _ in named}
    return TrashChange(space.position, stays, ids, markers, _moves(space, stays, at_ms))


def carry_out(tx: Transaction, change: TrashChange, reason: str) -> str:
    """Returns the id of the deletion-journal entry. `reason` goes into the public burn log."""
    entry_id = apply_and_journal(tx, TRASH, reason, change.markers, here=replace(change.markers, groups=[]))
    slices.start(tx, MOVE, change.markers.muse, *change.moves)
    return entry_id


def _move_slice(tx: Transaction, move: Move) -> None:
    space, rows = space_of(tx, move.muse), json_list(move.rows)
    temporary_copies.drop_exports_holding(tx, space, move.rows)
    sql = f"""SELECT id, revision, collection FROM memory_record
              WHERE {_LISTED} AND (row IN (SELECT row FROM memory_trash)) = ?2 ORDER BY row"""
    moving = tx.rows(sql, rows, move.reason is None)
    if move.reason:
        tx.run(
            f"""INSERT INTO memory_trash SELECT row, ?2, ?3, expires_ms FROM memory_record WHERE {_LISTED}
                ON CONFLICT DO UPDATE SET reason = ?2, forgets_ms = ?3""",
            rows,
            move.reason,
            move.forgets_ms,
        )
        tx.run(f"UPDATE memory_record SET expires_ms = NULL WHERE {_LISTED} AND expires_ms IS NOT NULL", rows)
        if move.reason == "expired":  # An older database may have a later expiry, which would bring the record back.
            tx.run(f"UPDATE memory_trash SET expires_ms = ?2 WHERE {_LISTED} AND expires_ms > ?2", rows, move.at_ms)
    else:
        parked = tx.rows(f"DELETE FROM memory_trash WHERE {_LISTED} RETURNING expires_ms, row", rows)
        tx.run_many("UPDATE memory_record SET expires_ms = ? WHERE row = ?", [one for one in parked if one[0]])
        tx.run(f"UPDATE memory_record SET expires_ms = NULL WHERE {_LISTED} AND expires_ms <= ?2", rows, move.at_ms)
    event_log.append(tx, space, "trashed" if move.reason else "restored", moving)
    space.save_counters(tx)


def settle(tx: Transaction, space: Space, wanted: Stays, at_ms: int) -> None:
    if wanted:
        slices.start(tx, MOVE, space.muse_id, *_moves(space, settled(tx, wanted, at_ms), at_ms))


def _apply(tx: Transaction, markers: TrashMarkers) -> None:
    space = ensure_space(tx, markers.muse)
    if not space.number:
        return
    temporary_copies.drop_exports(
        tx, space, "collections IS NULL"
    )  # A partial one goes if it holds a record that moves.
    tx.run("UPDATE memory_space SET last_forget = ? WHERE number = ?", markers.mark, space.number)
    wanted: dict[int, Stay | None] = {}
    for group in markers.groups:
        for marker in group.ids:
            if row := tx.value("SELECT row FROM memory_record WHERE marker = ?", marker):
                wanted[row] = group.stay
            else:
                state = (markers.handoffs, markers.at_ms, group.reason, group.forgets_ms)
                tx.run("REPLACE INTO memory_trash_absent VALUES (?, ?, ?, ?, ?, ?)", space.number, marker, *state)
    settle(tx, space, wanted, markers.at_ms)


def _state(marker: bytes) -> str:
    return f"trash {marker.hex()}"


def _unmet(db: Reader, markers: TrashMarkers) -> Iterator[str]:
    """The records that are not where the entry put them."""
    sql = """SELECT marker FROM json_each(?) CROSS JOIN memory_record ON marker = unhex(value)
             WHERE (row IN (SELECT row FROM memory_trash)) != ? AND (key_digest IS NOT NULL OR ?)"""
    no_handoff_since = handoffs_of(db, space_of(db, markers.muse)) == markers.handoffs
    for group in markers.groups:
        listed = json_list(marker.hex() for marker in group.ids)
        yield from map(_state, db.column(sql, listed, bool(group.reason), no_handoff_since))


def _affects(_db: Reader, markers: TrashMarkers) -> Iterator[Rows]:
    return affected_rows.trashed_records(markers.muse, (marker for group in markers.groups for marker in group.ids))


MOVE = SlicedChange("move_trash", Move, _move_slice)
TRASH = Eraser(
    "memory_trash",
    TrashMarkers,
    _apply,
    survives=lambda db, markers: any(_unmet(db, markers)),
    affects=_affects,
    only_narrows=lambda markers: all(group.reason for group in markers.groups),
    states=lambda markers: [_state(marker) for group in markers.groups for marker in group.ids],
    unmet=_unmet,
)
