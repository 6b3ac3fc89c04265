"""Routes for reading a muse's memory event log.

Each named consumer has its own position in the log. Reading does not advance it; only an acknowledgement does.
A key that is limited to some collections has only their events, with positions and consumers of its own.
"""

from collections.abc import Callable
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Paging
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ
from appliance.memory.records.event_log import EventType
from appliance.memory.space import Space, ensure_space, space_for
from appliance.protocol.encoding import Count, Timestamp, rfc3339
from appliance.protocol.errors import Problem, invalid
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")
Asked = TypeVar("Asked")

CURSOR_RESET = Problem(
    409, "cursor_reset", "That position was lost in a restore. Read the events again from the consumer's position."
)

MAX_CONSUMERS = 100

_COLUMNS = "type, record_id, revision, at_ms"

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
async def list_memory_events(query: Since, signed: Signed, limiter: Limiter) -> Events:
    """What has changed since this consumer's position, oldest first."""
    return await _read(signed, limiter, events_since, query)


@signed_route("POST", "/v1/me/memory/ack", READ, errors=[CURSOR_RESET], uses_reserve=True)
async def acknowledge_memory_events(data: Position, signed: Signed, limiter: Limiter) -> Position:
    """Move one consumer's position forward. An earlier position changes nothing."""

    def answer(db: Reader, actor: Actor, _ids: None) -> Position:
        return Position(data.consumer, _position_of(db, space_for(db, actor), data.consumer) or 0)

    await _read(signed, limiter, _require_acknowledgeable, data)
    return await signed.write(acknowledge, data, answer=answer)


async def _read(signed: Signed, limiter: Limiter, rule: Callable[[Reader, Actor, Asked], T], asked: Asked) -> T:
    """Numbering a limited key's events means counting them, so that is done in a thread."""
    if signed.actor.collections is None:
        return await signed.read(rule, asked)
    result = await limiter.read(signed.actor.id, QUERY, rule, signed.actor, asked)
    await signed.check()
    return result


def _token(space: Space, consumer: str) -> bytes:
    return space.keys.token(f"{space.wall.key_id or 'consumer'}:{consumer}")


def _position_of(db: Reader, space: Space, consumer: str) -> int | None:
    sql = "SELECT position FROM memory_consumer WHERE space = ? AND token = ?"
    position: int | None = db.value(sql, space.number, _token(space, consumer))
    return position


def _events_from(db: Reader, space: Space, position: int, limit: int) -> list[Event]:
    """The key's events from this position on."""
    if space.wall.key_id:
        return _counted_events_from(db, space, position, limit)
    sql = f"SELECT position, {_COLUMNS} FROM memory_event WHERE space = ? AND position >= ? ORDER BY position LIMIT ?"
    return [_event(*row) for row in db.rows(sql, space.number, position, limit)]


def _counted_events_from(db: Reader, space: Space, position: int, limit: int) -> list[Event]:
    """A limited key's events are numbered 1, 2, 3 and so on, since gaps would show how much happens elsewhere.

    After a restore they count on from the instance's new floor, so that a position which was lost is not issued again.
    """
    own = f"FROM memory_event WHERE space = ? AND {space.is_shown}"
    events: list[Event] = []
    for floor in sorted(db.column(f"SELECT DISTINCT position_floor {own}", space.number)):
        skipped = max(position - floor - 1, 0)
        sql = f"SELECT {_COLUMNS} {own} AND position_floor = ? ORDER BY position LIMIT ? OFFSET ?"
        rows = db.rows(sql, space.number, floor, limit - len(events), skipped)
        events += (_event(number, *row) for number, row in enumerate(rows, floor + skipped + 1))
    return events


def _event(position: int, event: EventType, record_id: str, revision: int, at_ms: int) -> Event:
    return Event(position, event, record_id, revision, rfc3339(at_ms))


def _require_issued(db: Reader, space: Space, position: int, field: str) -> None:
    """Refuse a position that is none of this key's events. One up to `position_floor` was lost in a restore."""
    if position and [event.position for event in _events_from(db, space, position, 1)] != [position]:
        if position <= db.value("SELECT position_floor FROM instance"):
            raise CURSOR_RESET()
        raise invalid(field, "is not the position of any of your events")


def events_since(db: Reader, actor: Actor, query: Since) -> Events:
    space = space_for(db, actor)
    _require_issued(db, space, query.after, "cursor")
    acknowledged = _position_of(db, space, query.consumer) or 0
    start = query.after if query.cursor else acknowledged
    events = _events_from(db, space, start + 1, query.limit + 1)
    page = query.page(events, lambda event: event.position, lambda event: event)
    return Events(page.items, page.next_cursor, page.items[-1].position if page.items else start, acknowledged)


def _require_acknowledgeable(db: Reader, actor: Actor, data: Position) -> None:
    _require_issued(db, space_for(db, actor), data.position, "position")


def acknowledge(tx: Transaction, actor: Actor, data: Position) -> None:
    space = ensure_space(tx, actor.id).behind(actor)
    tx.run(
        "INSERT INTO memory_consumer VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET position = max(position, ?3)",
        space.number,
        _token(space, data.consumer),
        data.position,
        space.wall.key_id,
    )
    sql = "SELECT count(*) FROM memory_consumer WHERE space = ? AND key_id IS ?"
    if tx.value(sql, space.number, space.wall.key_id) > MAX_CONSUMERS:
        raise invalid("consumer", f"would be one more than the {MAX_CONSUMERS} that a muse may have; reuse a name")
