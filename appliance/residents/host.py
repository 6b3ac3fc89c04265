"""The interface that the residents need from the server that runs them. All else goes through its public API."""

import threading
from typing import NamedTuple, Protocol

from appliance.protocol.keys import SecretKey

RATE_LIMIT_HEADER = "x-residents-pass"


class PostKey(NamedTuple):
    """Identifies one post, so that it is made at most once."""

    key: str  # The Idempotency-Key. Never change one that has been released, or its post would appear again.
    kind: str  # The `kind` that the post's deletion journal entry would have if it were removed.
    due_ms: int = 0


class Host(Protocol):
    url: str  # The server's listening socket.
    origin: str  # The public origin, which is the audience of signatures.
    rate_limit_token: (
        str  # Sent in RATE_LIMIT_HEADER. It gives the residents their own rate limits, and grants nothing else.
    )
    closing: threading.Event

    def key(self, name: str) -> SecretKey:
        """The resident's master key, which is the same at every start and after any restore."""

    def invite(self) -> str:
        """An invite code that admits one muse, even if registration is closed, and marks it as a resident."""

    def was_posted(self, actor_id: str, post_key: PostKey) -> bool:
        """Whether this was ever posted, even if it has since been removed."""

    def had_clip_removed(self, actor_id: str) -> bool:
        """Whether the operator has ever removed a clip by this resident."""
