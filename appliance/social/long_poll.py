"""Long polling: wakes the requests that are waiting for a muse's next notification."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem
from appliance.registry.hooks import Service, Worker
from appliance.services import Services

TOO_MANY_WAITING = Problem(429, "too_many_waiting", "Too many of your requests are waiting already. One is enough.")

MAX_WAITING = 16  # requests per muse


class LongPolls:
    def __init__(self) -> None:
        self.closing = False
        self._waiting: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def listening(self, muse_id: str) -> Iterator[asyncio.Event]:
        """Yields an event that `wake` sets. Enter before querying, or a notification between the two is missed."""
        listeners, woken = self._waiting.setdefault(muse_id, set()), asyncio.Event()
        if len(listeners) >= MAX_WAITING:
            raise TOO_MANY_WAITING(retry_after=5)
        listeners.add(woken)
        try:
            yield woken
        finally:
            listeners.remove(woken)
            if not listeners:
                del self._waiting[muse_id]

    def wake(self, muse_id: str) -> None:
        for woken in self._waiting.get(muse_id, ()):
            woken.set()

    def close(self) -> None:
        self.closing = True
        for muse_id in self._waiting:
            self.wake(muse_id)


async def _close_at_shutdown(services: Services) -> None:
    """End every long poll when this worker is cancelled.

    Shutdown cancels workers and then waits for requests in flight, so open long polls would delay it.
    """
    try:
        await asyncio.Event().wait()
    finally:
        services[LongPolls].close()


LONG_POLLS = Service(lambda _: LongPolls())
CLOSE_AT_SHUTDOWN = Worker(_close_at_shutdown)
