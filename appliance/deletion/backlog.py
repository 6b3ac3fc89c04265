"""Which queued entries a database may ship, once more than one copy of the data has held the deletion journal.

An entry that only narrows is always shipped, even by a server that has been replaced: it is right in any order and on
any copy. Any other entry, such as a lift, a new key or a claim, would overrule whatever came before it in the journal.
So it is shipped only by the holder, and only if nothing overtook it during a change of holder. Otherwise it is dropped
from the queue. Its effect stays in this database, and reaches no other.

This needs no check by the reader. A segment can be created only at the journal's end, by a writer that has read every
claim before it.
"""

import logging
from collections import Counter
from collections.abc import Container

import msgspec

from appliance.deletion import entries
from appliance.deletion.entries import JOURNAL, Claim, Entry
from appliance.deletion.erasers import Erasers
from appliance.storage.sql import Reader, Transaction, json_list

log = logging.getLogger(__name__)


def void_ids(db: Reader, waiting: list[Entry], writer_id: str, new_claims: Container[str]) -> list[str]:
    """The ids of those `waiting` entries that must never be shipped. The database must have applied the whole journal.

    `new_claims` are ids of claims that were asked for just now, and so are meant to overrule those in the journal.
    """
    if not waiting:
        return []
    # `queued` is the order in which this database applied entries, whether they were its own or the authority's.
    own_claim, other_claim, may_hold, void_claims = 0, 0, entries.claimant(db) in (None, writer_id), set()
    sql = """SELECT queued, id, seq, markers FROM journal_entry INDEXED BY journal_entry_claims
             WHERE kind = 'journal' ORDER BY seq NULLS LAST"""
    for queued, entry_id, seq, markers in db.rows(sql):
        is_own = msgspec.json.decode(markers, type=Claim).writer == writer_id
        if seq and is_own:
            own_claim = max(own_claim, queued)
        elif seq:
            other_claim = max(other_claim, queued)
        elif is_own and (queued > other_claim or entry_id in new_claims):
            may_hold = True
        else:
            void_claims.add(entry_id)
    # A restored database inherits a backlog whose effects it has. That is still good unless a deletion got ahead of it.
    sql = "SELECT queued FROM journal_entry NOT INDEXED WHERE seq IS NOT NULL AND kind != 'journal' AND queued > ?"
    erasers = db.services[Erasers]

    def is_void(entry: Entry) -> bool:
        if entry.kind == JOURNAL:
            return entry.id in void_claims
        if erasers.only_narrows(entry):
            return False
        queued = db.value("SELECT queued FROM journal_entry WHERE id = ?", entry.id)
        return not may_hold or queued < other_claim or (queued < own_claim and bool(db.row(f"{sql} LIMIT 1", queued)))

    return [entry.id for entry in waiting if is_void(entry)]


def drop(tx: Transaction, entry_ids: list[str]) -> None:
    sql = (
        "DELETE FROM journal_entry WHERE seq IS NULL AND id IN (SELECT value FROM json_each(?)) RETURNING kind, reason"
    )
    dropped = Counter(tx.rows(sql, json_list(entry_ids)))
    summary = ", ".join(f"{kind} {reason} ({count})" for (kind, reason), count in dropped.items())
    message = "The journal changed hands before these were shipped, so they hold only in this copy of the data: %s."
    tx.after_commit(lambda: log.warning(message, summary))
