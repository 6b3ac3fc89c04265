"""A running server's own status, for its page and its alerts. Asking for it makes no request to a store."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.monitoring import nudges, survey
from appliance.monitoring.checks import ServerState, status_of
from appliance.monitoring.status import Status
from appliance.monitoring.survey import AuthorityLook, BackupsLook, Look, Surveyor
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.database import Database
from appliance.storage.oldest_archive import OldestArchive
from appliance.threads import in_daemon_thread
from appliance.timeouts import wait_for

L = TypeVar("L", bound=Look)

POLL_SECONDS = 1
FIRST_RETRY_SECONDS = 2  # After a look that found a fault. It doubles, up to the usual interval.
PAGE_WAIT_SECONDS = 0.25


class Monitor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._data = services[DataDir]
        self._surveyor = Surveyor(self._data, rereads_at_once=False)  # A start is busy with the journal itself.
        self._checking: asyncio.Task[Status] | None = None
        self._last: Status | None = None
        self.backups: BackupsLook | None = None  # None until the first look ends.
        self.authority: AuthorityLook | None = None

    async def check(self) -> Status:
        """Run the checks in a thread. Callers that overlap share one run."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._run_checks())
        return await asyncio.shield(self._checking)

    async def check_promptly(self) -> Status:
        """Like `check`, but settles for the last result if that is slow, as with a share that does not answer."""
        try:
            return await wait_for(self.check(), PAGE_WAIT_SECONDS if self._last else None)
        except TimeoutError:
            assert self._last
            return self._last

    async def _run_checks(self) -> Status:
        journal = self._services[DeletionJournal]
        error = journal.sync_error or (None if journal.caught_up else "The deletion authority has not answered yet.")
        server = ServerState(self._services[Settings], error, self.backups, self.authority)
        self._last = await in_daemon_thread(partial(status_of, self._data, server=server))
        return self._last

    async def keep_watching_backups(self) -> None:
        def signs() -> object:
            state = outbox.current_state(self._services[Database].reader)
            return self._services[Settings].backups, state.branch, state.place, not state.error

        def keep(look: BackupsLook) -> bool:
            self.backups = look
            if look.archives is not None:
                self._services[OldestArchive].made_ms = look.oldest_ms
            return bool(look.outlook.works)

        await self._keep_looking(self._surveyor.look_at_backups, signs, keep)

    async def keep_watching_authority(self) -> None:
        def signs() -> object:
            journal = self._services[DeletionJournal]
            return self._services[Settings].authority, journal.sync_error, journal.superseded

        def keep(look: AuthorityLook) -> bool:
            self.authority = look
            return not look.error

        await self._keep_looking(self._surveyor.look_at_authority, signs, keep)

    async def _keep_looking(
        self, look_at: Callable[[Settings], L], own_signs: Callable[[], object], keep: Callable[[L], bool]
    ) -> None:
        """Look at the start, whenever there is a sign of change, and at the place's interval.

        `keep` takes each look, and says whether all was well.
        """

        def signs() -> object:
            """Every backup and drill is recorded in the history, whichever process runs it."""
            history = self._data.operations
            return own_signs(), history.exists() and history.stat().st_mtime_ns, nudges.latest(self._data, "survey")

        retry_seconds: float = FIRST_RETRY_SECONDS
        while True:
            before = signs()
            look = await in_daemon_thread(look_at, self._services[Settings])
            usual = survey.interval_seconds(look.place)
            if keep(look):
                wait_seconds, retry_seconds = usual, FIRST_RETRY_SECONDS
            else:
                wait_seconds, retry_seconds = min(retry_seconds, usual), min(2 * retry_seconds, usual)
            await asyncio.sleep(POLL_SECONDS)
            while signs() == before and not look.is_older_than(wait_seconds):  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)
            if signs() != before:
                self._surveyor.forget_retention()
