"""Changes that are too large for one transaction, which would hold up every other request.

The transaction that decides such a change stores the work in the table `pending_slice`, and a worker then does it in
short commits, oldest first for each muse. The work is in the database, so it outlives a kill, and a backup has the part
that its own rows still need. Each feature hides the state in between: memory/access/barrier.py makes the muse's own
requests wait, and a deleted account's rows are left out of every query.

Without the worker, as in a restore, a drill, a command or a server that is still starting, the work is done at once.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from appliance.protocol.errors import Failure
from appliance.registry.feature import Registry
from appliance.registry.hooks import SlicedChange, Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction, Value
from appliance.timeouts import wait_for

A = TypeVar("A", bound=Struct)
T = TypeVar("T")

log = logging.getLogger(__name__)

SLICE_ROWS = 250
SLICE_BYTES = 512 << 10
COMMIT_SECONDS = 0.015  # Slices that are quicker than this share a commit.
POLL_SECONDS = 1


class Slices:
    """What the server's process knows about the changes in progress."""

    def __init__(self) -> None:
        self.in_background = False  # True while the worker runs.
        self.begun: Counter[str] = Counter()  # For each muse, how many changes have been left to the worker.
        self._stored = asyncio.Event()
        self._ended = asyncio.Event()

    def note_stored(self, tx: Transaction, muse_id: str) -> None:
        self.begun[muse_id] += 1
        tx.after_commit(self._stored.set)

    def wake_waiters(self) -> None:
        self._ended.set()
        self._ended = asyncio.Event()

    async def until_one_ends(self, seconds: float) -> None:
        """Wait until any muse's work has ended, or for `seconds`."""
        with suppress(TimeoutError):
            await wait_for(self._ended.wait(), seconds)

    async def until_done(self, db: Reader, muse_id: str, deadline: float) -> bool:
        """Whether the muse has no work left by `deadline`, which is a monotonic time."""
        while is_pending(db, muse_id):
            if time.monotonic() >= deadline:
                return False
            await self.until_one_ends(deadline - time.monotonic())
        return True

    async def work(self, db: Database) -> None:
        """Give each muse that has work one commit in turn."""
        self.in_background = True
        try:
            while True:
                self._stored.clear()
                muse_ids = db.reader.column("SELECT DISTINCT muse_id FROM pending_slice")
                if not any([await self._try_commit(db, muse_id) for muse_id in muse_ids]):
                    with suppress(TimeoutError):
                        await wait_for(self._stored.wait(), POLL_SECONDS)
        finally:
            self.in_background = False
            self.wake_waiters()

    async def _try_commit(self, db: Database, muse_id: str) -> bool:
        """A failure, such as a full disk, leaves the work to be tried again, and stops no other muse's."""
        try:
            await db.write_and_rest(_run_for, muse_id, COMMIT_SECONDS)
        except Exception as error:
            log.error("A large change could not go on: %s", error, exc_info=not isinstance(error, Failure))
            return False
        return True


def start(tx: Transaction, change: SlicedChange[A], muse_id: str, *parts: A) -> None:
    """Do `parts` in order, after the muse's earlier work. A change that takes one slice is done before this returns.

    It may change the muse's rows, so the caller must read again whatever it had read of them.
    """
    is_first = not is_pending(tx, muse_id)
    if is_first and len(parts) == 1:
        if (rest := change.step(tx, parts[0])) is None:
            return
        parts = (rest,)
    rows = [(muse_id, change.name, msgspec.json.encode(part)) for part in parts]
    tx.run_many("INSERT INTO pending_slice (muse_id, change, work) VALUES (?, ?, ?)", rows)
    if tx.services[Slices].in_background:
        tx.services[Slices].note_stored(tx, muse_id)
    elif is_first:  # Otherwise this is a step of earlier work, or a command beside a server that is doing some.
        _run_for(tx, muse_id)


@asynccontextmanager
async def in_short_commits(db: Database, muse_id: str) -> AsyncIterator[None]:
    """For a command, which has no worker: the muse's work follows the block, so that a running server is not held up.

    If the command is stopped before that ends, the server does the rest.
    """
    slices = db.reader.services[Slices]
    slices.in_background = True
    try:
        yield
        while is_pending(db.reader, muse_id):
            await db.write_and_rest(_run_for, muse_id, COMMIT_SECONDS)
    finally:
        slices.in_background = False


def is_pending(db: Reader, muse_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM pending_slice WHERE muse_id = ? LIMIT 1", muse_id))


def finish_all(tx: Transaction) -> None:
    """Do all the work that is left, in this transaction."""
    while muse_id := tx.value("SELECT muse_id FROM pending_slice LIMIT 1"):
        _run_for(tx, muse_id)


def _run_for(tx: Transaction, muse_id: str, seconds: float = float("inf")) -> None:
    changes = {change.name: change for change in tx.services[Registry].sliced_changes}
    deadline = time.monotonic() + seconds
    tx.after_commit(tx.services[Database].scrub_soon)
    sql = "SELECT number, change, work FROM pending_slice WHERE muse_id = ? ORDER BY number LIMIT 1"
    while row := tx.row(sql, muse_id):
        number, name, work = row
        if (rest := changes[name].step(tx, msgspec.json.decode(work, type=changes[name].work))) is None:
            tx.run("DELETE FROM pending_slice WHERE number = ?", number)
        else:
            tx.run("UPDATE pending_slice SET work = ? WHERE number = ?", msgspec.json.encode(rest), number)
        if time.monotonic() > deadline and is_pending(tx, muse_id):
            return
    tx.after_commit(tx.services[Slices].wake_waiters)


def split(items: Sequence[T], size: int = SLICE_ROWS) -> list[list[T]]:
    return [list(items[first : first + size]) for first in range(0, len(items), size)]


def one_slice(sized: Iterable[tuple[T, int]]) -> list[T]:
    """The first items of (item, bytes) pairs: as many as one slice may handle, and at least one."""
    taken: list[T] = []
    total = 0
    for item, size in sized:
        total += size
        if taken and (total > SLICE_BYTES or len(taken) == SLICE_ROWS):
            break
        taken.append(item)
    return taken


def delete_some(tx: Transaction, table: str, where: str, value: Value, size: str = "0") -> bool:
    """Delete one slice of the rows that match. Returns True if more remain. `size` is SQL for a row's bytes."""
    key = tx.column("SELECT name FROM pragma_table_info(?) WHERE pk", table) or ["rowid"]
    found = tx.rows(f"SELECT {size}, {', '.join(key)} FROM {table} WHERE {where} LIMIT {SLICE_ROWS + 1}", value)
    taken = one_slice((row[1:], row[0]) for row in found)
    tx.run_many(f"DELETE FROM {table} WHERE {' AND '.join(f'{column} = ?' for column in key)}", taken)
    return len(taken) < len(found)


async def _work(services: Services) -> None:
    await services[Slices].work(services[Database])


WORKER = Worker(_work)
