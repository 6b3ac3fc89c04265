"""The step of a restore that stands in for the deletion journal when the authority is lost for good."""

from datetime import datetime
from typing import Literal

from appliance.memory.quarantine import state as quarantine
from appliance.protocol.encoding import new_id, to_ms
from appliance.storage.sql import Transaction

MemoryChoice = Literal["discard", "quarantine"]


def start_new_journal(tx: Transaction, choice: MemoryChoice, data_as_of: str) -> str:
    """Make the restored data safe to serve without its deletion journal, and return the id of a new one.

    Nothing says which records were forgotten or which keys were revoked after `data_as_of`. So all memory is deleted
    or quarantined, and every key is deleted but the master keys and the spare keys that were in force by then.
    """
    if choice == "discard":
        quarantine.discard_all(tx)
    else:
        quarantine.quarantine_all(tx, data_as_of)
    tx.run("DELETE FROM muse_key WHERE kind != 'master'")
    tx.run("DELETE FROM spare_key WHERE waits_until_ms > ?", to_ms(datetime.fromisoformat(data_as_of)))
    tx.run("DELETE FROM journal_entry")
    return str(tx.value("UPDATE instance SET journal_id = ? RETURNING journal_id", new_id("journal")))
