"""The transcripts that wait to be captured, in a folder beside the identity. It holds paths, and no text.

Every event is noted here first, so whatever cannot be sent now is sent at a later one.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from appliance import files
from appliance.background import start_in_background, within

KEPT_SECONDS = 30 * 86_400

T = TypeVar("T")


class Waiting(Struct):
    version: Literal[1]
    transcript: str
    size: int  # At the event. Later turns may be in another project.
    collection: str
    session: str
    at: float


class Queue:
    def __init__(self, identity: Path) -> None:
        self.identity = identity.absolute()
        self.folder = identity.with_suffix(".captures")
        self.waiting_folder = self.folder / "waiting"

    def add(self, transcript: Path, collection: str, session: str) -> None:
        size = transcript.stat().st_size if transcript.exists() else 0
        self.identity.stat()  # Without an identity, nothing would ever be sent.
        files.make_folder(self.waiting_folder)
        waiting = Waiting(1, str(transcript), size, collection, session, time.time())
        write(self.waiting_folder / f"{time.time_ns():020}-{os.getpid()}", waiting)

    def is_empty(self) -> bool:
        return not any(self.waiting_folder.glob("[0-9]*"))

    def send(self, seconds: float) -> None:
        """If it takes longer, a process of its own goes on, so that the host need not wait."""
        try:
            within(seconds, self._send)
        except TimeoutError:
            start_in_background(["muse", "hook", "--send-waiting", "--identity", str(self.identity)])

    def send_in_background(self) -> None:
        """One such process is enough, however long the server keeps it waiting."""
        with suppress(BlockingIOError), files.locked(self.waiting_folder, wait=False):
            self._send()

    def _send(self) -> None:
        from appliance.hosts.capture import send_waiting  # Most prompts find nothing waiting.

        send_waiting(self)

    def items(self) -> Iterator[tuple[Path, Waiting]]:
        """Oldest first, each with the file to remove once it is done."""
        files.remove_older(self.folder, KEPT_SECONDS)
        for path in sorted(self.waiting_folder.glob("[0-9]*")):
            if waiting := read(path, Waiting):
                yield path, waiting
            else:
                path.unlink(missing_ok=True)

    def position_file(self, transcript: str) -> Path:
        return self.folder / hashlib.sha256(transcript.encode()).hexdigest()[:32]


def read(path: Path, kind: type[T]) -> T | None:
    with suppress(FileNotFoundError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    return None


def write(path: Path, value: Struct) -> None:
    files.write(path, msgspec.json.encode(value), replace=True)
