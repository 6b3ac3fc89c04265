"""Finding out whether the server that holds the deletion journal is running.

A server keeps a sealed note in the authority, named for its writer id. It says where the server runs, how far its data
has got, and whether it has stopped. A server that was killed leaves a note that says it is running, so that is checked:

- On the same machine, by the lock on its data directory, which is exact and takes no time.
- On a folder, by a knock: an empty object that the server looks for every second, and answers by renewing its note.
- On an object store, where each look is charged for, by waiting. There the server renews its note every minute.
"""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.deletion.authority import Authority
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.encoding import new_id, now_ms

RENEW_SECONDS = 60
ANSWER_SECONDS = 5  # For a knock to be answered.
LATE_SECONDS = 15  # By which a renewal may be late.
REMOTE_PAUSE_SECONDS = 2
SKEW_SECONDS = 30 * 60  # An object store refuses a machine whose clock is 15 minutes off its own, either way.

State = Literal["running", "stopped", "silent", "unknown"]


class Process(Struct, frozen=True):
    host: str
    boot: str
    pid_namespace: str
    pid: int
    path: str  # Of its data directory.
    folder: tuple[int, int]  # That directory's device and inode.

    @classmethod
    def serving(cls, data: DataDir) -> "Process":
        return cls(socket.gethostname(), _boot(), _pid_namespace(), os.getpid(), str(data), _identity(data.path))


class Note(Struct, kw_only=True):
    version: Literal[1] = 1
    id: str = ""  # New at each renewal.
    at_ms: int = 0
    process: Process
    is_running: bool
    turn: int  # Of the data directory; see config/home.py.
    position: int  # In the change log. It stands still unless `is_logging`.
    is_logging: bool
    backups: str
    branch: str | None = None  # Of the change log, once `backups` is known to have its archive.
    shipped: int = 0  # The position up to which that branch has been stored there.


class Found(NamedTuple):
    """`silent` is a server that never said that it stopped, and does not answer: it is dead, frozen or cut off.

    `unknown` is a holder with no note: it has never served, or is of a release before 0.3.0.
    """

    state: State
    note: Note | None
    path: str = ""  # Of a server on this machine that keeps no note.

    @property
    def where(self) -> str:
        return f"{self.note.process.path} on {self.note.process.host}" if self.note else self.path or "an unknown place"


def find(authority: Authority, writer_id: str, own: DataDir | None = None, *, same_clock: bool = False) -> Found:
    """Ask after the server with this writer id. `own` is a data directory whose lock the caller holds.

    `same_clock` is for a caller that has reason to think that the note was written on this machine.
    """
    note = read(authority, writer_id)
    if note is None:
        return Found("unknown", None)
    if not note.is_running:
        return Found("stopped", note)
    if (is_running := _runs_here(note.process, own)) is not None:
        return Found("running" if is_running else "stopped", note)
    with authority.translating_errors():
        if authority.store.remote:
            age = (now_ms() - note.at_ms) / 1000 - (0 if same_clock else SKEW_SECONDS)
            return _watch(authority, writer_id, note, RENEW_SECONDS + LATE_SECONDS - max(0, age), REMOTE_PAUSE_SECONDS)
        authority.store.write(_knock_name(writer_id), b"", replace=True)
        try:
            return _watch(authority, writer_id, note, ANSWER_SECONDS, pause=0.05)
        finally:
            authority.store.delete(_knock_name(writer_id))


def _watch(authority: Authority, writer_id: str, note: Note, seconds: float, pause: float) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(pause)
        if (later := read(authority, writer_id)) and later.id != note.id:
            return Found("running" if later.is_running else "stopped", later)
    return Found("silent", note)


def _runs_here(process: Process, own: DataDir | None) -> bool | None:
    """None if that cannot be seen from here, as for another machine or another container."""
    if process.boot != _boot():
        return None
    if own and _identity(own.path) == process.folder:
        return False
    with suppress(OSError):
        if _identity(Path(process.path)) == process.folder:
            return DataDir(Path(process.path)).is_locked()
    if process.pid_namespace == _pid_namespace():
        try:
            os.kill(process.pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
    return None


def read(authority: Authority, writer_id: str) -> Note | None:
    """A damaged note counts as none. It is no part of the journal, and the next start replaces it."""
    with authority.translating_errors():
        sealed = authority.store.read(name := _note_name(writer_id))
    try:
        return msgspec.json.decode(authority.sealer.open_note(name, sealed), type=Note) if sealed else None
    except (Undecryptable, ValueError):
        return None


def write(authority: Authority, writer_id: str, note: Note) -> None:
    renewed = msgspec.structs.replace(note, id=new_id("note"), at_ms=now_ms())
    with authority.translating_errors():
        name, sealed = authority.sealer.note(_note_name(writer_id), msgspec.json.encode(renewed))
        authority.store.write(name, sealed, replace=True)


def is_knocked_for(authority: Authority, writer_id: str) -> bool:
    """Whether someone is waiting for the note to be renewed. The knock is taken away, so that it is answered once."""
    with authority.translating_errors():
        if is_there := authority.store.read(_knock_name(writer_id)) is not None:
            authority.store.delete(_knock_name(writer_id))
    return is_there


def _note_name(writer_id: str) -> str:
    return f".server-{writer_id}"


def _knock_name(writer_id: str) -> str:
    return f".server-{writer_id}.knock"


def _identity(folder: Path) -> tuple[int, int]:
    found = folder.stat()
    return found.st_dev, found.st_ino


def _boot() -> str:
    """The same for all containers of one running Linux. Other systems have only their name to go by."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return socket.gethostname()


def _pid_namespace() -> str:
    try:
        return str(Path("/proc/self/ns/pid").readlink())
    except OSError:
        return ""
