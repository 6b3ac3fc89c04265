"""Places outside the database that hold named objects: the authority's journal, and archives."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Protocol

from appliance import files
from appliance.protocol.encoding import new_id
from appliance.storage.datadir import DataDir

Place = Literal["same_disk", "other_disk", "object_storage"]

S3_SCHEME = "s3://"
PARALLEL_REQUESTS = 16


class Listed(NamedTuple):
    name: str
    size: int
    tag: str  # Changes whenever the content does.


class ObjectStore(Protocol):
    """A flat set of objects. `str()` is its path or URL, and every failure is an OSError.

    An object appears whole or not at all, and is durable once it has.
    """

    remote: bool

    def prepare(self) -> None:
        """Make the place if it is missing. No other method does: a vanished place must not look like an empty one."""

    def list(self) -> list[Listed]:
        """Sorted by name, without names that start with a dot."""

    def read(self, name: str) -> bytes | None:
        """A small object, or None if there is none."""

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        """Unless `replace`, raises FileExistsError if it is already there."""

    def download(self, name: str) -> AbstractContextManager[BinaryIO]:
        """An object of any size. Raises FileNotFoundError if there is none."""

    def upload(self, name: str, chunks: Iterable[bytes]) -> None:
        """An object of any size. If `chunks` raises, nothing is left of it."""

    def delete(self, name: str) -> None: ...

    def sweep(self) -> None:
        """Remove what writers that died left half written."""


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


def open_store(location: str) -> ObjectStore:
    if location.startswith(S3_SCHEME):
        from appliance.storage.s3 import S3Store

        return S3Store(location)
    return DirectoryStore(Path(location))


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))


def place_of(location: str, data: DataDir) -> Place:
    """Two file systems count as two disks, though they may be partitions of one."""
    if location.startswith(S3_SCHEME):
        return "object_storage"
    return "same_disk" if nearest_existing(Path(location)).stat().st_dev == data.path.stat().st_dev else "other_disk"


def read_many(store: ObjectStore, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
    """In order. A remote store is asked for several at once, since each request is mostly waiting."""
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "objects") as threads:
        for start in range(0, len(names), PARALLEL_REQUESTS):
            some = names[start : start + PARALLEL_REQUESTS]
            contents = threads.map(store.read, some) if store.remote else map(store.read, some)
            yield from zip(some, contents, strict=True)


def require_create_only(store: ObjectStore) -> None:
    """Some S3-compatible stores ignore If-None-Match. There two writers would overwrite each other's deletions."""
    name = f".{new_id('probe')}"
    store.write(name, b"first", replace=False)
    try:
        with suppress(FileExistsError):
            store.write(name, b"second", replace=False)
            raise OSError("it ignores create-only writes (If-None-Match), which a journal needs")
    finally:
        store.delete(name)


def cause(error: Exception) -> str:
    """Why a store or a disk failed, to end a sentence with."""
    return str(getattr(error, "strerror", None) or error).rstrip(".")
