"""Under load, a helper process checks signatures and splits text into words, while the event loop does the rest.

It is a process because a thread spends more on handing over the GIL than it saves. It gets only pure functions, so
whatever it fails to answer is simply done here, as everything is on a quiet server.
"""

import asyncio
import marshal
import os
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple

from appliance import __version__, own_command
from appliance.storage.database import Database

T = TypeVar("T")
Args = TypeVarTuple("Args")

CROWD = 4  # Requests in one commit. With fewer, waiting for another process costs more than it saves.
CROWDED_CALLS = 200  # before the helper is started
CHUNK = 6  # Small, so that it works on the first requests of a burst while the rest are being parsed.
STUCK_SECONDS = 3
IDLE_SECONDS = 120

_UNANSWERED = object()


def _framed(value: Any) -> bytes:
    payload = marshal.dumps(value)
    return len(payload).to_bytes(4) + payload


class SecondCore:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._crowded_calls = 0
        self._wanted = asyncio.Event()
        self._helper: asyncio.StreamWriter | None = None
        self._unsent: list[tuple[str, Any]] = []
        self._waiting: deque[asyncio.Future[Any]] = deque()
        self._heard_at = 0.0

    async def run(self, function: Callable[[*Args], T], *args: *Args) -> T:
        """`function` must be one that the `second-core` command names, and take and return only plain values."""
        if self._db.batch_size >= CROWD:
            if self._helper:
                answer: T = await self._ask(function.__name__, args)
                if answer is not _UNANSWERED:
                    return answer
            else:
                self._crowded_calls += 1
                if self._crowded_calls >= CROWDED_CALLS and (os.cpu_count() or 1) > 1:
                    self._wanted.set()
        return function(*args)

    def _ask(self, name: str, args: Any) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        self._waiting.append(answer := loop.create_future())
        self._unsent.append((name, args))
        if len(self._unsent) == 1:
            loop.call_soon(self._send)
        elif len(self._unsent) >= CHUNK:
            self._send()
        return answer

    def _send(self) -> None:
        calls, self._unsent = self._unsent, []
        if calls and self._helper and not self._helper.is_closing():
            self._helper.write(_framed(calls))

    async def lend_a_hand(self, _services: object) -> None:
        """A Worker: waits for load, and then runs the helper until it is idle, stuck or dead."""
        await self._wanted.wait()
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *own_command(), "second-core", stdin=pipe, stdout=pipe, start_new_session=True
        )
        listening = asyncio.create_task(self._listen(process))
        try:
            self._heard_at = time.monotonic()
            while not listening.done() and time.monotonic() - self._heard_at < IDLE_SECONDS:
                oldest = self._waiting[0] if self._waiting else None
                await asyncio.wait([listening], timeout=STUCK_SECONDS)
                if self._waiting and self._waiting[0] is oldest:
                    break
        finally:
            listening.cancel()
            self._helper, self._unsent, self._crowded_calls = None, [], 0
            self._wanted.clear()
            self._answer([_UNANSWERED] * len(self._waiting))
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        async def receive() -> Any:
            assert process.stdout
            size = int.from_bytes(await process.stdout.readexactly(4))
            return marshal.loads(await process.stdout.readexactly(size))

        with suppress(asyncio.IncompleteReadError, OSError):
            if await receive() != __version__:  # The program has been replaced on disk since this server started.
                return
            self._helper = process.stdin
            while True:
                self._answer(await receive())

    def _answer(self, results: list[Any]) -> None:
        self._heard_at = time.monotonic()
        for result in results:
            if not (future := self._waiting.popleft()).cancelled():
                future.set_result(result)


def serve(*functions: Callable[..., Any]) -> None:
    """The helper's side. It ends with its input, and so with the server."""
    by_name = {function.__name__: function for function in functions}
    answer: Any = __version__
    while True:
        sys.stdout.buffer.write(_framed(answer))
        sys.stdout.buffer.flush()
        if not (size := int.from_bytes(sys.stdin.buffer.read(4))):
            return
        answer = [by_name[name](*args) for name, args in marshal.loads(sys.stdin.buffer.read(size))]
