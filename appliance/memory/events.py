"""Routes for reading a muse's memory event log.

Each named consumer has its own position in the log. Reading does not advance it; only an acknowledgement does.
"""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.paging import Paging
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.event_log import EventType
from appliance.memory.guard import READ
from appliance.memory.space import Space, ensure_space, space_of
from appliance.protocol.encoding import Count, Timestamp, rfc3339
from appliance.protocol.errors import Problem, invalid
from appliance.storage.sql import Reader, Transaction

CURSOR_RESET = Problem(
    409, "cursor_reset", "That position was lost in a restore. Read the events again from the consumer's position."
)

MAX_CONSUMERS = 100

Consumer = Annotated[str, Meta(min_length=1, max_length=100, description="Any name; each has its own position.")]


class Since(Paging, kw_only=True):
    consumer: Consumer


class Event(Struct):
    position: int
    type: EventType
    record_id: str
    revision: int
    at: Timestamp


class Events(Struct):
    items: list[Event]
    next_cursor: str | None
    position: Annotated[int, Meta(description="What to acknowledge once these are handled.")]
    acknowledged: int


class Position(Input):
    consumer: Consumer
    position: Count


@signed_route("GET", "/v1/me/memory/events", READ, errors=[CURSOR_RESET])
async def list_memory_events(query: Since, signed: Signed) -> Events:
    """What has changed since this consumer's position, oldest first."""
    return await signed.read(events_since, query)


@signed_route("POST", "/v1/me/memory/ack", READ, errors=[CURSOR_RESET], uses_reserve=True)
async def acknowledge_memory_events(data: Position, signed: Signed) -> Position:
    """Move one consumer's position forward. An earlier position changes nothing."""

    def answer(db: Reader, actor: Actor, _ids: None) -> Position:
        return Position(data.consumer, _position_of(db, space_of(db, actor.id), data.consumer) or 0)

    return await signed.write(acknowledge, data, answer=answer)


def _token(space: Space, consumer: str) -> bytes:
    return space.keys.token(f"consumer:{consumer}")


def _position_of(db: Reader, space: Space, consumer: str) -> int | None:
    sql = "SELECT position FROM memory_consumer WHERE space = ? AND token = ?"
    position: int | None = db.value(sql, space.number, _token(space, consumer))
    return position


def _require_issued(db: Reader, space: Space, position: int, field: str) -> None:
    """Refuse a position that is none of this muse's events. One up to `position_floor` was lost in a restore."""
    if position and not db.value("SELECT 1 FROM memory_event WHERE space = ? AND position = ?", space.number, position):
        if position <= db.value("SELECT position_floor FROM instance"):
            raise CURSOR_RESET()
        raise invalid(field, "is not the position of any of your events")


def events_since(db: Reader, actor: Actor, query: Since) -> Events:
    space = space_of(db, actor.id)
    _require_issued(db, space, query.after, "cursor")
    acknowledged = _position_of(db, space, query.consumer) or 0
    start = query.after if query.cursor else acknowledged
    rows = db.rows(
        "SELECT position, type, record_id, revision, at_ms FROM memory_event WHERE space = ? AND position > ?"
        " ORDER BY position LIMIT ?",
        space.number,
        start,
        query.limit + 1,
    )
    page = query.page(rows, lambda row: row[0], lambda row: Event(row[0], row[1], row[2], row[3], rfc3339(row[4])))
    return Events(page.items, page.next_cursor, page.items[-1].position if page.items else start, acknowledged)


def acknowledge(tx: Transaction, actor: Actor, data: Position) -> None:
    space = ensure_space(tx, actor.id)
    _require_issued(tx, space, data.position, "position")
    tx.run(
        "INSERT INTO memory_consumer VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET position = max(position, ?3)",
        space.number,
        _token(space, data.consumer),
        data.position,
    )
    if tx.value("SELECT count(*) FROM memory_consumer WHERE space = ?", space.number) > MAX_CONSUMERS:
        raise invalid("consumer", f"would be one more than the {MAX_CONSUMERS} that a muse may have; reuse a name")
