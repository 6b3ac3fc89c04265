"""The change log as it is stored: encrypted pieces, each a run of commits, in `changes/` beside the archives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import apsw
import msgspec
from msgspec import Struct

from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.encoding import sha256_hex
from appliance.recovery.archives.archive_store import NAME_TIME, format_time, owner_id, parse_time
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import read_many
from appliance.storage.outbox import Change, ordinary_tables

T = TypeVar("T")

FORMAT_VERSION = 1
NAME_DIGEST_BYTES = 6

_NAME = re.compile(rf"(\w{{8}})-(\w+)-([0-9]{{12}})-([0-9]{{12}})-({NAME_TIME})-(\w+)\.changes", re.ASCII)


class BadPiece(Exception):
    """Its text is a clause that names the piece and what is wrong with it."""


class StoredPiece(NamedTuple):
    """What a piece's name says. The name is authenticated when the piece is opened."""

    name: str
    size: int
    branch: str
    first: int
    last: int
    earliest_ms: int
    digest: str  # The start of the branch's running hash after this piece, in hex.


class Piece(Struct, kw_only=True):
    version: int = FORMAT_VERSION
    schema: str  # From `schema_digest`.
    journal_id: str
    journal_seq: int  # The deletion journal's last line when the piece was made.
    first: int  # The position of its first change.
    previous: bytes  # The branch's running hash before that change.
    changes: list[Change]

    @property
    def last(self) -> int:
        return self.first + len(self.changes) - 1

    def digests(self) -> list[bytes]:
        """The running hash before the first change, and after each one."""
        return list(accumulate(self.changes, lambda digest, change: change.extend(digest), initial=self.previous))


class Ending(Struct, kw_only=True):
    """Says that the branch's server has stopped taking writes, and has shipped them all."""

    version: int = FORMAT_VERSION
    position: int
    replaced_at_line: int | None  # The line of the deletion journal at which it gave way. None if it was shut down.


class _Versioned(Struct):
    version: int


def schema_digest(connection: apsw.Connection) -> str:
    """A patchset names no columns. On a table of another shape SQLite would skip it, or misplace its values."""
    sql = "SELECT name, pk FROM pragma_table_info(?)"
    shapes = {table: connection.execute(sql, (table,)).fetchall() for table in ordinary_tables(connection)}
    return sha256_hex(msgspec.json.encode(shapes))[:16]


def short_digest(digest: bytes) -> str:
    return digest[:NAME_DIGEST_BYTES].hex()


def pieces_among(objects: Iterable[tuple[str, int]]) -> list[StoredPiece]:
    """`objects` are names and sizes."""
    return [
        StoredPiece(name, size, match[2], int(match[3]), int(match[4]), parse_time(match[5]), match[6])
        for name, size in objects
        if (match := _NAME.fullmatch(name))
    ]


def chain(pieces: Iterable[StoredPiece], position: int) -> Iterator[StoredPiece]:
    """The fewest of one branch's pieces that hold all its stored changes after `position`, in order.

    Pieces overlap after a kill during shipping or merging. A gap shows as a piece that starts too late.
    """
    best = None
    for piece in sorted(pieces, key=lambda piece: (piece.first, -piece.last)):
        if best and piece.first > position + 1:
            yield best
            position, best = best.last, None
        if piece.last > (best.last if best else position):
            best = piece
            position = max(position, piece.first - 1)
    if best:
        yield best


class PieceStore:
    """One instance's pieces in one backups' place. Failures of the store are OSErrors."""

    def __init__(self, place: str, key: RecoveryKey) -> None:
        self.store = open_store(f"{place}/changes")
        self._cipher = key.change_log_cipher
        self._owner = owner_id(key)

    def list(self, branch: str | None = None) -> Sequence[StoredPiece]:
        """The pieces of one branch, or of all."""
        return [piece for piece in pieces_among(self.objects()) if branch in (None, piece.branch)]

    def objects(self) -> Sequence[tuple[str, int]]:
        """The name and size of every piece, ending and mark of damage."""
        try:
            return [(name, size) for name, size, _ in self.store.list() if name.startswith(f"{self._owner}-")]
        except FileNotFoundError:
            return []

    def write(self, branch: str, piece: Piece) -> tuple[str, bytes]:
        """Returns the piece's name, and the running hash after it."""
        digest, earliest = piece.digests()[-1], format_time(min(change.at_ms for change in piece.changes))
        name = f"{self._owner}-{branch}-{piece.first:012}-{piece.last:012}-{earliest}-{short_digest(digest)}.changes"
        self._write(name, piece)
        return name, digest

    def read(self, stored: Sequence[StoredPiece]) -> Iterator[Piece]:
        """In the order given."""
        for name, sealed in read_many(self.store, [piece.name for piece in stored]):
            if sealed is None:
                raise BadPiece(f"{name} is missing")
            yield self._open(name, sealed, Piece)

    def check(self, stored: Sequence[StoredPiece]) -> Iterator[tuple[str, bool]]:
        """Each name, and whether that piece opens. Those that have gone meanwhile are left out."""
        for name, sealed in read_many(self.store, [piece.name for piece in stored]):
            if sealed is not None:
                try:
                    self._cipher.open(sealed, name)
                except Undecryptable:
                    yield name, False
                else:
                    yield name, True

    def ending_name(self, branch: str) -> str:
        return f"{self._owner}-{branch}.end"

    def write_ending(self, branch: str, ending: Ending) -> None:
        self._write(self.ending_name(branch), ending)

    def read_ending(self, branch: str) -> Ending | None:
        """A damaged one counts as none. It holds no data, and a server that was killed leaves none either."""
        sealed = self.store.read(name := self.ending_name(branch))
        try:
            return None if sealed is None else self._open(name, sealed, Ending)
        except BadPiece:
            return None

    def _write(self, name: str, content: Struct) -> None:
        self.store.write(name, self._cipher.seal(msgspec.msgpack.encode(content), name), replace=True)

    def _open(self, name: str, sealed: bytes, shape: type[T]) -> T:
        try:
            plain = self._cipher.open(sealed, name)
        except Undecryptable:
            raise BadPiece(f"{name} has been altered, or is another piece under that name") from None
        if (version := msgspec.msgpack.decode(plain, type=_Versioned).version) != FORMAT_VERSION:
            raise BadPiece(f"{name} has format version {version}, from a newer release")
        return msgspec.msgpack.decode(plain, type=shape)
