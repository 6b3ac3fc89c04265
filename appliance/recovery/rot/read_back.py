"""Whether the archive and the pieces that a restore would use are sound, which no listing shows.

Each is read once, and again when its store lists it differently or the reading has grown old. DIR/backups.read keeps
the outcomes, so that the server and the commands share them. Losing that file costs only time.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, now_ms, sha256_hex
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import ArchiveDamaged, LogPosition
from appliance.recovery.archives.archive_store import StoredArchive
from appliance.recovery.change_log.pieces import BadPiece, PieceStore, StoredPiece, short_digest
from appliance.storage.keyring import RecoveryKey

# With daily backups nothing is needed for this long. In a folder, rereading.py looks for rot meanwhile.
TRUSTED_MS = 2 * DAY_MS


class Reading(NamedTuple):
    at_ms: int
    is_sound: bool


class _File(Struct):
    version: Literal[1] = 1
    archives: dict[str, Reading] = {}
    pieces: dict[str, Reading] = {}


def _id(*parts: object) -> str:
    return sha256_hex("\n".join(map(str, parts)).encode())[:16]


def _recent(readings: dict[str, Reading]) -> dict[str, Reading]:
    return {name: one for name, one in readings.items() if abs(now_ms() - one.at_ms) < TRUSTED_MS}


class ReadBack:
    """`afresh` trusts no earlier reading. A store that fails raises, and is never remembered as damage."""

    def __init__(self, data: DataDir, *, afresh: bool = False) -> None:
        self._path = data.path / "backups.read"
        saved = _File() if afresh else self._load()
        self._archives, self._pieces = _recent(saved.archives), _recent(saved.pieces)

    def _load(self) -> _File:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._path.read_bytes(), type=_File)
        return _File()

    def save(self) -> None:
        """A backup in another process may have noted its archive meanwhile."""
        saved = self._load()
        if (new := _File(1, _recent(saved.archives) | self._archives, self._pieces)) != saved:
            with suppress(OSError):
                files.write(self._path, msgspec.json.encode(new), replace=True)

    def note_verified(self, place: str, stored: StoredArchive) -> None:
        """For a caller that has just read that archive back itself."""
        self._archives[_id(place, stored)] = Reading(now_ms(), True)
        self.save()

    def of_archive(self, place: str, stored: StoredArchive, key: RecoveryKey) -> Reading:
        if (name := _id(place, stored)) not in self._archives:
            self._archives[name] = Reading(now_ms(), _opens(f"{place}/{stored.name}", key))
        return self._archives[name]

    def require_sound(
        self, pieces: PieceStore, start: LogPosition, needed: Sequence[StoredPiece], tags: dict[str, str]
    ) -> None:
        """Raise BadPiece unless each piece opens, and goes on from the very changes that come before it."""
        before, wanted = (start.position, short_digest(start.digest)), []
        for stored in needed:
            wanted.append((_id(pieces.store, stored, tags[stored.name], before), stored, before))
            before = stored.last, stored.digest
        self._pieces = {name: self._pieces[name] for name, _, _ in wanted if name in self._pieces}
        unread = [one for one in wanted if one[0] not in self._pieces]
        opened = pieces.read([stored for _, stored, _ in unread])
        for (name, stored, (position, digest)), piece in zip(unread, opened, strict=True):
            if short_digest(piece.digests()[position + 1 - piece.first]) != digest:
                raise BadPiece(f"{stored.name} is from another copy of this instance")
            self._pieces[name] = Reading(now_ms(), True)


def _opens(archive: str, key: RecoveryKey) -> bool:
    try:
        archive_store.fetch(archive, key, None)
    except ArchiveDamaged:
        return False
    return True
