"""The readiness check, /readyz. It tries each thing that it vouches for."""

import sys
from pathlib import Path
from typing import Literal

from msgspec import Struct

from appliance.api.gate import Gate
from appliance.api.routes import route
from appliance.config.settings import Settings
from appliance.deletion.journal import DeletionJournal
from appliance.identity import nonces
from appliance.protocol.errors import NOT_FOUND, ApiError, Problem
from appliance.registry.hooks import Service
from appliance.storage.database import Database
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.sql import Transaction
from appliance.timeouts import wait_for
from appliance.web.error_pages import error_page
from appliance.web.health import status_of

NOT_READY = Problem(503, "not_ready", "Pages or signed writes would fail now; details.cause says why.")

WRITE_SECONDS = 2

_CAUSES = {
    "program_files_missing": "Files of the program have been removed while it runs. Restart it.",
    "pages_failing": "Pages cannot be rendered. Restart the server.",
    "superseded": "Another copy of this server has taken over.",
    "memory_closed": "The deletion journal has not been applied yet.",
    "authority_unavailable": "The deletion authority cannot be reached.",
    "clock_went_back": "The clock has gone back, so signed requests are refused. `appliance status` says until when.",
    "disk_nearly_full": "The disk is nearly full, so new content is refused.",
    "storage_unavailable": "The database cannot be written.",
}


class Readiness(Struct):
    status: Literal["ready"]


class ProgramFiles:
    """The files that the program had at the start. Templates, static files and libraries are read when first needed."""

    def __init__(self) -> None:
        web = Path(__file__).parent
        self._paths = [Path(sys.executable), *(path for path in web.glob("*/**/*.*") if path.suffix != ".pyc")]

    def are_present(self) -> bool:
        return all(path.exists() for path in self._paths)


@route("GET", "/readyz", errors=[NOT_READY])
async def read_readiness(
    files: ProgramFiles, settings: Settings, journal: DeletionJournal, gate: Gate, disk: DiskReserve, db: Database
) -> Readiness:
    """200 only while pages render, and a signed write would be committed and journaled."""
    if cause := _page_fault(files, settings) or _journal_fault(journal, gate) or await _write_fault(disk, db):
        raise NOT_READY(_CAUSES[cause], retry_after=5, cause=cause)
    return Readiness("ready")


def _page_fault(files: ProgramFiles, settings: Settings) -> str | None:
    if not files.are_present():
        return "program_files_missing"
    try:
        error_page(settings, "/", NOT_FOUND())
    except Exception:
        return "pages_failing"
    return None


def _journal_fault(journal: DeletionJournal, gate: Gate) -> str | None:
    return None if (status := status_of(journal, gate)) == "ok" else status


async def _write_fault(disk: DiskReserve, db: Database) -> str | None:
    if nonces.refuses_the_present(db.reader):
        return "clock_went_back"
    if disk.is_low():
        return "disk_nearly_full"
    try:
        await wait_for(db.write(_rewrite_header, caller="readyz"), WRITE_SECONDS)
    except (ApiError, TimeoutError):
        return "storage_unavailable"
    return None


def _rewrite_header(tx: Transaction) -> None:
    """A real write to the disk that changes no row, so that the change log has nothing to ship."""
    tx.run(f"PRAGMA user_version = {tx.value('PRAGMA user_version')}")


PROGRAM_FILES = Service(lambda _: ProgramFiles())
