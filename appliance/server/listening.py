"""The socket, and uvicorn on it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from appliance.protocol.errors import Failure
from appliance.server.app import create_app
from appliance.server.protocol import Protocol
from appliance.storage.services import Services

DRAIN_SECONDS = 10


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::", backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise Failure(f"Cannot listen on {host}:{port} ({cause}); choose another address with --listen.") from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again once it had stopped, before the database is closed.


@asynccontextmanager
async def answering(services: Services, listener: socket.socket) -> AsyncIterator[None]:
    """Serve until the block ends, then let requests in flight finish."""
    server = _Server(
        uvicorn.Config(
            create_app(services),
            http=Protocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
