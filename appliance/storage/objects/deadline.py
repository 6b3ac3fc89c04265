"""A deadline for blocking calls to a store, which the kernel or a network may otherwise hold up for ever.

A call cannot be interrupted, so it runs on a daemon thread and is abandoned there. An abandoned write may still take
effect later, just as one whose answer was lost.
"""

import errno
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from appliance.threads import DaemonThreads

T = TypeVar("T")

STUCK_CALLS_BEFORE_BACKOFF = 8
FOLDER_BYTES_PER_SECOND = 1_000_000
REMOTE_BYTES_PER_SECOND = 20_000

_threads = DaemonThreads("store")
_running = threading.local()
_lock = threading.Lock()
# The abandoned calls to each location that have not returned, and when each was abandoned.
_stuck: dict[str, dict[Future[Any], float]] = defaultdict(dict)


def transfer_seconds(size: int, *, remote: bool) -> float:
    """The time allowed for moving `size` bytes in one step, which shows no progress until it is done."""
    return size / (REMOTE_BYTES_PER_SECOND if remote else FOLDER_BYTES_PER_SECOND)


def extend(seconds: float = 0) -> None:
    """For a store that is making progress: restart the current call's deadline, with `seconds` added to it."""
    if call := getattr(_running, "call", None):
        call.extend(seconds)


class Call(Generic[T]):
    """Starts `work`, which may go `seconds` without progress.

    Once several calls to `location` are stuck, each further one doubles the time for which new calls fail untried. So
    a hang of a year costs some thirty threads, and a store whose stuck calls return is tried again at once.
    """

    def __init__(self, location: str, seconds: float, work: Callable[[], T]) -> None:
        self._location = location
        self._seconds = seconds
        with _lock:
            abandoned = list(_stuck[location].values())
        excess = len(abandoned) - STUCK_CALLS_BEFORE_BACKOFF
        if excess >= 0 and time.monotonic() < max(abandoned) + seconds * 2**excess:
            raise self._timeout()
        self.extend()
        self.future = _threads.submit(self._run, work)

    def _run(self, work: Callable[[], T]) -> T:
        _running.call = self
        try:
            return work()
        finally:
            _running.call = None

    def extend(self, seconds: float = 0) -> None:
        self._due = time.monotonic() + self._seconds + seconds

    def wait(self, event: threading.Event) -> None:
        """Wait for something that the call brings about, or abandon the call and raise TimeoutError, an OSError."""
        while not event.wait(min(self._seconds, self._due - time.monotonic())):
            if time.monotonic() >= self._due:
                with _lock:
                    _stuck[self._location][self.future] = time.monotonic()
                self.future.add_done_callback(self._returned)
                raise self._timeout()

    def result(self) -> T:
        done = threading.Event()
        self.future.add_done_callback(lambda _: done.set())
        self.wait(done)
        return self.future.result()

    def _returned(self, future: Future[T]) -> None:
        with _lock:
            _stuck[self._location].pop(future, None)

    def _timeout(self) -> TimeoutError:
        return TimeoutError(errno.ETIMEDOUT, f"it did not answer within {self._seconds:g} s")
