"""The server's own upkeep of its disk."""

import asyncio

from appliance.registry.feature import Feature
from appliance.registry.hooks import Sweep, Worker
from appliance.services import Services
from appliance.storage import shrinking
from appliance.storage.disk_reserve import DiskReserve
from appliance.threads import in_daemon_thread


async def _maintain_reserve(services: Services) -> None:
    try:
        while True:
            await in_daemon_thread(services[DiskReserve].maintain)
            await asyncio.sleep(1)
    finally:
        services[DiskReserve].release_spare()


FEATURE = Feature(
    sweeps=[Sweep(shrinking.return_free_pages, seconds=2, at_start=False)], workers=[Worker(_maintain_reserve)]
)
