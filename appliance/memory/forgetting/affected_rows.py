"""What memory's deletion-journal entries may remove or change, for the drill's `preserved` check.

These queries repeat none of purging.py's code on purpose: a fault there must not be able to excuse itself here.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from appliance.registry.hooks import Rows
from appliance.storage.sql import Reader, json_list

_OWN = "space = (SELECT number FROM memory_space WHERE muse_id = ?1)"
_OF_MUSE = """SELECT row FROM memory_space CROSS JOIN memory_record
    WHERE muse_id = ? AND row >= number << 32 AND row < (number + 1) << 32"""
_WITH_DERIVATIVES = """
    WITH RECURSIVE family (row) AS (
        SELECT row FROM json_each(?) CROSS JOIN memory_record ON marker = unhex(value)
        UNION SELECT derived FROM family CROSS JOIN memory_citation ON source = family.row
    ) SELECT row FROM family"""


def space_columns(muse_id: str, *columns: str) -> Rows:
    return Rows("memory_space", "muse_id = ?", (muse_id,), columns)


def every_record(muse_id: str) -> Iterator[Rows]:
    return _records(muse_id, _OF_MUSE, muse_id)


def marked_records(muse_id: str, markers: Iterable[bytes]) -> Iterator[Rows]:
    """The records with these id markers, and all that derive from them."""
    return _records(muse_id, _WITH_DERIVATIVES, json_list(marker.hex() for marker in markers))


def corrected_record(marker: bytes) -> Iterator[Rows]:
    """The record with this id marker, and the state of all that derive from it."""
    its_row = "(SELECT row FROM memory_record WHERE marker = ?)"
    yield Rows("memory_version", f"row = {its_row}", [marker], ["version", "withheld"])
    yield Rows("memory_record", f"row IN ({_WITH_DERIVATIVES})", [json_list([marker.hex()])], ["state"])
    yield Rows("memory_space", f"number = {its_row} >> 32", [marker], ["position", "history"])


def superseded_record(marker: bytes, *, reinstated: bool) -> Iterator[Rows]:
    its_row = "(SELECT row FROM memory_record WHERE marker = ?)"
    yield Rows("memory_record", "marker = ?", [marker], ["superseded_ms"])
    yield Rows("memory_space", f"number = {its_row} >> 32", [marker], ["position", "history"])
    if reinstated:
        yield Rows("memory_supersession", f"older = {its_row}", [marker])


def trashed_records(muse_id: str, markers: Iterable[bytes]) -> Iterator[Rows]:
    """The place in the trash of the records with these id markers, and of all that derive from them."""
    listed = json_list(marker.hex() for marker in markers)
    yield Rows("memory_trash", f"row IN ({_WITH_DERIVATIVES})", [listed])
    yield Rows("memory_record", f"row IN ({_WITH_DERIVATIVES})", [listed], ["expires_ms"])
    yield Rows("memory_trash_absent", "marker IN (SELECT unhex(value) FROM json_each(?))", [listed])
    yield space_columns(muse_id, "position", "history", "last_forget")
    yield _exports(muse_id)


def moved_records(muse_id: str, markers: Iterable[bytes]) -> Iterator[Rows]:
    """The collection of the records with these id markers, and the name of the one that each may leave empty."""
    listed, named = json_list(marker.hex() for marker in markers), "marker IN (SELECT unhex(value) FROM json_each(?))"
    yield Rows("memory_record", named, [listed], ["collection"])
    yield Rows("memory_move_absent", named, [listed])
    yield Rows("memory_collection", f"token IN (SELECT collection FROM memory_record WHERE {named})", [listed])
    yield space_columns(muse_id, "position", "history", "last_forget")
    yield _exports(muse_id)


def trash_deadlines(muse_id: str) -> Rows:
    return Rows("memory_trash", f"row IN ({_OF_MUSE})", [muse_id], ["forgets_ms"])


def record_ids(db: Reader, muse_id: str) -> list[tuple[str, bytes]]:
    """The id and the id marker of each of a muse's records."""
    return db.rows(f"SELECT id, marker FROM memory_record WHERE row IN ({_OF_MUSE})", muse_id)


def _records(muse_id: str, rows_sql: str, parameter: str) -> Iterator[Rows]:
    creating_keys = f"SELECT key_digest FROM memory_record WHERE row IN ({rows_sql})"
    yield Rows("idempotency_record", f"muse_id = ? AND key_digest IN ({creating_keys})", [muse_id, parameter])
    yield Rows("memory_record", f"row IN ({rows_sql})", [parameter])
    yield Rows("memory_label", "row NOT IN (SELECT row FROM memory_record)")
    yield from counters_and_copies(muse_id)


def _exports(muse_id: str) -> Rows:
    return Rows("memory_export", _OWN, (muse_id,), ("state", "key", "manifest"))


@lru_cache(1024)  # An old journal asks once for each forget.
def counters_and_copies(muse_id: str) -> tuple[Rows, ...]:
    """What any removal of a muse's records may change, whether or not this database has them."""
    # Exports and staged imports may hold copies of the records.
    staged = f"state = 'staged' AND (source_actor = ?1 OR {_OWN})"
    return (
        space_columns(muse_id, "position", "records", "bytes", "history"),
        _exports(muse_id),
        Rows("memory_import", staged, (muse_id,), ("state", "manifest")),
        Rows("memory_staged", f"import IN (SELECT number FROM memory_import WHERE {staged})", (muse_id,)),
    )
