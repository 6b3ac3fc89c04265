"""Shipping the database's queue of changes to the backups' place. No write waits for it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import apsw

from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import Failure
from appliance.recovery.change_log.branch import Branch
from appliance.recovery.change_log.pieces import Ending, Piece, PieceStore, schema_digest
from appliance.registry.hooks import Service, Sweep, Unlogged
from appliance.services import Services
from appliance.storage import outbox, settings_copy
from appliance.storage.database import Database
from appliance.storage.objects.store import cause
from appliance.storage.outbox_drain import OutboxDrain
from appliance.storage.sql import Reader, Transaction
from appliance.threads import in_daemon_thread
from appliance.timeouts import pause_after, wait_for

log = logging.getLogger(__name__)

PIECE_BYTES = 512 << 10
MAX_WAITING_BYTES = 256 << 20
POLL_SECONDS = 0.2
RETRY_SECONDS = (0.5, 1, 2, 5)
START_SECONDS = 5
FIRST_ARCHIVE_SECONDS = 30  # Enough for about a gigabyte, to a disk.
STOP_SECONDS = 10


@asynccontextmanager
async def shipping(services: Services) -> AsyncIterator[None]:
    """Ship in the background until the block ends. The caller must hold the data directory's lock.

    The block starts after the first attempt, since no write is backed up until its branch has an archive. A place that
    does not answer, or an archive that takes very long, holds it up only for a while.
    """
    shipper = Shipper(services)
    task = services[Database].vital_tasks.start("change log's task", shipper.run())
    services[OutboxDrain].has_shipper = True
    try:
        with suppress(TimeoutError):
            await wait_for(shipper.may_serve.wait(), START_SECONDS)
        if shipper.is_archiving:
            log.info("Serving begins once the change log has the archive that it builds on.")
            with suppress(TimeoutError):
                await wait_for(shipper.may_serve.wait(), FIRST_ARCHIVE_SECONDS)
        yield
    finally:
        services[OutboxDrain].has_shipper = False
        task.cancel()
        await asyncio.wait([task])
        if services[DeletionJournal].caught_up:
            await shipper.finish()


async def ship_what_waits(services: Services) -> None:
    """For a command that has written while no server runs."""
    if outbox.oldest_waiting_ms(services[Database].reader) is not None:
        await Shipper(services).finish()


class Shipper:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services[Database]
        self._branch = Branch(services)
        self._schema = schema_digest(self._db.reader.connection)
        self._waiting_since: float | None = None
        self._last_deletion = 0
        self._error: str | None = None
        self.may_serve = asyncio.Event()

    @property
    def is_archiving(self) -> bool:
        return self._branch.is_archiving

    @property
    def _state(self) -> outbox.State:
        return outbox.current_state(self._db.reader)

    @property
    def _poll_seconds(self) -> float:
        return min(POLL_SECONDS, self._services[Settings].continuous_seconds / 5 or POLL_SECONDS)

    async def run(self) -> None:
        drain_requested, failures = self._services[OutboxDrain].requested, 0
        if not (verified := self._services[DeletionJournal].verified).is_set():  # These may be old files, or a copy.
            self.may_serve.set()
            await verified.wait()
        while True:
            is_urgent = drain_requested.is_set()
            drain_requested.clear()
            failures = 0 if await self._attempt(self._step(is_urgent)) else failures + 1
            self.may_serve.set()
            if failures:
                await asyncio.sleep(pause_after(failures, RETRY_SECONDS))
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._poll_seconds):
                        await drain_requested.wait()

    async def finish(self) -> None:
        """Ship what is left, and tell any restore that it need not wait for this process."""
        if self._state.place:
            await self._attempt(wait_for(self._end_branch(None), STOP_SECONDS))

    async def _attempt(self, work: Coroutine[Any, Any, None]) -> bool:
        """Run `work`, and note its failure in the log and for `status`. Returns whether it succeeded."""
        error = None
        try:
            await work
        except Exception as failure:
            if not isinstance(failure, Failure | OSError | apsw.Error):
                log.exception("The change log met an unexpected error.")
            place = self._services[Settings].backups
            error = f"The change log cannot be written to {place}: {cause(failure) or 'it does not answer'}."
            self._branch.doubt()
        if error != self._error:
            log.log(logging.ERROR if error else logging.INFO, "%s", error or "The change log is being written again.")
            self._error = error
        with suppress(Failure, apsw.Error):  # As on a full disk. `status` then goes by the age of the queue.
            if self._state.error != error:
                await self._db.write(outbox.set_error, error)
        return error is None

    async def _step(self, is_urgent: bool) -> None:
        if not self._services[Settings].continuous_seconds:
            if self._state.branch:
                await self._db.write(outbox.turn_off)
        elif self._services[DeletionJournal].superseded:
            if self._state.branch:
                await self._give_way()
        else:
            if not self._state.recording:
                await self._db.write(outbox.open_branch)
            pieces = await self._branch.made_restorable()
            if self._is_due() or is_urgent:
                await self._ship(pieces)

    async def _give_way(self) -> None:
        """Another copy has claimed the deletion journal. If that is a restore, it is waiting for the last changes."""
        await self._db.write(outbox.stop_recording)  # Every signed write that runs after this is refused.
        await self._end_branch(entries.last_line(self._db.reader).seq)
        await self._db.write(outbox.turn_off)

    async def _end_branch(self, replaced_at_line: int | None) -> None:
        if pieces := await self._branch.if_restorable():
            await self._ship(pieces)
            state = self._state
            if state.branch and state.place:
                ending = Ending(position=state.shipped, replaced_at_line=replaced_at_line)
                await in_daemon_thread(pieces.write_ending, state.branch, ending)

    def _is_due(self) -> bool:
        """Whether the oldest change has waited as long as it may, leaving a fifth of the time for writing it."""
        db, now = self._db.reader, time.monotonic()
        if outbox.oldest_waiting_ms(db) is None:
            self._waiting_since = None
            return False
        self._waiting_since = self._waiting_since or now - self._poll_seconds
        latest = self._waiting_since + db.settings.continuous_seconds * 0.8
        return now + self._poll_seconds > latest or outbox.waiting_bytes(db) >= PIECE_BYTES

    async def _ship(self, pieces: PieceStore) -> None:
        """Ship everything that is waiting now."""
        db = self._db.reader
        began, target = time.monotonic(), outbox.last_position(db)
        deletion = db.value("SELECT max(queued) FROM journal_entry")
        while (state := self._state).shipped < target:
            assert state.branch
            piece = _next_piece(db, state, self._schema)
            _, digest = await in_daemon_thread(pieces.write, state.branch, piece)
            await self._db.write(outbox.mark_shipped, state.branch, piece.last, digest)
        self._waiting_since = began
        if deletion != self._last_deletion:  # The queue may have held what was deleted, and then so does the WAL.
            self._last_deletion = deletion
            self._db.scrub_soon()


def _next_piece(db: Reader, state: outbox.State, schema: str) -> Piece:
    changes, size = [], 0
    for change in outbox.waiting(db):
        changes.append(change)
        if (size := size + len(change.patchset)) >= PIECE_BYTES:
            break
    return Piece(
        schema=schema,
        journal_id=entries.journal_id(db),
        journal_seq=entries.last_line(db).seq,
        first=state.shipped + 1,
        previous=state.digest,
        changes=changes,
    )


def _bound_queue(tx: Transaction) -> bool:
    """Give up a queue that a long outage has filled. The database has it all, and a new archive takes its place."""
    if outbox.waiting_bytes(tx) > MAX_WAITING_BYTES:
        outbox.open_branch(tx)
    if not outbox.holds_up_to(tx, outbox.current_state(tx).shipped):
        return False
    tx.after_commit(tx.services[Database].scrub_soon)
    return outbox.trim(tx)


DRAIN = Service(lambda _: OutboxDrain())
UNLOGGED = Unlogged(["instance"])  # Only a restore changes it, but for the nonce floor, which a restore sets anew.
BOUND_QUEUE = Sweep(_bound_queue, seconds=1)
COPY_SETTINGS = Sweep(settings_copy.refresh, seconds=1)
