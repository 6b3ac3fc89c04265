"""ASGI middleware around every request: the address's rate limit, the look at the claim, counters and the log."""

import logging
from bisect import bisect_left
from time import perf_counter
from typing import Any

from litestar.types import ASGIApp

from appliance.api.rates import Rates
from appliance.api.traffic import TrafficCounters
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import ApiError
from appliance.server.http.addresses import Addresses
from appliance.server.http.app import error_response
from appliance.services import Services
from appliance.storage.clock import elapsed_seconds

log = logging.getLogger(__name__)

DURATION_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        self._rates, self._addresses, self._counters = services[Rates], services[Addresses], services[TrafficCounters]
        self._access_log = services[Settings].access_log
        self._journal = services[DeletionJournal]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        started, status, is_withheld = perf_counter(), 0, False
        address = scope["address"] = self._addresses.of(scope)
        looks, began_at = self._journal.looks, elapsed_seconds()

        async def send_with_headers(message: Any) -> None:
            nonlocal status, is_withheld
            if not status:
                status = message["status"]
                # The process may have been frozen with this request in hand, and replaced meanwhile.
                is_late = status < 400 and elapsed_seconds() - began_at > looks.lease.lasts
                if is_late and (refusal := await self._refusal_of_late_answer(scope)):
                    status, is_withheld = refusal.status, True
                    await error_response(self._services, scope, refusal)(scope, receive, send)
                if rate := scope.get("rate"):
                    message["headers"] = [*message["headers"], *rate[0].headers(rate[1])]
            if not is_withheld:
                await send(message)

        app: Any = self._app
        try:
            if self._rates.enabled:
                self._rates.address.charge(address, scope)
            if began_at > looks.renew_at and self._needs_look(scope):
                await looks.require_recent()
        except ApiError as refusal:
            app = error_response(self._services, scope, refusal)
        await app(scope, receive, send_with_headers)

        # Record the operation's name and never the path, which can hold private values.
        operation, seconds = scope.get("operation", "unrouted"), perf_counter() - started
        self._counters.requests[operation, status, bisect_left(DURATION_BOUNDS, seconds)] += 1
        self._counters.seconds[operation] += seconds
        if self._access_log:
            fields = {"operation": operation, "status": status, "ms": round(seconds * 1000, 1), "address": address}
            log.info("request", extra={"fields": {"method": scope["method"], **fields}})

    def _needs_look(self, scope: Any) -> bool:
        """Pages and health checks do not, so that neither a crawler nor a monitor keeps a server from being idle."""
        acts = scope["method"] not in ("GET", "HEAD") or b"musespace-signature" in dict(scope["headers"])
        return acts and self._journal.caught_up

    async def _refusal_of_late_answer(self, scope: Any) -> ApiError | None:
        try:
            if self._needs_look(scope) and not scope["path"].startswith("/admin"):
                await self._journal.looks.require_recent()
                self._journal.require_writer()
        except ApiError as refusal:
            return refusal
        return None
