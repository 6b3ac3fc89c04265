"""`appliance authority claim`: makes this copy of the data the one that writes to the deletion journal."""

import asyncio
from contextlib import suppress

from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.authority_thread import AuthorityThread
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import AuthorityUnavailable, Failure
from appliance.server.admission import Admission
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database

WAIT_SECONDS = 10


def claim_journal(data: DataDir, *, as_is: bool) -> BurnLine:
    """A copy gets an id of its own, and first catches up with its original's writes, unless `as_is`."""
    data.require_instance()
    if not data.writer_id():
        data.reset_writer_id()
        home.settle(data, home.turn_of(data))
    if as_is or home.is_copy(data) or not data.is_locked():
        with data.locked():
            if line := Admission(data, settings_file.load(data)).take_over(as_is=as_is):
                return line
    return asyncio.run(_claim_under_own_id(data))


async def _claim_under_own_id(data: DataDir) -> BurnLine:
    async with opened_for_command(data) as services:
        journal = services[DeletionJournal]
        db = services[Database].reader
        # Verify the authority first: a claim left in the queue would take effect unexpectedly at some later time.
        last = await AuthorityThread("claim").run(journal.authority.verify, entries.last_line(db))
        # A running server drops a queued claim that it finds overtaken by another's, so let it read those first.
        data.home.touch()  # An idle server would not look for minutes.
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while entries.last_line(db).seq < last.seq:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        claim_id = await journal.claim("claimed")
        if line := await journal.line_within(claim_id, WAIT_SECONDS):
            return line
        if not entries.has(db, claim_id):
            raise Failure("Another copy claimed the journal at the same moment. Stop that one, and claim it again.")
        raise AuthorityUnavailable("The claim is queued, and takes effect as soon as the authority can be written.")
