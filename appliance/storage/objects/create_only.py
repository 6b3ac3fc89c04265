"""Creating an object that only one writer can create, on any store.

Most stores do that themselves. Backblaze B2, Garage and folders without hard links do not. There, writers first agree
on the content, through objects that each names for itself, and only then is the object written. So the store ends up
with the same objects either way, and its readers need not know which way it was. The way is fixed when a
place is first used, since a writer that changed it could not stop another that is in the middle of a write.

The agreement is Paxos, with the store as its one acceptor. An attempt has a rank that no other shares:

1. Write an empty *bid* of that rank, and list. If an *offer* is there, take over the content of the highest.
2. Write an offer of that rank with the content, and list again.
3. If either listing shows a higher rank, start again above it. Otherwise the content is settled: write the object.

An attempt that passes step 3 wrote its offer before any higher bid, so every higher attempt takes its content over.
That needs no clock, and holds however long a writer pauses. It needs a listing to show what was written before it.
"""

import errno
import random
import re
import time
from contextlib import suppress
from secrets import token_hex
from typing import NamedTuple

from appliance.protocol.encoding import sha256_hex
from appliance.storage.objects.store import ObjectStore, delete_many

METHOD = ".create-only"  # Says how objects are created here, since writers that differed would not exclude each other.
BY_STORE = b'{"version": 1, "method": "store"}\n'
BY_BIDS = b'{"version": 1, "method": "bids"}\n'

_OTHER_METHOD = (
    "its other writers rely on hard links or create-only writes, which it lacks from here. Mount it as they do; or if"
    f" it was copied there and no other server uses it, remove {METHOD} from it"
)

ATTEMPTS = 8
PAUSE_SECONDS = 0.02  # At most, after the first attempt that is outbid. It doubles with each further one.

_PREFIX = "v1-"  # Sorts after every object of a deletion journal, so that a listing can leave those out.
_NAME = re.compile(rf"{_PREFIX}[0-9a-f]{{8}}-(.+)-([0-9]{{6}}-[0-9a-f]{{16}})\.(bid|offer)")


class _Trace(NamedTuple):
    """A bid or an offer."""

    name: str
    target: str
    rank: str  # A round and a random number, both of fixed width.
    is_offer: bool


class CreateOnly:
    """`scope` names the set of objects, so that nothing is taken over from an earlier use of the same place."""

    def __init__(self, store: ObjectStore, scope: str) -> None:
        self._store = store
        self._prefix = f"{_PREFIX}{sha256_hex(scope.encode())[:8]}-"
        self._can_create: bool | None = None
        self._uses_bids = False

    def create(self, name: str, content: bytes) -> None:
        """Raises FileExistsError if the object has other content. After any other error it may still come to exist."""
        if not self.uses_bids():
            self._store.write(name, content, replace=False)
        elif self._create_by_bids(name, content) != content:
            raise FileExistsError(errno.EEXIST, "it is already there")

    def choose_method(self) -> None:
        """For a place that no writer uses yet. From here on, every writer must use the method that suits this one."""
        self._uses_bids = not self._store_can_create()
        self._store.write(METHOD, BY_BIDS if self._uses_bids else BY_STORE, replace=True)

    def uses_bids(self) -> bool:
        """Raises OSError if this writer cannot use the place's method. Any can bid, but only some can do without."""
        if self._uses_bids:
            return True
        method = self._store.read(METHOD)
        if method is None:  # The journal is from the first release, or was copied by hand without it.
            self.choose_method()
        elif method == BY_BIDS:
            self._uses_bids = True
        elif method != BY_STORE:
            raise OSError(f"its {METHOD} is from a newer release, or else is damaged and can be removed")
        elif not self._store_can_create():
            raise OSError(errno.ENOTSUP, _OTHER_METHOD)
        return self._uses_bids

    def _store_can_create(self) -> bool:
        """Each process tries that itself: one share can have hard links by one protocol, and none by another."""
        if self._can_create is None:
            name = f".probe-{token_hex(8)}"
            try:
                with suppress(FileExistsError):  # A retry of a write whose answer was lost.
                    self._store.write(name, b"", replace=False)
                self._store.write(name, b"", replace=False)
                self._can_create = False
            except FileExistsError:
                self._can_create = True
            except OSError as error:
                if error.errno != errno.ENOTSUP:
                    raise
                self._can_create = False
            finally:
                with suppress(OSError):
                    self._store.delete(name)
        return self._can_create

    def _create_by_bids(self, name: str, content: bytes) -> bytes:
        """Returns the content that the object has."""
        round_number = 1
        for attempt in range(ATTEMPTS):
            settled, traces = self._attempt(name, content, f"{round_number:06}-{token_hex(8)}")
            # Traces are removed once the object exists, so the listings count only if it still does not.
            stored = self._store.read(name)
            if stored is None and settled is not None:
                self._store.write(name, stored := settled, replace=True)
            if stored is not None:
                with suppress(OSError):  # `sweep` removes them later.
                    delete_many(self._store, [trace.name for trace in traces])
                return stored
            round_number = 1 + max((int(trace.rank[:6]) for trace in traces), default=round_number)
            time.sleep(random.uniform(0, PAUSE_SECONDS * 2**attempt))
        raise OSError(errno.EBUSY, f"another writer keeps trying to create {name}")

    def _attempt(self, name: str, content: bytes, rank: str) -> tuple[bytes | None, list[_Trace]]:
        """Returns the settled content, or None if the attempt was outbid, and the last listing."""
        own = f"{self._prefix}{name}-{rank}"
        self._store.write(f"{own}.bid", b"", replace=True)
        traces = self._traces_of(name)
        if not _is_highest(rank, traces):
            return None, traces
        offered = self._store.read(earlier) if (earlier := _highest_offer(traces)) else content
        if offered is None:
            return None, traces
        self._store.write(f"{own}.offer", offered, replace=True)
        traces = self._traces_of(name)
        return offered if _is_highest(rank, traces) else None, traces

    def _traces_of(self, name: str) -> list[_Trace]:
        """By rank. The listing starts at this name, and so skips what a versioned bucket keeps of earlier ones."""
        start = f"{self._prefix}{name}"
        return [trace for trace in self._traces(start) if trace.name.startswith(start) and trace.target == name]

    def _traces(self, after: str) -> list[_Trace]:
        matches = (_NAME.fullmatch(listed.name) for listed in self._store.list(after))
        return [_Trace(match[0], match[1], match[2], match[3] == "offer") for match in matches if match]

    def sweep(self) -> None:
        """Remove what killed writers left of their attempts on objects that exist."""
        if self.uses_bids():
            done = [trace.name for trace in self._traces(_PREFIX) if self._store.read(trace.target) is not None]
            delete_many(self._store, done)


def _highest_offer(traces: list[_Trace]) -> str | None:
    return next((trace.name for trace in reversed(traces) if trace.is_offer), None)


def _is_highest(rank: str, traces: list[_Trace]) -> bool:
    """False also if the listing lacks the attempt's own bid, and so cannot be trusted to show another's."""
    return bool(traces) and traces[-1].rank == rank
