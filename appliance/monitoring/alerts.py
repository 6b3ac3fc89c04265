"""The worker that tells `alert_url` when a problem begins and ends, and when a report arrives.

Noticing and sending are separate tasks with a bounded queue between them, so a dead address holds up nothing.
"""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress

import msgspec

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.monitoring import alert_delivery, alert_state, alert_topics, nudges, state_files
from appliance.monitoring.alert_delivery import NotSent
from appliance.monitoring.alert_state import Alert
from appliance.monitoring.alert_topics import TOPICS
from appliance.monitoring.monitor import Monitor
from appliance.monitoring.status import DeadDisk
from appliance.protocol.encoding import DAY_MS, MINUTE_MS, now_ms, rfc3339
from appliance.protocol.errors import BadUsage
from appliance.services import Services
from appliance.storage.database import Database
from appliance.threads import in_daemon_thread
from appliance.timeouts import pause_after, wait_for

log = logging.getLogger(__name__)

CHECK_SECONDS = 3
RETRY_SECONDS = (2, 10, 60, 300, 900)
MAX_WAITING = 50
MAX_AGE_MS = DAY_MS
# Any visitor can file reports, and must not use up the daily allowance that a service such as ntfy.sh gives.
MAX_REPORT_ALERTS = 6
REPORT_WINDOW_SECONDS = 3600
WHERE_THE_FIX_IS = "/admin and `appliance status` give the fix."


class Alerts:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._data = services[DataDir]
        self._state = alert_state.load(self._data)
        self._saved = b""
        self._saving = asyncio.Lock()
        self._queued = asyncio.Event()
        self._may_retry = asyncio.Event()
        self._tested = nudges.latest(self._data, "alerts")
        self._differs_since: dict[str, float] = {}  # By topic, when it stopped being as last announced.
        self._verdict_agreed_at = time.monotonic()
        self._report_alerts_at: deque[float] = deque(maxlen=MAX_REPORT_ALERTS)

    async def keep_noticing(self) -> None:
        monitor = self._services[Monitor]
        while True:
            self._notice_test()
            self._notice_reports()
            has_looked = monitor.backups and monitor.authority
            status = await monitor.check()
            present = alert_topics.topics_of(status.findings)
            if not has_looked or status.has("database", "keys", "history"):  # Nothing is then known to be over.
                present |= self._state.begun
            assert status.dead_disk
            self._notice_problems(present, status.dead_disk)
            self._notice_verdict(status.dead_disk)
            await self._save()
            await asyncio.sleep(CHECK_SECONDS)

    def _notice_test(self) -> None:
        """A test alert got through, perhaps to an address that has been corrected since the start."""
        if (tested := nudges.latest(self._data, "alerts")) != self._tested:
            self._tested, self._state.error = tested, None
            with suppress(BadUsage):
                if url := settings_file.load(self._data).alert_url:
                    self._services.add(msgspec.structs.replace(self._services[Settings], alert_url=url))
            self._may_retry.set()

    def _notice_problems(self, present: set[str], verdict: DeadDisk) -> None:
        now, begun = time.monotonic(), self._state.begun
        self._differs_since = {name: self._differs_since.get(name, now) for name in sorted(present ^ begun)}
        for name, since in list(self._differs_since.items()):
            if now - since >= TOPICS[name].steady_seconds:
                del self._differs_since[name]
                if name in present:
                    begun.add(name)
                    self._announce(f"{TOPICS[name].began} {WHERE_THE_FIX_IS}", "warning", verdict)
                else:
                    begun.remove(name)
                    self._announce(TOPICS[name].ended, "white_check_mark", verdict)

    def _notice_verdict(self, verdict: DeadDisk) -> None:
        """For a change that no other line has carried, such as a move of the backups onto the data's disk."""
        state, now = self._state, time.monotonic()
        if verdict.survives == state.survives:
            self._verdict_agreed_at = now
        elif now - self._verdict_agreed_at >= alert_topics.VERDICT_STEADY_SECONDS:
            if state.survives is None:  # The first answer is no change.
                state.survives = verdict.survives
                return
            tag = "white_check_mark" if verdict.survives == "yes" else "warning"
            self._announce("The outlook for a restore has changed.", tag, verdict)

    def _announce(self, text: str, tag: str, verdict: DeadDisk) -> None:
        self._state.survives, self._verdict_agreed_at = verdict.survives, time.monotonic()
        self._queue(f"{text} {verdict}", tag)

    def _notice_reports(self) -> None:
        db, state, now = self._services[Database].reader, self._state, time.monotonic()
        newest = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'report'") or 0
        if state.last_report is None or state.last_report > newest:  # A first run, or an older database.
            state.last_report = newest
        earlier = self._report_alerts_at
        if newest > state.last_report and (
            len(earlier) < MAX_REPORT_ALERTS or now - earlier[0] >= REPORT_WINDOW_SECONDS
        ):
            if count := db.value(
                "SELECT count(*) FROM report WHERE number > ? AND resolved_at IS NULL", state.last_report
            ):
                self._queue(alert_topics.new_reports(count), "triangular_flag_on_post")
                earlier.append(now)
            state.last_report = newest

    def _queue(self, text: str, tag: str) -> None:
        self._state.waiting = [*self._state.waiting, Alert(text, tag, now_ms())][-MAX_WAITING:]
        self._queued.set()

    async def keep_sending(self) -> None:
        state, failures = self._state, 0
        while True:
            self._queued.clear()
            self._may_retry.clear()
            state.waiting = [alert for alert in state.waiting if now_ms() - alert.at_ms < MAX_AGE_MS]
            if not state.waiting:
                await self._queued.wait()
                continue
            failures = 0 if await self._send(state.waiting[0]) else failures + 1
            await self._save()
            if failures:
                with suppress(TimeoutError):
                    await wait_for(self._may_retry.wait(), pause_after(failures, RETRY_SECONDS))

    async def _send(self, alert: Alert) -> bool:
        state = self._state
        is_late = now_ms() - alert.at_ms > MINUTE_MS
        when = f" (This was at {rfc3339(alert.at_ms)[11:16]} UTC.)" if is_late else ""
        try:
            await alert_delivery.send(self._services[Settings], alert.text + when, alert.tag)
        except NotSent as reason:
            if state.error != str(reason):
                log.warning("An alert could not be sent, and will be tried again: %s.", reason)
            state.error = str(reason)
            return False
        state.waiting, state.error = [other for other in state.waiting if other is not alert], None
        return True

    async def _save(self) -> None:
        async with self._saving:
            if (content := msgspec.json.encode(self._state, order="deterministic")) != self._saved:
                self._saved = content
                await in_daemon_thread(state_files.save, self._data.alerts, content)


async def run(services: Services) -> None:
    if not services[Settings].alert_url:
        await asyncio.Future()  # For ever: the setting is read only at the start.
    alerts = Alerts(services)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(alerts.keep_noticing())
        tasks.create_task(alerts.keep_sending())
