"""Samples of requests, storage and growth, for the page's plots. Each span keeps a fixed number, in DIR/usage.json."""

import asyncio
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from appliance.api.traffic import TrafficCounters
from appliance.config.datadir import DataDir
from appliance.monitoring import state_files
from appliance.monitoring.monitor import Monitor
from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from appliance.recovery.backups.room import database_bytes
from appliance.services import Services
from appliance.storage.database import Database
from appliance.threads import in_daemon_thread

SAMPLE_SECONDS = 60
SAMPLES_PER_SAVE = 15

# Requests that watch the server, which would make an idle one look busy.
_UNCOUNTED = ("admin_", "read_health", "read_readiness")

SpanName = Literal["day", "month", "year"]


class Span(NamedTuple):
    step_ms: int
    steps: int
    step_in_words: str


SPANS: dict[SpanName, Span] = {
    "day": Span(15 * MINUTE_MS, 96, "quarter of an hour"),
    "month": Span(6 * HOUR_MS, 120, "six hours"),
    "year": Span(7 * DAY_MS, 53, "week"),
}


class Sample(Struct, array_like=True):
    """One step of a span. Requests are totals over it, and the rest are as last seen in it."""

    step: int  # Counted from 1970.
    requests: int = 0
    failures: int = 0  # The requests that were answered with 5xx.
    muses: int = 0
    database_bytes: int = 0
    archive_bytes: int | None = None  # None if the archives could not be listed.


class _Stored(Struct):
    version: Literal[1] = 1
    spans: dict[SpanName, list[Sample]] = {}


class Usage:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._data = services[DataDir]
        self._counted = (0, 0)

    @cached_property
    def _stored(self) -> _Stored:
        return state_files.load(self._data.usage, _Stored)

    def samples(self, name: SpanName) -> list[Sample]:
        """Oldest first, ending with the present step. A step in which the server never ran has none."""
        self._sample()
        return self._stored.spans[name]

    def _sample(self) -> None:
        requests, failures = self._count_new_requests()
        muses = self._services[Database].reader.value("SELECT count(*) FROM muse")
        survey, size, at_ms = self._services[Monitor].backups, database_bytes(self._data), now_ms()
        archived = sum(one.bytes for one in survey.archives) if survey and survey.archives is not None else None
        for name, span in SPANS.items():
            step = at_ms // span.step_ms
            kept = [one for one in self._stored.spans.get(name, []) if step - span.steps < one.step <= step]
            so_far = kept.pop() if kept and kept[-1].step == step else Sample(step)
            latest = Sample(step, so_far.requests + requests, so_far.failures + failures, muses, size, archived)
            self._stored.spans[name] = [*kept, latest]

    def _count_new_requests(self) -> tuple[int, int]:
        """How many there have been since the last call, and how many of those failed."""
        requests = failures = 0
        for (operation, status, _), count in self._services[TrafficCounters].requests.items():
            if not operation.startswith(_UNCOUNTED):
                requests += count
                failures += count if status >= 500 else 0
        before, self._counted = self._counted, (requests, failures)
        return requests - before[0], failures - before[1]

    async def keep_sampling(self) -> None:
        try:
            while True:
                for _ in range(SAMPLES_PER_SAVE):
                    await asyncio.sleep(SAMPLE_SECONDS)
                    self._sample()
                await in_daemon_thread(state_files.save, self._data.usage, msgspec.json.encode(self._stored))
        finally:
            self._sample()
            state_files.save(self._data.usage, msgspec.json.encode(self._stored))
