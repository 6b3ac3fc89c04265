"""Keeping search warm: the catalogues of the muses that searched most recently, and the segments that refill them.

numpy takes 15 MB, so the modules that use it are imported only once there is something to search.
"""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from appliance.api.helper_process import BUSY_BATCH_SIZE
from appliance.api.limiter import QUERY, Limiter
from appliance.deletion.journal import DeletionJournal
from appliance.embeddings.embedder import Embedder
from appliance.memory.collections.wall import Tokens
from appliance.memory.space import Space, space_of
from appliance.protocol.errors import ApiError
from appliance.registry.hooks import Service, SnapshotTrim, Unlogged, Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.sql import Reader, Transaction, json_list

if TYPE_CHECKING:
    from appliance.memory.search.catalogue import Catalogue

CAPACITY_BYTES = 24 << 20  # Besides the largest catalogue, which would otherwise displace all others, and they it.
SEGMENT_ROWS = 1_024  # The schema's triggers have this number too.
MAX_CHANGES = 1_024  # With more events to follow than this, a new catalogue is about as quick.
QUICK_CHANGES, QUICK_BYTES = 64, 64_000  # So many events, with so much in new records, take a few milliseconds.
# Upkeep rests for several times as long as it has worked, so that a muse cannot keep it busy by changing its records.
MIN_REST_SECONDS, MAX_REST_SECONDS, REST_FACTOR = 1, 30, 4

# Its catalogue is made at a start, since it takes longest and never has to make room for another.
_LARGEST_MEMORY = f"""SELECT muse_id FROM memory_space
                      WHERE records >= {SEGMENT_ROWS} AND quarantined_since IS NULL ORDER BY records DESC LIMIT 1"""

_Key = tuple[int, Tokens]  # A space's number, which is never reused, and the collections that are shown.


class CatalogueCache:
    def __init__(self, capacity: int = CAPACITY_BYTES) -> None:
        self._capacity = capacity
        self._catalogues: dict[_Key, Catalogue] = {}  # The least recently used is first.
        self._sizes: dict[_Key, int] = {}
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, db: Reader, space: Space) -> Iterator["Catalogue"]:
        """Yield the catalogue of the collections that are shown, brought up to date.

        It is out of the cache while in use, so no two threads share one, and one that an error leaves half-updated is
        discarded. `db` must be a snapshot of committed rows, because what is read from it stays in the cache.
        """
        from appliance.memory.search.catalogue import Catalogue

        catalogue = self.take(key := (space.number, space.shown))
        if not (catalogue and catalogue.catch_up(db, space)):
            del catalogue  # First, so that memory never holds both.
            catalogue = Catalogue(db, space)
        yield catalogue
        with self._lock:
            self._catalogues[key], self._sizes[key] = catalogue, catalogue.size
            while sum(self._sizes.values()) - max(self._sizes.values()) > self._capacity:
                del self._sizes[oldest := next(iter(self._catalogues))], self._catalogues[oldest]

    def take(self, key: _Key) -> "Catalogue | None":
        with self._lock:
            self._sizes.pop(key, None)
            return self._catalogues.pop(key, None)

    def is_nearly_current(self, space: Space) -> bool:
        """Whether the muse's catalogue is few enough events behind to be updated quickly."""
        if not (catalogue := self._catalogues.get((space.number, space.shown))):
            return False
        behind = space.position - catalogue.position
        if space.shown is not None and behind != space.records - catalogue.records:
            return False  # Not every event has added a record, so it may have to be made anew.
        return behind <= QUICK_CHANGES and abs(space.size - catalogue.stored_bytes) <= QUICK_BYTES

    def drop_forgotten(self, db: Reader) -> dict[str, Tokens]:
        """Drop the catalogues that may hold forgotten words and vectors. Returns, by muse, the last that was used."""
        with self._lock:
            marks = {key: catalogue.last_forget for key, catalogue in self._catalogues.items()}
        sql = "SELECT value, muse_id, last_forget, records FROM json_each(?) LEFT JOIN memory_space ON number = value"
        spaces = {number: rest for number, *rest in db.rows(sql, json_list({number for number, _ in marks}))}
        last_used = {}
        for (number, shown), mark in marks.items():
            muse_id, last_forget, records = spaces[number]
            if (not records or last_forget != mark) and self.take((number, shown)) and records:
                last_used[muse_id] = shown
        return last_used


