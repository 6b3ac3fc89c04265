"""Opening a data directory: for the server, for a restore, or for a command that changes something."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from appliance.api.openapi import Catalogue
from appliance.api.rates import Rates
from appliance.api.routes import Route
from appliance.api.second_core import SecondCore
from appliance.api.uploads import Uploads
from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.erase import Eraser, Erasers
from appliance.deletion.journal import Journal
from appliance.protocol.errors import DirectoryInUse, Failure
from appliance.server.addresses import Addresses
from appliance.server.features import declared
from appliance.server.gate import Tally
from appliance.storage import migrations, settings_file
from appliance.storage.chores import Declared, Service
from appliance.storage.database import Database
from appliance.storage.datadir import DataDir
from appliance.storage.keyring import Keyring
from appliance.storage.objects import ObjectStore, open_store
from appliance.storage.services import Services
from appliance.storage.settings import Settings


@asynccontextmanager
async def opened(data: DataDir, settings: Settings, store: ObjectStore | None = None) -> AsyncIterator[Services]:
    """Nothing is shipped, swept or served yet. `store` stands in for the authority that the settings name."""
    keyring = Keyring(data)
    services = Services(data, settings, keyring, Erasers(declared(Eraser)), Catalogue(declared(Route), settings.origin))
    for shared in (Declared(declared), Rates(settings), Uploads(), Addresses(settings), Tally()):
        services.add(shared)
    async with Database.opened(data.database, services) as db:
        services.add(db)
        services.add(SecondCore(db))
        authority = Authority(store or open_store(settings.authority), keyring.recovery, entries.journal_id(db.reader))
        services.add(Journal(db, authority, data.writer_id()))
        for service in reversed(declared(Service)):
            services.add(service.make(services))
        yield services


@asynccontextmanager
async def opened_for_command(data: DataDir) -> AsyncIterator[Services]:
    """Works whether or not the server runs. If it does, it is the one to ship what the command deletes."""
    data.require_instance()
    if migrations.is_outdated(data.database):
        raise Failure(f"{data} is from an older release; run `appliance serve` once to upgrade it.")
    async with AsyncExitStack() as stack:
        services = await stack.enter_async_context(opened(data, settings_file.load(data)))
        with suppress(DirectoryInUse):
            stack.enter_context(data.held())
            await stack.enter_async_context(services[Journal].shipping())
        yield services
