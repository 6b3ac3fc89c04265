"""When to checkpoint, so that the write-ahead log stays small and keeps no deleted row for long."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import apsw

log = logging.getLogger(__name__)

CHECKPOINT_PAGES = 5_000
BOUND_PAGES = 8_000  # 32 MiB
IDLE_SECONDS = 1
SCRUB_WAIT_MS = 50
BOUND_WAIT_MS = 1_000


class Wal:
    """Its checkpoints run between batches, on the commit thread, so their waiting never blocks the event loop.

    Under load most of the copying is done beforehand, on the `spare` connection and while commits go on.
    """

    def __init__(self, connection: apsw.Connection, spare: apsw.Connection) -> None:
        self._connection, self._spare = connection, spare
        self._copier = ThreadPoolExecutor(1, "checkpoint")
        self._copying: Future[bool] | None = None
        self._one_at_a_time = threading.Lock()
        self._pages = 0
        self._copy_at = CHECKPOINT_PAGES
        self._pause_at = BOUND_PAGES
        self._committed_at = time.monotonic()
        self.holds_deleted_rows = True  # The last run may have died before it could scrub.
        connection.set_wal_hook(self._committed)  # This also turns off SQLite's own checkpoints.

    def _committed(self, _connection: apsw.Connection, _name: str, pages: int) -> int:
        if pages < self._pages:
            self._restarted()
        self._pages = pages
        self._committed_at = time.monotonic()
        return apsw.SQLITE_OK

    def _restarted(self) -> None:
        self._pages, self._copy_at, self._pause_at = 0, CHECKPOINT_PAGES, BOUND_PAGES

    def next_checkpoint(self, *, asked: bool, ticked: bool) -> Callable[[], object] | None:
        if self._pages >= self._pause_at:
            return self._pause_for_readers
        idle = self._pages and time.monotonic() - self._committed_at > IDLE_SECONDS
        if asked or (ticked and (self.holds_deleted_rows or idle)):
            return lambda: self.truncate(SCRUB_WAIT_MS)
        if self._copying and self._copying.done():
            self._copying = None
            return self._copy_the_rest
        if self._pages >= self._copy_at and not self._copying:
            self._copying = self._copier.submit(self._checkpoint, self._spare, apsw.SQLITE_CHECKPOINT_PASSIVE)
        return None

    def _copy_the_rest(self) -> None:
        """The log starts again from its beginning only if a commit finds all of it copied."""
        self._copy_at = self._pages + CHECKPOINT_PAGES
        self._checkpoint(self._connection, apsw.SQLITE_CHECKPOINT_PASSIVE)

    def _pause_for_readers(self) -> None:
        """The log restarts only when no reader is in it, which overlapping readers never allow while writes go on.

        Holding writes back lets them drain. One long reader, such as a backup, outlasts the pause; then the log has
        to grow, and writes are not held again until it has grown by as much again.
        """
        if not self.truncate(BOUND_WAIT_MS):
            self._pause_at = self._pages + BOUND_PAGES

    def truncate(self, wait_ms: int = 0) -> bool:
        # Polled, because SQLite's own waiting holds on to one read lock that overlapping readers can share for ever.
        deadline = time.monotonic() + wait_ms / 1000
        while not self._checkpoint(self._connection, apsw.SQLITE_CHECKPOINT_TRUNCATE):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.002)
        self._restarted()
        self.holds_deleted_rows = False
        return True

    def close(self) -> None:
        self._copier.shutdown()
        self._spare.close()
        self.truncate()

    def _checkpoint(self, connection: apsw.Connection, mode: int) -> bool:
        try:
            with self._one_at_a_time:
                connection.wal_checkpoint(mode=mode)
        except apsw.BusyError:
            return False
        except apsw.Error as error:
            log.error("A checkpoint failed: %s", error)
            return False
        return True
