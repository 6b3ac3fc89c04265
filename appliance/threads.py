"""Threads for calls that may never return, such as a read from a dead network mount.

Python waits at exit for the threads of a ThreadPoolExecutor, the event loop's default one included, so one stuck call
there would keep the process alive after SIGTERM. It does not wait for these.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar, TypeVarTuple

P = ParamSpec("P")
T = TypeVar("T")
Args = TypeVarTuple("Args")

IDLE_SECONDS = 30


class DaemonThreads(Executor):
    """Starts each call at once, on an idle thread or a new one. Idle threads end by themselves."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, function: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
        self._calls.put((future, partial(function, *args, **options)))
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._run(*self._calls.get(timeout=IDLE_SECONDS))
            except Empty:
                if self._idle.acquire(blocking=False):  # Otherwise a call is on its way to this thread.
                    return

    def _run(self, future: Future[T], call: Callable[[], T]) -> None:
        try:
            finish = partial(future.set_result, call())
        except BaseException as error:
            finish = partial(future.set_exception, error)
        self._idle.release()  # First, so that the caller's next call finds this thread.
        finish()


_shared = DaemonThreads("daemon")


async def in_daemon_thread(function: Callable[[*Args], T], *args: *Args) -> T:
    """Like `asyncio.to_thread`, but the call never queues behind another, and is not waited for at exit."""
    return await asyncio.get_running_loop().run_in_executor(_shared, function, *args)
