"""Sending large and streamed answers, with a cap on the memory that they hold while their clients read slowly."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from typing import Any

from appliance.api.budgets import Budget
from appliance.protocol.errors import ApiError, Problem

DOWNLOADS_BUSY = Problem(
    503,
    "downloads_busy",
    "Too many large answers are waiting to be read. Wait for Retry-After, and keep a change's Idempotency-Key.",
)

LARGE_BYTES = 64 << 10  # The kernel takes a smaller answer at once.
MAX_TOTAL_BYTES = 64 << 20
MAX_BYTES_PER_ADDRESS = 16 << 20


class Downloads(Budget):
    def __init__(self) -> None:
        super().__init__(DOWNLOADS_BUSY, per_caller=MAX_BYTES_PER_ADDRESS, total=MAX_TOTAL_BYTES)

    async def send(
        self,
        send: Any,
        address: str,
        status: int,
        headers: Mapping[str, str],
        body: bytes | AsyncGenerator[bytes, None],
    ) -> None:
        """Returns once the answer has gone to the network.

        A stream may refuse the request until its first chunk. A later ApiError leaves the response unfinished. That
        closes the connection, which tells the client.
        """
        if isinstance(body, bytes):
            headers, body = {**headers, "content-length": str(len(body))}, _as_stream(body)
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        async with aclosing(body) as chunks:
            chunk = await anext(chunks, b"")
            with self.reserve(len(chunk), address), suppress(ApiError):
                await send({"type": "http.response.start", "status": status, "headers": encoded})
                while chunk:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    await send({"type": "http.response.body", "more_body": True})  # Waits until that has been taken.
                    chunk = await anext(chunks, b"")
                await send({"type": "http.response.body", "body": b""})


async def _as_stream(body: bytes) -> AsyncGenerator[bytes, None]:
    yield body
