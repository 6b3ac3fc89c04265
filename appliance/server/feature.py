"""The server's own upkeep of its disk and its clock."""

import asyncio

from appliance.config.datadir import DataDir
from appliance.registry.feature import Feature
from appliance.registry.hooks import Service, Sweep, Worker
from appliance.services import Services
from appliance.storage import shrinking
from appliance.storage.clock import SAVE_SECONDS, Clock
from appliance.storage.disk_reserve import DiskReserve
from appliance.threads import in_daemon_thread


async def _maintain_reserve(services: Services) -> None:
    try:
        while True:
            await in_daemon_thread(services[DiskReserve].maintain)
            await asyncio.sleep(1)
    finally:
        services[DiskReserve].release_spare()


async def _keep_clock_saved(services: Services) -> None:
    clock = services[Clock]
    try:
        while True:
            await in_daemon_thread(clock.save, clock.read())
            await asyncio.sleep(SAVE_SECONDS)
    finally:
        clock.save(clock.read())


FEATURE = Feature(
    services=[Service(lambda services: Clock(services[DataDir]))],
    sweeps=[Sweep(shrinking.return_free_pages, seconds=2, at_start=False)],
    workers=[Worker(_maintain_reserve, while_closed=True), Worker(_keep_clock_saved, while_closed=True)],
)
