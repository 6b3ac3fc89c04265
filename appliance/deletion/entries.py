"""Deletion-journal entries, and the database's copy of them (table `journal_entry`).

An entry is queued when its deletion is applied. It is "shipped" once the authority has stored it, which gives it a line
in the burn log.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from appliance.protocol.burns import START, BurnLine
from appliance.storage.sql import Reader, Transaction, json_list

JOURNAL = "journal"  # The kind of claims and moves: entries that delete nothing, and say which copy of the data writes.
MOVED = "moved"  # The reason on the entry that ends a copy of the deletion journal when it is moved.
REBUILT = "rebuilt"  # The reason on the first entry after the authority was lost, and written again from a database.

LINE_COLUMNS = "seq, at_ms, kind, reason, subject, prev, hash"
_ENTRY_COLUMNS = "id, at_ms, kind, reason, subject, markers"


class Entry(Struct):
    id: str
    at_ms: int
    kind: str
    reason: str
    subject: str
    markers: Raw


class Shipped(NamedTuple):
    line: BurnLine
    entry: Entry


class Claim(Struct, omit_defaults=True):
    """The markers of a JOURNAL entry. `writer` is the id of the data directory that may write from then on."""

    writer: str
    moved_to: str = ""
    replaces: list[str] = []  # For a rebuild: the locations of the lost copies, to be ended if they reappear.


def journal_id(db: Reader) -> str:
    return str(db.value("SELECT journal_id FROM instance"))


def enqueue(tx: Transaction, entry: Entry) -> None:
    fields = (entry.id, entry.at_ms, entry.kind, entry.reason, entry.subject, bytes(entry.markers))
    tx.run(f"INSERT INTO journal_entry ({_ENTRY_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", *fields)


def has(db: Reader, entry_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM journal_entry WHERE id = ?", entry_id))


def ids_among(db: Reader, entry_ids: list[str]) -> set[str]:
    """Those of the ids whose entries this database has applied."""
    sql = "SELECT id FROM journal_entry WHERE id IN (SELECT value FROM json_each(?))"
    return set(db.column(sql, json_list(entry_ids)))


def mark_shipped(tx: Transaction, entry_id: str, line: BurnLine) -> bool:
    """Record an entry's burn-log line. Returns False if this database has no such entry."""
    sql = "UPDATE journal_entry SET seq = ?, prev = ?, hash = ? WHERE id = ?"
    return tx.run(sql, line.seq, line.prev, line.hash, entry_id) > 0


def add_shipped(tx: Transaction, entry: Entry, line: BurnLine) -> None:
    sql = f"INSERT INTO journal_entry (id, markers, {LINE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    tx.run(sql, entry.id, bytes(entry.markers), *msgspec.structs.astuple(line))


def unshipped(db: Reader, limit: int) -> list[Entry]:
    rows = db.dicts(f"SELECT {_ENTRY_COLUMNS} FROM journal_entry WHERE seq IS NULL ORDER BY queued LIMIT ?", limit)
    return [Entry(markers=Raw(row.pop("markers")), **row) for row in rows]


def shipped(db: Reader, after_seq: int = 0, limit: int = -1) -> list[Shipped]:
    sql = f"SELECT id, markers, {LINE_COLUMNS} FROM journal_entry WHERE seq > ? ORDER BY seq LIMIT ?"
    rows = db.rows(sql, after_seq, limit)
    lines = ((entry_id, Raw(markers), BurnLine(*columns)) for entry_id, markers, *columns in rows)
    return [Shipped(ln, Entry(id_, ln.at_ms, ln.kind, ln.reason, ln.subject, markers)) for id_, markers, ln in lines]


def backlog(db: Reader) -> int:
    return int(db.value("SELECT count(*) FROM journal_entry WHERE seq IS NULL"))


def last_line(db: Reader) -> BurnLine:
    row = db.row(f"SELECT {LINE_COLUMNS} FROM journal_entry WHERE seq IS NOT NULL ORDER BY seq DESC LIMIT 1")
    return BurnLine(*row) if row else START


def last_deletion(db: Reader) -> BurnLine:
    """The last line that took something away, as opposed to a claim."""
    sql = f"SELECT {LINE_COLUMNS} FROM journal_entry WHERE seq IS NOT NULL AND kind != ? ORDER BY seq DESC LIMIT 1"
    return db.one(BurnLine, sql, JOURNAL) or START


def line_at(db: Reader, seq: int) -> BurnLine:
    return db.one(BurnLine, f"SELECT {LINE_COLUMNS} FROM journal_entry WHERE seq = ?", seq) or START


def line_of(db: Reader, entry_id: str) -> BurnLine | None:
    row = db.row(f"SELECT {LINE_COLUMNS} FROM journal_entry WHERE id = ? AND seq IS NOT NULL", entry_id)
    return BurnLine(*row) if row else None


def claimant(db: Reader, *, counting_unshipped: bool = False) -> str | None:
    """The writer id in the newest claim."""
    markers = db.value(
        "SELECT markers FROM journal_entry WHERE kind = 'journal' AND (seq IS NOT NULL OR ?)"
        " ORDER BY seq DESC NULLS FIRST, queued DESC LIMIT 1",
        counting_unshipped,
    )
    return msgspec.json.decode(markers, type=Claim).writer if markers else None


def rebuilds(db: Reader) -> list[tuple[BurnLine, Claim]]:
    """The line and the markers of each rebuild of the authority, oldest first."""
    sql = f"""SELECT markers, {LINE_COLUMNS} FROM journal_entry INDEXED BY journal_entry_claims
              WHERE kind = 'journal' AND reason = ? AND seq IS NOT NULL ORDER BY seq"""
    return [(BurnLine(*line), msgspec.json.decode(markers, type=Claim)) for markers, *line in db.rows(sql, REBUILT)]


def claimant_after(new_entries: Iterable[Shipped], before: str | None) -> str | None:
    """The writer id in the newest claim among `new_entries`, or `before` if they hold no claim."""
    claims = [entry.markers for _, entry in new_entries if entry.kind == JOURNAL]
    return msgspec.json.decode(claims[-1], type=Claim).writer if claims else before
