"""A folder as an object store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from appliance import files
from appliance.storage.objects.store import Listed


class DirectoryStore:
    remote = False

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def prepare(self) -> None:
        files.make_folder(self.path)

    def list(self) -> list[Listed]:
        with os.scandir(self.path) as entries:
            found = [(entry.name, entry.stat()) for entry in entries if entry.name[0] != "." and entry.is_file()]
        return sorted(Listed(name, st.st_size, f"{st.st_mtime_ns}-{st.st_ctime_ns}") for name, st in found)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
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

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        for partial in self.path.glob(files.PARTIAL_PREFIX + "*"):
            with suppress(BlockingIOError, FileNotFoundError), files.locked(partial, wait=False):
                partial.unlink()
