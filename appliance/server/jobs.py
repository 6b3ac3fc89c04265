"""Running the features' sweeps and workers."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from appliance.api.gate import Gate
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Sweep, Worker
from appliance.server.features import REGISTRY
from appliance.services import Services
from appliance.storage.clock import Clock
from appliance.storage.database import Database
from appliance.storage.sql import Transaction

log = logging.getLogger(__name__)

WORKER_RESTART_SECONDS = 10


async def _sweep(services: Services, sweep: Sweep) -> None:
    # A superseded copy skips sweeps: it could not ship their deletions, and the copy that writes makes the same ones.
    while not services[DeletionJournal].superseded and await services[Database].write_and_rest(_at_trusted_time, sweep):
        pass


def _at_trusted_time(tx: Transaction, sweep: Sweep) -> bool:
    tx.now_ms = tx.services[Clock].trusted_ms()
    return sweep.rule(tx)


async def _run_logging_errors(job: Callable[[], Awaitable[None]]) -> None:
    """Log a job's failure, such as a full disk, so that the server keeps running and the job is tried again."""
    try:
        await job()
    except Failure as failure:
        log.error("A background job failed: %s", failure)
    except Exception:
        log.exception("A background job failed.")


async def _repeat(job: Callable[[], Awaitable[None]], seconds: float, *, wait_first: bool) -> None:
    await asyncio.sleep(seconds if wait_first else 0)
    while True:
        await _run_logging_errors(job)
        await asyncio.sleep(seconds)


async def run_startup_sweeps(services: Services) -> None:
    await asyncio.gather(
        *(_run_logging_errors(partial(_sweep, services, sweep)) for sweep in REGISTRY.sweeps if sweep.at_start)
    )


@asynccontextmanager
async def running(services: Services, *extra: Worker) -> AsyncIterator[None]:
    async def run(job: Callable[[], Awaitable[None]], seconds: float, *, wait_first: bool, while_closed: bool) -> None:
        if not while_closed:
            await services[Gate].opened.wait()
        await _repeat(job, seconds, wait_first=wait_first)

    jobs = [
        run(partial(_sweep, services, sweep), sweep.seconds, wait_first=True, while_closed=False)
        for sweep in REGISTRY.sweeps
    ]
    jobs += [
        run(partial(worker.run, services), WORKER_RESTART_SECONDS, wait_first=False, while_closed=worker.while_closed)
        for worker in (*REGISTRY.workers, *extra)
    ]
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
