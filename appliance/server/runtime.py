"""The server functions that restores and drills need. They are passed in, since recovery/ may not import server/."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext

import msgspec
import uvloop

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.recovery.change_log.shipping import shipping
from appliance.recovery.runtime import Runtime
from appliance.server.features import REGISTRY
from appliance.server.http.app import create_app
from appliance.server.http.listener import answering
from appliance.server.http.middleware import RequestMiddleware
from appliance.server.http.sockets import bind
from appliance.server.instance import opened
from appliance.server.serve import started


@contextmanager
def serving_on_loopback(data: DataDir, settings: Settings, *, ships_changes: bool = False) -> Iterator[str]:
    """The real app, on a thread and a free port, with no scheduled jobs or rate limits. Yields its origin."""
    ready: Future[None] = Future()
    stop = threading.Event()

    async def run(settings: Settings, listener: socket.socket) -> None:
        async with (
            started(data, settings) as services,
            shipping(services) if ships_changes else nullcontext(),
            answering(services, RequestMiddleware(create_app(services), services), listener),
        ):
            ready.set_result(None)
            await asyncio.to_thread(stop.wait)

    with bind("127.0.0.1:0") as listener, ThreadPoolExecutor(1, "loopback") as thread:
        listen = f"127.0.0.1:{listener.getsockname()[1]}"
        settings = msgspec.structs.replace(settings, listen=listen, origin=f"http://{listen}", rate_limits=False)
        server = thread.submit(uvloop.run, run(settings, listener))
        try:
            wait([ready, server], return_when=FIRST_COMPLETED)
            if server.done():
                server.result()
            yield settings.origin
        finally:
            stop.set()


RUNTIME = Runtime(REGISTRY, opened, serving_on_loopback)
