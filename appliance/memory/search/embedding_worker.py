"""The worker that gives records their vectors, after they are written. Muses take turns, a batch at a time."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import islice

from appliance.api.limiter import Limiter
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.embeddings.embedder import Embedder
from appliance.embeddings.model import ModelError
from appliance.embeddings.passages import passages_of
from appliance.memory.records import store
from appliance.memory.search import vectors
from appliance.memory.space import Space, space_of
from appliance.protocol.records import Record, text_of
from appliance.registry.hooks import Service, Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.sql import Reader

BATCH = 16  # Passages. A batch ends with the record that reaches this many.
POLL_SECONDS = 0.1
RECHECK_SECONDS = 60  # How often a record that the model refused is tried again.


def texts_to_embed(record: Record) -> list[str]:
    """One for each passage."""
    text = text_of(record)
    passages = (": ".join(filter(None, [record.subject, text[part].strip()])) for part in passages_of(text))
    return [passage or " ".join([record.kind, *record.tags]) for passage in passages]  # Services refuse an empty text.


@dataclass
class _Backlog:
    """The rows of one muse that wait for a vector. The newest is last, and is embedded first."""

    rows: list[int] = field(default_factory=list)
    last_row: int = 0  # Any record written since `rows` was read has a later one.
    position: int = -1  # In the muse's event log, when `rows` was read.
    complete: bool = True  # False if a correction may have left an older row without a vector.
    one_by_one: int = 0  # How many rows to send alone, because their batch failed.

    def catch_up(self, db: Reader, muse_id: str, tag: bytes | None) -> None:
        """Finding all that is missing reads the whole memory's row numbers, so new records are looked for apart."""
        space = space_of(db, muse_id)
        self.rows += vectors.rows_without(db, space, tag, self.last_row)
        self.complete = len(self.rows) >= space.records - vectors.count(db, space, tag)
        if not self.rows and not self.complete:
            self.rows, self.complete = vectors.rows_without(db, space, tag), True
        self.last_row, self.position = space.span[0] + space.serial, space.position


class _Embedding:
    def __init__(self, services: Services) -> None:
        self._db, self._embedder, self._journal = services[Database], services[Embedder], services[DeletionJournal]
        self._backlogs: dict[str, _Backlog] = {}
        self._read_at: tuple[int, float] = (-1, 0)  # The database's version, and the period of RECHECK_SECONDS.
        self._refusals: set[str] = set()  # Muses with a record that got no vector.

    async def run(self) -> None:
        while True:
            await self._until_working()
            waiting = []
            # Until the deletion journal is applied, the database may hold forgotten text, which must not be sent out.
            if self._journal.caught_up and not self._journal.superseded:
                now = self._db.reader.value("PRAGMA data_version"), time.monotonic() // RECHECK_SECONDS
                if now != self._read_at:
                    await self._db.read_in_thread(self._find_work, now[1] != self._read_at[1])
                    self._read_at = now
                waiting = [(muse_id, backlog) for muse_id, backlog in self._backlogs.items() if backlog.rows]
            for muse_id, backlog in waiting:
                await self._until_working()
                await self._embed_batch(space_of(self._db.reader, muse_id), backlog)
            if not waiting:
                await asyncio.sleep(POLL_SECONDS)

    async def _until_working(self) -> None:
        await self._embedder.until_working(lambda tag: vectors.dimensions(self._db.reader, tag))

    def _find_work(self, db: Reader, retry_refusals: bool) -> None:
        sql = """SELECT muse_id, max(position, position_floor) FROM memory_space, instance
            WHERE records > 0 AND quarantined_since IS NULL"""
        known, self._backlogs = self._backlogs, {}
        for muse_id, position in db.rows(sql):
            self._backlogs[muse_id] = backlog = known.get(muse_id) or _Backlog()
            if retry_refusals and muse_id in self._refusals:
                self._refusals.remove(muse_id)
                backlog.complete = False
            if backlog.position != position or not (backlog.rows or backlog.complete):
                backlog.catch_up(db, muse_id, self._embedder.tag)

    async def _embed_batch(self, space: Space, backlog: _Backlog) -> None:
        rows: list[int] = []
        read: list[tuple[store.Stored, int]] = []  # Each with the number of its passages.

        def read_texts() -> list[str]:
            texts: list[str] = []
            for row in islice(reversed(backlog.rows), 1 if backlog.one_by_one else BATCH):
                rows.append(row)
                columns = self._db.reader.row(f"SELECT {store.COLUMNS} FROM memory_record WHERE row = ?", row)
                if columns and not (record := (stored := store.Stored(*columns)).open(space.keys)).damaged:
                    texts += (passages := texts_to_embed(record))
                    read.append((stored, len(passages)))
                if len(texts) >= BATCH:
                    break
            return texts

        try:
            made = iter(await self._embedder.embed_in_background(read_texts))
        except ModelError:
            if not backlog.one_by_one:
                backlog.one_by_one = len(rows)
                return
            self._refusals.add(space.muse_id)
        else:
            assert self._embedder.tag
            by_record: list[vectors.RecordVectors] = [
                (stored.row, stored.posting, *islice(made, count)) for stored, count in read
            ]
            await self._db.write(vectors.save, space.keys, self._embedder.tag, by_record)
        del backlog.rows[-len(rows) :]
        backlog.one_by_one = max(backlog.one_by_one - 1, 0)
        self._read_at = (-1, self._read_at[1])  # With nothing saved, the version would hide that work is left.


async def _work(services: Services) -> None:
    if services[Embedder].enabled:
        await _Embedding(services).run()
    services[DataDir].model_health.unlink(missing_ok=True)
    await asyncio.Event().wait()


def unembedded(db: Reader, space: Space) -> int:
    embedder = db.services[Embedder]
    return space.records - vectors.count(db, space, embedder.tag) if embedder.enabled else 0


EMBEDDER = Service(lambda services: Embedder(services[Settings], services[DataDir], services[Limiter]))
WORKER = Worker(_work)
