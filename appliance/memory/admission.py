"""Admission control: limits the memory requests in progress, and shares that capacity fairly between muses."""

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

MAX_WEIGHT_PER_MUSE = 32  # The total weight of one muse's requests in progress.
SHARED = 128  # Above this total weight, a muse that has a request in progress is refused another.
MUSES = 256  # How many muses may have requests in progress.
BULK = 16  # The weight of a request that moves an export's worth of data; others weigh 1.
READ_THREADS = 2


class Admission:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._load: dict[str, int] = {}
        self._total = 0
        self._threads = asyncio.Semaphore(READ_THREADS)
        self._muse_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def acquire(self, muse_id: str, weight: int = 1) -> None:
        """Count a request as in progress, or raise CAPACITY_EXCEEDED.

        A muse's first request needs no shared capacity, so muses that flood the server cannot shut out the others.
        """
        muse_load = self._load.get(muse_id, 0)
        if (
            (muse_load + weight > MAX_WEIGHT_PER_MUSE or self._total + weight > SHARED)
            if muse_load
            else len(self._load) >= MUSES
        ):
            raise CAPACITY_EXCEEDED(retry_after=random.randint(1, 4))  # Jitter spreads out the retries.
        self._load[muse_id] = muse_load + weight
        self._total += weight

    def release(self, muse_id: str, weight: int = 1) -> None:
        self._total -= weight
        if remaining := self._load.pop(muse_id) - weight:
            self._load[muse_id] = remaining

    @contextmanager
    def slot(self, muse_id: str, weight: int = 1) -> Iterator[None]:
        self.acquire(muse_id, weight)
        try:
            yield
        finally:
            self.release(muse_id, weight)

    async def in_thread(self, muse_id: str, work: Callable[[Reader, *Args], T], *args: *Args) -> T:
        """Run a long read in a thread. Each muse queues one job at a time, so that none can occupy every thread."""
        async with self._muse_locks.setdefault(muse_id, asyncio.Lock()), self._threads:
            return await self._db.read_in_thread(work, *args)


ADMISSION = Service(lambda services: Admission(services[Database]))
