"""A bound on large bodies held at once. A signature covers the body, so each is read before its sender is known."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem

UPLOADS_BUSY = Problem(503, "uploads_busy", "Too many large bodies are arriving at once. Wait for Retry-After.")

IN_ALL = 256 << 20
PER_ADDRESS = 64 << 20


class Uploads:
    def __init__(self) -> None:
        self._held: Counter[str] = Counter()

    @contextmanager
    def room_for(self, size: int, address: str) -> Iterator[None]:
        if self._held[address] + size > PER_ADDRESS or self._held.total() + size > IN_ALL:
            raise UPLOADS_BUSY(retry_after=2)
        self._held[address] += size
        try:
            yield
        finally:
            self._held -= Counter({address: size})
