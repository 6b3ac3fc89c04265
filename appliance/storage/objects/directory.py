"""A folder as an object store."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from appliance import files
from appliance.storage.objects import deadline
from appliance.storage.objects.store import Listed


class DirectoryStore:
    remote = False

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def prepare(self) -> None:
        files.make_folder(self.path)
        if not any(self.path.iterdir()):
            files.ignore_in_git(self.path)

    def list(self, after: str = "") -> list[Listed]:
        found = []
        with os.scandir(self.path) as entries:
            for entry in entries:
                deadline.extend()
                with suppress(FileNotFoundError):  # It was deleted meanwhile.
                    if entry.name > after and entry.name[0] != "." and entry.is_file():
                        stat = entry.stat()
                        found.append(Listed(entry.name, stat.st_size, f"{stat.st_mtime_ns}-{stat.st_ctime_ns}"))
        return sorted(found)

    def read(self, name: str) -> bytes | None:
        try:
            with (self.path / name).open("rb", buffering=0) as file:
                deadline.extend(deadline.transfer_seconds(os.fstat(file.fileno()).st_size, remote=False))
                return file.readall()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        files.write(self.path / name, content, replace=replace)

    @contextmanager
    def download(self, name: str) -> Iterator[BinaryIO]:
        with (self.path / name).open("rb") as file:
            yield file

    def upload(self, name: str, chunks: Iterable[bytes]) -> None:
        with files.writing(self.path / name, replace=True) as file:
            file.writelines(chunks)
        _uncache(self.path / name)  # So that reading it back tries the disk.

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        for partial in self.path.glob(files.PARTIAL_PREFIX + "*"):
            with suppress(BlockingIOError, FileNotFoundError), files.locked(partial, wait=False):
                partial.unlink()

    def uncache(self) -> None:
        """Have the next read of each object come from the disk. The system's copy in RAM would hide any rot."""
        with suppress(FileNotFoundError):
            for listed in self.list():
                deadline.extend()
                _uncache(self.path / listed.name)


def _uncache(path: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
