"""The health check, /healthz."""

from typing import Literal

from msgspec import Struct

from appliance import __version__
from appliance.api.routes import route
from appliance.deletion.journal import DeletionJournal

Status = Literal["ok", "authority_unavailable", "memory_closed", "superseded"]


class Health(Struct):
    status: Status
    version: str


@route("GET", "/healthz")
async def read_health(journal: DeletionJournal) -> Health:
    """200 whenever public pages are served; `status` says whether everything else is."""
    return Health(status_of(journal), __version__)


def status_of(journal: DeletionJournal) -> Status:
    if journal.superseded:
        return "superseded"
    if not journal.caught_up:
        return "memory_closed"
    return "authority_unavailable" if journal.sync_error else "ok"
