"""The file through which `appliance authority rebuild` asks the running server to rebuild the authority.

Only the server knows that it has kept memory open, so only it may vouch for the database's copy of the journal. The
command holds a lock on its request while it waits, so that one left by a killed command is never acted on.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.burns import BurnLine


class Request(Struct, kw_only=True):
    """The server answers by replacing the file, with `started` set, and again with `line` or `refusal`."""

    version: Literal[1] = 1
    id: str
    place: str
    started: bool = False
    line: BurnLine | None = None
    refusal: str = ""
    exit_code: int = 0


def path_in(data: DataDir) -> Path:
    return data.path / "authority.rebuild-request"


def write(data: DataDir, request: Request) -> None:
    files.write(path_in(data), msgspec.json.encode(request), replace=True)


def read(data: DataDir) -> Request | None:
    try:
        return msgspec.json.decode(path_in(data).read_bytes(), type=Request)
    except (OSError, ValueError):
        return None


def awaited(data: DataDir) -> Request | None:
    """The request that a command is waiting for the server to start on, if there is one."""
    if (request := read(data)) and not request.started:
        try:
            with suppress(FileNotFoundError), files.locked(path_in(data), wait=False):
                pass
        except BlockingIOError:
            return request
    return None


def answer(data: DataDir, request: Request) -> None:
    """Write the server's answer, unless a later request has taken this one's place."""
    if (current := read(data)) and current.id == request.id:
        write(data, request)
