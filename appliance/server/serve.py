"""`appliance serve`: locks the data directory, starts it, and serves until a signal or a vital task's death."""

import asyncio
import ctypes
import gc
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial

import msgspec
import uvloop

from appliance import files
from appliance.api.gate import Gate
from appliance.api.helper_process import HelperProcess
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.config.settings_file import Values
from appliance.deletion import entries
from appliance.deletion.journal import DeletionJournal
from appliance.identity import access_settings, revoking
from appliance.recovery.change_log.shipping import shipping
from appliance.registry.hooks import Worker
from appliance.server import jobs, logs, presence_note, residents, startup, unpacked_files
from appliance.server.admission import Admission
from appliance.server.http.app import create_app
from appliance.server.http.listener import answering
from appliance.server.http.middleware import RequestMiddleware
from appliance.server.http.sockets import Sockets, bind_all
from appliance.server.instance import opened
from appliance.server.tls import renewal
from appliance.server.tls.certificates import Certificate
from appliance.services import Services
from appliance.storage.database import Database
from appliance.threads import in_daemon_thread

log = logging.getLogger(__name__)

M_ARENA_MAX = -8  # From glibc's malloc.h.
GC_THRESHOLD = 20_000  # More than the objects of the requests in flight, which reference counting frees anyway.

Announce = Callable[[Settings, bool], None]  # The second argument says whether this is the first run.


def serve(data: DataDir, flags: Values, announce: Announce) -> None:
    _share_one_heap()
    settings = settings_file.load(data, flags)
    logs.configure(settings.log_format)
    startup.check_https(settings)
    if data.database.exists():
        # Locked before binding, so that a second start reports the directory in use, not a busy port.
        with data.locked():
            startup.refuse_copy_in_use(data, settings)
            startup.warn_of_unsaved_flags(data, flags)
            startup.keep_wildcard_origin(data, flags)
        settings = settings_file.load(data, flags)
    else:
        startup.check_first_run(data, settings, flags)
    certificate = Certificate.of(data, settings)
    with ExitStack() as stack:
        sockets = bind_all(settings, stack)
        if settings.address[1] == 0:
            listen = f"{settings.listen.removesuffix(':0')}:{sockets.main.getsockname()[1]}"
            settings = settings_file.load(data, flags | {"listen": listen})
        files.make_folder(data.path)
        stack.enter_context(data.locked())
        if first_run := not data.database.exists():
            startup.create(data, settings, flags)
        startup.save_backups_place(data, settings)
        data.sweep()
        startup.upgrade(data, settings)
        uvloop.run(_serve_until_signalled(data, settings, sockets, certificate, lambda: announce(settings, first_run)))


async def _serve_until_signalled(
    data: DataDir, settings: Settings, sockets: Sockets, certificate: Certificate | None, ready: Callable[[], None]
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with started(data, settings, access_settings.put_in_force) as services, AsyncExitStack() as stack:
        vital_tasks = services[Database].vital_tasks
        vital_tasks.on_death = stop.set
        if vital_tasks.failure:
            raise vital_tasks.failure
        await stack.enter_async_context(shipping(services))
        redirect_app = renewal.HttpRedirectApp(settings.origin)
        if sockets.http:
            await stack.enter_async_context(answering(services, redirect_app, sockets.http))
        if sockets.metrics:
            from appliance.server.http.metrics import Metrics

            await stack.enter_async_context(answering(services, Metrics(services), sockets.metrics))
        site = RequestMiddleware(create_app(services), services)
        await stack.enter_async_context(
            answering(services, site, sockets.main, certificate.context if certificate else None)
        )
        workers = [Worker(services[HelperProcess].supervise, while_closed=True), *unpacked_files.workers()]
        if settings.uses_acme:
            workers.append(Worker(partial(renewal.renew_forever, redirect_app.challenge_responses), while_closed=True))
        if settings.residents:
            workers.append(Worker(partial(residents.host, residents.own_url(sockets.main, tls=bool(certificate)))))
        await stack.enter_async_context(jobs.running(services, *workers))
        gc.freeze()  # Start-up's objects are never garbage, and scanning them stalls every request in flight.
        gc.set_threshold(GC_THRESHOLD)
        ready()
        await stop.wait()
        log.info("Stopping once the requests in flight are answered.")


@asynccontextmanager
async def started(
    data: DataDir, settings: Settings, before_opening: Callable[[Services], Awaitable[None]] | None = None
) -> AsyncIterator[Services]:
    """An instance that is ready for requests. If its journal has not verified, it is closed, and opens once it has."""
    async with opened(data, settings) as services, presence_note.kept(services) as note:
        journal, db = services[DeletionJournal], services[Database]
        if entries.claimant(db.reader, counting_unshipped=True) is None:
            await journal.claim("opened")

        async def open_when_verified() -> None:
            await journal.verified.wait()
            await note.begin()
            await revoking.decide_waiting(services)
            if before_opening:
                await before_opening(services)
            await jobs.run_startup_sweeps(services)
            services[Gate].opened.set()

        async with journal.shipping(partial(_admit, services)):
            if journal.caught_up:
                await open_when_verified()
                yield services
                return
            opening = db.vital_tasks.start("task that opens the server", open_when_verified())
            try:
                yield services
            finally:
                opening.cancel()
                await asyncio.wait([opening])


async def _admit(services: Services) -> None:
    """Old files may get later settings as they catch up. Those that a running server follows take effect at once."""
    data, settings, authority = services[DataDir], services[Settings], services[DeletionJournal].authority
    before = settings_file.from_file(data)
    await in_daemon_thread(lambda: Admission(data, settings, authority).admit_server())
    if (after := settings_file.from_file(data)) != before:
        old, new = (settings_file.complete(data, values) for values in (before, after))
        names = [
            name for name in ("backups", *access_settings.NARROWER) if getattr(settings, name) == getattr(old, name)
        ]
        services.add(msgspec.structs.replace(settings, **{name: getattr(new, name) for name in names}))


def _share_one_heap() -> None:
    """glibc gives each thread a heap that keeps its peak. After searches of a large memory, those wasted 60 MB."""
    with suppress(AttributeError):  # Other C libraries lack this, and have no such heaps.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
