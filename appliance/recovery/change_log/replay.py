"""Applying the change log to an unpacked archive. A piece that is in any doubt is never applied."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import msgspec

from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives.archive import Manifest
from appliance.recovery.archives.streams import Progress, no_progress
from appliance.recovery.change_log.pieces import BadPiece, Ending, Piece, PieceStore, StoredPiece, chain, schema_digest
from appliance.storage import patchsets
from appliance.storage.objects.store import cause
from appliance.storage.outbox import Change
from appliance.storage.sql import connect_without_cascades


class BrokenLog(ArchiveUnreadable):
    """The place can be read, but a piece is missing, damaged or does not fit."""


class Replay:
    """One archive's branch, applied to that archive's database as far as it goes, or as far as the moment `at_ms`."""

    def __init__(self, database: Path, manifest: Manifest, pieces: PieceStore, at_ms: int | None = None) -> None:
        assert manifest.change_log
        self._database, self._pieces, self._at_ms = database, pieces, at_ms
        self.branch, self.position, self.digest = msgspec.structs.astuple(manifest.change_log)
        self.as_of_ms = manifest.as_of_ms
        self._last_position = 2**63
        self.changes = 0
        self.watched: dict[int, bytes | None] = {}  # The running hash at each position that a caller has put here.
        self.ending: Ending | None = None  # Set once it is known that the branch's server has shipped everything.
        self.is_complete = False  # Whether nothing that a running server has yet to ship could be wanted.
        self.warnings: list[str] = []

    def advance(self, progress: Progress = no_progress) -> None:
        """Apply whatever the place holds now. It may be called again, for what has arrived since."""
        listed: Sequence[StoredPiece] | None = None
        while True:
            try:
                ending = self._pieces.read_ending(self.branch)  # It is written last.
                listed = self._pieces.list(self.branch)
                self._apply_pieces(self._wanted(listed), progress)
                if self._at_ms:
                    self.is_complete = bool(ending) or any(one.last > self.position for one in listed)
                    return
                if ending and min(ending.position, self._last_position) > self.position:
                    raise BadPiece(f"its changes {self.position + 1:,} to {ending.position:,} are missing")
                self.ending, self.is_complete = ending, bool(ending)
                return
            except BadPiece as fault:
                # A running server may have merged pieces since they were listed.
                if listed is None or set(listed) <= set(self._pieces.list(self.branch)):
                    self._stop_at(fault)
                    self.is_complete = True
                    return
            except OSError as error:
                raise ArchiveUnreadable(f"{self._pieces.store} cannot be read: {cause(error)}.") from None

    def advance_to(self, position: int, progress: Progress = no_progress) -> None:
        """Apply the changes up to this position, and none beyond it."""
        self._last_position = position
        if self.position < position:
            self.advance(progress)
        if self.position < position:
            self._stop_at(BadPiece(f"its changes {self.position + 1:,} to {position:,} are missing"))

    def _stop_at(self, fault: BadPiece) -> None:
        problem, moment = f"The change log at {self._pieces.store} is broken: {fault}.", rfc3339(self.as_of_ms)
        if self._at_ms is None or self._at_ms > self.as_of_ms:
            raise BrokenLog(f"{problem} The last good moment is {moment}; to restore that, add --at {moment}")

    def _wanted(self, listed: Sequence[StoredPiece]) -> list[StoredPiece]:
        """With `at_ms`, up to the last piece that began by then: a clock may have been wrong in between."""
        needed = [one for one in chain(listed, self.position) if one.first <= self._last_position]
        if self._at_ms is None:
            return needed
        count = max((index for index, one in enumerate(needed, 1) if one.earliest_ms <= self._at_ms), default=0)
        reach = needed[count - 1].last if count else self.position
        if needed[count:] and needed[count].first > reach + 1:
            self.warnings.append(f"Changes before {needed[count].name} are missing, and some may be from before --at.")
        return needed[:count]

    def _apply_pieces(self, wanted: Sequence[StoredPiece], progress: Progress) -> None:
        if not wanted:
            return
        with self._connection() as connection, progress("Replaying", sum(one.size for one in wanted)) as advance:
            schema = schema_digest(connection)
            for stored, piece in zip(wanted, self._pieces.read(wanted), strict=True):
                digests, applied = piece.digests(), self.position + 1 - piece.first
                if applied < 0:
                    missing = f"{self.position + 1:,} to {piece.first - 1:,}"
                    raise BadPiece(f"its changes {missing}, just before {stored.name}, are missing")
                if digests[applied] != self.digest:
                    raise BadPiece(f"{stored.name} is from another copy of this instance")
                if piece.schema != schema:
                    raise BadPiece(f"{stored.name} was made for tables other than the archive's")
                end = self._end_of(piece) if stored is wanted[-1] else len(piece.changes)
                if changes := piece.changes[applied:end]:
                    _apply(connection, changes, stored.name)
                    for position in self.watched.keys() & range(self.position, piece.first + end):
                        self.watched[position] = digests[position + 1 - piece.first]
                    self.position, self.digest = self.position + len(changes), digests[end]
                    self.as_of_ms = changes[-1].at_ms
                    self.changes += len(changes)
                advance(stored.size)

    def _end_of(self, piece: Piece) -> int:
        in_time = (count for count, change in enumerate(piece.changes, 1) if change.at_ms <= (self._at_ms or 2**63))
        return min(max(in_time, default=0), self._last_position + 1 - piece.first)

    @contextmanager
    def _connection(self) -> Iterator[apsw.Connection]:
        """Patchsets already hold what cascades and triggers did. A crash discards the file, so nothing is synced."""
        with closing(connect_without_cascades(self._database)) as connection:
            connection.execute("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY").fetchall()
            connection.pragma("cache_size", -16_000)
            yield connection


def _apply(connection: apsw.Connection, changes: Sequence[Change], name: str) -> None:
    try:
        patchsets.apply(connection, (change.patchset for change in changes))
    except patchsets.Misfit as where:
        raise BadPiece(f"{name} does not fit the database ({where}), which was changed by another program") from None
