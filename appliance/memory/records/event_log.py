"""Appending to the log of changes to a muse's memory, which events.py serves. It holds ids, never content."""

from collections.abc import Iterable
from typing import Literal

from appliance.memory.space import EVENT_BYTES, Space
from appliance.storage.sql import Transaction

EventType = Literal[
    "created",
    "corrected",
    "invalidated",
    "superseded",
    "reinstated",
    "forgotten",
    "imported",
    "handed_over",
    "trashed",
    "restored",
    "moved_out",  # A move is two events, since a key may reach only one of the two collections.
    "moved_in",
]


def append(tx: Transaction, space: Space, event: EventType, revisions: Iterable[tuple[str, int, int]]) -> None:
    """Log one event for each (record id, revision, collection). The caller must then call `space.save_counters`."""
    rows = [
        (space.number, position, event, record_id, revision, tx.now_ms, collection, space.position_floor)
        for position, (record_id, revision, collection) in enumerate(revisions, space.position + 1)
    ]
    space.position += len(rows)
    space.history += len(rows) * EVENT_BYTES
    tx.run_many("INSERT INTO memory_event VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
