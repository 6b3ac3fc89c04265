"""uvicorn's HTTP protocol, with what signed requests need from it."""

import asyncio
from http import HTTPStatus

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from appliance.protocol.errors import INVALID_REQUEST, ApiError, Problem

HEADERS_TOO_LARGE = Problem(431, "headers_too_large", "The request line and headers are over details.limit bytes.")

HEADER_LIMIT = 32 * 1024


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._in_head = False
        self._head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._in_head:  # The parser would buffer one endless header for ever.
            self._head_bytes += len(data)
            if self._head_bytes > 16 * HEADER_LIMIT:
                self.refuse(HEADERS_TOO_LARGE(limit=HEADER_LIMIT))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head, self._head_bytes = True, 0

    def on_headers_complete(self) -> None:
        self._in_head = False
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > HEADER_LIMIT:
            self.refuse(HEADERS_TOO_LARGE(limit=HEADER_LIMIT))
            raise ValueError("This stops the parser.")
        # A signature covers the target as sent. ASGI splits it, and loses a bare trailing "?".
        self.scope["raw_target"] = self.url  # type: ignore[typeddict-unknown-key]
        super().on_headers_complete()

    def send_400_response(self, msg: str) -> None:
        self.refuse(INVALID_REQUEST("The request line or a header is not valid HTTP/1.1.", field="headers"))

    def refuse(self, error: ApiError) -> None:
        if not self.transport.is_closing():
            body = msgspec.json.encode(error.body)
            head = (
                f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
            self.transport.close()
