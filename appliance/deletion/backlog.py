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
from dataclasses import dataclass, field

import msgspec

from appliance.deletion import entries
from appliance.deletion.entries import JOURNAL, Claim, Entry
from appliance.deletion.erasers import Erasers
from appliance.storage.sql import Reader, Transaction, json_list

log = logging.getLogger(__name__)


@dataclass
class _Claims:
    """Numbers are values of `queued`: the order in which this database applied entries, its own or the authority's."""

    own: int = 0  # The newest shipped claim of this copy.
    other: int = 0  # The newest shipped claim of any other.
    to_ship: set[str] = field(default_factory=set)  # The ids of the queued claims that still stand.


def void_ids(db: Reader, waiting: list[Entry], writer_id: str, new_claims: Container[str]) -> list[str]:
    """The ids of those `waiting` entries that must never be shipped. The database must have applied the whole journal.

    `new_claims` are ids of claims that were asked for just now, and so are meant to overrule those in the journal.
    """
    if not waiting:
        return []
    claims, erasers = _read_claims(db, writer_id, new_claims), db.services[Erasers]
    may_hold = bool(claims.to_ship) or entries.claimant(db) in (None, writer_id)

    def is_void(entry: Entry) -> bool:
        if entry.kind == JOURNAL:
            return entry.id not in claims.to_ship
        return not erasers.only_narrows(entry) and (not may_hold or _was_overtaken(db, entry, claims))

    return [entry.id for entry in waiting if is_void(entry)]


def _read_claims(db: Reader, writer_id: str, new_claims: Container[str]) -> _Claims:
    claims = _Claims()
    sql = """SELECT queued, id, seq, markers FROM journal_entry INDEXED BY journal_entry_claims
             WHERE kind = 'journal' ORDER BY seq NULLS LAST"""
    for queued, entry_id, seq, markers in db.rows(sql):
        is_own = msgspec.json.decode(markers, type=Claim).writer == writer_id
        if seq and is_own:
            claims.own = max(claims.own, queued)
        elif seq:
            claims.other = max(claims.other, queued)
        elif is_own and (queued > claims.other or entry_id in new_claims):
            claims.to_ship.add(entry_id)
    return claims


def _was_overtaken(db: Reader, entry: Entry, claims: _Claims) -> bool:
    """Whether, while the entry waited, another copy claimed the journal, or this one did and a later deletion got in.

    The second is the case of a restored database. It inherits the old server's backlog along with the effects, and
    ships it as its own, unless the old server has already shipped something that it queued afterwards.
    """
    queued = db.value("SELECT queued FROM journal_entry WHERE id = ?", entry.id)
    later = "SELECT 1 FROM journal_entry NOT INDEXED WHERE queued > ? AND seq IS NOT NULL AND kind != 'journal' LIMIT 1"
    return bool(queued < claims.other or (queued < claims.own and db.value(later, queued)))


def drop(tx: Transaction, entry_ids: list[str]) -> None:
    sql = (
        "DELETE FROM journal_entry WHERE seq IS NULL AND id IN (SELECT value FROM json_each(?)) RETURNING kind, reason"
    )
    dropped = Counter(tx.rows(sql, json_list(entry_ids)))
    summary = ", ".join(f"{kind} {reason} ({count})" for (kind, reason), count in dropped.items())
    message = "The journal changed hands before these were shipped, so they hold only in this copy of the data: %s."
    tx.after_commit(lambda: log.warning(message, summary))
