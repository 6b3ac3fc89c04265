"""The health check, /healthz."""

from typing import Literal

from msgspec import Struct

from appliance import __version__
from appliance.api.routes import route
from appliance.deletion.journal import DeletionJournal


class Health(Struct):
    status: Literal["ok", "authority_unavailable", "memory_closed", "superseded"]
    version: str


@route("GET", "/healthz")
async def read_health(journal: DeletionJournal) -> Health:
    """200 whenever public pages are served; `status` says whether everything else is."""
    if journal.superseded:
        return Health("superseded", __version__)
    if not journal.caught_up:
        return Health("memory_closed", __version__)
    return Health("authority_unavailable" if journal.sync_error else "ok", __version__)
