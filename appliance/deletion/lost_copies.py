"""Ending a lost copy of the authority that reappears after a rebuild.

Such a copy verifies, but lacks every deletion made since, so a restore from it would undo them. The `rebuilt` entry
names its location, and so the watch outlives a restart and a restore.
"""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from appliance.deletion import entries
from appliance.deletion.authority import Authority, Moved
from appliance.deletion.authority_thread import AuthorityThread
from appliance.deletion.entries import MOVED, Claim, Entry, Shipped
from appliance.deletion.erasers import Erasers
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.layout import HEAD
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import S3_SCHEME
from appliance.storage.sql import Transaction

log = logging.getLogger(__name__)

CHECK_SECONDS = 2.0
CHECKS_PER_REMOTE_READ = 450  # Object storage charges for each request.
PAUSE_FACTOR = 100  # Reading a copy that is there but cannot be ended takes at most a hundredth of the time.


class LostCopy:
    def __init__(self, services: Services, location: str, rebuilt: BurnLine) -> None:
        self._db, self._journal = services[Database], services[DeletionJournal]
        self._thread = AuthorityThread("lost copy")
        self._location = location
        self._rebuilt = rebuilt
        self._left_out: Counter[str] = Counter()
        self._trouble = ""
        self._harmless_head = b""

    async def watch(self) -> None:
        """Return once the copy has been ended."""
        while True:
            pause = CHECK_SECONDS * (CHECKS_PER_REMOTE_READ if self._location.startswith(S3_SCHEME) else 1)
            with suppress(Failure, OSError):  # It is still lost, or needs credentials that this server no longer has.
                if found := await self._look():
                    began = time.monotonic()
                    if await self._try_to_end(*found):
                        return
                    pause = max(pause, (time.monotonic() - began) * PAUSE_FACTOR)
            await asyncio.sleep(pause)

    async def _look(self) -> tuple[Authority, bytes] | None:
        """The journal at the lost copy's location and its head, unless there is none or it is known to be harmless."""
        if self._location == str(self._journal.authority.store) and not self._journal.sync_error:
            return None
        store = await self._thread.run(open_store, self._location)
        head = await self._thread.run(store.read, HEAD)
        return (self._journal.authority.at(store), head) if head and head != self._harmless_head else None

    async def _try_to_end(self, copy: Authority, head: bytes) -> bool:
        """Take its deletions first, and end it right after the last line read, so that none can slip in between."""
        claim = Claim(self._journal.writer_id, moved_to=str(self._journal.authority.store))
        ending = False
        try:
            while last := await self._take_deletions(copy):
                ending = bool(await self._thread.run(copy.append, last, [copy.journal_entry(MOVED, claim)]))
            self._harmless_head = head
        except Moved as moved:
            self._harmless_head = b"" if ending else head  # The head from before the end is a sign of another copy.
            await self._thread.run(copy.advance_head, moved.line)
            if ending:
                log.warning(
                    "The lost authority at %s reappeared, and was ended so that no restore uses it.", copy.store
                )
            if self._left_out:
                summary = ", ".join(f"{what} ({count})" for what, count in self._left_out.items())
                log.error("Another copy of this server wrote to %s. These were not taken: %s.", copy.store, summary)
            # At the authority's own location, another old copy could take the place of this one.
            return self._location != claim.moved_to
        except Failure as failure:
            if str(failure) != self._trouble:
                log.warning("A lost copy of the authority cannot be ended yet, and is still watched. %s", failure)
            self._trouble = str(failure)
        return False

    async def _take_deletions(self, copy: Authority) -> BurnLine | None:
        """Return the copy's last line, or None if it holds the rebuild's line and so is not the lost copy."""
        last, self._left_out = START, Counter()
        async for batch in self._thread.batches(copy.stream()):
            last = batch[-1].line
            if any(line == self._rebuilt for line, _ in batch):
                return None
            if last != entries.line_at(self._db.reader, last.seq):
                self._left_out.update(f"{one.kind} {one.reason}" for one in await self._db.write(_take, batch))
        return last


def _take(tx: Transaction, batch: list[Shipped]) -> list[Entry]:
    """Apply and queue the unknown entries that only narrow, as from any replaced server. Returns the other ones."""
    erasers, left_out = tx.services[Erasers], []
    for _, entry in batch:
        if entries.has(tx, entry.id) or (entry.kind, entry.reason) == (entries.JOURNAL, MOVED):
            continue
        if erasers.only_narrows(entry):
            erasers.apply(tx, entry)
        else:
            left_out.append(entry)
    return left_out


async def _watch_forever(services: Services) -> None:
    watched: set[tuple[str, BurnLine]] = set()
    async with asyncio.TaskGroup() as tasks:
        while True:
            for line, claim in entries.rebuilds(services[Database].reader):
                for location in claim.replaces:
                    if (location, line) not in watched:
                        watched.add((location, line))
                        tasks.create_task(LostCopy(services, location, line).watch())
            await asyncio.sleep(CHECK_SECONDS)


LOST_COPIES = Worker(_watch_forever)
