"""Opening a data directory: for the server, for a restore, or for a command that changes something."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from appliance.api.downloads import Downloads
from appliance.api.gate import Gate
from appliance.api.helper_process import HelperProcess
from appliance.api.limiter import Limiter
from appliance.api.openapi import RouteTable
from appliance.api.rates import Rates
from appliance.api.traffic import TrafficCounters
from appliance.api.uploads import Uploads
from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.erasers import Erasers
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.slices import Slices
from appliance.protocol.errors import AuthorityUnavailable, DirectoryInUse, Failure
from appliance.recovery.change_log.shipping import ship_what_waits
from appliance.server import presence_note
from appliance.server.admission import Admission
from appliance.server.features import REGISTRY
from appliance.server.http.addresses import Addresses
from appliance.services import Services
from appliance.storage import migrations
from appliance.storage.database import Database
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.keyring import Keyring
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import ObjectStore
from appliance.threads import in_daemon_thread


@asynccontextmanager
async def opened(data: DataDir, settings: Settings, store: ObjectStore | None = None) -> AsyncIterator[Services]:
    """Open the database and build the Services, without syncing the deletion journal or starting any job.

    `store`, if given, is used in place of the authority that the settings name.
    """
    keyring = Keyring(data)
    services = Services(
        data, settings, keyring, Erasers(REGISTRY.erasers), RouteTable(REGISTRY.routes, settings.origin)
    )
    limits = (Rates(settings), Uploads(), Downloads(), DiskReserve(data.database))
    for shared in (REGISTRY, *limits, Slices(), Gate(), Addresses(settings), TrafficCounters()):
        services.add(shared)
    async with Database.opened(data.database, services, REGISTRY.unlogged_tables) as db:
        services.add(db)
        services.add(HelperProcess(db))
        services.add(Limiter(db))
        authority = Authority(store or open_store(settings.authority), keyring.recovery, entries.journal_id(db.reader))
        services.add(DeletionJournal(db, authority, data.writer_id()))
        for service in REGISTRY.services:
            services.add(service.make(services))
        yield services


@asynccontextmanager
async def opened_for_command(data: DataDir) -> AsyncIterator[Services]:
    """Open an instance for a command. If its server is running, that ships the changes; otherwise this does."""
    data.require_instance()
    home.require_original(data)
    if migrations.is_outdated(data.database):
        raise Failure(f"{data} is from an older release; run `appliance serve` once to upgrade it.")
    async with AsyncExitStack() as stack:
        has_lock = False
        with suppress(DirectoryInUse):
            stack.enter_context(data.locked())
            has_lock = True
        if not has_lock:
            yield await stack.enter_async_context(opened(data, settings_file.load(data)))
            return
        outage = await in_daemon_thread(_admit_command, data)

        async def admit() -> None:
            if outage:  # The command's changes wait for the next server or command.
                raise outage

        services = await stack.enter_async_context(opened(data, settings_file.load(data)))
        note = await stack.enter_async_context(presence_note.kept(services))
        await stack.enter_async_context(services[DeletionJournal].shipping(admit))
        if services[DeletionJournal].caught_up:
            await note.begin()
        if home.standing(data) == "home":
            stack.push_async_callback(ship_what_waits, services)
        yield services


def _admit_command(data: DataDir) -> AuthorityUnavailable | None:
    try:
        Admission(data, settings_file.load(data)).admit_command()
    except AuthorityUnavailable as outage:
        return outage
    return None
