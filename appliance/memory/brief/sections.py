"""The sections that both briefs are made of: continuity.py's JSON, and context.py's text for a prompt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from appliance.memory.records import store
from appliance.memory.records.filters import Filters
from appliance.memory.records.store import Stored
from appliance.memory.space import Space
from appliance.protocol.records import CAPTURED, Kind, Record, Status, fact_of
from appliance.storage.sql import Reader

LATEST_WRITTEN = 2_000  # A section's records are chosen from among this many.


def _current(*kinds: Kind, status: Status | None = None, pinned: bool | None = None) -> Filters:
    return Filters(kinds=list(kinds), status=status, pinned=pinned, state="active", superseded=False)


SELF_MODEL = _current("self_model")
PINNED = replace(_current(pinned=True), finished=False)
PROCEDURES = _current("procedure", pinned=False)
INTENTIONS = _current("intention", status="active")
CLAIMS = _current("claim", pinned=False)
RELATIONSHIPS = _current("relationship")
REFLECTIONS = _current("reflection")
EPISODES = _current("episode")  # Without captured turns, which are so many that they would leave room for no other.
CAPTURED_TURNS = replace(EPISODES, tags=[CAPTURED])


def last_written(db: Reader, space: Space, section: Filters, *, by_date: bool = False) -> list[int]:
    """A section's rows, newest first. `by_date` keeps a load of old notes from pushing out what has just happened."""
    where, params = section.where(space)
    if section is EPISODES:
        where += " AND NOT EXISTS (SELECT 1 FROM memory_label WHERE token = ? AND row = memory_record.row)"
        params.append(space.keys.label("tag", CAPTURED))
    written = f"SELECT row, time_ms FROM memory_record WHERE {where} ORDER BY row DESC LIMIT {LATEST_WRITTEN}"
    return db.column(f"SELECT row FROM ({written}) ORDER BY {'time_ms DESC, ' * by_date}row DESC", *params)


def records(db: Reader, space: Space, rows: Iterable[int]) -> Iterator[Record]:
    """The records in these rows, each fact once. Those whose date is only that of their import come last."""
    facts: set[int] = set()
    undated = []
    for row in rows:
        if (record := record_at(db, space, row)) and (fact := hash(fact_of(record))) not in facts:
            facts.add(fact)
            if record.undated and not record.occurred_at:
                undated.append(row)
            else:
                yield record
    yield from filter(None, (record_at(db, space, row) for row in undated))


def record_at(db: Reader, space: Space, row: int) -> Record | None:
    """None if it has been forgotten, or is damaged."""
    columns = db.row(f"SELECT {store.COLUMNS} FROM memory_record WHERE row = ?", row)
    record = Stored(*columns).open(space.keys) if columns else None
    return None if record is None or record.damaged else record
