"""Serves the files in static/, and builds versioned URLs for them."""

import mimetypes
from functools import cache
from pathlib import Path

from appliance.api.routes import Reply, route
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import NOT_FOUND

_OPTIONS = {"media_type": "application/octet-stream", "for_humans": True}


@cache
def _assets() -> dict[str, bytes]:
    """Held in memory, so that no path is ever built from a request."""
    root = Path(__file__).with_name("static")
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in root.rglob("*.*")}


@cache
def _version() -> str:
    return sha256_hex(b"".join(content for _, content in sorted(_assets().items())))[:10]


def asset_url(name: str) -> str:
    """The folder is a hash of all the files, so a browser may cache them for good.

    A script imports others by relative addresses, and so never meets another release's.
    """
    if name not in _assets():
        raise LookupError(f"static/{name} does not exist")
    return f"/static/{_version()}/{name}"


@route("GET", "/static/{version}/{folder}/{name}", **_OPTIONS)
async def versioned_file(version: str, folder: str, name: str) -> Reply[bytes]:
    return _file(f"{folder}/{name}", "max-age=31536000, immutable" if version == _version() else "no-store")


@route("GET", "/static/{name}", **_OPTIONS)
async def static_file(name: str) -> Reply[bytes]:
    return _file(f"site/{name}", "max-age=300")


def _file(name: str, caching: str) -> Reply[bytes]:
    if name not in _assets():
        raise NOT_FOUND()
    return Reply(_assets()[name], headers={"cache-control": caching}, media_type=mimetypes.guess_type(name)[0])
