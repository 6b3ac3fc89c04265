"""The one limiter for heavy work: searching, rendering, pictures, exports, imports and background jobs.

A caller is a muse's id, or a visitor's address. Each runs one job at a time, and goes to the back of the line after it,
so a caller with a hundred jobs delays another by at most one. The deletion journal and the change log do not come
through here: they have threads of their own.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import NamedTuple, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from appliance.protocol.errors import Problem
from appliance.storage.database import Database
from appliance.storage.sql import Reader
from appliance.threads import in_daemon_thread

T = TypeVar("T")
Args = TypeVarTuple("Args")

QUEUE_FULL = Problem(429, "queue_full", "Too much work like this is waiting its turn. Retry shortly.")

# The event loop gives up the GIL at every row that it reads, and by default would wait 5 ms for a job to hand it back.
BUSY_SWITCH_SECONDS = 0.0001
IDLE_SWITCH_SECONDS = sys.getswitchinterval()
MAX_BACKGROUND_WAIT_SECONDS = 1


class Kind(NamedTuple):
    """Each kind has threads of its own, so that a search never waits for another caller's export."""

    name: str
    max_running: int  # for all callers together
    max_per_caller: int  # running or waiting


QUERY = Kind("searches and long reads", 2, 256)
RENDERING = Kind("renderings", 2, 16)
DECODING = Kind("pictures", 1, 16)  # A decoded picture is the largest thing that the server holds.
TRANSFER = Kind("exports and imports", 1, 16)  # Each takes disk space, and holds a snapshot open for seconds.


class _Waiting(NamedTuple):
    kind: Kind
    started: asyncio.Future[None]


class Limiter:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[str, list[_Waiting]] = {}  # By caller, in the order of their turns.
        self._running: dict[str, Kind] = {}
        self._admitted: Counter[tuple[str, Kind]] = Counter()
        self._idle = asyncio.Event()
        self._idle.set()
        self._background = asyncio.Lock()
        self._jobs = 0  # Callers' and background ones, running or about to.
        self._pacing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, caller: str, kind: Kind, work: Callable[[*Args], T], *args: *Args) -> T:
        """Call `work` in a thread, in the caller's turn."""
        async with self.turn(caller, kind):
            return await in_daemon_thread(work, *args)

    async def read(self, caller: str, kind: Kind, rule: Callable[[Reader, *Args], T], *args: *Args) -> T:
        """Like `run`, for a rule that reads one snapshot of the database."""
        async with self.turn(caller, kind):
            return await self._db.read_in_thread(rule, *args)

    async def pace(self, caller: str) -> None:
        """For light work on the event loop, such as a page: a caller's burst starts one at a time, between others'."""
        async with self._pacing.setdefault(caller, asyncio.Lock()):
            await asyncio.sleep(0)

    async def run_in_background(self, work: Callable[[*Args], T], *args: *Args) -> T:
        """Call `work` in a thread, for a job that no request waits for. Keep each call short: it is not interrupted."""
        async with self.background_turn():
            return await in_daemon_thread(work, *args)

    @asynccontextmanager
    async def background_turn(self) -> AsyncIterator[None]:
        """Background jobs run one at a time, and take no caller's place.

        Each waits until no caller has a job, but not for ever, so that a busy server still makes progress with them.
        """
        async with self._background:
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_BACKGROUND_WAIT_SECONDS):
                    await self._idle.wait()
            with self._switching_often():
                yield

    @contextmanager
    def _switching_often(self) -> Iterator[None]:
        self._jobs += 1
        sys.setswitchinterval(BUSY_SWITCH_SECONDS)
        try:
            yield
        finally:
            self._jobs -= 1
            if not self._jobs:
                sys.setswitchinterval(IDLE_SWITCH_SECONDS)

    @asynccontextmanager
    async def turn(self, caller: str, kind: Kind) -> AsyncIterator[None]:
        """Wait for the caller's turn, or raise QUEUE_FULL. Asking for another inside the block would wait for ever."""
        if self._admitted[caller, kind] >= kind.max_per_caller:
            message = f"You have {kind.max_per_caller} {kind.name} in progress, which is the limit. Retry shortly."
            raise QUEUE_FULL(message, retry_after=2, limit=kind.max_per_caller)
        job = _Waiting(kind, asyncio.get_running_loop().create_future())
        self._admitted[caller, kind] += 1
        self._waiting.setdefault(caller, []).append(job)
        self._idle.clear()
        try:
            with self._switching_often():
                self._start_what_fits()
                await asyncio.shield(job.started)
                yield
        finally:
            self._finish(caller, job)

    def _finish(self, caller: str, job: _Waiting) -> None:
        if job.started.done():
            del self._running[caller]
        else:  # The request was cancelled while it waited.
            self._waiting[caller].remove(job)
        if others := self._waiting.pop(caller):
            self._waiting[caller] = others
        elif caller in self._running:
            self._waiting[caller] = []
        self._admitted[caller, job.kind] -= 1
        if not self._admitted[caller, job.kind]:
            del self._admitted[caller, job.kind]
        if not self._admitted:
            self._idle.set()
        self._start_what_fits()

    def _start_what_fits(self) -> None:
        for caller, jobs in self._waiting.items():
            if caller in self._running:
                continue
            kinds = list(self._running.values())
            if job := next((job for job in jobs if kinds.count(job.kind) < job.kind.max_running), None):
                jobs.remove(job)
                self._running[caller] = job.kind
                job.started.set_result(None)
