"""`appliance serve`, from taking the data directory to the last request."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import uvloop

from appliance import files
from appliance.deletion import entries
from appliance.deletion.journal import Journal
from appliance.server import jobs, startup
from appliance.server.instance import opened
from appliance.server.listening import answering, bind
from appliance.storage import settings_file
from appliance.storage.database import Database
from appliance.storage.datadir import DataDir
from appliance.storage.services import Services
from appliance.storage.settings import Settings
from appliance.storage.settings_file import Values

Announce = Callable[[Settings, bool], None]  # The second argument says whether this is the first run.


def serve(data: DataDir, flags: Values, announce: Announce) -> None:
    settings = settings_file.load(data, flags)
    if data.database.exists():
        with data.held():  # Said before a busy port is, since a second start usually has both troubles.
            startup.warn_of_unsaved(data, flags)
    else:
        startup.check_first_run(data, settings)
    with bind(*settings.address) as listener:
        if settings.address[1] == 0:
            listen = f"{settings.listen.removesuffix(':0')}:{listener.getsockname()[1]}"
            settings = settings_file.load(data, flags | {"listen": listen})
        files.make_folder(data.path)
        with data.held():
            if first_run := not data.database.exists():
                startup.create(data, settings, flags)
            data.sweep()
            startup.upgrade(data, settings)
            uvloop.run(_until_signalled(data, settings, listener, lambda: announce(settings, first_run)))


async def _until_signalled(
    data: DataDir, settings: Settings, listener: socket.socket, ready: Callable[[], None]
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with started(data, settings) as services, answering(services, listener), jobs.running(services):
        ready()
        await stop.wait()


@asynccontextmanager
async def started(data: DataDir, settings: Settings) -> AsyncIterator[Services]:
    """An instance that has tried its authority and expired what is due, and so may answer."""
    async with opened(data, settings) as services:
        journal = services[Journal]
        if entries.claimant(services[Database].reader, counting_unshipped=True) is None:
            await journal.claim("opened")
        async with journal.shipping():
            await jobs.expire_what_is_due(services)
            yield services
