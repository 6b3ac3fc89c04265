"""What a server answers before it has verified the deletion journal. Until then its files may be an old copy."""

import asyncio

from appliance.api.routes import Route
from appliance.protocol.errors import Problem

MEMORY_CLOSED = Problem(
    503,
    "memory_closed",
    "This server has not yet applied current deletions, so it serves nothing, memory included. Retry later.",
)

_ALWAYS_SERVED = ("/healthz", "/readyz", "/admin", "/static/")


def is_served_while_closed(route: Route) -> bool:
    """A revocation is taken at any time, since it can only narrow."""
    return route.path.startswith(_ALWAYS_SERVED) or (route.method, route.path) == ("DELETE", "/api/me/keys/{key_id}")


class Gate:
    def __init__(self) -> None:
        self.opened = asyncio.Event()

    def require_open(self) -> None:
        if not self.opened.is_set():
            raise MEMORY_CLOSED(retry_after=5)
