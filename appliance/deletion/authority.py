"""The authority: the folder or S3 prefix that holds the deletion journal. It is never backed up or rolled back.

It holds encrypted segments, each named for its first line, and a signed head. Creating a segment is the commit, and
only one writer can create a given name. The head is written afterwards, so it is a lower bound: a journal that stops
short of it is truncated, and segments beyond it still count.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from appliance.deletion.entries import JOURNAL, MOVED, Claim, Entry, Shipped
from appliance.deletion.verified import Verified, stretches
from appliance.protocol.burns import START, BrokenChain, BurnHead, BurnLine
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.encoding import new_id, now_ms
from appliance.protocol.errors import AuthorityUnavailable
from appliance.protocol.keys import BadSignature
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import Listed, ObjectStore, cause, read_many, require_create_only

HEAD = "head.json"
SEGMENT_SUFFIX = ".segment"
SEGMENT_VERSION = 1


class Moved(AuthorityUnavailable):
    """The deletion journal has moved to the location `to`. `line` is the last line of this copy."""

    def __init__(self, place: str, to: str, line: BurnLine) -> None:
        super().__init__(f"The deletion authority at {place} has moved to {to}.")
        self.to = to
        self.line = line


class _Segment(msgspec.Struct):
    version: int
    entries: msgspec.Raw


def segment_name(first_seq: int) -> str:
    return f"{first_seq:012d}{SEGMENT_SUFFIX}"


def segments_in(store: ObjectStore) -> list[Listed]:
    return [listed for listed in store.list() if listed.name.endswith(SEGMENT_SUFFIX)]


def _is_moved_line(line: BurnLine) -> bool:
    return (line.kind, line.reason) == (JOURNAL, MOVED)


def _require_continuation(segment: list[Shipped], last: BurnLine) -> None:
    if not segment:
        raise BrokenChain("a segment is empty")
    for line, entry in segment:
        last = last.followed_by(entry.at_ms, entry.kind, entry.reason, entry.subject)
        if line != last:
            raise BrokenChain(f"line {line.seq} is not the one that its entry makes")
        if entry.kind == JOURNAL:
            msgspec.json.decode(entry.markers, type=Claim)


class Authority:
    def __init__(self, store: ObjectStore, key: RecoveryKey, journal_id: str, *, called: str | None = None) -> None:
        self.store = store
        self.journal_id = journal_id
        self._called = called or str(store)
        self._key = key
        self._head_seq = 0

    def at(self, store: ObjectStore) -> "Authority":
        """An Authority for the same deletion journal in another store."""
        return Authority(store, self._key, self.journal_id)

    def _error(self, reason: str) -> AuthorityUnavailable:
        return AuthorityUnavailable(f"The deletion authority at {self._called} {reason}.")

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn the store's OSErrors into AuthorityUnavailable."""
        try:
            yield
        except FileNotFoundError:
            raise self._error("is missing") from None
        except OSError as error:
            raise self._error(f"cannot be used: {cause(error)}") from None

    def begin(self) -> None:
        """Create an empty deletion journal. A head with no segments, left by an interrupted attempt, is replaced."""
        with self.translating_errors():
            self.store.prepare()
            require_no_journal(self.store)
            require_create_only(self.store)
            self.write_head(START)

    def read_all(self, known: BurnLine = START, verified: Verified | None = None) -> list[Shipped]:
        """`stream`, as a list."""
        return list(self.stream(known, verified))

    def stream(self, known: BurnLine = START, verified: Verified | None = None) -> Iterator[Shipped]:
        """Yield the entries after `known`, while verifying the whole deletion journal and that `known` is a line of it.

        Each entry is authentic when it is yielded, but only reaching the end shows that none is missing.
        """
        with self.translating_errors():
            head = self._read_head()  # Read first, or a concurrent writer could move the head past the listing.
            end = None
            for end in self._walk(segments_in(self.store), verified or Verified(), min(known.seq, head.seq)):
                if any(end.line.seq == mark.seq and end.line.hash != mark.hash for mark in (known, head)):
                    raise self._error(f"has a different history at line {end.line.seq}")
                if end.line.seq > known.seq:
                    yield end
        last = end.line if end else START
        if end and _is_moved_line(last):
            raise Moved(self._called, msgspec.json.decode(end.entry.markers, type=Claim).moved_to, last)
        if last.seq < max(head.seq, known.seq):
            raise self._truncated(last)

    def _walk(self, listing: list[Listed], verified: Verified, from_seq: int) -> Iterator[Shipped]:
        """Yield every entry from `from_seq` on, and any earlier ones that must be read to verify the hash chain."""
        skipped, last = verified.resume(listing, from_seq)
        for stretch in stretches(listing[skipped:]):
            for name, sealed in read_many(self.store, [listed.name for listed in stretch]):
                if sealed is None or name != segment_name(last.seq + 1):
                    raise self._truncated(last)
                segment = self._open(name, sealed, last)
                yield from segment
                last = segment[-1].line
            verified.extend(stretch, last)

    def _truncated(self, last: BurnLine) -> AuthorityUnavailable:
        return self._error(f"is truncated: it lacks line {last.seq + 1}, which was written")

    def read_new(self, known: BurnLine, verified: Verified | None = None) -> list[Shipped]:
        """Return the entries after `known` without reading earlier ones. Uses `read_all` if the head disagrees."""
        last, new_entries = known, []
        with self.translating_errors():
            head = self._read_head()
            while (sealed := self.store.read(name := segment_name(last.seq + 1))) is not None:
                new_entries += self._open(name, sealed, last)
                last = new_entries[-1].line
        if head.hash in {known.hash, *(shipped.line.hash for shipped in new_entries)} and not _is_moved_line(last):
            return new_entries
        return self.read_all(known, verified)

    def append(self, last: BurnLine, entries: Sequence[Entry]) -> list[Shipped]:
        """Commit entries as one segment after `last`.

        Returns an empty list if that segment already exists. The caller should then read it and try again.
        """
        segment = []
        for entry in entries:
            last = last.followed_by(entry.at_ms, entry.kind, entry.reason, entry.subject)
            segment.append(Shipped(last, entry))
        with self.translating_errors():
            try:
                self.write_segment(segment)
            except FileExistsError:
                return []
        return segment

    def claim(self, last: BurnLine, writer: str, reason: str) -> BurnLine:
        """Make `writer` the holder of the deletion journal, and return the claim's line. `last` is a verified line.

        If another writer appends first, the claim is tried again after its entries.
        """
        markers = msgspec.Raw(msgspec.json.encode(Claim(writer)))
        entry = Entry(new_id("del"), now_ms(), JOURNAL, reason, self.journal_id, markers)
        while True:
            for line, written in self.append(last, [entry]) or self.read_new(last):
                last = line
                if written.id == entry.id:
                    self.advance_head(line)
                    return line

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield each stored object's name and bytes, with the head last.

        The head is read first, so that a copy is consistent even while entries are being appended.
        """
        with self.translating_errors():
            head = self.store.read(HEAD)
            names = [listed.name for listed in segments_in(self.store)]
            yield from ((name, sealed) for name, sealed in read_many(self.store, names) if sealed is not None)
        if head is not None:
            yield HEAD, head

    def advance_head(self, line: BurnLine) -> None:
        """Advance the signed head to `line`, unless it is already there or beyond."""
        if line.seq > self._head_seq:
            with self.translating_errors():
                self.write_head(line)

    def write_head(self, line: BurnLine) -> None:
        head = BurnHead.sign(self._key.authority_signer, self.journal_id, line)
        self.store.write(HEAD, msgspec.json.encode(head) + b"\n", replace=True)
        self._head_seq = line.seq

    def write_segment(self, segment: list[Shipped]) -> None:
        name = segment_name(segment[0].line.seq)
        plain = msgspec.json.encode(_Segment(SEGMENT_VERSION, msgspec.Raw(msgspec.json.encode(segment))))
        self.store.write(name, self._key.authority_cipher.seal(plain, self._associated_data(name)), replace=False)

    def _associated_data(self, name: str) -> str:
        return f"{self.journal_id}/{name}"

    def _read_head(self) -> BurnHead:
        raw = self.store.read(HEAD)
        if raw is None:
            raise self._error("has lost its signed head" if segments_in(self.store) else "is empty")
        try:
            head = msgspec.json.decode(raw, type=BurnHead)
            if head.journal_id != self.journal_id:
                raise self._error("holds another instance's journal")
            head.verify(self._key.authority_signer.public)
        except (ValueError, RecursionError, BadSignature):
            raise self._error("has been altered: its head is not signed by this recovery key") from None
        self._head_seq = head.seq
        return head

    def _open(self, name: str, sealed: bytes, last: BurnLine) -> list[Shipped]:
        try:
            segment = msgspec.json.decode(
                self._key.authority_cipher.open(sealed, self._associated_data(name)), type=_Segment
            )
            if segment.version != SEGMENT_VERSION:
                raise self._error(f"has a segment of version {segment.version}, from a newer release")
            entries = msgspec.json.decode(segment.entries, type=list[Shipped])
            _require_continuation(entries, last)
        except (Undecryptable, BrokenChain, ValueError, RecursionError):
            raise self._error(f"has been altered: {name} does not verify") from None
        return entries


def require_no_journal(store: ObjectStore) -> None:
    """Refuse a store that already holds a deletion journal, which a restore may still need."""
    try:
        taken = segments_in(store)
    except FileNotFoundError:
        return
    except OSError as error:
        raise AuthorityUnavailable(f"The deletion authority at {store} cannot be used: {cause(error)}.") from None
    if taken:
        raise AuthorityUnavailable(
            f"{store} already holds a deletion journal; bring its instance back with `appliance restore`,"
            " or give a new journal an empty place with --authority."
        )
