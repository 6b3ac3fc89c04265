"""Keeps the database and the authority in step, and knows whether this instance may serve.

Every start is treated as a restore: until the authority has been verified and its entries applied, the database may
be an old copy that holds forgotten records and revoked keys.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import apsw
import msgspec

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.entries import JOURNAL, Claim, Shipped
from appliance.deletion.erasers import Erasers, new_entry
from appliance.deletion.verified import Verified
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import Failure, Problem
from appliance.storage.database import Database
from appliance.storage.objects.places import open_store
from appliance.storage.sql import Transaction

log = logging.getLogger(__name__)

MEMORY_CLOSED = Problem(
    503,
    "memory_closed",
    "This server has not yet applied current deletions, so memory and delegated keys are closed. Retry later.",
)
SUPERSEDED = Problem(
    503,
    "instance_superseded",
    "Another copy of this server has taken over. Use that one, or ask the operator to run `appliance authority claim`.",
)
AUTHORITY_UNAVAILABLE = Problem(
    503,
    "authority_unavailable",
    "It has taken effect here, but is not yet safe from a restore. Retry with the same Idempotency-Key.",
)

POLL_SECONDS = 1
POLLS_PER_REMOTE_READ = 5  # Object storage charges for each request.
AUDIT_SECONDS = 24 * 3600
FIRST_TRY_SECONDS = 15
REQUIRED_RECEIPT_SECONDS = 8
BATCH = 500


class DeletionJournal:
    def __init__(self, db: Database, authority: Authority, writer_id: str) -> None:
        self._db = db
        self._data = db.reader.services[DataDir]
        self._verified = Verified(self._data.verified)
        self._audit_at = 0.0
        self.authority = authority
        self.writer_id = writer_id
        self.caught_up = False
        self.superseded = self._claimed_by_another()
        self.trouble: str | None = None
        self._wake = asyncio.Event()
        self._next_try: asyncio.Event | None = None  # None unless this process is the one that ships.

    def require_writer(self) -> None:
        if self.superseded:
            raise SUPERSEDED(retry_after=60)

    def require_caught_up(self) -> None:
        if not self.caught_up:
            raise MEMORY_CLOSED(retry_after=5)

    async def claim(self, reason: str) -> str:
        """Queue the entry that makes this copy of the data the one writer, and return its id."""

        def enqueue(tx: Transaction) -> str:
            entry = new_entry(tx, JOURNAL, reason, Claim(self.writer_id), public_id=entries.journal_id(tx))
            entries.enqueue(tx, entry)
            return entry.id

        return await self._db.write(enqueue)

    async def receipt(self, entry_id: str) -> BurnLine | None:
        """An entry's burn-log line, or None without much of a wait if the authority is down."""
        return await self.line_within(entry_id, 0.25 if self.trouble else 2)

    async def required_receipt(self, entry_id: str) -> BurnLine:
        """For a deletion that may be acknowledged only once no restore can undo it."""
        if line := await self.line_within(entry_id, REQUIRED_RECEIPT_SECONDS):
            return line
        raise AUTHORITY_UNAVAILABLE(retry_after=5)

    async def line_within(self, entry_id: str, seconds: float) -> BurnLine | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._next_try is None:  # The server, in another process, ships it at its next poll.
                    while not entries.line_of(self._db.reader, entry_id):  # noqa: ASYNC110
                        await asyncio.sleep(0.05)
                elif not entries.line_of(self._db.reader, entry_id):
                    self._wake.set()
                    await self._next_try.wait()
        return entries.line_of(self._db.reader, entry_id)

    @asynccontextmanager
    async def shipping(self) -> AsyncIterator[None]:
        """Try the authority once, then keep in step in the background. Only for the holder of the data directory."""
        first_try = self._next_try = asyncio.Event()
        task = asyncio.create_task(self._keep_in_step())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(first_try.wait(), FIRST_TRY_SECONDS)
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _keep_in_step(self) -> None:
        while True:
            this_try, self._next_try = self._next_try, asyncio.Event()
            self._wake.clear()
            try:
                await self._sync_or_follow()
                self._report(None)
            except Failure as failure:
                self._report(str(failure))
            except Exception as error:
                log.exception("The journal could not be brought up to date.")
                self._report(repr(error))
            assert this_try
            this_try.set()
            with suppress(apsw.Error):  # The next try meets it too, and reports it.
                await self._pause()

    async def _pause(self) -> None:
        """Until a receipt is wanted, a sweep or a command has queued an entry, or it is time to look for a claim."""
        for _ in range(POLLS_PER_REMOTE_READ if self.authority.store.remote else 1):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), POLL_SECONDS)
            if self._wake.is_set() or (not self.trouble and entries.backlog(self._db.reader)):
                return

    async def _sync_or_follow(self) -> None:
        """A running server follows `authority move`, as soon as that has saved the new place in its settings."""
        try:
            await self.sync()
        except Moved as moved:
            db, saved = self._db.reader, settings_file.from_file(self._data)
            if saved.get("authority") != moved.to:
                raise
            self.authority = self.authority.at(await asyncio.to_thread(open_store, moved.to))
            backups = saved.get("backups") or db.settings.backups
            db.services.add(msgspec.structs.replace(db.settings, authority=moved.to, backups=backups))
            log.info("%s", moved)
            await self.sync()

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            effect = "Deletions wait for it." if self.caught_up else "Memory stays closed until it verifies."
            log.error("%s %s", trouble, effect)
        elif self.trouble and not trouble:
            log.info("The deletion authority is verified and current.")
        self.trouble = trouble

    async def sync(self) -> None:
        """Apply the entries that the database lacks, then ship those that the authority lacks."""
        db = self._db.reader
        self.writer_id = self.writer_id or self._data.writer_id()  # `authority claim` replaces a lost one.
        while True:
            await self._absorb(await asyncio.to_thread(self._read, entries.last_line(db)))
            self.caught_up = True
            if self._claimed_by_another(counting_unshipped=True):
                return
            last, waiting = entries.last_line(db), entries.unshipped(db, BATCH)
            segment = await asyncio.to_thread(self.authority.append, last, waiting) if waiting else []
            if waiting and not segment:
                continue
            await asyncio.to_thread(self.authority.raise_head, segment[-1].line if segment else last)
            await self._absorb(segment)
            if len(waiting) < BATCH:
                return

    def _read(self, known: BurnLine) -> list[Shipped]:
        """The whole journal is checked daily too, so that damage is found before a restore has to find it."""
        if self.caught_up and time.monotonic() < self._audit_at:
            return self.authority.read_new(known, self._verified)
        news = self.authority.read_all(known, self._verified)
        self._verified.save()
        self._audit_at = time.monotonic() + AUDIT_SECONDS
        return news

    async def _absorb(self, news: list[Shipped]) -> None:
        for start in range(0, len(news), BATCH):
            await self._db.write(_merge, news[start : start + BATCH])
        was_superseded, self.superseded = self.superseded, self._claimed_by_another()
        if self.superseded and not was_superseded:
            log.warning("Another copy holds the journal. Until this one claims it, signed requests are refused.")

    def _claimed_by_another(self, *, counting_unshipped: bool = False) -> bool:
        return entries.claimant(self._db.reader, counting_unshipped=counting_unshipped) not in (None, self.writer_id)


def _merge(tx: Transaction, news: list[Shipped]) -> None:
    """By id, so that finding one's own entry in the authority, after a crash or a lost answer, is success."""
    for line, entry in news:
        if not entries.mark_shipped(tx, entry.id, line):
            tx.services[Erasers].apply(tx, entry)
            entries.mark_shipped(tx, entry.id, line)
