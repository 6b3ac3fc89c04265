"""Serving MCP over Streamable HTTP. Whoever has a token acts as the muse, so this runs on the owner's side."""

import asyncio
import hashlib
import hmac
import ipaddress
import logging
import re
import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from appliance.protocol.encoding import without_half_characters
from appliance.protocol.errors import BadUsage, Failure

TOKEN_VARIABLE = "APPLIANCE_MCP_TOKEN"
MAX_BODY_BYTES = 1 << 20  # The largest journal post or clip fits.
SHUTDOWN_SECONDS = 2


@dataclass(frozen=True)
class Access:
    """Who may call. `names` are the host names, besides loopback's, by which clients reach this process."""

    token: str
    names: Collection[str]

    def __post_init__(self) -> None:
        if not re.fullmatch("[!-~]{16,}", self.token):
            raise BadUsage(f"{TOKEN_VARIABLE} must be at least 16 ASCII characters, with no spaces.")

    def refusal_of_names(self, headers: Headers) -> PlainTextResponse | None:
        hosts = [_host_of(f"//{value}") for value in headers.getlist("host")]
        # DNS rebinding needs a name, so a bare address is safe.
        if len(hosts) != 1 or not (self._is_ours(hosts[0]) or _is_address(hosts[0])):
            return PlainTextResponse("That Host is not one of this server's names; --allow-host adds one.", 421)
        if not all(self._is_ours(_host_of(origin)) for origin in headers.getlist("origin")):
            return PlainTextResponse("A page from that Origin may not call this server.", 403)
        return None

    def refusal_of_call(self, method: str, headers: Headers) -> PlainTextResponse | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not (self.is_token(token) and scheme.lower() == "bearer"):
            message = "Send `Authorization: Bearer TOKEN`. This server said where its token is when it started."
            return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        if method != "POST":
            return PlainTextResponse("This server keeps no sessions or streams; use POST.", 405, {"Allow": "POST"})
        return None

    def _is_ours(self, host: str) -> bool:
        return host in self.names or _is_loopback(host)

    def is_token(self, token: str) -> bool:
        # Digests have one length, so the time taken does not tell the token's either.
        given, expected = (hashlib.sha256(text.encode()).digest() for text in (token.strip(), self.token))
        return hmac.compare_digest(given, expected)


@dataclass(frozen=True)
class Guard:
    """ASGI middleware that refuses a request before its body is read."""

    app: ASGIApp
    access: Access
    checks_token: bool  # With OAuth the app does, since some of its routes are open to all.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            refusal = self.access.refusal_of_names(headers)
            if self.checks_token and not refusal:
                refusal = self.access.refusal_of_call(scope["method"], headers)
        await (refusal or self.app)(scope, partial(_receive_mended, receive), send)


async def _receive_mended(receive: Receive) -> Message:
    """The whole body at once, since half an emoji can be told from a whole one only by what follows it."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if not message.get("more_body") or len(body) > MAX_BODY_BYTES:
            return {**message, "body": without_half_characters(bytes(body))}
    return message


def listen(address: str, token: str, allowed_hosts: Collection[str]) -> tuple[socket.socket, Access]:
    """Open HOST:PORT, or a bare PORT on loopback."""
    match = re.fullmatch(r"(?:(\[[0-9a-f:.]+\]|[a-z0-9.-]*):)?([0-9]{1,5})", address.lower())
    if not match or int(match[2]) > 65535:
        raise BadUsage(f"--http {address} must be PORT or HOST:PORT, such as 127.0.0.1:8765 or [::1]:8765.")
    host = (match[1] or "127.0.0.1").strip("[]")
    names = {name: _host_of(f"//{name}") for name in allowed_hosts if "/" not in name}
    if wrong := [name for name in allowed_hosts if not names.get(name)]:
        raise BadUsage(f"--allow-host {wrong[0]} must be a host name, such as memory.example.")
    access = Access(token, {host, *names.values()})
    try:
        family, *_, place = socket.getaddrinfo(host, int(match[2]), type=socket.SOCK_STREAM)[0]
        return socket.create_server(place, family=family), access
    except (OSError, UnicodeError) as error:
        raise Failure(f"Cannot listen on {address}: {getattr(error, 'strerror', error)}.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/mcp" if listener.family == socket.AF_INET6 else f"http://{host}:{port}/mcp"


def serve(
    server: MCPServer[Any],
    listener: socket.socket,
    access: Access,
    oauth: Callable[[Starlette], Starlette] | None = None,
) -> None:
    """`oauth` puts its own routes, and its own check of tokens, around the MCP server's."""
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        # Guard makes these checks. The SDK's take a fixed list of hosts, which 0.0.0.0 does not have.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    config = uvicorn.Config(
        Guard(oauth(app) if oauth else app, access, checks_token=not oauth),
        http="h11",  # It bounds the size of headers, which httptools does not.
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    uvicorn.Server(config).run([listener])


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """uvicorn says in one line that it cut off calls at shutdown, and would add a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if _is_address(host) else host == "localhost"
