"""Answering signed requests only shortly after a look at the claim.

A look is a read of the authority to its end. Requests share them, and one that comes when the last look is growing old
starts the next without waiting for it. So a busy server never waits, and an idle one need not look.

An authority that does not answer closes nothing, or every outage of it would be one of the server. But a server that
has just woken is the likeliest to have been replaced, and its network may not be up yet, so it insists for a while.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from appliance.api.gate import MEMORY_CLOSED
from appliance.storage.clock import elapsed_seconds


class Lease(NamedTuple):
    """In seconds from the start of a look. A restore waits much longer than `lasts` for the old server's changes."""

    renewed_after: float
    lasts: float


ON_A_FOLDER = Lease(1.5, 2)
ON_AN_OBJECT_STORE = Lease(3.5, 5)
WAIT_SECONDS = 3  # After this, a look counts as an outage.
PAUSE_SECONDS = 10  # A process that has not run for this long was frozen, or its machine slept.
INSIST_SECONDS = 60

_JUST_WOKEN = "This server was paused, and cannot yet tell whether another has taken over meanwhile. Retry later."


class Looks:
    def __init__(self, ask_for_look: Callable[[], object]) -> None:
        self._ask_for_look = ask_for_look
        self.lease = ON_A_FOLDER
        self.renew_at = 0.0  # Before this, by `elapsed_seconds`, a request need not call `require_recent`.
        self._began_at = self._looked_at = self._woke_at = self._insist_until = float("-inf")
        self._ran_at = elapsed_seconds()
        self._give_up_at: float | None = None
        self._is_failing = False
        self._ended = asyncio.Event()

    def begin(self, *, remote: bool) -> None:
        self.lease = ON_AN_OBJECT_STORE if remote else ON_A_FOLDER
        self._began_at = elapsed_seconds()

    def succeed(self) -> None:
        """The look has read every claim that was there when it began."""
        self._looked_at, self.renew_at = self._began_at, self._began_at + self.lease.renewed_after
        self._give_up_at = None
        self._end(is_failing=False)

    def fail(self) -> None:
        self._end(is_failing=True)

    def _end(self, *, is_failing: bool) -> None:
        self._now()
        self._is_failing = is_failing
        self._ended.set()
        self._ended = asyncio.Event()

    async def notice_pauses(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._now()

    def _now(self) -> float:
        now = elapsed_seconds()
        if now - self._ran_at > PAUSE_SECONDS and not self._is_failing:
            self._woke_at, self._give_up_at = self._ran_at + PAUSE_SECONDS, None
            self._insist_until = now + INSIST_SECONDS
        self._ran_at = now
        return now

    async def require_recent(self) -> None:
        """Return once a look is recent, or the authority is found to be down."""
        while True:
            now = self._now()
            if now > self._began_at + self.lease.renewed_after:
                self._ask_for_look()
            if now < self._looked_at + self.lease.lasts:
                return
            self._give_up_at = self._give_up_at or now + WAIT_SECONDS
            if self._is_failing or now >= self._give_up_at:
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(self._give_up_at - now):
                    await self._ended.wait()
        if self._looked_at < self._woke_at and now < self._insist_until:
            raise MEMORY_CLOSED(_JUST_WOKEN, retry_after=2)
