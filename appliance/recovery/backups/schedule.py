"""The background worker that runs backups and drills, and expires archives, on a schedule."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms, to_ms
from appliance.protocol.errors import ArchiveUnreadable, Failure
from appliance.recovery.archives.inventory import Inventory, inventory_of
from appliance.recovery.backups import jobs, room
from appliance.recovery.backups.expiry import Upkeep
from appliance.recovery.backups.history import Job, Outcome, Run
from appliance.recovery.backups.jobs import Jobs
from appliance.recovery.restores import plan
from appliance.recovery.rot import rereading
from appliance.registry.hooks import Worker
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring
from appliance.storage.objects.store import cause
from appliance.storage.sql import Reader
from appliance.threads import in_daemon_thread

log = logging.getLogger(__name__)

FIRST_RUN_MS = 15 * MINUTE_MS
SHORT_OF_ROOM_MS = 5 * MINUTE_MS  # Between two rounds of upkeep, while the backups' disk is short of room.
TRIES_PER_INTERVAL = 24  # A failed job is retried after its interval divided by this.


def intervals_ms(settings: Settings) -> dict[Job, float]:
    """The interval of each job that is enabled."""
    every: dict[Job, float] = {"backup": settings.backup_hours * HOUR_MS, "drill": settings.drill_days * DAY_MS}
    return {job: interval for job, interval in every.items() if interval}


def _with_renewal(settings: Settings) -> dict[Job, float]:
    """A change log can expire only once a later archive holds it, so it gets one whatever `backup_hours` says."""
    intervals = intervals_ms(settings)
    if settings.continuous_seconds and "backup" not in intervals:
        return {"backup": settings.backup_days * DAY_MS / 2, **intervals}
    return intervals


def created_or_restored_ms(db: Reader) -> int:
    """When this data directory was created or restored."""
    return to_ms(datetime.fromisoformat(db.value("SELECT coalesce(restored_at, created_at) FROM instance")))


def due_ms(last: Run | None, interval_ms: float, since_ms: int) -> float:
    """When a job is next due. `since_ms` is when the data directory was created or restored."""
    if last is None:
        return since_ms + min(interval_ms, FIRST_RUN_MS)
    if last.started_ms > now_ms():  # The clock has been set back; waiting for it to catch up could take years.
        return 0
    # A backup that found the database damaged has still made its archive, and another would find the same.
    is_done = last.ok or (last.job == "backup" and last.archive)
    return last.started_ms + (interval_ms if is_done else interval_ms / TRIES_PER_INTERVAL)


class _Schedule:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._jobs = services[Jobs]
        self._last: dict[Job, Run] = {}  # Each job's last run, in case the history cannot be written.
        self._data = services[DataDir]
        self._last_upkeep_ms = 0
        self._rereading = rereading.Pace()

    async def run_due_jobs(self) -> None:
        if self._services[DeletionJournal].superseded:  # Its data is out of date.
            return
        since_ms = created_or_restored_ms(self._services[Database].reader)
        for job, interval in _with_renewal(self._services[Settings]).items():
            outcomes = await self._jobs.outcomes()
            if job == "drill" and not outcomes["backup"].last_success:
                continue
            known: list[Run | None] = [run for run in (outcomes[job].last, self._last.get(job)) if run]
            if not self._jobs.running and all(due_ms(last, interval, since_ms) <= now_ms() for last in known or [None]):
                run = self._last[job] = await self._jobs.start(job, scheduled=True)
                if run.ok:
                    await _send_heartbeat(self._services[Settings].heartbeat_url)
        try:
            if not self._jobs.running and await self._is_upkeep_due():
                self._last_upkeep_ms = now_ms()
                await self._keep_up()
        except (Failure, OSError) as error:
            place = self._services[Settings].backups
            log.error("Expired archives could not be removed from %s: %s.", place, cause(error))
        await self._look_for_rot()

    async def _look_for_rot(self) -> None:
        """The next round mends it with a new archive. That leaves the time for an alert, since the disk is failing."""
        place, key = self._services[Settings].backups, self._services[Keyring].recovery
        if not self._jobs.running and self._rereading.is_due(place):
            with suppress(Failure, OSError), self._rereading.reading():  # The monitor reports a place that fails.
                if await in_daemon_thread(rereading.finds_damage, place, key, self._data):
                    self._last_upkeep_ms = 0

    async def _is_upkeep_due(self) -> bool:
        since_ms, place = abs(now_ms() - self._last_upkeep_ms), self._services[Settings].backups
        if since_ms > HOUR_MS:
            return True
        with suppress(OSError):  # The hourly round reports a disk that does not answer.
            return since_ms > SHORT_OF_ROOM_MS and (await in_daemon_thread(room.shortage, self._data, place)).wanted > 0
        return False

    async def _keep_up(self) -> None:
        settings, key = self._services[Settings], self._services[Keyring].recovery
        if not (verified := last_archive((await self._jobs.outcomes())["backup"])):
            return
        inventory = await in_daemon_thread(inventory_of, settings.backups, key)
        upkeep = await in_daemon_thread(Upkeep, inventory, self._data, settings, verified)
        if upkeep.roll():  # That is as much work as a backup, so it gets a process too.
            if complaint := await jobs.run_command("backup --upkeep-only", self._data, settings):
                raise Failure(complaint)
            return
        removed = await in_daemon_thread(upkeep.remove)
        for sentence in removed.sentences():
            log.log(logging.WARNING if removed.given_up else logging.INFO, "%s", sentence)
        branch = outbox.current_state(self._services[Database].reader).branch
        is_needed = await in_daemon_thread(_needs_archive, inventory, branch, self._data) if branch else False
        if is_needed and not self._jobs.running:
            self._last["backup"] = await self._jobs.start("backup", scheduled=True)


def last_archive(backups: Outcome) -> str | None:
    """The archive that was last made and read back, whatever was found in its database."""
    return next((run.archive for run in (backups.last, backups.last_success) if run and run.archive), None)


def _needs_archive(inventory: Inventory, branch: str, data: DataDir) -> bool:
    """Whether a backup ahead of its time would mend the place, give the branch a second archive, or make room."""
    newest = inventory.archives[-1] if inventory.archives else None
    if not newest or abs(now_ms() - newest.as_of_ms) < FIRST_RUN_MS:
        return False
    if inventory.is_readable(newest) and not inventory.is_sound(newest):  # The next would be no better.
        return False
    try:
        restore = plan.forecast(inventory)
    except ArchiveUnreadable:
        return True
    if room.is_shortened(data) or room.shortage(data, inventory.place).wanted:
        return sum(piece.size for piece in restore.pieces) > newest.stored.size
    sound = [one.log_position for one in inventory.archives if inventory.is_sound(one)]
    return bool(restore.passed_over) or sum(1 for start in sound if start and start.branch == branch) < 2


async def _send_heartbeat(url: str) -> None:
    """Request the operator's heartbeat URL, if there is one. It may hold a secret, so it is never logged."""
    if url:
        import httpx

        try:
            (await asyncio.to_thread(httpx.get, url, timeout=10, follow_redirects=True)).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            log.warning("The call to heartbeat_url failed (%s).", type(error).__name__)


async def _run_schedule(services: Services) -> None:
    schedule = _Schedule(services)
    tick = max(0.25, min([MINUTE_MS, *intervals_ms(services[Settings]).values()]) / 1000)
    while True:
        await asyncio.sleep(tick)
        await schedule.run_due_jobs()


SCHEDULE = Worker(_run_schedule)
