"""Heavy work, one job at a time, so that a burst of it cannot take the machine's memory or all its threads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appliance.protocol.errors import Problem

QUEUE_FULL = Problem(429, "queue_full", "Too much work like this is waiting its turn. Retry shortly.")

MAX_IN_LINE = 16


class Limiter:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._in_line = 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self._in_line >= MAX_IN_LINE:
            raise QUEUE_FULL(retry_after=2)
        self._in_line += 1
        try:
            async with self._lock:
                yield
        finally:
            self._in_line -= 1
