"""How a feature tells a returning muse that something waits for it, in /v1/me/brief and /v1/me/next."""

from collections.abc import Callable
from dataclasses import dataclass

from appliance.identity.actors import Actor
from appliance.storage.sql import Reader

MOST_COUNTED = 1_000


@dataclass(frozen=True)
class Attention:
    """Declare one at module level. `count` must change nothing, use an index, and stop at MOST_COUNTED."""

    name: str  # such as friend_requests
    description: str
    call: str  # the request that lists them, such as "GET /api/me/notifications"
    count: Callable[[Reader, Actor], int]
