"""Waiting briefly for the authority after a change whose answer carries no receipt, such as an edit or a block."""

from appliance.deletion.erasers import newest_unshipped
from appliance.deletion.journal import DeletionJournal
from appliance.storage.sql import Reader

REQUEST_SECONDS = 0.5
COMMAND_SECONDS = 5  # A running server finds a command's entry only at its next poll.


async def until_shipped(db: Reader, seconds: float = REQUEST_SECONDS) -> bool:
    """Wait for what is queued now, unless the authority is known to be down. Returns whether all of it is shipped."""
    journal, entry_id = db.services[DeletionJournal], newest_unshipped(db)
    return entry_id is None or (not journal.sync_error and bool(await journal.line_within(entry_id, seconds)))
