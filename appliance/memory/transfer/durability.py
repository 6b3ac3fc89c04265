"""Telling when a destination's change log holds an import, so that the source may delete its copy."""

import asyncio
import time

from appliance.storage import outbox
from appliance.storage.outbox_drain import OutboxDrain
from appliance.storage.sql import Reader

MAX_WAIT_SECONDS = 15
POLL_SECONDS = 0.02


def is_being_logged(db: Reader) -> bool:
    """Whether the change log is on, and its last attempt to reach the backups' place succeeded."""
    state = outbox.current_state(db)
    return bool(state.recording and not state.error)


async def until_logged(db: Reader) -> bool:
    """Wait until a restore would find everything that is committed now. Returns whether that came about in time."""
    position, deadline = outbox.last_position(db), time.monotonic() + MAX_WAIT_SECONDS
    while is_being_logged(db) and time.monotonic() < deadline:
        state = outbox.current_state(db)
        if state.place and state.shipped >= position:  # A branch has a place only once an archive begins it.
            return True
        db.services[OutboxDrain].requested.set()
        await asyncio.sleep(POLL_SECONDS)
    return False
