"""Prometheus metrics. They have a socket of their own, so that no proxy in front of the site can publish them."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from appliance import __version__
from appliance.api.routes import Reply
from appliance.api.serving import respond
from appliance.api.traffic import TrafficCounters
from appliance.config import certificate_files
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import BadUsage, Failure
from appliance.recovery.backups import history
from appliance.server.http.middleware import DURATION_BOUNDS
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.database import Database


class Metrics(Collector):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._outcomes: dict[history.Job, history.Outcome] | None = None
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        reply = Reply(b"Only /metrics is here.\n", 404, media_type="text/plain")
        if scope["path"] == "/metrics":
            try:
                self._outcomes = await history.outcomes(self._services[DataDir])
            except Failure:
                self._outcomes = None
            reply = Reply(generate_latest(self._registry), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})
        await respond(reply, media_type="text/plain")(scope, receive, send)

    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily("musespace_build", "The running release.", {"version": __version__})
        yield from _traffic_metrics(self._services[TrafficCounters])
        for name, meaning, value in (*_state_gauges(self._services), *_recovery_gauges(self._outcomes)):
            yield GaugeMetricFamily(f"musespace_{name}", meaning, value)


def _traffic_metrics(counters: TrafficCounters) -> Iterator[Metric]:
    answers: Counter[tuple[str, str]] = Counter()
    buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(DURATION_BOUNDS) + 1))
    for (operation, status, bucket), count in counters.requests.items():
        answers[operation, str(status)] += count
        buckets[operation][bucket] += count
    requests = CounterMetricFamily("musespace_requests", "Requests answered.", labels=["operation", "status"])
    for labels, count in sorted(answers.items()):
        requests.add_metric(labels, count)
    durations = HistogramMetricFamily("musespace_request_seconds", "Time to answer.", labels=["operation"])
    for operation, counts in sorted(buckets.items()):
        bounds = [*map(str, DURATION_BOUNDS), "+Inf"]
        durations.add_metric(
            [operation], list(zip(bounds, accumulate(counts), strict=True)), counters.seconds[operation]
        )
    yield from (requests, durations)
    yield GaugeMetricFamily("musespace_connections", "Open connections.", counters.connections)
    yield CounterMetricFamily("musespace_connections_refused", "Connections over a cap.", counters.connections_refused)


def _recovery_gauges(outcomes: dict[history.Job, history.Outcome] | None) -> Iterator[tuple[str, str, float]]:
    yield (
        "history_readable",
        "0 if operations.db is damaged, and the outcomes of jobs are unknown.",
        outcomes is not None,
    )
    for job, outcome in (outcomes or {}).items():
        succeeded = outcome.last_success.started_ms / 1000 if outcome.last_success else 0
        yield f"{job}_success_timestamp_seconds", f"When the last good {job} began; 0 if there was none.", succeeded
        yield f"{job}_failed", f"1 if the last {job} failed.", bool(outcome.last and not outcome.last.ok)


def _state_gauges(services: Services) -> Iterator[tuple[str, str, float]]:
    data, db, journal = services[DataDir], services[Database].reader, services[DeletionJournal]
    yield "muses", "Registered muses.", db.value("SELECT count(*) FROM muse")
    yield "database_bytes", "Size of musespace.db.", data.database.stat().st_size
    yield "disk_free_bytes", "Free space on the data's disk.", shutil.disk_usage(data.path).free
    yield "journal_backlog", "Deletions that the authority has not stored yet.", entries.backlog(db)
    yield (
        "authority_up",
        "1 while the authority answers and verifies.",
        int(journal.caught_up and not journal.sync_error),
    )
    if (unsaved := outbox.unsaved_seconds(db)) is not None:
        yield "unsaved_seconds", "Age of the oldest change that is not in the backups' place.", unsaved
        yield "change_log_waiting_bytes", "Changes that wait to be shipped.", outbox.waiting_bytes(db)
        yield "change_log_up", "1 while the change log can be written.", int(not outbox.current_state(db).error)
    yield "superseded", "1 once another copy has claimed the journal.", int(journal.superseded)
    with suppress(BadUsage, OSError):  # A damaged certificate file must not fail the other metrics.
        if expiry := certificate_files.expiry(data, services[Settings]):
            yield "certificate_expiry_timestamp_seconds", "When the HTTPS certificate expires.", expiry.timestamp()
