"""Reading the authority's segments and packs in order, while other processes append and pack.

Packing frees the names of segments, so a writer that is far behind can create one again. Such a stray is authentic and
follows a real line, but is no part of the journal. It can exist only once its pack does, and packs are never removed.
Hence the one rule here: a segment counts only if its pack was still absent after the segment had been read.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from appliance.deletion.entries import Shipped
from appliance.deletion.formats import Sealer, Unreadable, altered
from appliance.deletion.layout import is_pack, pack_name, segment_name, seq_in
from appliance.deletion.verified import Verified, stretches
from appliance.protocol.burns import BurnLine
from appliance.storage.objects.store import PARALLEL_REQUESTS, Listed, ObjectStore, read_many


class StoredLines(NamedTuple):
    """A stored segment or pack, and those of its lines that come after the object before."""

    name: str
    sealed: bytes
    lines: list[Shipped]

    @property
    def last(self) -> BurnLine:
        return self.lines[-1].line


def truncated(last_seq: int) -> Unreadable:
    return Unreadable(f"is truncated: it lacks line {last_seq + 1}, which was written")


class Chain:
    """Its methods raise Unreadable, and the store's OSErrors."""

    def __init__(self, store: ObjectStore, sealer: Sealer) -> None:
        self._store = store
        self._sealer = sealer

    def after(self, last: BurnLine) -> Iterator[StoredLines]:
        """Follow the journal from `last` to its end, by name alone."""
        while stored := self._next(last, self._store.read):
            yield stored
            last = stored.last

    def whole(self, listing: Sequence[Listed], verified: Verified, from_seq: int) -> Iterator[StoredLines]:
        """Yield every object from line `from_seq` on, and any earlier ones that `verified` cannot vouch for.

        A listing is no snapshot: it may miss objects that were written or packed meanwhile. So it only says what to
        fetch ahead, and how far the journal must reach. Whatever else the chain needs is asked for by name.
        """
        skipped, last = verified.resume(listing, from_seq)
        for stretch in stretches(listing[skipped:]):
            for start in range(0, len(stretch), PARALLEL_REQUESTS):
                for stored in self._through([one.name for one in stretch[start : start + PARALLEL_REQUESTS]], last):
                    yield stored
                    last = stored.last
            verified.extend(stretch, last)
        yield from self.after(last)

    def _through(self, names: list[str], last: BurnLine) -> Iterator[StoredLines]:
        fetched = dict(read_many(self._store, [name for name in names if is_pack(name) or seq_in(name) > last.seq]))
        covering = {pack_name(seq_in(name)) for name in fetched if not is_pack(name)}
        fetched |= read_many(self._store, sorted(covering))
        while True:
            stored = self._next(last, fetched.get)
            if not stored and last.seq >= seq_in(names[-1]):
                return
            if not (stored := stored or self._next(last, self._store.read)):
                raise truncated(last.seq)
            yield stored
            last = stored.last

    def _next(self, last: BurnLine, read: Callable[[str], bytes | None]) -> StoredLines | None:
        sealed = read(name := segment_name(last.seq + 1))
        if (pack := read(pack_name(last.seq + 1))) is not None:
            name, sealed = pack_name(last.seq + 1), pack
        if sealed is None:
            return None
        lines = [shipped for shipped in self._sealer.open(name, sealed) if shipped.line.seq > last.seq]
        if lines[0].line.seq > last.seq + 1:
            # `last` is in the middle of an earlier object, or that object is lost. Reading from the start tells which.
            return None
        if lines[0].line.prev != last.hash:
            raise altered(name)
        return StoredLines(name, sealed, lines)
