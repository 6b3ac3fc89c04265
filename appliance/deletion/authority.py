"""The authority: the copy of the journal that is never backed up and never rolled back.

It holds encrypted segments, each named for the first line in it, and a signed head. Creating a segment is the commit,
and only one writer can create a given name. The head follows as a lower bound: it exposes a journal that has lost
its end, and readers go on past it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from appliance.deletion.entries import Entry, Shipped
from appliance.protocol.burns import START, BrokenChain, BurnHead, BurnLine, walk
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.errors import AuthorityUnavailable
from appliance.protocol.keys import BadSignature
from appliance.storage import objects
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects import ObjectStore

HEAD = "head.json"
SEGMENT_SUFFIX = ".segment"


class _Segment(msgspec.Struct):
    version: int
    entries: list[Shipped]


def segment_name(first_seq: int) -> str:
    return f"{first_seq:012d}{SEGMENT_SUFFIX}"


class Authority:
    def __init__(self, store: ObjectStore, key: RecoveryKey, journal_id: str, *, called: str | None = None) -> None:
        self.store = store
        self._called = called or str(store)
        self._key = key
        self._journal_id = journal_id
        self._head_seq = 0

    def _refusal(self, complaint: str) -> AuthorityUnavailable:
        return AuthorityUnavailable(f"The deletion authority at {self._called} {complaint}.")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self._refusal("is missing") from None
        except OSError as error:
            raise self._refusal(f"cannot be reached: {error.strerror or error}") from None

    def begin(self) -> None:
        """Start an empty journal. A head with no segments is what an interrupted start leaves, and is replaced."""
        with self._reaching():
            self.store.prepare()
            require_vacant(self.store)
            self.write_head(START)

    def read_all(self, known: BurnLine = START) -> list[Shipped]:
        """Verify the whole journal, and that `known` is a line of it. Returns what comes after that line."""
        with self._reaching():
            head = self._read_head()
            listed = {name for name, _ in self.store.list() if name.endswith(SEGMENT_SUFFIX)}
            last, news = START, []
            for segment in self._segments_after(START):
                listed.discard(segment_name(segment[0].line.seq))
                for shipped in segment:
                    last = shipped.line
                    if any(last.seq == mark.seq and last.hash != mark.hash for mark in (known, head)):
                        raise self._refusal(f"has a different history at line {last.seq}")
                    if last.seq > known.seq:
                        news.append(shipped)
        if listed or last.seq < max(head.seq, known.seq):
            raise self._refusal(f"is truncated: it lacks line {last.seq + 1}, which was written")
        return news

    def read_new(self, known: BurnLine) -> list[Shipped]:
        """The same, trusting the part up to `known` if the head agrees that it is there."""
        with self._reaching():
            head = self._read_head()
            news = [shipped for segment in self._segments_after(known) for shipped in segment]
        if head.hash in {known.hash, *(shipped.line.hash for shipped in news)}:
            return news
        return self.read_all(known)

    def append(self, last: BurnLine, entries: Sequence[Entry]) -> list[Shipped]:
        """Commit these after `last`. Returns nothing if that place is taken: read what is there, then try again."""
        segment = []
        for entry in entries:
            last = last.followed_by(entry.at_ms, entry.kind, entry.reason, entry.subject)
            segment.append(Shipped(last, entry))
        with self._reaching():
            try:
                self.write_segment(segment)
            except FileExistsError:
                return []
        return segment

    def copy_to(self, target: ObjectStore) -> None:
        """The head is read first: it is a lower bound, so the copy is whole even if entries are being appended."""
        with self._reaching():
            head = objects.read(self.store, HEAD)
            segments = [name for name, _ in self.store.list() if name.endswith(SEGMENT_SUFFIX)]
        target.prepare()
        for name in segments:
            with self._reaching(), self.store.reading(name) as file:
                sealed = file.read()
            objects.write(target, name, sealed, replace=True)
        if head is not None:
            objects.write(target, HEAD, head, replace=True)

    def raise_head(self, line: BurnLine) -> None:
        if line.seq > self._head_seq:
            with self._reaching():
                self.write_head(line)

    def write_head(self, line: BurnLine) -> None:
        head = BurnHead.sign(self._key.authority_signer, self._journal_id, line)
        objects.write(self.store, HEAD, msgspec.json.encode(head) + b"\n", replace=True)
        self._head_seq = line.seq

    def write_segment(self, segment: list[Shipped]) -> None:
        name = segment_name(segment[0].line.seq)
        sealed = self._key.authority_cipher.seal(msgspec.json.encode(_Segment(1, segment)), self._context(name))
        objects.write(self.store, name, sealed, replace=False)

    def _context(self, name: str) -> str:
        return f"{self._journal_id}/{name}"

    def _read_head(self) -> BurnHead:
        raw = objects.read(self.store, HEAD)
        if raw is None:
            raise self._refusal("has lost its signed head" if self.store.list() else "is empty")
        try:
            head = msgspec.json.decode(raw, type=BurnHead)
            if head.journal_id != self._journal_id:
                raise self._refusal("holds another instance's journal")
            head.verify(self._key.authority_signer.public)
        except (ValueError, BadSignature):
            raise self._refusal("has been altered: its head is not signed by this recovery key") from None
        self._head_seq = head.seq
        return head

    def _segments_after(self, last: BurnLine) -> Iterator[list[Shipped]]:
        while (sealed := objects.read(self.store, name := segment_name(last.seq + 1))) is not None:
            try:
                plain = self._key.authority_cipher.open(sealed, self._context(name))
                segment = msgspec.json.decode(plain, type=_Segment)
                last = walk((shipped.line for shipped in segment.entries), last)
            except (Undecryptable, BrokenChain):
                raise self._refusal(f"has been altered: {name} does not verify") from None
            if segment.version != 1:
                raise self._refusal(f"has a segment of version {segment.version}, from a newer release")
            yield segment.entries


def require_vacant(store: ObjectStore) -> None:
    """A new journal must never be laid over one that a restore may still need."""
    try:
        taken = any(name.endswith(SEGMENT_SUFFIX) for name, _ in store.list())
    except FileNotFoundError:
        return
    except OSError as error:
        raise AuthorityUnavailable(f"The deletion authority at {store} cannot be reached: {error}.") from None
    if taken:
        raise AuthorityUnavailable(
            f"{store} already holds a deletion journal; bring its instance back with `appliance restore`,"
            " or give a new journal an empty place with --authority."
        )
