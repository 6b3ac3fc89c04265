"""The file through which `appliance authority rebuild` asks the running server to rebuild the authority.

Only the server knows that it has kept memory open, so only it may vouch for the database's copy of the journal. The
command holds a lock on its request while it waits, so that one left by a killed command is never acted on.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import Failure
from appliance.storage.objects.store import cause

log = logging.getLogger(__name__)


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


async def carry_out(data: DataDir, request: Request, rebuild: Callable[[str], Awaitable[BurnLine]]) -> None:
    """Call `rebuild` with the place, and tell the command how it went."""
    request = msgspec.structs.replace(request, started=True)
    try:
        _answer(data, request)
        request.line = await rebuild(request.place)
    except Failure as failure:
        request.refusal, request.exit_code = str(failure), failure.exit_code
    except Exception as error:
        log.exception("The authority could not be rebuilt.")
        request.refusal = f"The rebuild failed: {cause(error)}."
    try:
        _answer(data, request)
    except OSError as error:  # The command takes a missing request for a failure, and so stops waiting.
        log.error("`appliance authority rebuild` could not be answered: %s.", cause(error))
        with suppress(OSError):
            path_in(data).unlink()


def _answer(data: DataDir, request: Request) -> None:
    if (current := read(data)) and current.id == request.id:  # Otherwise a later request has taken its place.
        write(data, request)
