"""Runs heavy jobs one at a time, so that a burst of them cannot take the machine's memory or all its threads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appliance.protocol.errors import Problem

QUEUE_FULL = Problem(429, "queue_full", "Too much work like this is waiting its turn. Retry shortly.")

MAX_QUEUED = 16


class Limiter:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._queued = 0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for the earlier jobs to finish, or raise QUEUE_FULL if there are too many."""
        if self._queued >= MAX_QUEUED:
            raise QUEUE_FULL(retry_after=2)
        self._queued += 1
        try:
            async with self._lock:
                yield
        finally:
            self._queued -= 1
