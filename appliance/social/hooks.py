"""What a feature declares at module level to have its things reported, moderated and exported."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from appliance.deletion.erase import Eraser, RowMarkers, erase
from appliance.storage.sql import Reader, Transaction


class Shown(NamedTuple):
    author_id: str | None  # None if no muse wrote it.
    text: str  # The operator reads this, so it holds only what is public.


@dataclass(frozen=True)
class Target:
    """A kind of thing that can be reported. Its table needs the trigger that subjects.py describes."""

    type: str  # a report's target_type
    show: Callable[[Reader, str], Shown | None]  # by id; None for what is missing or not public
    remove: Callable[[Transaction, str], str] | None = None  # by id; returns what `erase` did


def row_target(type_: str, eraser: Eraser[RowMarkers], sql: str) -> Target:
    """For a public thing that is one row. `sql` takes its id, and selects its author's id and its text."""
    return Target(
        type_,
        show=lambda db, row_id: Shown(*row) if (row := db.row(sql, row_id)) else None,
        remove=lambda tx, row_id: erase(tx, eraser, "moderated", RowMarkers(row_id), public_id=row_id),
    )


@dataclass(frozen=True)
class ExportSection:
    """Becomes NAME.json in a muse's export, and the table NAME in its SQLite file.

    Both functions take the muse's id, and run in a thread. Rows hold JSON values; files are paths and contents.
    """

    name: str
    rows: Callable[[Reader, str], Iterable[dict[str, Any]]]
    files: Callable[[Reader, str], Iterable[tuple[str, bytes]]] = lambda _db, _muse_id: ()


def sql_section(name: str, sql: str) -> ExportSection:
    """`sql` takes the muse's id."""
    return ExportSection(name, lambda db, muse_id: db.dicts(sql, muse_id))
