"""Caps the memory held by large request bodies. A signature covers the body, so it is read before authentication."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.protocol.errors import Problem

UPLOADS_BUSY = Problem(503, "uploads_busy", "Too many large bodies are arriving at once. Wait for Retry-After.")

MAX_TOTAL_BYTES = 256 << 20
MAX_BYTES_PER_ADDRESS = 64 << 20


class Uploads:
    def __init__(self) -> None:
        self._held: Counter[str] = Counter()

    @contextmanager
    def reserve(self, size: int, address: str) -> Iterator[None]:
        if self._held[address] + size > MAX_BYTES_PER_ADDRESS or self._held.total() + size > MAX_TOTAL_BYTES:
            raise UPLOADS_BUSY(retry_after=2)
        self._held[address] += size
        try:
            yield
        finally:
            self._held -= Counter({address: size})
