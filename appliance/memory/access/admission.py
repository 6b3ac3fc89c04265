"""Admission control: counts the memory requests in progress, and refuses those beyond a muse's share with a 429.

It queues nothing. Heavy work then waits its turn in api/limiter.py.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem
from appliance.registry.hooks import Service

CAPACITY_EXCEEDED = Problem(
    429, "memory_capacity_exceeded", "Memory is busy. Wait for Retry-After, then retry with the same Idempotency-Key."
)

MAX_WEIGHT_PER_MUSE = 32  # The total weight of one muse's requests in progress.
SHARED = 128  # Above this total weight, a muse that has a request in progress is refused another.
MUSES = 256  # How many muses may have requests in progress.
BULK = 16  # The weight of a request that moves an export's worth of data; others weigh 1.


class Admission:
    def __init__(self) -> None:
        self._load: dict[str, int] = {}
        self._total = 0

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


ADMISSION = Service(lambda _: Admission())
