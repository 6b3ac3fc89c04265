"""Keeping the database's branch of the change log restorable: it needs an archive, and no gap after that."""

import asyncio
import logging
import time

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import Failure
from appliance.recovery.backups import jobs
from appliance.recovery.backups.backup import back_up
from appliance.recovery.change_log import merging
from appliance.recovery.change_log.pieces import BadPiece, PieceStore
from appliance.recovery.change_log.survey import Survey, Verdict, judge, survey
from appliance.registry.feature import Registry
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring
from appliance.storage.objects.store import cause
from appliance.threads import in_daemon_thread
from appliance.timeouts import pause_after

log = logging.getLogger(__name__)

IN_PROCESS_BYTES = 8 << 20  # A database up to this size is archived with no child process.
SURVEY_SECONDS = 300  # While changes are being shipped.
IDLE_SURVEY_SECONDS = 3600
ARCHIVE_RETRY_SECONDS = (2, 5, 15, 60, 300, 900)  # An attempt can cost a whole snapshot.


class Branch:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services[Database]
        self._data = services[DataDir]
        self._key = services[Keyring].recovery
        self._pieces: PieceStore | None = None  # Set while the last survey found that the branch can go on.
        self._surveyed_at = 0.0
        self._surveyed_position = 0
        self._merging: asyncio.Task[None] | None = None
        self._archive_failure: Failure | None = None
        self._archive_failures = 0
        self._archive_retry_at = 0.0
        self.is_archiving = False

    @property
    def _settings(self) -> Settings:
        return self._services[Settings]  # `offsite` replaces them while the server runs.

    def doubt(self) -> None:
        """After a failure: survey the place before writing there again."""
        self._pieces = None

    async def if_restorable(self) -> PieceStore | None:
        """Where to ship, unless the branch would need a new archive first."""
        if not self._is_confirmed():
            await self._survey()
        return self._pieces

    async def made_restorable(self) -> PieceStore:
        """Where to ship, once an archive has been made if the branch needs one."""
        if self._is_confirmed() and not self._is_survey_due():
            assert self._pieces
            return self._pieces
        verdict, found = await self._survey()
        if verdict is not Verdict.CONTINUE:
            await self._db.write(outbox.await_archive)
            await self._require_current()
            if verdict is Verdict.DIVERGED:
                log.warning("The change log is ahead of this database. `appliance restore --at` reaches those changes.")
                await self._db.write(outbox.open_branch)
            found = await self._archive_with_backoff()
        assert self._pieces
        if not self._is_merging():
            self._merging = asyncio.create_task(_merge(self._pieces, found))
        return self._pieces

    def _is_confirmed(self) -> bool:
        return bool(self._pieces) and outbox.current_state(self._db.reader).place == self._settings.backups

    def _is_survey_due(self) -> bool:
        """Not during a merge, when a listing can show a gap that is not there."""
        is_idle = outbox.current_state(self._db.reader).shipped == self._surveyed_position
        elapsed = time.monotonic() - self._surveyed_at
        return elapsed > (IDLE_SURVEY_SECONDS if is_idle else SURVEY_SECONDS) and not self._is_merging()

    def _is_merging(self) -> bool:
        return self._merging is not None and not self._merging.done()

    async def _survey(self) -> tuple[Verdict, Survey]:
        self._pieces, place, state = None, self._settings.backups, outbox.current_state(self._db.reader)
        found = await in_daemon_thread(
            lambda: survey(place, self._key, self._data, may_be_missing=state.place != place)
        )
        verdict = await self._db.read_in_thread(judge, found)
        if verdict is Verdict.CONTINUE:
            assert state.branch
            self._pieces = await in_daemon_thread(self._resume, place, state.branch)
            await self._db.write(outbox.confirm_place, state.branch, place)
            self._surveyed_at, self._surveyed_position = time.monotonic(), state.shipped
            self._archive_failure, self._archive_failures = None, 0
        return verdict, found

    def _resume(self, place: str, branch: str) -> PieceStore:
        """Remove the ending that the last shutdown left, so that a restore waits for this server again."""
        pieces = PieceStore(place, self._key)
        pieces.store.prepare()
        pieces.store.sweep()
        if pieces.store.read(ending := pieces.ending_name(branch)) is not None:
            pieces.store.delete(ending)
        return pieces

    async def _require_current(self) -> None:
        """A copy that may have been replaced without knowing it must not make the archive that a restore follows."""
        journal = self._services[DeletionJournal]
        await journal.looks.require_recent()
        if journal.sync_error or journal.superseded:
            raise Failure("it needs a new archive, which waits for the deletion authority")

    async def _archive_with_backoff(self) -> Survey:
        if self._archive_failure and time.monotonic() < self._archive_retry_at:
            raise self._archive_failure
        try:
            self.is_archiving = True
            await self._archive()
            verdict, found = await self._survey()
            if verdict is not Verdict.CONTINUE:
                raise Failure("another copy of this instance is backing up there too")
        except Failure as failure:
            self._archive_failures += 1
            pause = pause_after(self._archive_failures, ARCHIVE_RETRY_SECONDS)
            self._archive_failure, self._archive_retry_at = failure, time.monotonic() + pause
            raise
        finally:
            self.is_archiving = False
        return found

    async def _archive(self) -> None:
        data, connection = self._data, self._db.reader.connection
        if connection.pragma("page_count") * connection.pragma("page_size") <= IN_PROCESS_BYTES:
            await in_daemon_thread(back_up, data, self._settings, self._services[Registry].snapshot_trims)
            return
        if complaint := await jobs.run_command("backup", data, self._settings):
            raise Failure(complaint)


async def _merge(pieces: PieceStore, found: Survey) -> None:
    try:
        await in_daemon_thread(merging.merge_past_hours, pieces, found.pieces)
    except (BadPiece, OSError) as error:
        log.warning("The change log's older pieces could not be merged: %s.", cause(error))