async def _keep_warm(services: Services) -> None:
    db, limiter, journal = services[Database], services[Limiter], services[DeletionJournal]
    stored_at: object = None  # The database's version and the model's tag, when segments were last stored.
    warmed_with: set[bytes | None] = set()  # The model's tag is None until it has loaded.
    store_by = time.monotonic() + MAX_REST_SECONDS  # Even if the server is still busy.

    async def warm(cold: dict[str, Tokens]) -> None:
        for muse_id, shown in cold.items():
            with suppress(ApiError):  # Its line of searches is full, and the first of those will do this.
                await limiter.read(muse_id, QUERY, _warm, muse_id, shown)

    while True:
        began, tag = time.monotonic(), services[Embedder].tag
        is_current = journal.caught_up and not journal.superseded
        await warm(services[CatalogueCache].drop_forgotten(db.reader))
        # A burst of writes goes first, since making a segment costs a twentieth of what writing its records did.
        may_store = db.batch_size < BUSY_BATCH_SIZE or began > store_by
        now = db.reader.value("PRAGMA data_version"), tag
        if is_current and may_store and now != stored_at:
            stored_at, store_by = now, began + MAX_REST_SECONDS
            for muse_id, number in await db.read_in_thread(_missing_segments, tag):
                if services[DiskReserve].bytes_above_reserve() > 0:
                    async with limiter.background_turn():
                        await _store_segment(db, space_of(db.reader, muse_id), number, tag)
        if is_current and tag not in warmed_with:  # After the segments, or every record would be read twice.
            warmed_with.add(tag)
            await warm(dict.fromkeys(db.reader.column(_LARGEST_MEMORY)))
        await asyncio.sleep(min(MIN_REST_SECONDS + REST_FACTOR * (time.monotonic() - began), MAX_REST_SECONDS))


def _warm(db: Reader, muse_id: str, shown: Tokens) -> None:
    from appliance.memory.search.catalogue import Scope

    if (space := replace(space_of(db, muse_id), shown=shown)).records:
        with db.services[CatalogueCache].borrow(db, space) as catalogue:
            view = catalogue.view(db, space, Scope())
            if tag := db.services[Embedder].tag:
                catalogue.vectors.catch_up(db, space, tag, view.entries[1:])


def _missing_segments(db: Reader, tag: bytes | None) -> list[tuple[str, int]]:
    """As (muse id, number). Muses take turns. With no model at hand, a segment with any model's vectors will do."""
    sql = """WITH RECURSIVE filled (space, muse_id, number, last) AS (
                 SELECT number, muse_id, 0, (serial + 1) / ?1 - 1 FROM memory_space
                 WHERE serial + 1 >= ?1 AND records AND quarantined_since IS NULL
                 UNION ALL SELECT space, muse_id, number + 1, last FROM filled WHERE number < last
             ) SELECT muse_id, number FROM filled LEFT JOIN memory_segment USING (space, number)
             WHERE records IS NULL OR (?2 IS NOT NULL AND model IS NOT ?2)"""
    return db.rows(sql, SEGMENT_ROWS, tag)


async def _store_segment(db: Database, space: Space, number: int, tag: bytes | None) -> None:
    """An empty row is stored first. A change to the records while they are read deletes it, so nothing is stored."""

    def read(reader: Reader) -> tuple[bytes, bytes | None]:
        from appliance.memory.search.segments import sealed_segment

        return sealed_segment(reader, space, number, tag)

    reserve = (
        "REPLACE INTO memory_segment (space, number, model) SELECT number, ?, ? FROM memory_space WHERE number = ?"
    )
    fill = "UPDATE memory_segment SET records = ?, vectors = ? WHERE space = ? AND number = ?"
    await db.write(Transaction.run, reserve, number, tag, space.number)
    await db.write(Transaction.run, fill, *await db.read_in_thread(read), space.number, number)


_DELETE_ALL = "DELETE FROM memory_segment"

CACHE = Service(lambda _: CatalogueCache())
KEEP_WARM = Worker(_keep_warm)
TRIM = SnapshotTrim("memory_segment", _DELETE_ALL)
UNLOGGED = Unlogged(["memory_segment"], lambda tx: tx.run(_DELETE_ALL))
