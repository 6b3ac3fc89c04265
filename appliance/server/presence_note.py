"""Keeping the note in the authority that says that this directory is in use; see deletion/presence.py."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import apsw

from appliance.config import home
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import journal as deletion_journal
from appliance.deletion import presence
from appliance.deletion.authority import Authority
from appliance.deletion.authority_thread import AuthorityThread
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.presence import Note, Process
from appliance.protocol.errors import Failure
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.database import Database
from appliance.timeouts import wait_for

STOP_SECONDS = 5
AWAY_STOP_SECONDS = 0.5  # An authority that is already failing hardly delays the exit.


class PresenceNote:
    def __init__(self, services: Services) -> None:
        self._services, self._data, self._journal = services, services[DataDir], services[DeletionJournal]
        self._thread = AuthorityThread("presence")
        self._process = Process.serving(self._data)
        self._turn = 0
        self._written: tuple[Authority, Note] | None = None
        self._written_at = 0.0
        self._task: asyncio.Task[None] | None = None

    async def begin(self) -> None:
        """Call this once the journal has verified."""
        await self._take_turn()
        with suppress(Failure, TimeoutError):
            await wait_for(self._renew_if_due(), STOP_SECONDS)
        self._task = self._services[Database].vital_tasks.start("presence note's task", self._keep())

    async def end(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
            seconds = AWAY_STOP_SECONDS if self._journal.sync_error else STOP_SECONDS
            await self._thread.settle(seconds)  # A renewal must not land after the last word.
            await self._take_turn()
            with suppress(Failure, TimeoutError, apsw.Error):
                await wait_for(self._write(self._note(is_running=False)), seconds)

    async def _take_turn(self) -> None:
        """On a full disk the turn stays as it was, in the note too."""

        def take() -> int:
            with suppress(OSError):
                home.settle(self._data, home.turn_of(self._data) + 1)
            return home.turn_of(self._data)

        self._turn = await self._thread.run(take)

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(deletion_journal.POLL_SECONDS)
            with suppress(Failure, apsw.Error):  # The journal's own sync reports an authority that is away.
                await self._renew_if_due()

    async def _renew_if_due(self) -> None:
        authority, db = self._journal.authority, self._services[Database].reader
        # A superseded server counts as running until it has shipped its last changes.
        note = self._note(is_running=not self._journal.superseded or bool(outbox.current_state(db).branch))
        if self._written is None or (self._written[0], self._written[1].is_running) != (authority, note.is_running):
            is_due = True
        elif authority.store.remote:
            is_due = note.is_running and time.monotonic() > self._written_at + presence.RENEW_SECONDS
        else:
            is_knocked_for = await self._thread.run(presence.is_knocked_for, authority, self._journal.writer_id)
            is_due = is_knocked_for or note != self._written[1]
        if is_due:
            await self._write(note)

    def _note(self, *, is_running: bool) -> Note:
        db, settings = self._services[Database].reader, self._services[Settings]
        state = outbox.current_state(db)
        return Note(
            process=self._process,
            is_running=is_running,
            turn=self._turn,
            position=outbox.last_position(db),
            is_logging=bool(settings.continuous_seconds),
            backups=settings.backups,
            branch=state.branch if state.place else None,
            shipped=state.shipped,
        )

    async def _write(self, note: Note) -> None:
        authority = self._journal.authority
        if self._journal.writer_id:
            if not authority.store.remote:  # Nothing may be written to the disk beneath a share that is not mounted.
                await self._thread.run(authority.require_head)
            await self._thread.run(presence.write, authority, self._journal.writer_id, note)
        self._written, self._written_at = (authority, note), time.monotonic()


@asynccontextmanager
async def kept(services: Services) -> AsyncIterator[PresenceNote]:
    """Enter this before anything that writes, so that the last note has the last position."""
    note = PresenceNote(services)
    try:
        yield note
    finally:
        await note.end()
