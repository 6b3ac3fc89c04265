"""The authority: the folder or S3 prefix that holds the deletion journal. It is never backed up or rolled back.

It holds encrypted segments, the packs that replace old ones (see layout.py), and a signed head. Creating a segment that
no pack covers is the commit, and on any store only one writer can create a given name (see create_only.py). The head is
written afterwards, so it is a lower bound: a journal that stops short of it is truncated, and segments beyond it count.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from appliance.deletion import layout
from appliance.deletion.chain import Chain, StoredLines, truncated
from appliance.deletion.entries import JOURNAL, MOVED, Claim, Entry, Shipped
from appliance.deletion.formats import Sealer, Unreadable, chained
from appliance.deletion.layout import HEAD
from appliance.deletion.verified import Verified
from appliance.protocol.burns import START, BurnHead, BurnLine
from appliance.protocol.encoding import new_id, now_ms
from appliance.protocol.errors import AuthorityUnavailable
from appliance.protocol.keys import BadSignature
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.create_only import CreateOnly
from appliance.storage.objects.probing import require_usable
from appliance.storage.objects.store import ObjectStore, cause


class Moved(AuthorityUnavailable):
    """The deletion journal has moved to the location `to`. `line` is the last line of this copy."""

    def __init__(self, place: str, to: str, line: BurnLine) -> None:
        what = "is an old copy, which hides the journal that was rebuilt there" if to == place else f"has moved to {to}"
        super().__init__(f"The deletion authority at {place} {what}.")
        self.to = to
        self.line = line


def _is_moved_line(line: BurnLine) -> bool:
    return line.kind == JOURNAL and line.reason == MOVED


def _without_final_move(stream: Iterator[Shipped]) -> Iterator[Shipped]:
    """Hold a `moved` line back until another follows it, so that no database or archive ends with one.

    Its own copy of the journal would otherwise point to the new location, as an ended authority does.
    """
    held = None
    for shipped in stream:
        if held:
            yield held
        held = shipped if _is_moved_line(shipped.line) else None
        if not held:
            yield shipped


class Authority:
    def __init__(self, store: ObjectStore, key: RecoveryKey, journal_id: str, *, called: str | None = None) -> None:
        self.store = store
        self.journal_id = journal_id
        self.sealer = Sealer(key, journal_id)
        self.chain = Chain(store, self.sealer)
        self.create_only = CreateOnly(store, journal_id)
        self.packed_below = 1  # No segment before this line is known to need packing. It spares the packer a listing.
        self.head_seq = 0  # The line of the head that was last read or written.
        self._called = called or str(store)
        self._key = key

    def at(self, store: ObjectStore) -> "Authority":
        """An Authority for the same deletion journal in another store."""
        return Authority(store, self._key, self.journal_id)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn the store's OSErrors, and complaints about what it holds, into AuthorityUnavailable."""
        subject = f"The deletion authority at {self._called}"
        try:
            yield
        except Unreadable as complaint:
            raise AuthorityUnavailable(f"{subject} {complaint}.") from None
        except FileNotFoundError:
            raise AuthorityUnavailable(f"{subject} is missing.") from None
        except OSError as error:
            raise AuthorityUnavailable(f"{subject} cannot be used: {cause(error)}.") from None

    def begin(self) -> None:
        """Create an empty deletion journal. A head with no segments, left by an interrupted attempt, is replaced."""
        with self.translating_errors():
            self.store.prepare()
            require_no_journal(self.store)
            self.adopt_place()
            self.write_head(START)

    def adopt_place(self) -> None:
        """Try a place that the journal is about to be written to, and fix how segments are created there."""
        with self.translating_errors():
            require_usable(self.store)
            self.create_only.choose_method()

    def probe(self) -> None:
        """Try everything that the deletion journal will ask of the store."""
        with self.translating_errors():
            require_usable(self.store)
            self.create_only.uses_bids()

    def read_all(self, known: BurnLine = START, verified: Verified | None = None) -> list[Shipped]:
        """`stream`, as a list."""
        return list(self.stream(known, verified))

    def stream(self, known: BurnLine = START, verified: Verified | None = None) -> Iterator[Shipped]:
        """Yield the entries after `known`, while verifying the whole deletion journal and that `known` is a line of it.

        Each entry is authentic when it is yielded, but only reaching the end shows that none is missing.
        """
        return _without_final_move(self._stream(known, verified))

    def _stream(self, known: BurnLine, verified: Verified | None) -> Iterator[Shipped]:
        with self.translating_errors():
            for stored in self._checked_objects(self._read_head()[0], known, verified):
                yield from (shipped for shipped in stored.lines if shipped.line.seq > known.seq)

    def verify(self, known: BurnLine = START, verified: Verified | None = None) -> BurnLine:
        """Run `stream` to its end, and return the journal's last line."""
        last = known
        for shipped in self.stream(known, verified):
            last = shipped.line
        return last

    def _checked_objects(self, head: BurnHead, known: BurnLine, verified: Verified | None) -> Iterator[StoredLines]:
        """`head` must have been read before this call, or a concurrent writer could have moved it past the end."""
        marks = [(known.seq, known.hash), (head.seq, head.hash)]
        end = None
        for stored in self.objects(verified, min(known.seq, head.seq)):
            first, end = stored.lines[0].line, stored.lines[-1]
            for seq, expected in marks:
                if first.seq <= seq <= end.line.seq and stored.lines[seq - first.seq].line.hash != expected:
                    raise Unreadable(f"has a different history at line {seq}")
            yield stored
        last = end.line if end else START
        if end and _is_moved_line(last):
            raise Moved(self._called, msgspec.json.decode(end.entry.markers, type=Claim).moved_to, last)
        if last.seq < max(head.seq, known.seq):
            raise truncated(last.seq)

    def objects(self, verified: Verified | None = None, from_seq: int = 0) -> Iterator[StoredLines]:
        """The stored chain, whatever the head says. Objects before `from_seq` that are `verified` may be left out."""
        with self.translating_errors():
            listing = layout.objects_in(self.store)
            loose = (layout.seq_in(one.name) for one in listing if not layout.is_pack(one.name))
            self.packed_below = next((seq for seq in loose if seq > 1), 1)  # The first segment's name stays in use.
            yield from self.chain.whole(layout.uncovered(listing), verified or Verified(), from_seq)

    def read_new(self, known: BurnLine, verified: Verified | None = None) -> list[Shipped]:
        """`stream_new`, as a list."""
        return list(self.stream_new(known, verified))

    def stream_new(self, known: BurnLine, verified: Verified | None = None) -> Iterator[Shipped]:
        """Yield the entries after `known` without a listing or earlier ones. Uses `stream` if the head disagrees."""
        return _without_final_move(self._stream_new(known, verified))

    def _stream_new(self, known: BurnLine, verified: Verified | None) -> Iterator[Shipped]:
        with self.translating_errors():
            head, _ = self._read_head()
            last, head_seen = known, head.hash == known.hash
            for stored in self.chain.after(known):
                last, head_seen = stored.last, head_seen or any(line.hash == head.hash for line, _ in stored.lines)
                yield from stored.lines
        if not head_seen or _is_moved_line(last):
            yield from self._stream(last, verified)

    def append(self, last: BurnLine, entries: Sequence[Entry]) -> list[Shipped]:
        """Commit entries as one segment after `last`, which must be where a read of the journal ended.

        Returns an empty list if that place in the journal is taken, even if by these very entries. The caller should
        then read on from `last`, and try again with the entries that it did not find.
        """
        segment = chained(last, list(entries))
        with self.translating_errors():
            try:
                self.write_segment(segment)
            except FileExistsError:
                return []
            # The name may have been free only because it was packed. Readers ignore the stray; the packer removes it.
            if self.store.read(layout.pack_name(last.seq + 1)) is not None:
                return []
        return segment

    def journal_entry(self, reason: str, claim: Claim) -> Entry:
        """A new entry about the journal itself: a claim, an end of a move, or a rebuild."""
        markers = msgspec.Raw(msgspec.json.encode(claim))
        return Entry(new_id("del"), now_ms(), JOURNAL, reason, self.journal_id, markers)

    def claim(self, last: BurnLine, writer: str, reason: str) -> BurnLine:
        """Make `writer` the holder of the deletion journal, and return the claim's line. `last` is a verified line.

        If another writer appends first, the claim is tried again after its entries.
        """
        entry, claimed = self.journal_entry(reason, Claim(writer)), None
        while not claimed:
            for line, written in self.stream_new(last):
                last, claimed = line, line if written.id == entry.id else claimed
            if not claimed and (segment := self.append(last, [entry])):
                last = claimed = segment[0].line
        self.advance_head(last)
        return claimed

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and bytes of each object that a copy needs, verified, with the head last.

        The head is read first, so that a copy is consistent even while entries are being appended and packed.
        """
        with self.translating_errors():
            head, signed = self._read_head()
            yield from ((stored.name, stored.sealed) for stored in self._checked_objects(head, START, None))
        yield HEAD, signed

    def advance_head(self, line: BurnLine) -> None:
        """Advance the signed head to `line`, unless it is already there or beyond."""
        if line.seq > self.head_seq:
            with self.translating_errors():
                self.write_head(line)

    def write_head(self, line: BurnLine) -> None:
        head = BurnHead.sign(self._key.authority_signer, self.journal_id, line)
        self.store.write(HEAD, msgspec.json.encode(head) + b"\n", replace=True)
        self.head_seq = line.seq

    def write_segment(self, segment: list[Shipped]) -> None:
        self.create_only.create(*self.sealer.segment(segment))

    def has_head(self) -> bool:
        with self.translating_errors():
            return self.store.read(HEAD) is not None

    def require_head(self) -> None:
        """Raise unless this journal is there, as it is not while its disk is unmounted."""
        with self.translating_errors():
            self._read_head()

    def _read_head(self) -> tuple[BurnHead, bytes]:
        raw = self.store.read(HEAD)
        if raw is None:
            raise Unreadable("has lost its signed head" if layout.objects_in(self.store) else "is empty")
        try:
            head = msgspec.json.decode(raw, type=BurnHead)
            if head.journal_id != self.journal_id:
                raise Unreadable("holds another instance's journal")
            head.verify(self._key.authority_signer.public)
        except (ValueError, RecursionError, BadSignature):
            raise Unreadable("has been altered: its head is not signed by this recovery key") from None
        self.head_seq = head.seq
        return head, raw


def require_no_journal(store: ObjectStore) -> None:
    """Refuse a store that already holds a deletion journal, which a restore may still need."""
    try:
        taken = layout.objects_in(store)
    except FileNotFoundError:
        return
    except OSError as error:
        raise AuthorityUnavailable(f"The deletion authority at {store} cannot be used: {cause(error)}.") from None
    if taken:
        raise AuthorityUnavailable(
            f"{store} already holds a deletion journal; bring its instance back with `appliance restore`,"
            " or give a new journal an empty place with --authority."
        )
