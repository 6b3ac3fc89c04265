"""Syncs the deletion journal between the database and the authority, and tracks whether this instance may serve.

Every start is treated as a restore: until the authority has been verified and its entries applied, the database may be
an old copy that holds forgotten records and revoked keys.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import apsw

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
FIRST_SYNC_SECONDS = 15
REQUIRED_RECEIPT_SECONDS = 8
BATCH_ENTRIES = 500


class DeletionJournal:
    def __init__(self, db: Database, authority: Authority, writer_id: str) -> None:
        self._db = db
        self._data = db.reader.services[DataDir]
        self._verified = Verified(self._data.verified)
        self._audit_at = 0.0
        self.authority = authority
        self.writer_id = writer_id
        self.caught_up = False  # True once the authority has been verified and its entries applied.
        self.superseded = self._claimed_by_another()  # True while another copy of the data holds the newest claim.
        self.sync_error: str | None = None  # Why the last sync failed, if it did.
        self._wake = asyncio.Event()
        # Set when the next sync ends. None unless this process is the one that ships entries.
        self._next_sync: asyncio.Event | None = None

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
        """Wait briefly for an entry's burn-log line. Returns None if it is late, sooner if the authority is down."""
        return await self.line_within(entry_id, 0.25 if self.sync_error else 2)

    async def required_receipt(self, entry_id: str) -> BurnLine:
        """Wait for an entry's burn-log line, or raise 503: for a deletion that must be restore-proof before a 200."""
        if line := await self.line_within(entry_id, REQUIRED_RECEIPT_SECONDS):
            return line
        raise AUTHORITY_UNAVAILABLE(retry_after=5)

    async def line_within(self, entry_id: str, seconds: float) -> BurnLine | None:
        """Wait up to `seconds` for an entry to be shipped, and return its burn-log line or None."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._next_sync is None:  # The server, in another process, ships it at its next poll.
                    while not entries.line_of(self._db.reader, entry_id):  # noqa: ASYNC110
                        await asyncio.sleep(0.05)
                elif not entries.line_of(self._db.reader, entry_id):
                    self._wake.set()
                    await self._next_sync.wait()
        return entries.line_of(self._db.reader, entry_id)

    @asynccontextmanager
    async def shipping(self) -> AsyncIterator[None]:
        """Sync with the authority once, then in the background. The caller must hold the data directory's lock."""
        first_sync = self._next_sync = asyncio.Event()
        task = asyncio.create_task(self._sync_forever())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(first_sync.wait(), FIRST_SYNC_SECONDS)
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _sync_forever(self) -> None:
        while True:
            this_sync, self._next_sync = self._next_sync, asyncio.Event()
            self._wake.clear()
            try:
                await self._sync_following_move()
                self._set_trouble(None)
            except Failure as failure:
                self._set_trouble(str(failure))
            except Exception as error:
                log.exception("The journal could not be brought up to date.")
                self._set_trouble(repr(error))
            assert this_sync
            this_sync.set()
            with suppress(apsw.Error):  # The next sync hits the same error, and reports it.
                await self._wait_for_work()

    async def _wait_for_work(self) -> None:
        """Sleep until a request awaits a burn-log line, an entry is queued, or it is time to poll for a new claim."""
        for _ in range(POLLS_PER_REMOTE_READ if self.authority.store.remote else 1):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), POLL_SECONDS)
            if self._wake.is_set() or (not self.sync_error and entries.backlog(self._db.reader)):
                return

    async def _sync_following_move(self) -> None:
        """Sync, switching to the new location once `appliance authority move` has saved it in the settings file."""
        try:
            await self.sync()
        except Moved as moved:
            db, saved = self._db.reader, settings_file.from_file(self._data)
            if saved.get("authority") != moved.to:
                raise
            self.authority = self.authority.at(await asyncio.to_thread(open_store, moved.to))
            db.services.add(settings_file.after_move(self._data, db.settings))
            log.info("%s", moved)
            await self.sync()

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self.sync_error:
            effect = "Deletions wait for it." if self.caught_up else "Memory stays closed until it verifies."
            log.error("%s %s", trouble, effect)
        elif self.sync_error and not trouble:
            log.info("The deletion authority is verified and current.")
        self.sync_error = trouble

    async def sync(self) -> None:
        """Apply the entries that the database lacks, then ship those that the authority lacks."""
        db = self._db.reader
        self.writer_id = self.writer_id or self._data.writer_id()  # `authority claim` replaces a lost one.
        while True:
            await self._apply_entries(await asyncio.to_thread(self._read, entries.last_line(db)))
            self.caught_up = True
            if self._claimed_by_another(counting_unshipped=True):
                return
            last, waiting = entries.last_line(db), entries.unshipped(db, BATCH_ENTRIES)
            segment = await asyncio.to_thread(self.authority.append, last, waiting) if waiting else []
            if waiting and not segment:
                continue
            await asyncio.to_thread(self.authority.advance_head, segment[-1].line if segment else last)
            await self._apply_entries(segment)
            if len(waiting) < BATCH_ENTRIES:
                return

    def _read(self, known: BurnLine) -> list[Shipped]:
        """Fetch the entries after `known`. Verify the whole journal daily, to find damage before a restore does."""
        if self.caught_up and time.monotonic() < self._audit_at:
            return self.authority.read_new(known, self._verified)
        new_entries = self.authority.read_all(known, self._verified)
        self._verified.save()
        self._audit_at = time.monotonic() + AUDIT_SECONDS
        return new_entries

    async def _apply_entries(self, new_entries: list[Shipped]) -> None:
        for start in range(0, len(new_entries), BATCH_ENTRIES):
            await self._db.write(_merge, new_entries[start : start + BATCH_ENTRIES])
        was_superseded, self.superseded = self.superseded, self._claimed_by_another()
        if self.superseded and not was_superseded:
            log.warning("Another copy holds the journal. Until this one claims it, signed requests are refused.")

    def _claimed_by_another(self, *, counting_unshipped: bool = False) -> bool:
        return entries.claimant(self._db.reader, counting_unshipped=counting_unshipped) not in (None, self.writer_id)


def _merge(tx: Transaction, new_entries: list[Shipped]) -> None:
    """Apply the authority's entries to the database, and record their burn-log lines.

    Entries are matched by id, so one that this database shipped before a crash or a lost response is not applied twice.
    """
    for line, entry in new_entries:
        if not entries.mark_shipped(tx, entry.id, line):
            tx.services[Erasers].apply_shipped(tx, entry)
            entries.mark_shipped(tx, entry.id, line)
