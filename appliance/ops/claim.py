"""`appliance authority claim`: makes this copy of the data the one that writes to the deletion journal."""

import asyncio

from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.journal import DeletionJournal
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import AuthorityUnavailable
from appliance.server.instance import opened_for_command
from appliance.storage.database import Database


async def claim_journal(data: DataDir) -> BurnLine:
    data.require_instance()
    if not data.writer_id():
        data.reset_writer_id()
    async with opened_for_command(data) as services:
        journal = services[DeletionJournal]
        # Verify the authority first: a claim left in the queue would take effect unexpectedly at some later time.
        await asyncio.to_thread(journal.authority.read_all, entries.last_line(services[Database].reader))
        if line := await journal.line_within(await journal.claim("claimed"), seconds=10):
            return line
        raise AuthorityUnavailable("The claim is queued, and takes effect as soon as the authority can be written.")
