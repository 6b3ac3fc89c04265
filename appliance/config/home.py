"""Telling a data directory from a copy of it, with no request to any store.

A copy has the keys and the writer's id too. What it cannot have is the change time of `writer.id`, which only the
kernel sets. The file `writer.home` records that time, with the machine and the path. server/admission.py decides what
a directory may do when they differ.
"""

import socket
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.errors import DirectoryInUse

COPY = "This data directory is a copy, so it writes to neither the deletion journal nor the backups."
COPY_FIX = "Use the original. To make this copy the instance in its place, run `appliance authority claim`."

# `moved` is a directory whose files or path have changed, with no other left where it was: after `mv` or `chown`, or
# when old files have been put back.
Standing = Literal["home", "moved", "copy"]


class IsCopy(DirectoryInUse):
    def __init__(self, data: DataDir, because: str) -> None:
        super().__init__(
            f"{data} is a copy, and {because}, so nothing was changed. To make the copy the instance in place of the"
            f" original, run `appliance authority claim --data {data}`."
        )


class Home(Struct):
    version: Literal[1]
    machine: str
    path: str
    changed_ns: int
    turn: int  # Grows whenever a server or a command takes the directory or leaves it, so older files have a lower one.


def load(data: DataDir) -> Home | None:
    try:
        return msgspec.json.decode(data.home.read_bytes(), type=Home)
    except (FileNotFoundError, ValueError):
        return None


def turn_of(data: DataDir) -> int:
    return home.turn if (home := load(data)) else 0


def settle(data: DataDir, turn: int = 0) -> None:
    """Record that these very files, at this path, are the instance."""
    home = Home(1, _machine(), str(data), data.writer.stat().st_ctime_ns, turn)
    if home != load(data):
        files.write(data.home, msgspec.json.encode(home), replace=True)


def standing(data: DataDir) -> Standing:
    if not data.writer.exists():  # It matches no claim, and so is superseded.
        return "home"
    if (home := load(data)) is None:
        return "home"
    has_same_files = data.writer.stat().st_ctime_ns == home.changed_ns
    if has_same_files and home.path == str(data):
        return "home"
    if _has_twin_at(data, home.path) or not (has_same_files or home.machine == _machine()):
        return "copy"
    return "moved"


def is_copy(data: DataDir) -> bool:
    return standing(data) == "copy"


def require_original(data: DataDir) -> None:
    """For a command that would write to the deletion journal or the backups."""
    if is_copy(data):
        raise IsCopy(data, "its original may be in use (if it has moved here for good, start the server first)")


def _has_twin_at(data: DataDir, path: str) -> bool:
    other = DataDir(Path(path))
    try:
        return other.database.exists() and not other.path.samefile(data.path) and other.writer_id() == data.writer_id()
    except PermissionError:  # As when another user has been given the copy.
        return True


def _machine() -> str:
    """Both, since images are cloned with their id, and many machines keep the name that they came with."""
    try:
        return f"{socket.gethostname()} {Path('/etc/machine-id').read_text().strip()}"
    except OSError:
        return socket.gethostname()
