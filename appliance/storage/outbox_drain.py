"""Getting the change log's queue shipped at once, for a forget and for the deletion journal."""

import asyncio
import time

from appliance.protocol.encoding import now_ms
from appliance.storage import outbox
from appliance.storage.sql import Reader

POLL_SECONDS = 0.002
LEAD_SECONDS = 1.5
LATE_SECONDS = 5


class OutboxDrain:
    def __init__(self) -> None:
        self.requested = asyncio.Event()  # The shipper watches this.
        self.has_shipper = False

    async def through(self, db: Reader, position: int, deadline: float) -> bool:
        """Whether every change up to `position` has left the queue by `deadline`, which is a monotonic time.

        A forget needs that, since the queue may still hold the record's creation.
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

    async def lead_journal(self, db: Reader) -> None:
        """Wait until the change log holds everything so far, before the deletion journal gets a new line.

        So a line that the log lacks proves to a restore that the log's end is missing, and not merely that the disk
        died in between. A deletion matters more than that proof, so it waits only briefly, and for no log in trouble.
        """
        position, deadline = outbox.last_position(db), time.monotonic() + LEAD_SECONDS
        while self.has_shipper and (state := outbox.current_state(db)).shipped < position:
            is_late = (outbox.unsaved_seconds(db) or 0) > db.settings.continuous_seconds + LATE_SECONDS
            if state.error or not state.place or is_late or time.monotonic() > deadline:
                return
            self.requested.set()
            await asyncio.sleep(POLL_SECONDS)
