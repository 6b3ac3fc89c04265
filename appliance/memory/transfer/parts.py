"""An export's parts on disk: JSON Lines, encrypted in frames so that no writer or reader holds a whole part."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import UNSET, UnsetType

from appliance import files
from appliance.memory.forgetting import purging
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.space import Space
from appliance.protocol.ciphers import StorageKey
from appliance.protocol.encoding import rfc3339
from appliance.protocol.records import GENERAL
from appliance.protocol.transfer import PART_LIMIT, ExportedRevision, InTrash, Part
from appliance.storage.sql import Reader

FRAME_BYTES = 256 * 1024

# A record that uses none of these gives the very line that 0.1.0 wrote, so a handoff's digest survives an upgrade.
_OMITTED_WHEN_EMPTY = ("pinned", "supersedes", "superseded_at", "expires_at")


def revisions_of(db: Reader, space: Space) -> Iterator[ExportedRevision]:
    for row in purging.all_rows(db, space):
        creation, *columns = db.row(f"SELECT creation, {store.COLUMNS} FROM memory_record WHERE row = ?", row)
        stored = Stored(*columns)
        trash: InTrash | UnsetType = UNSET
        if stored.trashed:
            sql = "SELECT reason, forgets_ms, expires_ms FROM memory_trash WHERE row = ?"
            reason, forgets_ms, expires_ms = db.row(sql, row)
            stored, trash = stored._replace(expires_ms=expires_ms), InTrash(reason, rfc3339(forgets_ms))
        for revision in range(1, stored.revision + 1):
            replaced = revision < stored.revision
            record = store.earlier_revisions(db, space, stored, revision, 1)[0] if replaced else stored.open(space.keys)
            store.hide_links(db, space, row, record)
            fields = msgspec.structs.asdict(record)
            fields |= {name: UNSET for name in _OMITTED_WHEN_EMPTY if not fields[name]}
            fields["collection"] = UNSET if record.collection == GENERAL else record.collection
            line = ExportedRevision(**fields, replaced=replaced, creation=creation, trash=trash)
            if not replaced and stored.content_revision != revision:
                line.content_revision = stored.content_revision
            yield line


def write_parts(folder: Path, key: StorageKey, lines: Iterable[bytes]) -> list[Part]:
    """Write `lines` as encrypted parts of at most PART_LIMIT bytes. There is always a part 0, even if it is empty."""
    shutil.rmtree(folder, ignore_errors=True)
    files.make_folder(folder)
    source = iter(lines)
    line: bytes | None = next(source, b"")
    parts: list[Part] = []
    while line is not None:
        with files.writing(folder / str(len(parts)), replace=True) as file:
            writer = _PartWriter(file, key, len(parts))
            while line is not None and writer.size + len(line) <= PART_LIMIT:
                writer.add(line)
                line = next(source, None)
            parts.append(writer.finish())
    return parts


class _PartWriter:
    def __init__(self, file: BinaryIO, key: StorageKey, number: int) -> None:
        self._file, self._key, self._number = file, key, number
        self._digest = hashlib.sha256()
        self._frame = bytearray()
        self.size = 0

    def add(self, line: bytes) -> None:
        self._frame += line
        self.size += len(line)
        if len(self._frame) >= FRAME_BYTES:
            self._flush()

    def _flush(self) -> None:
        sealed = self._key.seal(bytes(self._frame), f"{self._number}/{self._file.tell()}")
        self._file.write(len(sealed).to_bytes(4) + sealed)
        self._digest.update(self._frame)
        self._frame.clear()

    def finish(self) -> Part:
        self._flush()
        return Part(self._number, self.size, self._digest.hexdigest())


def read_frame(file: BinaryIO, key: StorageKey, number: int) -> bytes | None:
    """Decrypt the next frame of part `number`. Returns None at the end of the part."""
    context = f"{number}/{file.tell()}"
    length = file.read(4)
    return key.open(file.read(int.from_bytes(length)), context) if length else None
