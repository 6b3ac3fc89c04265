"""Quarantine: memory that a restore kept without a deletion journal, and so may hold what its owner has forgotten.

`quarantine_all` closes it, and guard.py refuses every request for it. Only the owner's decision opens it
again. This file has what the owner is told, and the erasers that make either decision hold through later restores.
"""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from appliance.memory.forgetting import affected_rows, purging
from appliance.memory.records import citations
from appliance.memory.search import index
from appliance.memory.space import Space, space_of
from appliance.memory.transfer import temporary_copies
from appliance.memory.trash.settling import KEPT_MS
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import Problem
from appliance.registry.hooks import Eraser, Rows, never
from appliance.storage.sql import Reader, Transaction

QUARANTINED = Problem(
    409,
    "memory_quarantined",
    "Deletions, handoffs and key rotations after details.unknown_after are unknown, so this memory is closed until"
    " its master key reclaims or discards it.",
)


class Quarantine(Struct):
    unknown_after: Annotated[Timestamp, Meta(description="Deletions, handoffs and rotations after this are unknown.")]
    notice: Annotated[str, Meta(description="What that means, and how to decide. Show it to the owner.")]


def quarantine_of(space: Space) -> Quarantine | None:
    """What to tell the owner, or None if the memory is open. It says nothing about what the memory holds."""
    if not space.quarantined_since:
        return None
    return Quarantine(
        space.quarantined_since,
        "Your memory is quarantined, because this server was restored without its deletion journal. Deletions,"
        f" handoffs and key rotations after {space.quarantined_since} are unknown. The memory may hold records that"
        " you have since forgotten or corrected, it may have moved to another server, and a master key that you have"
        " since replaced works again. It stays closed until the master key runs `appliance muse memory reclaim` to"
        " open it as it is, or `appliance muse memory discard` to delete it.",
    )


def require_not_quarantined(space: Space) -> None:
    if quarantine := quarantine_of(space):
        raise QUARANTINED(quarantine.notice, unknown_after=quarantine.unknown_after)


def discard_all(tx: Transaction) -> None:
    """Delete every muse's memory, for a restore that has no deletion journal to say what was forgotten."""
    tx.run("DELETE FROM idempotency_record WHERE expires_ms IS NULL")
    for table in ("memory_record", "memory_label", "memory_index_queue", "memory_space"):
        tx.run(f"DELETE FROM {table}")
    tx.run("INSERT INTO memory_index (memory_index) VALUES ('delete-all')")
    _make_exports_stale(tx)


def quarantine_all(tx: Transaction, unknown_after: str) -> None:
    """Close every muse's memory until its owner decides, for a restore that has no deletion journal.

    A memory that is still quarantined keeps its earlier date. One with no records has nothing to lose, and stays open.
    """
    sql = "UPDATE memory_space SET quarantined_since = coalesce(quarantined_since, ?) WHERE records > 0"
    tx.run(sql, unknown_after)
    for muse_id in tx.column("SELECT muse_id FROM memory_space"):
        space = space_of(tx, muse_id)
        temporary_copies.drop_exports(tx, space)
        temporary_copies.drop_imports(tx, space)
    tx.run("UPDATE memory_space SET pinned_origin = NULL, pinned_key = NULL")  # The owner may have replaced the pin.
    # A repeated request waits for the burn-log line of the entry that it made, and the lost journal's will never come.
    tx.run("UPDATE memory_handoff SET entry = NULL")
    tx.run("DELETE FROM idempotency_record WHERE CAST(result AS TEXT) ->> 'entry_id' IS NOT NULL")
    _make_exports_stale(tx)


def _make_exports_stale(tx: Transaction) -> None:
    """Stop every export that a muse has downloaded from being imported, since a lost forget may have covered it.

    That includes muses with no memory in this database, who may have written, exported and forgotten some since.
    """
    tx.run("INSERT OR IGNORE INTO memory_space (muse_id) SELECT id FROM muse")
    tx.run("UPDATE memory_space SET last_forget = ?", new_id("fgt"))


class ReclaimMarkers(Struct):
    muse: str
    unknown_after: str  # The date that the owner was told. A quarantine with another date is not lifted.


class DiscardMarkers(ReclaimMarkers):
    # The quarantined records are those up to this row. Rows elsewhere in the journal are named by HMAC, because their
    # numbers recur after a restore. These cannot: every database that shares this journal began with them.
    last_row: int


def _lift(tx: Transaction, markers: ReclaimMarkers) -> None:
    """Open the memory. A handoff's fence stays, since the other server may be writing."""
    sql = "UPDATE memory_space SET quarantined_since = NULL WHERE muse_id = ? AND quarantined_since = ?"
    if tx.run(sql, markers.muse, markers.unknown_after):
        # The lost journal may have held a rescue, so the owner gets the trash's whole time to look again.
        sql = "UPDATE memory_trash SET forgets_ms = max(forgets_ms, ?) WHERE row BETWEEN ? AND ?"
        tx.run(sql, tx.now_ms + KEPT_MS, *space_of(tx, markers.muse).span)


def _discard(tx: Transaction, markers: DiscardMarkers) -> None:
    """Delete the quarantined records, even where another copy of the server has reclaimed them meanwhile.

    Unlike a forget this suppresses nothing. The memory may have moved to another server after the date, and markers
    left here would delete those records when it is handed back.
    """
    space = space_of(tx, markers.muse)
    if space.records and purging.last_row(tx, space) <= markers.last_row:
        purging.start_dropping_all(tx, space, "forgotten")
    elif quarantined := [row for row in purging.all_rows(tx, space) if row <= markers.last_row]:
        temporary_copies.drop_exports(tx, space)
        rows = citations.with_derivatives(tx, quarantined, through_old_revisions=True)
        purging.drop_now(tx, space, rows, "forgotten", suppresses=False)
        index.flush_deletes(tx, space)
    _lift(tx, markers)


def _is_still_closed(db: Reader, markers: ReclaimMarkers) -> bool:
    return space_of(db, markers.muse).quarantined_since == markers.unknown_after


def _discarded_markers(db: Reader, markers: DiscardMarkers) -> list[bytes]:
    """The id markers of the records in this database that a discard covers."""
    sql = "SELECT marker FROM memory_space JOIN memory_record ON row BETWEEN number << 32 AND ? WHERE muse_id = ?"
    return db.column(sql, markers.last_row, markers.muse)


def _discard_survives(db: Reader, markers: DiscardMarkers) -> bool:
    return _is_still_closed(db, markers) or bool(_discarded_markers(db, markers))


def _reclaim_affects(_db: Reader, markers: ReclaimMarkers) -> Iterator[Rows]:
    yield affected_rows.space_columns(markers.muse, "quarantined_since")
    yield affected_rows.trash_deadlines(markers.muse)


def _discard_affects(db: Reader, markers: DiscardMarkers) -> Iterator[Rows]:
    yield from _reclaim_affects(db, markers)
    yield from affected_rows.marked_records(markers.muse, _discarded_markers(db, markers))


# Both decisions open the memory, so neither only narrows.
RECLAIM = Eraser("memory_reclaim", ReclaimMarkers, _lift, _is_still_closed, _reclaim_affects, never)
DISCARD = Eraser("memory_discard", DiscardMarkers, _discard, _discard_survives, _discard_affects, never)
