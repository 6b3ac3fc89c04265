"""uvicorn's HTTP protocol, with what signed requests need from it and the caps that it lacks."""

import asyncio
import math
import time
from collections.abc import Callable
from http import HTTPStatus

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from appliance.protocol.errors import INVALID_REQUEST, ApiError, Problem

HEADERS_TOO_LARGE = Problem(431, "headers_too_large", "The request line and headers are over details.limit bytes.")
TOO_SLOW = Problem(408, "request_timeout", "The request arrived too slowly. Send it again, freshly signed.")

HEADER_LIMIT = 32 * 1024
IDLE_SECONDS = 30
SLOWEST_BODY = 8 * 1024  # bytes a second, on average


class _HeadWithBody:
    """uvicorn writes an answer's head and its body separately. Sending them together saves a packet and a wake-up."""

    __slots__ = ("_head", "_transport", "close")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.close = transport, transport.close
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""


class Protocol(HttpToolsProtocol):
    """Deadlines are numbers that `check_deadline` looks at now and then, since a timer per request costs too much."""

    patience: float  # Seconds for a request's headers, and as many again for its body to get going.
    on_close: Callable[[], None]
    host: str

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.client = (self.host, 0)  # From accept(), since a socket that was reset no longer knows its peer.
        self._in_message = False
        self._framing_bytes = 0
        self._due = time.monotonic() + self.patience

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.on_close()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._in_message:  # The parser would buffer one endless header or trailer for ever.
            self._framing_bytes += len(data)
            if self._framing_bytes > 16 * HEADER_LIMIT:
                self.refuse(HEADERS_TOO_LARGE(limit=HEADER_LIMIT))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_message, self._framing_bytes = True, 0
        self._due = time.monotonic() + self.patience

    def on_headers_complete(self) -> None:
        if len(self.url) + sum([len(name) + len(value) for name, value in self.headers]) > HEADER_LIMIT:
            self.refuse(HEADERS_TOO_LARGE(limit=HEADER_LIMIT))
            raise ValueError("This stops the parser.")
        self._due += self.patience
        # A signature covers the target as sent. ASGI splits it, and loses a bare trailing "?".
        self.scope["raw_target"] = self.url  # type: ignore[typeddict-unknown-key]
        self.headers = []  # Trailers go here from now on, where they cannot pass for headers.
        super().on_headers_complete()
        if self.scope["method"] != "HEAD" and not self.expect_100_continue:
            self.cycle.transport = _HeadWithBody(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._framing_bytes = 0
        if not self.cycle.response_complete:  # The rest of a refused body earns no time.
            self._due += len(body) / SLOWEST_BODY
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_message = False
        self._due = time.monotonic() + IDLE_SECONDS if self.cycle.response_complete else math.inf
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self._in_message and not self.pipeline:
            self._due = time.monotonic() + IDLE_SECONDS  # uvicorn's own timer is cancelled by a mere blank line.
        super().on_response_complete()

    def check_deadline(self, now: float) -> None:
        answering = self.cycle is not None and not self.cycle.response_complete
        if self.pipeline or (answering and not self.cycle.more_body):
            self._due = max(self._due, now + self.patience)  # It is we who keep the client waiting.
        elif now > self._due:
            if self._in_message and not (self.cycle and self.cycle.scope is self.scope and self.cycle.response_started):
                self.refuse(TOO_SLOW())
            self.transport.close()

    def send_400_response(self, msg: str) -> None:
        self.refuse(INVALID_REQUEST("The request line or a header is not valid HTTP/1.1.", field="headers"))

    def refuse(self, error: ApiError) -> None:
        if not self.transport.is_closing():
            self.transport.write(last_words(error))
            self.transport.close()


def last_words(error: ApiError) -> bytes:
    """A whole answer, for a connection that is about to be closed."""
    body = msgspec.json.encode(error.body)
    retry = f"retry-after: {error.retry_after}\r\n" if error.status in (429, 503) else ""
    head = (
        f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\n{retry}"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    return head.encode() + body
