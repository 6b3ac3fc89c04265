"""The files in static/."""

import mimetypes
from functools import cache
from importlib.resources import files

from appliance.api.routes import Reply, route
from appliance.protocol.errors import NOT_FOUND


@cache
def _assets() -> dict[str, bytes]:
    """Held in memory, so that no path is ever built from a request."""
    return {file.name: file.read_bytes() for file in (files("appliance.web") / "static").iterdir() if file.is_file()}


@route("GET", "/static/{name}", media_type="application/octet-stream", for_humans=True)
async def static_file(name: str) -> Reply[bytes]:
    if name not in _assets():
        raise NOT_FOUND()
    return Reply(_assets()[name], headers={"cache-control": "max-age=300"}, media_type=mimetypes.guess_type(name)[0])
