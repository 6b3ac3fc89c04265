"""The citation graph: which records derive from which.

A record derives from the sources that it cites. Each traversal visits a record once, however long the chain.
"""

from collections.abc import Iterable

from msgspec import Struct

from appliance.deletion import slices
from appliance.memory.records import event_log, store
from appliance.memory.space import Space, space_of
from appliance.protocol.errors import Problem
from appliance.protocol.records import Source
from appliance.registry.hooks import SlicedChange
from appliance.storage.sql import Reader, Transaction, json_list

SOURCE_NOT_FOUND = Problem(400, "source_not_found", "A cited record is not one of yours; details.field names it.")
SOURCE_NOT_CURRENT = Problem(
    409, "source_not_current", "A cited revision is not the record's current, valid one. Read the record again."
)
CITATION_CYCLE = Problem(409, "citation_cycle", "A record cannot cite itself, or anything that derives from it.")

PROBLEMS = [SOURCE_NOT_FOUND, SOURCE_NOT_CURRENT, store.FORGOTTEN, store.TRASHED]

INVALIDATED_AT_ONCE = 100  # Each is rewritten, and may be 64 KiB.


def resolve(db: Reader, space: Space, sources: list[Source]) -> list[int]:
    """The rows that `sources` cite.

    Each source must be an active record with its current content, or the citing record would be invalid from the start.
    """
    rows = []
    for number, source in enumerate(sources):
        field = f"sources[{number}]"
        stored = store.lookup(db, space, source.id)
        if stored is None and store.was_forgotten(db, space, source.id):
            raise store.FORGOTTEN(f"{field} cites {source.id}, which is forgotten. Leave it out.", field=field)
        if stored is None:
            raise SOURCE_NOT_FOUND(f"{field} cites {source.id}, and you have no such record.", field=field)
        if stored.trashed:
            raise store.TRASHED(f"{field} cites {source.id}, which is in the trash. Leave it out.", field=field)
        if not stored.content_revision <= source.revision <= stored.revision:
            message = f"{field} cites revision {source.revision} of {source.id}, which is at {stored.revision}."
            raise SOURCE_NOT_CURRENT(f"{message} Read it again.", field=field, current_revision=stored.revision)
        if stored.state != "active":
            raise SOURCE_NOT_CURRENT(f"{field} cites {source.id}, which is invalidated. Correct it first.", field=field)
        rows.append(stored.row)
    return rows


def cite(tx: Transaction, derived: int, sources: Iterable[int], *, current: bool = True) -> None:
    sql = "INSERT INTO memory_citation VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET current = current OR excluded.current"
    tx.run_many(sql, [(source, derived, current) for source in sources])


def mark_replaced(tx: Transaction, derived: int) -> None:
    """Mark the citations made by the record `derived` as belonging to a replaced revision."""
    tx.run("UPDATE memory_citation SET current = 0 WHERE derived = ?", derived)


def with_derivatives(db: Reader, rows: Iterable[int], *, through_old_revisions: bool, limit: int = -1) -> list[int]:
    """`rows`, and the rows of all records that derive from them, directly or indirectly.

    With `through_old_revisions`, citations made by replaced revisions count too.
    """
    return db.json_array(
        """WITH RECURSIVE family (row) AS (
               SELECT value FROM json_each(?)
               UNION
               SELECT derived FROM family JOIN memory_citation ON source = family.row WHERE current OR ?
               LIMIT ?
           ) SELECT json_group_array(row) FROM family""",
        json_list(rows),
        through_old_revisions,
        limit,
    )


class Invalidation(Struct):
    muse: str
    rows: list[int]


def invalidate(tx: Transaction, space: Space, rows: list[int]) -> list[str]:
    """Invalidate records, in slices if they are many, and return the ids of those that were active.

    Those beyond the wall are invalidated too, and not named. The caller must then call `space.save_counters`.
    """
    active = "state = 'active' AND row IN (SELECT value FROM json_each(?))"
    gathered = "json_group_array(json_array(id, revision, collection) ORDER BY row)"
    changing = tx.json_array(f"SELECT {gathered} FROM memory_record WHERE {active}", json_list(rows))
    if len(rows) > INVALIDATED_AT_ONCE and tx.services[slices.Slices].in_background:
        parts = [Invalidation(space.muse_id, part) for part in slices.split(sorted(rows), INVALIDATED_AT_ONCE)]
        slices.start(tx, INVALIDATE, space.muse_id, *parts)
    else:
        tx.run(f"UPDATE memory_record SET state = 'invalidated' WHERE {active}", json_list(rows))
        event_log.append(tx, space, "invalidated", changing)
    return [record_id for record_id, _, collection in changing if space.wall.may_read(collection)]


def _invalidate_slice(tx: Transaction, part: Invalidation) -> None:
    space = space_of(tx, part.muse)
    invalidate(tx, space, part.rows)
    space.save_counters(tx)


INVALIDATE = SlicedChange("invalidate_records", Invalidation, _invalidate_slice)
