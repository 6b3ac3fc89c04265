"""The authority: the copy of the journal that is never backed up and never rolled back.

It holds encrypted segments, each named for the first line in it, and a signed head. Creating a segment is the commit,
and only one writer can create a given name. The head follows as a lower bound: it exposes a journal that has lost
its end, and readers go on past it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from appliance.deletion.entries import JOURNAL, MOVED, Claim, Entry, Shipped
from appliance.deletion.verified import Verified, stretches
from appliance.protocol.burns import START, BrokenChain, BurnHead, BurnLine
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.errors import AuthorityUnavailable
from appliance.protocol.keys import BadSignature
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import Listed, ObjectStore, cause, read_many, require_create_only

HEAD = "head.json"
SEGMENT_SUFFIX = ".segment"
SEGMENT_VERSION = 1


class Moved(AuthorityUnavailable):
    """This copy of the journal has been ended, at `line`."""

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


def _is_ending(line: BurnLine) -> bool:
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
        """The same journal in another place."""
        return Authority(store, self._key, self.journal_id)

    def _refusal(self, complaint: str) -> AuthorityUnavailable:
        return AuthorityUnavailable(f"The deletion authority at {self._called} {complaint}.")

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self._refusal("is missing") from None
        except OSError as error:
            raise self._refusal(f"cannot be used: {cause(error)}") from None

    def begin(self) -> None:
        """Start an empty journal. A head with no segments is what an interrupted start leaves, and is replaced."""
        with self.reaching():
            self.store.prepare()
            require_vacant(self.store)
            require_create_only(self.store)
            self.write_head(START)

    def read_all(self, known: BurnLine = START, verified: Verified | None = None) -> list[Shipped]:
        """Verify the whole journal, and that `known` is a line of it. Returns what comes after that line."""
        with self.reaching():
            head = self._read_head()  # Before the listing, so that a writer cannot put the head ahead of it.
            news, end = [], None
            for end in self._walk(segments_in(self.store), verified or Verified(), min(known.seq, head.seq)):
                if any(end.line.seq == mark.seq and end.line.hash != mark.hash for mark in (known, head)):
                    raise self._refusal(f"has a different history at line {end.line.seq}")
                if end.line.seq > known.seq:
                    news.append(end)
        last = end.line if end else START
        if end and _is_ending(last):
            raise Moved(self._called, msgspec.json.decode(end.entry.markers, type=Claim).moved_to, last)
        if last.seq < max(head.seq, known.seq):
            raise self._truncated(last)
        return news

    def _walk(self, listing: list[Listed], verified: Verified, from_seq: int) -> Iterator[Shipped]:
        """Every line from `from_seq` on, and whichever earlier ones have to be read to vouch for them."""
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
        return self._refusal(f"is truncated: it lacks line {last.seq + 1}, which was written")

    def read_new(self, known: BurnLine, verified: Verified | None = None) -> list[Shipped]:
        """The same, trusting the part up to `known` if the head agrees that it is there."""
        last, news = known, []
        with self.reaching():
            head = self._read_head()
            while (sealed := self.store.read(name := segment_name(last.seq + 1))) is not None:
                news += self._open(name, sealed, last)
                last = news[-1].line
        if head.hash in {known.hash, *(shipped.line.hash for shipped in news)} and not _is_ending(last):
            return news
        return self.read_all(known, verified)

    def append(self, last: BurnLine, entries: Sequence[Entry]) -> list[Shipped]:
        """Commit these after `last`. Returns nothing if that place is taken: read what is there, then try again."""
        segment = []
        for entry in entries:
            last = last.followed_by(entry.at_ms, entry.kind, entry.reason, entry.subject)
            segment.append(Shipped(last, entry))
        with self.reaching():
            try:
                self.write_segment(segment)
            except FileExistsError:
                return []
        return segment

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """As stored, with the head last. It is read first, so a copy is whole even while entries are appended."""
        with self.reaching():
            head = self.store.read(HEAD)
            names = [listed.name for listed in segments_in(self.store)]
            yield from ((name, sealed) for name, sealed in read_many(self.store, names) if sealed is not None)
        if head is not None:
            yield HEAD, head

    def raise_head(self, line: BurnLine) -> None:
        if line.seq > self._head_seq:
            with self.reaching():
                self.write_head(line)

    def write_head(self, line: BurnLine) -> None:
        head = BurnHead.sign(self._key.authority_signer, self.journal_id, line)
        self.store.write(HEAD, msgspec.json.encode(head) + b"\n", replace=True)
        self._head_seq = line.seq

    def write_segment(self, segment: list[Shipped]) -> None:
        name = segment_name(segment[0].line.seq)
        plain = msgspec.json.encode(_Segment(SEGMENT_VERSION, msgspec.Raw(msgspec.json.encode(segment))))
        self.store.write(name, self._key.authority_cipher.seal(plain, self._context(name)), replace=False)

    def _context(self, name: str) -> str:
        return f"{self.journal_id}/{name}"

    def _read_head(self) -> BurnHead:
        raw = self.store.read(HEAD)
        if raw is None:
            raise self._refusal("has lost its signed head" if segments_in(self.store) else "is empty")
        try:
            head = msgspec.json.decode(raw, type=BurnHead)
            if head.journal_id != self.journal_id:
                raise self._refusal("holds another instance's journal")
            head.verify(self._key.authority_signer.public)
        except (ValueError, RecursionError, BadSignature):
            raise self._refusal("has been altered: its head is not signed by this recovery key") from None
        self._head_seq = head.seq
        return head

    def _open(self, name: str, sealed: bytes, last: BurnLine) -> list[Shipped]:
        try:
            segment = msgspec.json.decode(self._key.authority_cipher.open(sealed, self._context(name)), type=_Segment)
            if segment.version != SEGMENT_VERSION:
                raise self._refusal(f"has a segment of version {segment.version}, from a newer release")
            entries = msgspec.json.decode(segment.entries, type=list[Shipped])
            _require_continuation(entries, last)
        except (Undecryptable, BrokenChain, ValueError, RecursionError):
            raise self._refusal(f"has been altered: {name} does not verify") from None
        return entries


def require_vacant(store: ObjectStore) -> None:
    """A new journal must never be laid over one that a restore may still need."""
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
