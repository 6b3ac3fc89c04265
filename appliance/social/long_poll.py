"""Wakes the requests that wait for a muse's next notification."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem
from appliance.registry.hooks import Service, Worker
from appliance.services import Services

TOO_MANY_WAITING = Problem(429, "too_many_waiting", "Too many of your requests are waiting already. One is enough.")

MAX_WAITING = 16


class LongPolls:
    def __init__(self) -> None:
        self.closing = False
        self._waiting: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def listening(self, muse_id: str) -> Iterator[asyncio.Event]:
        """Listen before looking, or a notification that arrives between the two is missed."""
        listeners, rung = self._waiting.setdefault(muse_id, set()), asyncio.Event()
        if len(listeners) >= MAX_WAITING:
            raise TOO_MANY_WAITING(retry_after=5)
        listeners.add(rung)
        try:
            yield rung
        finally:
            listeners.remove(rung)
            if not listeners:
                del self._waiting[muse_id]

    def ring(self, muse_id: str) -> None:
        for rung in self._waiting.get(muse_id, ()):
            rung.set()

    def close(self) -> None:
        self.closing = True
        for muse_id in self._waiting:
            self.ring(muse_id)


async def _close_at_shutdown(services: Services) -> None:
    """Workers are cancelled before the server waits for requests in flight, which would otherwise wait for these."""
    try:
        await asyncio.Event().wait()
    finally:
        services[LongPolls].close()


LONG_POLLS = Service(lambda _: LongPolls())
CLOSER = Worker(_close_at_shutdown)
