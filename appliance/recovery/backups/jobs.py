"""Running backups and drills from the server, one at a time, for its schedule and for the operator's page.

A backup or a drill runs as the ordinary command in a child process. That way the server's memory does not grow with the
database, its event loop does not share the GIL with the job, and a job that is killed does not harm the server.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from appliance import own_command
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import now_ms
from appliance.protocol.errors import Failure
from appliance.recovery.backups import history
from appliance.recovery.backups.history import Job, Run
from appliance.recovery.drill.report import Check
from appliance.registry.hooks import Service
from appliance.services import Services
from appliance.storage.objects.store import cause
from appliance.timeouts import wait_for

log = logging.getLogger(__name__)

COMMANDS: dict[Job, str] = {"backup": "backup", "drill": "restore-drill"}


class Attempt(Struct):
    job: Job
    started_ms: int
    checks: list[Check] = []  # A drill's, as they finish.
    result: Run | None = None  # None while it runs.


class Jobs:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._data = services[DataDir]
        self._task: asyncio.Task[Run] | None = None
        self.latest: Attempt | None = None

    @property
    def running(self) -> Attempt | None:
        return self.latest if self._task and not self._task.done() else None

    def start(self, job: Job, *, scheduled: bool = False) -> asyncio.Task[Run]:
        """Start a job, which goes on whether or not its task is awaited. Raises Failure if one is running."""
        if running := self.running:
            raise Failure(f"A {running.job} is running. Wait for it to end.")
        self.latest = Attempt(job, now_ms())
        self._task = asyncio.create_task(self._run(self.latest, "scheduled" if scheduled else "requested"))
        return self._task

    async def outcomes(self) -> dict[Job, history.Outcome]:
        try:
            return await history.outcomes(self._data)
        except Failure as failure:  # A damaged history must not stop the backups.
            log.error("%s", failure)
            return {job: history.Outcome(None, None) for job in COMMANDS}

    async def _run(self, attempt: Attempt, kind: str) -> Run:
        job, settings = attempt.job, self._services[Settings]
        previous = (await self.outcomes())[job].last
        on_check = attempt.checks.append if job == "drill" else None
        try:
            error_message = await run_command(COMMANDS[job], self._data, settings, on_check)
        except OSError as error:
            error_message = f"It could not be started: {cause(error)}."
        run = Run(
            job, attempt.started_ms, (now_ms() - attempt.started_ms) / 1000, not error_message, None, error_message
        )
        attempt.result = run
        if run.ok:
            log.info("The %s %s succeeded in %.1f s.", kind, job, run.seconds)
        else:
            log.error("The %s %s failed. %s", kind, job, error_message)
            await asyncio.to_thread(self._data.sweep)
            if (await self.outcomes())[job].last == previous:  # The command died before recording its failure.
                await history.add(self._data, run)
        return run


async def run_command(
    name: str, data: DataDir, settings: Settings, on_check: Callable[[Check], object] | None = None
) -> str:
    """Run an `appliance` command at low priority. Returns its error message, or an empty string on success.

    `on_check` is for a drill, and is called with each check as it finishes.
    """
    environment = os.environ | {
        # The server's own values, which may have come from flags.
        "APPLIANCE_AUTHORITY": settings.authority,
        "APPLIANCE_BACKUPS": settings.backups,
        "APPLIANCE_BACKUP_DAYS": str(settings.backup_days),
        "APPLIANCE_BACKUP_HOURS": str(settings.backup_hours),
    }
    command = [*own_command(), *name.split(), "--data", str(data), *(["--each-check"] if on_check else [])]
    devnull, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, env=environment, stdin=devnull, stdout=pipe, stderr=pipe)
    assert process.stdout and process.stderr
    try:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        errors, _ = await asyncio.gather(process.stderr.read(), _read_checks(process.stdout, on_check))
        await process.wait()
    finally:
        if process.returncode is None:
            process.terminate()
            with suppress(TimeoutError):
                await wait_for(process.wait(), 5)
    last_line = errors.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
    return (last_line or f"It ended with status {process.returncode}.") if process.returncode else ""


async def _read_checks(output: asyncio.StreamReader, on_check: Callable[[Check], object] | None) -> None:
    async for line in output:
        if on_check:
            with suppress(msgspec.DecodeError):  # A process that was killed may leave half a line.
                on_check(msgspec.json.decode(line, type=Check))


JOBS = Service(Jobs)
