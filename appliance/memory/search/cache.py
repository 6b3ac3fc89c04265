"""An LRU cache of the catalogues of the muses that searched most recently, limited in bytes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.memory.search.catalogue import MAX_CHANGES, Catalogue
from appliance.memory.space import Space
from appliance.registry.hooks import Service, Sweep
from appliance.storage.sql import Reader, Transaction, json_list

CAPACITY_BYTES = 40 << 20
QUICK_BYTES = 64_000  # The words of this much in new records can be read in a few milliseconds.


class CatalogueCache:
    def __init__(self, capacity: int = CAPACITY_BYTES) -> None:
        self._capacity = capacity
        # By space number, which is never reused. The least recently used is first.
        self._catalogues: dict[int, Catalogue] = {}
        self._lock = threading.Lock()
        self.size = 0

    @contextmanager
    def borrow(self, db: Reader, space: Space) -> Iterator[Catalogue]:
        """Yield the muse's catalogue, brought up to date.

        It is out of the cache while in use, so no two threads share one, and one that an error leaves half-updated is
        discarded. `db` must be a snapshot of committed rows, because what is read from it stays in the cache.
        """
        with self._lock:
            catalogue = self._pop(space.number) or Catalogue()
        catalogue = catalogue.caught_up(db, space)
        yield catalogue
        with self._lock:
            self._pop(space.number)
            while self._catalogues and self.size + catalogue.size > self._capacity:
                self._pop(next(iter(self._catalogues)))
            self._catalogues[space.number] = catalogue
            self.size += catalogue.size

    def is_nearly_current(self, space: Space) -> bool:
        """Whether the muse's catalogue is few enough events behind to be updated quickly."""
        catalogue = self._catalogues.get(space.number)
        position, size = (catalogue.position, catalogue.stored_bytes) if catalogue else (0, 0)
        return space.position - position <= MAX_CHANGES and abs(space.size - size) <= QUICK_BYTES

    def drop_forgotten(self, db: Reader) -> None:
        """Drop the catalogues that are older than a deletion. Search ignores its words and vectors, but they remain."""
        sql = "SELECT number, last_forget FROM json_each(?) CROSS JOIN memory_space ON number = value WHERE records"
        with self._lock:
            current = dict(db.rows(sql, json_list(self._catalogues)))
            for number, catalogue in list(self._catalogues.items()):
                if current.get(number) != catalogue.last_forget:
                    self._pop(number)

    def _pop(self, number: int) -> Catalogue | None:
        if catalogue := self._catalogues.pop(number, None):
            self.size -= catalogue.size
        return catalogue


def _drop_forgotten(tx: Transaction) -> bool:
    tx.services[CatalogueCache].drop_forgotten(tx)
    return False


CACHE = Service(lambda _: CatalogueCache())
DROP_FORGOTTEN = Sweep(_drop_forgotten, at_start=False)
