"""Running the features' sweeps and workers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Sweep, Worker
from appliance.server.features import REGISTRY
from appliance.services import Services
from appliance.storage.database import Database

log = logging.getLogger(__name__)

WORKER_RESTART_SECONDS = 10


async def _sweep(services: Services, sweep: Sweep) -> None:
    # A superseded copy must not pile up expiries that it cannot ship, and that the writer makes as well.
    while not services[DeletionJournal].superseded and await services[Database].write(sweep.rule):
        pass


async def _attempt(job: Callable[[], Awaitable[None]]) -> None:
    """A job that fails, on a full disk say, must neither stop the server nor be dropped."""
    try:
        await job()
    except Failure as failure:
        log.error("A background job failed: %s", failure)
    except Exception:
        log.exception("A background job failed.")


async def _repeat(job: Callable[[], Awaitable[None]], seconds: float, *, wait_first: bool) -> None:
    await asyncio.sleep(seconds if wait_first else 0)
    while True:
        await _attempt(job)
        await asyncio.sleep(seconds)


async def expire_what_is_due(services: Services) -> None:
    await asyncio.gather(*(_attempt(partial(_sweep, services, sweep)) for sweep in REGISTRY.sweeps if sweep.at_start))


@asynccontextmanager
async def running(services: Services, *extra: Worker) -> AsyncIterator[None]:
    jobs = [_repeat(partial(_sweep, services, sweep), sweep.seconds, wait_first=True) for sweep in REGISTRY.sweeps]
    jobs += [
        _repeat(partial(worker.run, services), WORKER_RESTART_SECONDS, wait_first=False)
        for worker in (*REGISTRY.workers, *extra)
    ]
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
