"""A bound on memory work in progress, shared fairly between muses."""

import asyncio
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from appliance.protocol.errors import Problem
from appliance.registry.hooks import Service
from appliance.storage.database import Database
from appliance.storage.sql import Reader

T = TypeVar("T")
Args = TypeVarTuple("Args")

CAPACITY_EXCEEDED = Problem(
    429, "memory_capacity_exceeded", "Memory is busy. Wait for Retry-After, then retry with the same Idempotency-Key."
)

PER_MUSE = 32
SHARED = 128
MUSES = 256
BULK = 16  # The weight of a request that moves an export's worth of data; others weigh 1.
THREADS = 2


class Admission:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._load: dict[str, int] = {}
        self._total = 0
        self._threads = asyncio.Semaphore(THREADS)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def enter(self, muse_id: str, weight: int = 1) -> None:
        """A muse's first request needs no shared capacity, so those who flood cannot shut out those who do not."""
        own = self._load.get(muse_id, 0)
        if (own + weight > PER_MUSE or self._total + weight > SHARED) if own else len(self._load) >= MUSES:
            raise CAPACITY_EXCEEDED(retry_after=random.randint(1, 4))  # Jittered, so retries do not come in step.
        self._load[muse_id] = own + weight
        self._total += weight

    def leave(self, muse_id: str, weight: int = 1) -> None:
        self._total -= weight
        if rest := self._load.pop(muse_id) - weight:
            self._load[muse_id] = rest

    @contextmanager
    def slot(self, muse_id: str, weight: int = 1) -> Iterator[None]:
        self.enter(muse_id, weight)
        try:
            yield
        finally:
            self.leave(muse_id, weight)

    async def in_thread(self, muse_id: str, work: Callable[[Reader, *Args], T], *args: *Args) -> T:
        """Run a long read. Each muse queues for the threads one job at a time, so muses take turns."""
        async with self._turns.setdefault(muse_id, asyncio.Lock()), self._threads:
            return await self._db.read_in_thread(work, *args)


ADMISSION = Service(lambda services: Admission(services[Database]))
