"""Copying an applied import's staged revisions into the muse's memory, slice by slice.

Backups leave staged rows out. So a restore that catches the copy halfway undoes it, and the import is then lost as a
whole, as it would be in a backup from just before. Its owner had not been told that it was done.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from appliance.deletion import slices
from appliance.memory.collections import moves, names
from appliance.memory.forgetting import purging
from appliance.memory.records import citations, event_log
from appliance.memory.space import EVENT_BYTES, Space, space_of
from appliance.memory.transfer import temporary_copies
from appliance.memory.transfer.imports import Staged
from appliance.memory.trash import lost_records
from appliance.registry.hooks import SlicedChange
from appliance.storage.sql import Transaction, json_list

# Each is a pass over the staged lines. A record may cite one on a later line, so no two can be one pass.
Phase = Literal["records", "links", "states"]

_COLUMNS = """marker, id, creation, revision, kind, status, state, time_ms, subject, thread, length, sealed,
    pinned, superseded_ms, content_revision, collection"""
_NEW = """WITH new AS (
    SELECT memory_record.row, memory_staged.* FROM memory_staged CROSS JOIN memory_record USING (marker)
    WHERE import = ?1 AND line BETWEEN ?2 AND ?3 AND memory_record.row > ?4)"""
_CITED = "new, json_each(sources) CROSS JOIN memory_record AS source ON source.marker = unhex(value ->> 0)"

_Bounds = tuple[int, int, int, int]  # The parameters of _NEW.


class Copy(Struct):
    muse: str
    number: int  # Of the import.
    is_empty: bool
    skipped: list[int]  # The lines of records that derive from one that has been forgotten here.
    last_row: int  # The rows after this one, and the events after `last_position`, are the import's.
    last_position: int
    phase: Phase = "records"
    next_line: int = 0
    added: int = 0


def start(tx: Transaction, space: Space, staged: Staged, skipped: list[int]) -> None:
    """Copy the staged records, except for ids that the muse has already."""
    is_empty, last_row = not staged.manifest.records, space.span[0] + space.serial
    slices.start(
        tx, COPY, space.muse_id, Copy(space.muse_id, staged.number, is_empty, skipped, last_row, space.position)
    )


def _copy_slice(tx: Transaction, copy: Copy) -> Copy | None:
    space = space_of(tx, copy.muse)
    sql = "SELECT line, coalesce(length(sealed), 0) FROM memory_staged WHERE import = ? AND line >= ? ORDER BY line"
    sized = tx.rows(f"{sql} LIMIT ?", copy.number, copy.next_line, slices.SLICE_ROWS + 1)
    if not sized and not copy.is_empty:
        _undo(tx, space, copy)
        return None
    lines = slices.one_slice(sized) or [0]
    bounds = (copy.number, lines[0], lines[-1], copy.last_row)
    is_last, is_whole = len(lines) >= len(sized), len(lines) >= len(sized) and not copy.next_line
    if copy.phase == "records":
        copy.added += _add_records(tx, space, bounds, copy.skipped)
    if copy.phase == "links" or is_whole:
        _add_links(tx, space, bounds)
    if copy.phase == "states" or is_whole:
        _invalidate_outdated(tx, space, bounds)
    space.save_counters(tx)
    if not is_last:
        return replace(copy, next_line=lines[-1] + 1)
    if copy.phase != "states" and not is_whole:
        return replace(copy, phase="links" if copy.phase == "records" else "states", next_line=0)
    tx.run("UPDATE memory_import SET imported = ? WHERE number = ?", copy.added, copy.number)
    lost_records.settle_imported(tx, space, copy.last_row)
    moves.settle_imported(tx, space)
    temporary_copies.start_unstaging(tx, copy.muse, copy.number)
    return None


def _add_records(tx: Transaction, space: Space, bounds: _Bounds, skipped: list[int]) -> int:
    """Add the current revisions, with their labels, postings and places in the trash. Returns how many."""
    before = space.span[0] + space.serial
    added = tx.run(
        f"""INSERT INTO memory_record (row, posting, {_COLUMNS}, expires_ms)
            SELECT ?4 + row_number() OVER (ORDER BY line), ?4 + row_number() OVER (ORDER BY line), {_COLUMNS},
                iif(trash_reason IS NULL, expires_ms, NULL)
            FROM memory_staged AS staged
            WHERE import = ?1 AND line BETWEEN ?2 AND ?3 AND NOT replaced AND sealed IS NOT NULL
                AND line NOT IN (SELECT value FROM json_each(?5))
                AND NOT EXISTS (SELECT 1 FROM memory_record WHERE marker = staged.marker)""",
        *bounds[:3],
        before,
        json_list(line for line in skipped if bounds[1] <= line <= bounds[2]),
    )
    for statement in (
        "INSERT INTO memory_label SELECT unhex(value), row FROM new, json_each(labels) WHERE NOT replaced",
        "INSERT INTO memory_index_queue SELECT 0, row, tokens FROM new WHERE NOT replaced",
        """INSERT INTO memory_trash SELECT row, trash_reason, forgets_ms, expires_ms FROM new
           WHERE NOT replaced AND trash_reason IS NOT NULL""",
    ):
        tx.run(f"{_NEW} {statement}", *bounds)
    for named in tx.rows(f"{_NEW} SELECT collection, collection_name FROM new WHERE NOT replaced GROUP BY 1", *bounds):
        names.keep(tx, space, names.unseal(space.keys, *named))
    sql = "SELECT id, revision, collection, length(sealed) FROM memory_record WHERE row > ? AND row <= ? ORDER BY row"
    rows = tx.rows(sql, before, before + added)
    space.serial += added
    space.records += added
    space.size += sum(size for *_, size in rows)
    event_log.append(tx, space, "imported", [row[:3] for row in rows])
    return added


def _add_links(tx: Transaction, space: Space, bounds: _Bounds) -> None:
    """Add the replaced revisions, the citations, and which record has superseded which."""
    revisions = "INSERT INTO memory_revision SELECT row, revision, sealed FROM new WHERE replaced"
    space.size += sum(tx.column(f"{_NEW} {revisions} RETURNING length(sealed)", *bounds))
    tx.run(
        f"""{_NEW} INSERT INTO memory_citation SELECT source.row, new.row, NOT replaced FROM {_CITED} WHERE true
            ON CONFLICT DO UPDATE SET current = current OR excluded.current""",
        *bounds,
    )
    # A record that is current stays so, although a newer one lists it: its owner has reinstated it.
    tx.run(
        f"""{_NEW} INSERT OR IGNORE INTO memory_supersession SELECT older.row, new.row
            FROM new, json_each(supersedes) CROSS JOIN memory_record AS older ON older.marker = unhex(value)
            WHERE NOT replaced AND older.superseded_ms IS NOT NULL""",
        *bounds,
    )


def _invalidate_outdated(tx: Transaction, space: Space, bounds: _Bounds) -> None:
    """Invalidate what cites a record that was here already, and has been corrected or invalidated here."""
    outdated = tx.column(
        f"""{_NEW} SELECT new.row FROM {_CITED} WHERE NOT replaced
            AND (source.state != 'active'
                 OR value ->> 1 NOT BETWEEN coalesce(source.content_revision, source.revision) AND source.revision)
            AND (SELECT state FROM memory_record WHERE row = new.row) = 'active'""",
        *bounds,
    )
    citations.invalidate(tx, space, citations.with_derivatives(tx, outdated, through_old_revisions=False))


def _undo(tx: Transaction, space: Space, copy: Copy) -> None:
    sql = "DELETE FROM memory_event WHERE space = ? AND position > ? AND type IN ('imported', 'invalidated')"
    space.history -= EVENT_BYTES * tx.run(sql, space.number, copy.last_position)
    rows = tx.column("SELECT row FROM memory_record WHERE row > ? AND row <= ?", copy.last_row, space.span[1])
    purging.drop_now(tx, space, rows, None, suppresses=False)
    tx.run("UPDATE memory_import SET state = 'gone', manifest = x'' WHERE number = ?", copy.number)


COPY = SlicedChange("copy_import", Copy, _copy_slice)
