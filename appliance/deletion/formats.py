"""The bytes of segments and packs: sealing them, and opening them into lines that follow one from another."""

import msgspec
from msgspec import Struct

from appliance.deletion.entries import JOURNAL, Claim, Entry, Shipped
from appliance.deletion.layout import RANGE_LINES, is_pack, pack_name, segment_name, seq_in
from appliance.protocol.burns import START, BrokenChain, BurnLine
from appliance.protocol.ciphers import Undecryptable
from appliance.storage.keyring import RecoveryKey

SEGMENT_VERSION = 1
PACK_VERSION = 1

# What is left of the first segment once it is packed. Release 0.1.0 knows no packs, and takes this for a segment from
# a newer release. Without it, that release would tell its operator that the journal is truncated.
_PACKED_NOTICE = b'{"version":2,"entries":null}'


class Unreadable(Exception):
    """Its text ends a sentence that begins with "The deletion authority at PLACE"."""


class _Versioned(Struct):
    version: int


class _Segment(Struct):
    version: int
    entries: list[Shipped]


class _Pack(Struct):
    """A line follows from its entry and the line before, so only the two ends of the chain are stored."""

    version: int
    first_seq: int
    prev: str
    hash: str
    entries: list[Entry]


def chained(last: BurnLine, entries: list[Entry]) -> list[Shipped]:
    """Give each entry its line, after `last`."""
    return [Shipped(last := last.followed_by(one.at_ms, one.kind, one.reason, one.subject), one) for one in entries]


def altered(name: str) -> Unreadable:
    return Unreadable(f"has been altered: {name} does not verify")


class Sealer:
    """Each object is bound to its name and to one journal, so that it cannot pass for another."""

    def __init__(self, key: RecoveryKey, journal_id: str) -> None:
        self._cipher = key.authority_cipher
        self._journal_id = journal_id

    def _seal(self, name: str, plain: bytes) -> tuple[str, bytes]:
        return name, self._cipher.seal(plain, f"{self._journal_id}/{name}")

    def segment(self, lines: list[Shipped]) -> tuple[str, bytes]:
        """Returns its name and its bytes, as `pack` and `packed_notice` do."""
        return self._seal(segment_name(lines[0].line.seq), msgspec.json.encode(_Segment(SEGMENT_VERSION, lines)))

    def pack(self, lines: list[Shipped]) -> tuple[str, bytes]:
        first, last = lines[0].line, lines[-1].line
        pack = _Pack(PACK_VERSION, first.seq, first.prev, last.hash, [entry for _, entry in lines])
        return self._seal(pack_name(first.seq), msgspec.json.encode(pack))

    def packed_notice(self) -> tuple[str, bytes]:
        return self._seal(segment_name(1), _PACKED_NOTICE)

    def note(self, name: str, plain: bytes) -> tuple[str, bytes]:
        """For an object that lies beside the journal, and is no part of it."""
        return self._seal(name, plain)

    def open_note(self, name: str, sealed: bytes) -> bytes:
        return self._cipher.open(sealed, f"{self._journal_id}/{name}")

    def open(self, name: str, sealed: bytes) -> list[Shipped]:
        """The lines of a segment or a pack, of which there is at least one. Raises Unreadable."""
        try:
            plain = self._cipher.open(sealed, f"{self._journal_id}/{name}")
            if plain == _PACKED_NOTICE:
                raise Unreadable(f"is truncated: it lacks {pack_name(1)}, which was written")
            what, known = ("pack", PACK_VERSION) if is_pack(name) else ("segment", SEGMENT_VERSION)
            if (version := msgspec.json.decode(plain, type=_Versioned).version) != known:
                raise Unreadable(f"has a {what} of version {version}, from a newer release")
            lines = _pack_lines(name, plain) if is_pack(name) else _segment_lines(name, plain)
            for _, entry in lines:
                if entry.kind == JOURNAL:
                    msgspec.json.decode(entry.markers, type=Claim)
        except (Undecryptable, BrokenChain, ValueError, RecursionError):
            raise altered(name) from None
        return lines


def _line_before(seq: int, prev: str) -> BurnLine:
    return msgspec.structs.replace(START, seq=seq - 1, hash=prev)


def _segment_lines(name: str, plain: bytes) -> list[Shipped]:
    lines = msgspec.json.decode(plain, type=_Segment).entries
    if not lines or lines != chained(_line_before(seq_in(name), lines[0].line.prev), [entry for _, entry in lines]):
        raise BrokenChain("the lines are not the ones that the entries make")
    return lines


def _pack_lines(name: str, plain: bytes) -> list[Shipped]:
    pack = msgspec.json.decode(plain, type=_Pack)
    lines = chained(_line_before(pack.first_seq, pack.prev), pack.entries)
    if not lines or pack_name(pack.first_seq) != name or lines[-1].line.hash != pack.hash:
        raise BrokenChain("the entries do not make the chain that the pack names")
    if lines[-1].line.seq < seq_in(name) + RANGE_LINES - 1:
        raise BrokenChain("the pack stops short of the end of its range")
    return lines
