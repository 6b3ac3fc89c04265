"""What a client remembers in order to notice a change: correspondents' keys, and the ends of journals."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Raw, Struct

from appliance import files
from appliance.protocol.errors import BadUsage

T = TypeVar("T")


class _File(Struct):
    version: Literal[1]
    entries: dict[str, Raw]


class Notebook(Generic[T]):
    """A JSON file of named values. Changes are made under a lock, so concurrent runs lose nothing."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self.path = path
        self._kind = kind

    def read(self) -> dict[str, T]:
        try:
            stored = msgspec.json.decode(self.path.read_text(encoding="utf-8-sig"), type=_File)
            return {name: msgspec.json.decode(raw, type=self._kind) for name, raw in stored.entries.items()}
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise BadUsage(f"{self.path} cannot be read ({error}); mend it, or remove it to start afresh.") from None

    def update(self, entries: dict[str, T]) -> None:
        with self.editing() as kept:
            kept.update(entries)

    @contextmanager
    def editing(self) -> Iterator[dict[str, T]]:
        files.make_folder(self.path.parent)
        with files.locked(self.path.parent, wait=True):
            entries = self.read()
            yield entries
            content = msgspec.json.encode({"version": 1, "entries": entries})
            files.write(self.path, msgspec.json.format(content) + b"\n", replace=True)
