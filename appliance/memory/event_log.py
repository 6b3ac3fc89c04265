"""The log of what changed in a muse's memory. It holds ids, never content."""

from collections.abc import Iterable
from typing import Literal

from appliance.memory.space import Space
from appliance.storage.sql import Transaction

EventType = Literal["created", "corrected", "invalidated", "forgotten", "imported", "handed_over"]


def append(tx: Transaction, space: Space, event: EventType, revisions: Iterable[tuple[str, int]]) -> None:
    """The caller saves the space's counters."""
    rows = [
        (space.number, position, event, record_id, revision, tx.now_ms)
        for position, (record_id, revision) in enumerate(revisions, space.position + 1)
    ]
    space.position += len(rows)
    tx.run_many("INSERT INTO memory_event VALUES (?, ?, ?, ?, ?, ?)", rows)
