"""How a forget gets the change log's queue emptied, since the queue may still hold the record's creation."""

import asyncio
import time

from appliance.protocol.encoding import now_ms
from appliance.storage import outbox
from appliance.storage.sql import Reader

POLL_SECONDS = 0.002


class OutboxDrain:
    def __init__(self) -> None:
        self.requested = asyncio.Event()  # The shipper watches this.

    async def through(self, db: Reader, position: int, deadline: float) -> bool:
        """Whether every change up to `position` has left the queue by `deadline`, which is a monotonic time.

        It does not wait for a log that is already late, so that a slow store slows nobody down.
        """
        while outbox.holds_up_to(db, position):
            late_ms = now_ms() - db.settings.continuous_seconds * 1000
            state = outbox.current_state(db)
            is_stuck = state.error or not state.place or (outbox.oldest_waiting_ms(db) or late_ms) < late_ms
            if is_stuck or time.monotonic() > deadline:
                return False
            if state.shipped < position:
                self.requested.set()
            await asyncio.sleep(POLL_SECONDS)
        return True
