"""Superseding: a newer record takes an older one out of search and the brief, and leaves it readable as history.

Being superseded is the older record's own state, `memory_record.superseded_ms`. So it outlasts the newer record, if
that is forgotten or a restore loses it: an outdated fact never becomes current again unless the muse says so. Both
superseding and reinstating are journaled, and the later entry wins.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from appliance.api.rates import Rates
from appliance.deletion.erasers import apply_and_journal
from appliance.memory.collections.wall import among, row_among
from appliance.memory.forgetting import affected_rows
from appliance.memory.records import event_log, store, versions
from appliance.memory.space import Space, space_of
from appliance.protocol.errors import INVALID_REQUEST, Problem
from appliance.registry.hooks import Eraser, Rows
from appliance.storage.sql import Reader, Transaction, json_list

CYCLE = Problem(409, "supersession_cycle", "A record cannot supersede itself, or anything that has superseded it.")


class SupersededMarkers(Struct):
    id: bytes  # The HMAC of the older record's id.
    copy: str  # Tells this copy from one that a later handoff brings back, which comes with a state of its own.
    at_ms: int | None  # None reinstates it.


def resolve(db: Reader, space: Space, ids: list[str], known: Sequence[str] = (), row: int = 0) -> list[int]:
    """The rows that `ids` name, but for those `known` from the revision before. `row` is the newer record's."""
    added = {record_id: number for number, record_id in enumerate(ids) if record_id not in known}
    successors = set(_with_successors(db, row)) if row and added else set()
    older = []
    for record_id, number in added.items():
        field = f"supersedes[{number}]"
        stored = store.lookup(db, space, record_id)
        if stored is None and store.was_forgotten(db, space, record_id):
            raise store.FORGOTTEN(f"{field} names {record_id}, which is forgotten. Leave it out.", field=field)
        if stored is None:
            raise INVALID_REQUEST(f"{field} names {record_id}, and you have no such record.", field=field)
        if stored.trashed:
            raise store.TRASHED(f"{field} names {record_id}, which is in the trash. Leave it out.", field=field)
        stored.require_writable(space, field=field)
        if stored.row in successors:
            raise CYCLE(f"{field} would make a cycle: {record_id} is this record, or has superseded it.", field=field)
        older.append(stored.row)
    return older


def _with_successors(db: Reader, row: int) -> list[int]:
    return db.column(
        """WITH RECURSIVE chain (row) AS (
               VALUES (?) UNION SELECT newer FROM chain JOIN memory_supersession ON older = chain.row
           ) SELECT row FROM chain""",
        row,
    )


def history_of(db: Reader, space: Space, rows: list[int], limit: int = -1) -> dict[int, str]:
    """By row, the ids of the other records that these have superseded, directly or through others.

    It is listed in order to be trashed, so a limited key gets only what it may write.
    """
    sql = f"""WITH RECURSIVE chain (row) AS (
                 SELECT older FROM json_each(?) CROSS JOIN memory_supersession ON newer = value
                 UNION SELECT older FROM chain JOIN memory_supersession ON newer = chain.row
                     WHERE {row_among("chain", space.wall.readable)}
                 LIMIT ?
             ) SELECT row, id FROM chain JOIN memory_record USING (row)
             WHERE {among(space.wall.writable)} ORDER BY row"""
    named, found = set(rows), db.rows(sql, json_list(store.readable(db, space, rows)), limit)
    return {row: record_id for row, record_id in found if row not in named}


def supersede(tx: Transaction, space: Space, newer: int, older_rows: Iterable[int]) -> None:
    """Call this after `space.save_counters`, as with all that follow: the eraser appends events of its own."""
    for row in older_rows:
        tx.run("INSERT OR IGNORE INTO memory_supersession VALUES (?, ?)", row, newer)
        _set(tx, space, row, tx.now_ms)


def withdraw(tx: Transaction, space: Space, newer: int, older_ids: Iterable[str]) -> None:
    """Reinstate the records that `newer` no longer lists, unless another record has superseded them too."""
    for stored in filter(None, (store.lookup(tx, space, record_id) for record_id in older_ids)):
        stored.require_writable(space)
        was_linked = tx.run("DELETE FROM memory_supersession WHERE older = ? AND newer = ?", stored.row, newer)
        if was_linked and not tx.value("SELECT 1 FROM memory_supersession WHERE older = ?", stored.row):
            reinstate(tx, space, stored.row)


def reinstate(tx: Transaction, space: Space, row: int) -> None:
    _set(tx, space, row, None)


def _set(tx: Transaction, space: Space, row: int, at_ms: int | None) -> None:
    """Only a change is journaled, and reinstating is rate-limited, so entries grow no faster than records do."""
    marker, superseded_ms = tx.row("SELECT marker, superseded_ms FROM memory_record WHERE row = ?", row)
    if (superseded_ms is None) != (at_ms is None):
        if at_ms is None:
            tx.services[Rates].charge_edit(space.muse_id)
        markers = SupersededMarkers(marker, versions.first_version(tx, marker) or "", at_ms)
        apply_and_journal(tx, SUPERSEDED, "reinstated" if at_ms is None else "superseded", markers)


def _is_unapplied(db: Reader, markers: SupersededMarkers) -> bool:
    sql = "SELECT 1 FROM memory_record WHERE marker = ? AND (superseded_ms IS NULL) != ?"
    differs = db.value(sql, markers.id, markers.at_ms is None)
    return bool(differs) and versions.first_version(db, markers.id) == markers.copy


def _apply(tx: Transaction, markers: SupersededMarkers) -> None:
    if not _is_unapplied(tx, markers):
        return
    sql = "UPDATE memory_record SET superseded_ms = ? WHERE marker = ? RETURNING row, id, revision, collection"
    row, record_id, revision, collection = tx.row(sql, markers.at_ms, markers.id)
    if markers.at_ms is None:
        tx.run("DELETE FROM memory_supersession WHERE older = ?", row)
    space = space_of(tx, tx.value("SELECT muse_id FROM memory_space WHERE number = ?", row >> 32))
    event_log.append(
        tx, space, "reinstated" if markers.at_ms is None else "superseded", [(record_id, revision, collection)]
    )
    space.save_counters(tx)


def _affects(_db: Reader, markers: SupersededMarkers) -> Iterator[Rows]:
    return affected_rows.superseded_record(markers.id, reinstated=markers.at_ms is None)


SUPERSEDED = Eraser(
    "memory_superseded",
    SupersededMarkers,
    _apply,
    _is_unapplied,
    _affects,
    only_narrows=lambda markers: markers.at_ms is not None,
    states=lambda markers: [f"superseded {markers.id.hex()} {markers.copy}"],
)
