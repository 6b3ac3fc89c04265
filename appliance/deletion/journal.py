"""Syncs the deletion journal between the database and the authority, and tracks whether this instance may serve.

Every start is treated as a restore: until the authority has been verified and its entries applied, the database may be
an old copy that holds forgotten records and revoked keys.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import apsw

from appliance.api.gate import MEMORY_CLOSED
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.home import IsCopy
from appliance.deletion import backlog, entries, rebuild_request, rebuilding
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.authority_thread import BATCH_ENTRIES, AuthorityThread
from appliance.deletion.entries import JOURNAL, Claim, Shipped
from appliance.deletion.erasers import Erasers, new_entry, newest_unshipped
from appliance.deletion.head_writer import HeadWriter
from appliance.deletion.looks import Looks
from appliance.deletion.verified import Verified
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import ArchiveUnreadable, AuthorityUnavailable, Failure, Problem
from appliance.storage import outbox
from appliance.storage.database import Database
from appliance.storage.objects.places import open_store
from appliance.storage.outbox_drain import OutboxDrain
from appliance.storage.sql import Transaction
from appliance.timeouts import wait_for

log = logging.getLogger(__name__)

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
_DROPPED = (
    "It took effect here while another copy of this server was taking over, so it will never be safe from a restore."
    " Make the change again, as a new request."
)

POLL_SECONDS = 1
# Object storage charges for each request. A server that has nothing to ship and no request to answer looks seldom.
POLLS_PER_REMOTE_READ = 5
POLLS_PER_IDLE_READ = 300
AUDIT_SECONDS = 24 * 3600
FIRST_SYNC_SECONDS = 15
REQUIRED_RECEIPT_SECONDS = 8
STOP_SECONDS = 2
CATCH_UP_PAUSE_FACTOR = 10
# Ids are random, so each commit rewrites much of their indexes. Before memory opens, few requests wait for a long one.
CATCH_UP_ENTRIES = 10_000


Admit = Callable[[], Awaitable[None]]


class DeletionJournal:
    def __init__(self, db: Database, authority: Authority, writer_id: str) -> None:
        self._db = db
        self._data = db.reader.services[DataDir]
        self._verified = Verified(self._data.verified)
        self._audit_at = 0.0
        self._thread = AuthorityThread("journal")
        self._head = HeadWriter()
        self._new_claims: set[str] = set()  # The ids of the claims that this process has queued since its last sync.
        self.authority = authority
        self.writer_id = writer_id
        self.caught_up = False  # True once the authority has been verified and its entries applied.
        self.superseded = self._claimed_by_another()  # True while another copy of the data holds the newest claim.
        self.sync_error: str | None = None  # Why the last sync failed, if it did.
        self.verified = asyncio.Event()  # Set together with `caught_up`.
        self._wake = asyncio.Event()
        self.looks = Looks(self._wake.set)
        self._admit: Admit | None = None  # Until it has succeeded.
        self._failed_catch_up: tuple[Failure, float] | None = None  # And when to try again.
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

        entry_id = await self._db.write(enqueue)
        self._new_claims.add(entry_id)
        return entry_id

    async def receipt(self, entry_id: str) -> BurnLine | None:
        """Wait briefly for an entry's burn-log line. Returns None if it is late, sooner if the authority is down."""
        return await self.line_within(entry_id, 0.25 if self.sync_error else 2)

    async def required_receipt(self, entry_id: str) -> BurnLine:
        """Wait for an entry's burn-log line, or raise 503: for a deletion that must be restore-proof before a 200."""
        if line := await self.line_within(entry_id, REQUIRED_RECEIPT_SECONDS):
            return line
        if not entries.has(self._db.reader, entry_id):  # It was dropped; see backlog.py.
            self.require_writer()
            raise AUTHORITY_UNAVAILABLE(_DROPPED, retry_after=60)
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
    async def shipping(self, admit: Admit) -> AsyncIterator[None]:
        """Sync with the authority once, then in the background. The caller must hold the data directory's lock.

        Nothing is applied or shipped until `admit` has returned. It is tried again if it fails, unless with IsCopy.
        """
        self._admit = admit
        first_sync = self._next_sync = asyncio.Event()
        task = self._db.vital_tasks.start("deletion journal's task", self._sync_forever())
        watch = self._db.vital_tasks.start("watch for pauses", self.looks.notice_pauses())
        try:
            with suppress(TimeoutError):
                await wait_for(first_sync.wait(), FIRST_SYNC_SECONDS)
            if self._db.vital_tasks.failure:
                raise self._db.vital_tasks.failure
            yield
            if not self.sync_error and (last := newest_unshipped(self._db.reader)):
                await self.line_within(last, STOP_SECONDS)
        finally:
            task.cancel()
            watch.cancel()
            await asyncio.wait([task, watch])
            await asyncio.gather(self._thread.settle(STOP_SECONDS), self._head.finish(STOP_SECONDS))

    async def _sync_forever(self) -> None:
        while True:
            this_sync, self._next_sync = self._next_sync, asyncio.Event()
            self._wake.clear()
            signs = self._signs_of_commands()
            request = rebuild_request.awaited(self._data)  # Before the sync, which shows whether it is needed.
            if request:  # The damage may be in an old segment, and need not show in its listing.
                self._audit_at, self._verified = 0.0, Verified(self._data.verified, afresh=True)
            failure = await self._try_sync()
            assert this_sync
            this_sync.set()
            if request:
                await rebuild_request.carry_out(self._data, request, partial(self._rebuild, failure))
            with suppress(apsw.Error):  # The next sync hits the same error, and reports it.
                await self._wait_for_work(signs)

    async def _try_sync(self) -> Failure | None:
        failure = None
        try:
            await self._sync_following_move()
        except IsCopy as refusal:
            self._db.vital_tasks.stop_with(refusal)
            return refusal
        except Failure as error:
            failure = error
        except Exception as error:
            log.exception("The journal could not be brought up to date.")
            failure = Failure(repr(error))
        if failure:
            self.looks.fail()
        self._new_claims.clear()
        self._set_trouble(str(failure) if failure else None)
        return failure

    async def _wait_for_work(self, signs: object) -> None:
        """Sleep until a request or a command needs the authority, an entry is queued, or it is time to poll."""
        db = self._db.reader
        for polls in range(1, (POLLS_PER_IDLE_READ if self.authority.store.remote else 1) + 1):
            with suppress(TimeoutError):
                await wait_for(self._wake.wait(), POLL_SECONDS)
            if self._wake.is_set() or (not self.sync_error and entries.backlog(db)):
                return
            # A restore waits for the changes that are still queued here, so its claim must be seen in time.
            is_busy = self.sync_error or outbox.oldest_waiting_ms(db) is not None
            if (is_busy and polls >= POLLS_PER_REMOTE_READ) or self._signs_of_commands() != signs:
                return

    def _signs_of_commands(self) -> object:
        """A move saves the settings, a rebuild leaves a request, and a claim touches `writer.home`."""
        signs = []
        for path in (self._data.settings, rebuild_request.path_in(self._data), self._data.home):
            with suppress(OSError):
                signs.append(path.stat().st_mtime_ns)
        return signs

    async def _sync_following_move(self) -> None:
        """Sync, switching to a new location once `appliance authority move` or a rebuild has committed to it."""
        if rebuild := rebuilding.unfinished(self._data):
            await self._thread.run(rebuilding.save_setting, self._data, rebuild)
            await self._switch_to(rebuild.place)
            await self._thread.run(rebuilding.finish, self._data, self.authority, rebuild)
            log.warning("The deletion authority was rebuilt at %s, to line %d.", rebuild.place, rebuild.line.seq)
        if self._admit:
            await self._try_to_admit(self._admit)
            self._admit, self.writer_id = None, self._data.writer_id()
        try:
            await self.sync()
        except Moved as moved:
            saved = settings_file.from_file(self._data).get("authority")
            if saved != moved.to or saved == str(self.authority.store):
                raise
            await self._switch_to(moved.to)
            log.info("%s", moved)
            await self.sync()

    async def _try_to_admit(self, admit: Admit) -> None:
        """Catching up from backups that are damaged can cost a whole restore, so the next try waits in proportion."""
        began = time.monotonic()
        if self._failed_catch_up and began < self._failed_catch_up[1]:
            raise self._failed_catch_up[0].with_traceback(None)
        try:
            await admit()
        except ArchiveUnreadable as failure:
            self._failed_catch_up = failure, began + (time.monotonic() - began) * CATCH_UP_PAUSE_FACTOR
            raise

    async def _switch_to(self, location: str) -> None:
        self.authority = self.authority.at(await self._thread.run(open_store, location))
        self._db.reader.services.add(settings_file.after_move(self._data, self._db.reader.settings))

    async def _rebuild(self, sync_failure: Failure | None, place: str) -> BurnLine:
        """Carry out `appliance authority rebuild`. It runs between two syncs, so that the journal stands still."""
        here = str(self.authority.store)
        if self.superseded:
            raise Failure(rebuilding.SUPERSEDED)
        if not self.caught_up:
            raise AuthorityUnavailable(rebuilding.MEMORY_CLOSED)
        if not sync_failure and place == here and (rebuilds := entries.rebuilds(self._db.reader)):
            return rebuilds[-1][0]  # The command was cut off, and is being run again.
        rebuilding.require_lost(here, sync_failure)
        line = await self._thread.run(rebuilding.write_copy, self._data, self.authority, place, self.writer_id)
        if failure := await self._try_sync():
            raise failure
        return line

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self.sync_error:
            effect = "Deletions wait for it." if self.caught_up else "The server stays closed, and keeps trying."
            log.error("%s %s", trouble, effect)
        elif self.sync_error and not trouble:
            log.info("The deletion authority is verified and current.")
        self.sync_error = trouble

    async def sync(self) -> None:
        """Apply the entries that the database lacks, then ship those that the authority lacks.

        A segment is created only straight after the last line that was applied. So an entry that another copy has
        shipped is found, by its id, before this copy could ship it too.
        """
        db = self._db.reader
        self.writer_id = self.writer_id or self._data.writer_id()  # `authority claim` replaces a lost one.
        while True:
            limit = BATCH_ENTRIES if self.caught_up else CATCH_UP_ENTRIES
            self.looks.begin(remote=self.authority.store.remote)
            async for batch in self._thread.batches(self._read(entries.last_line(db)), limit):
                await self._apply_entries(batch)
            self._note_holder()
            self.caught_up = True
            self.verified.set()
            self.looks.succeed()
            last, waiting = entries.last_line(db), entries.unshipped(db, BATCH_ENTRIES)
            if void := backlog.void_ids(db, waiting, self.writer_id, self._new_claims):
                await self._db.write(backlog.drop, void)
                continue
            if waiting:
                await db.services[OutboxDrain].lead_journal(db)
            segment = await self._thread.run(self.authority.append, last, waiting) if waiting else []
            if waiting and not segment:  # Another writer was first.
                continue
            await self._head.advance(self.authority, segment[-1].line if segment else last)
            if segment:
                await self._apply_entries(segment)
            if len(waiting) < BATCH_ENTRIES:
                return

    def _read(self, known: BurnLine) -> Iterator[Shipped]:
        """Yield the entries after `known`. Verify the whole journal daily, to find damage before a restore does."""
        if self.caught_up and time.monotonic() < self._audit_at:
            yield from self.authority.stream_new(known, self._verified)
            return
        yield from self.authority.stream(known, self._verified)
        self._verified.save()
        self._audit_at = time.monotonic() + AUDIT_SECONDS

    async def _apply_entries(self, new_entries: list[Shipped]) -> None:
        await self._db.write(self._db.reader.services[Erasers].apply_shipped, new_entries)
        self._note_holder()

    def _note_holder(self) -> None:
        was_superseded, self.superseded = self.superseded, self._claimed_by_another()
        if self.superseded and not was_superseded:
            log.warning("Another copy holds the journal. Until this one claims it, signed requests are refused.")

    def _claimed_by_another(self) -> bool:
        return entries.claimant(self._db.reader) not in (None, self.writer_id)
