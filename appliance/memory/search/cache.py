"""The catalogues of the muses that searched most recently, within a fixed number of bytes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.memory.search.catalogue import MAX_CHANGES, Catalogue
from appliance.memory.space import Space
from appliance.registry.hooks import Service
from appliance.storage.sql import Reader

CAPACITY = 40 << 20


class CatalogueCache:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        self._catalogues: dict[int, Catalogue] = {}  # By space number, which is never reused. The oldest is first.
        self._lock = threading.Lock()
        self.size = 0

    @contextmanager
    def borrow(self, db: Reader, space: Space) -> Iterator[Catalogue]:
        """It leaves the shelf meanwhile, so no two threads share one, and none is kept that an error left half-read.

        `db` must be a snapshot of committed rows: what is read from it outlives the call.
        """
        with self._lock:
            catalogue = self._take(space.number) or Catalogue()
        catalogue = catalogue.caught_up(db, space)
        yield catalogue
        with self._lock:
            self._take(space.number)
            while self._catalogues and self.size + catalogue.size > self._capacity:
                self._take(next(iter(self._catalogues)))
            self._catalogues[space.number] = catalogue
            self.size += catalogue.size

    def is_nearly_current(self, space: Space) -> bool:
        catalogue = self._catalogues.get(space.number)
        return space.position - (catalogue.position if catalogue else 0) <= MAX_CHANGES

    def _take(self, number: int) -> Catalogue | None:
        if catalogue := self._catalogues.pop(number, None):
            self.size -= catalogue.size
        return catalogue


CACHE = Service(lambda _: CatalogueCache())
