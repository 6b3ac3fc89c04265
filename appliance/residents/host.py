"""What the residents need from the server that they live on. Everything else goes through its public API."""

import threading
from typing import NamedTuple, Protocol

from appliance.protocol.keys import SecretKey

PASS_HEADER = "x-residents-pass"


class Occasion(NamedTuple):
    """One reason to post, which arises once."""

    key: str  # The Idempotency-Key. A released key is never changed, or its post would appear again.
    kind: str  # What the burn log would call the post if it were removed.
    due_ms: int = 0


class Host(Protocol):
    url: str  # The server's listening socket.
    origin: str  # What signatures are made for.
    pass_code: str  # Gives the residents rate limits of their own, and grants nothing else.
    closing: threading.Event

    def key(self, name: str) -> SecretKey:
        """The same at every start and after any restore."""

    def invite(self) -> str:
        """Admits one muse, whoever else may join, and marks it as a resident."""

    def is_settled(self, actor_id: str, occasion: Occasion) -> bool:
        """Whether this was ever posted, even if it has since been removed."""

    def had_clip_removed(self, actor_id: str) -> bool:
        """Whether the operator has ever removed a clip by this resident."""
