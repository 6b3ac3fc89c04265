"""The history of backups and drills. It is in its own file, operations.db, so a restore does not roll it back."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.protocol.encoding import Timestamp, now_ms, rfc3339
from appliance.protocol.errors import Failure

if TYPE_CHECKING:
    import aiosqlite

log = logging.getLogger(__name__)

Job = Literal["backup", "drill"]

FORMAT_VERSION = 1
MAX_RUNS = 10_000

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS run (
    number     INTEGER PRIMARY KEY,
    job        TEXT NOT NULL,
    started_ms INTEGER NOT NULL,
    seconds    REAL NOT NULL,
    ok         INTEGER NOT NULL,
    archive    TEXT,  -- its name, without the place, which can change
    detail     TEXT NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
"""
_COLUMNS = "job, started_ms, seconds, ok, archive, detail"


class Run(Struct):
    job: Job
    started_ms: int
    seconds: float
    ok: bool
    archive: str | None
    detail: str


class Outcome(Struct):
    last: Run | None
    last_success: Run | None

    def seconds_since_success(self, otherwise_ms: int) -> float:
        return max(0, now_ms() - (self.last_success.started_ms if self.last_success else otherwise_ms)) / 1000


class Summary(Struct):
    """A run as commands print it."""

    ok: bool
    at: Timestamp
    seconds: float
    archive: str | None
    detail: str


def summary(run: Run | None) -> Summary | None:
    return Summary(run.ok, rfc3339(run.started_ms), run.seconds, run.archive, run.detail) if run else None


@asynccontextmanager
async def _opened(data: DataDir) -> AsyncIterator[tuple["aiosqlite.Connection", bool]]:
    """A connection, and whether the file has its table yet. Only `add` makes that, so that reading never writes."""
    import aiosqlite

    try:
        async with aiosqlite.connect(data.operations) as db:
            ((version,),) = await db.execute_fetchall("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise aiosqlite.DatabaseError(f"it has version {version}, from a newer release")
            yield db, bool(version)
    except aiosqlite.Error as error:
        raise Failure(
            f"{data.operations} cannot be used ({error}); it holds only history, and may be removed."
        ) from None


async def _runs(data: DataDir, numbers: str) -> list[Run]:
    """Newest first. `numbers` is a query that selects them."""
    if not data.operations.exists():
        return []
    async with _opened(data) as (db, has_table):
        if not has_table:
            return []
        rows = await db.execute_fetchall(f"SELECT {_COLUMNS} FROM run WHERE number IN ({numbers}) ORDER BY number DESC")
    return [Run(job, at_ms, seconds, bool(ok), name, detail) for job, at_ms, seconds, ok, name, detail in rows]


async def _latest_runs(data: DataDir, newest_per: str, where: str) -> list[Run]:
    return await _runs(data, f"SELECT max(number) FROM run WHERE {where} GROUP BY {newest_per}")


async def recent(data: DataDir, count: int) -> list[Run]:
    """The last runs of both jobs, newest first."""
    return await _runs(data, f"SELECT number FROM run ORDER BY number DESC LIMIT {count:d}")


async def outcomes(data: DataDir) -> dict[Job, Outcome]:
    """The last run of each job, and the last that succeeded. Raises Failure if the file is damaged."""
    runs = await _latest_runs(data, "job, ok", "true")

    def outcome(job: Job) -> Outcome:
        own = [run for run in runs if run.job == job]
        return Outcome(next(iter(own), None), next((run for run in own if run.ok), None))

    return {"backup": outcome("backup"), "drill": outcome("drill")}


async def last_drills(data: DataDir) -> dict[str | None, Run]:
    """The last drill of each archive, by the archive's name."""
    return {run.archive: run for run in await _latest_runs(data, "archive", "job = 'drill'")}


async def add(data: DataDir, run: Run) -> None:
    """Record a run. If that fails, say on a full disk, only log it: the backup or drill itself is unaffected."""
    try:
        async with _opened(data) as (db, has_table):
            if not has_table:
                await db.executescript(_SCHEMA)
            await db.execute(f"INSERT INTO run ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(run))
            await db.execute("DELETE FROM run WHERE number <= last_insert_rowid() - ?", (MAX_RUNS,))
            await db.commit()
    except Failure as failure:
        log.warning("The %s was not recorded: %s", run.job, failure)


def record(data: DataDir, run: Run) -> None:
    """A blocking `add`, for callers without an event loop."""
    asyncio.run(add(data, run))
