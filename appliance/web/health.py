"""The health check, /healthz."""

from typing import Literal

from msgspec import Struct

from appliance import __version__
from appliance.api.gate import Gate
from appliance.api.routes import route
from appliance.deletion.journal import DeletionJournal

Status = Literal["ok", "authority_unavailable", "memory_closed", "superseded"]


class Health(Struct):
    status: Status
    version: str


@route("GET", "/healthz")
async def read_health(journal: DeletionJournal, gate: Gate) -> Health:
    """200 whenever the server runs; `status` says what it serves."""
    return Health(status_of(journal, gate), __version__)


def status_of(journal: DeletionJournal, gate: Gate) -> Status:
    if journal.superseded:
        return "superseded"
    if not gate.opened.is_set():
        return "memory_closed"
    return "authority_unavailable" if journal.sync_error else "ok"
