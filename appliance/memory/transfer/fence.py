"""A handoff's state on the source server, and its fence.

The fence closes the memory to writes, and from the commit on to reads as well, since the destination may then forget.
Every change of state is a deletion-journal entry, so no restore can reopen a memory that has moved.
"""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.memory.forgetting import affected_rows, purging
from appliance.memory.space import FENCED, Space, ensure_space, space_of
from appliance.protocol.errors import NOT_FOUND, ApiError
from appliance.protocol.transfer import Target
from appliance.registry.hooks import Eraser, Rows, never
from appliance.storage.sql import Reader, Transaction

# A handoff goes from fenced to cancelled, or from fenced to committed (when a head is signed) and then to purged.
HandoffState = Literal["fenced", "cancelled", "committed", "purged"]

_STATE_ORDER: dict[str | None, int] = {None: 0, "fenced": 1, "cancelled": 2, "committed": 3, "purged": 4}


class Handoff(Struct):
    id: str
    state: HandoffState
    epoch: int
    target: Target


class FenceMarkers(Struct):
    muse: str
    handoff: Handoff


def require(db: Reader, space: Space, handoff_id: str | None) -> Handoff:
    row = db.row(
        "SELECT id, state, epoch, target FROM memory_handoff WHERE id = ? AND space = ?", handoff_id, space.number
    )
    if row is None:
        raise NOT_FOUND("You have no such handoff.")
    return Handoff(row[0], row[1], row[2], msgspec.json.decode(row[3], type=Target))


def committed(db: Reader, space: Space) -> Handoff | None:
    """The handoff by which this memory has left for good, if it has."""
    handoff = require(db, space, space.fence) if space.fence else None
    return handoff if handoff and handoff.state != "fenced" else None


def closed_by(handoff: Handoff) -> ApiError:
    to = handoff.target.origin
    step = f"`appliance muse handoff --to {to}` finishes that" if handoff.state == "committed" else "use it there"
    return FENCED(f"This memory has been handed to {to}, and is closed here; {step}.", handoff_id=handoff.id, origin=to)


def set_state(tx: Transaction, space: Space, handoff: Handoff, state: HandoffState) -> str:
    """Put the handoff in `state`. Returns the id of the deletion-journal entry to ship before answering the client."""
    entry_id = tx.value("SELECT entry FROM memory_handoff WHERE id = ? AND state = ?", handoff.id, state)
    if entry_id is None:
        entry_id = apply_and_journal(
            tx, FENCE, state, FenceMarkers(space.muse_id, msgspec.structs.replace(handoff, state=state))
        )
        tx.run("UPDATE memory_handoff SET entry = ? WHERE id = ?", entry_id, handoff.id)
    return str(entry_id)


def _is_behind(db: Reader, handoff: Handoff) -> bool:
    """Whether this database has yet to reach the state that `handoff` is in."""
    return (
        _STATE_ORDER[db.value("SELECT state FROM memory_handoff WHERE id = ?", handoff.id)]
        < _STATE_ORDER[handoff.state]
    )


def _apply(tx: Transaction, markers: FenceMarkers) -> None:
    space, handoff = ensure_space(tx, markers.muse), markers.handoff
    if not space.number or not _is_behind(tx, handoff):
        return
    tx.run(
        "INSERT OR REPLACE INTO memory_handoff (id, space, state, epoch, target) VALUES (?, ?, ?, ?, ?)",
        handoff.id,
        space.number,
        handoff.state,
        handoff.epoch,
        msgspec.json.encode(handoff.target).decode(),
    )
    if handoff.epoch < space.epoch:  # The memory has since been handed back, or handed on again.
        return
    fence = None if handoff.state == "cancelled" else handoff.id
    tx.run("UPDATE memory_space SET fence = ?, epoch = ? WHERE number = ?", fence, handoff.epoch, space.number)
    if handoff.state == "purged":
        purging.start_dropping_all(tx, space, "handed_over")  # Nothing is suppressed: it may be handed back.


def _is_unapplied(db: Reader, markers: FenceMarkers) -> bool:
    return bool(space_of(db, markers.muse).number) and _is_behind(db, markers.handoff)


def _affects(_db: Reader, markers: FenceMarkers) -> Iterator[Rows]:
    yield Rows("memory_handoff", "id = ?", [markers.handoff.id], ["state", "entry"])
    yield affected_rows.space_columns(markers.muse, "fence", "epoch")
    if markers.handoff.state == "purged":
        yield from affected_rows.every_record(markers.muse)


FENCE = Eraser("memory_handoff", FenceMarkers, _apply, _is_unapplied, _affects, never)
