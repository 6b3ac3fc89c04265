"""Keeps a muse's requests from seeing its memory while a large change is half done; see deletion/slices.py.

A request waits until the change is finished. One that the change overtook is run again, so that nothing that it had
read in a thread is used. That is safe, because every request that changes memory has an Idempotency-Key.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from appliance.deletion import slices
from appliance.deletion.slices import Slices
from appliance.identity.signed import Signed
from appliance.memory.access.admission import CAPACITY_EXCEEDED
from appliance.registry.hooks import Service
from appliance.storage.sql import Reader

T = TypeVar("T")

MAX_WAIT_SECONDS = 50  # Less than the minute after which many proxies and clients give up.
_STILL_BUSY = "A large change to your memory is still being finished. Retry with the same Idempotency-Key."


class _Overtaken(Exception):
    pass


class Barrier:
    def __init__(self, work: Slices) -> None:
        self._slices = work
        self._holders: dict[str, Signed] = {}

    async def run(self, signed: Signed, handle: Callable[[], Awaitable[T]]) -> T:
        """Handle a request so that each of its jobs sees only whole changes."""
        muse_id, deadline = signed.actor.id, time.monotonic() + MAX_WAIT_SECONDS

        def require_unchanged(db: Reader) -> None:
            is_held = self._holders.get(muse_id, signed) is not signed
            if is_held or self._slices.begun[muse_id] != begun or slices.is_pending(db, muse_id):
                raise _Overtaken

        while True:
            begun = self._slices.begun[muse_id]
            if muse_id not in self._holders and not slices.is_pending(signed.db.reader, muse_id):
                signed.precondition = require_unchanged
                try:
                    with suppress(_Overtaken):
                        return await handle()
                finally:
                    signed.precondition = None
            elif self._slices.in_background and time.monotonic() < deadline:
                await self._slices.until_one_ends(slices.POLL_SECONDS)
            else:
                raise CAPACITY_EXCEEDED(_STILL_BUSY, retry_after=2)

    @asynccontextmanager
    async def alone(self, signed: Signed) -> AsyncIterator[None]:
        """Make the muse's other requests wait, so that a change can be worked out in a thread and still hold."""
        if signed.actor.id in self._holders:
            raise _Overtaken
        self._holders[signed.actor.id] = signed
        try:
            await signed.check()  # Whatever was queued before it is committed by then.
            yield
        finally:
            del self._holders[signed.actor.id]
            self._slices.wake_waiters()


BARRIER = Service(lambda services: Barrier(services[Slices]))
