"""Places outside the database that hold named objects: the authority's journal, and archives."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Protocol

from appliance import files
from appliance.protocol.errors import BadUsage
from appliance.storage.datadir import DataDir

# Ordered from the place that survives least to the one that survives most.
Place = Literal["same_disk", "other_disk", "object_storage"]


class Listed(NamedTuple):
    name: str
    size: int


class ObjectStore(Protocol):
    """A flat set of objects. `str()` is its path or URL. Every failure is an OSError, and a write is durable."""

    def prepare(self) -> None:
        """Make the place if it is missing. No other method does: a vanished place must not look like an empty one."""

    def list(self) -> list[Listed]:
        """Sorted by name."""

    def reading(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Raises FileNotFoundError if there is no such object."""

    def writing(self, name: str, *, replace: bool) -> AbstractContextManager[BinaryIO]:
        """The object appears whole or not at all. Unless `replace`, raises FileExistsError if it is already there."""

    def delete(self, name: str) -> None: ...

    def sweep(self) -> None:
        """Remove what writers that died left half written."""

    def place(self, data: DataDir) -> Place: ...


class DirectoryStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def prepare(self) -> None:
        files.make_folder(self.path)

    def list(self) -> list[Listed]:
        with os.scandir(self.path) as entries:
            return sorted(Listed(e.name, e.stat().st_size) for e in entries if e.name[0] != "." and e.is_file())

    @contextmanager
    def reading(self, name: str) -> Iterator[BinaryIO]:
        with (self.path / name).open("rb") as file:
            yield file

    def writing(self, name: str, *, replace: bool) -> AbstractContextManager[BinaryIO]:
        return files.writing(self.path / name, replace=replace)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        for partial in self.path.glob(files.PARTIAL_PREFIX + "*"):
            with suppress(BlockingIOError, FileNotFoundError), files.locked(partial, wait=False):
                partial.unlink()

    def place(self, data: DataDir) -> Place:
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        return "same_disk" if nearest.stat().st_dev == data.path.stat().st_dev else "other_disk"


def open_store(location: str) -> ObjectStore:
    if "://" in location:
        raise BadUsage(f"{location} is not a folder.")
    return DirectoryStore(Path(location))


def read(store: ObjectStore, name: str) -> bytes | None:
    try:
        with store.reading(name) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write(store: ObjectStore, name: str, content: bytes, *, replace: bool) -> None:
    with store.writing(name, replace=replace) as file:
        file.write(content)
