"""Applying patchsets from SQLite's session extension to a database that they must fit exactly."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any, NamedTuple

import apsw


class Misfit(Exception):
    """A change names a row that is missing, or adds one that is there. The text says where."""


class _Blocked(NamedTuple):
    """An insert or update that a unique index refused."""

    table: str
    key: dict[int, Any] | None  # By column number. None for an insert.
    values: tuple[Any, ...]


def apply(connection: apsw.Connection, patchsets: Iterable[bytes]) -> None:
    """All or nothing. They are joined first, because applying one prepares statements for each of its tables."""
    blocked: list[_Blocked] = []
    misfits: list[str] = []

    def on_conflict(reason: int, change: apsw.TableChange) -> int:
        if reason != apsw.SQLITE_CHANGESET_CONSTRAINT or change.new is None:
            misfits.append(f"the table {change.name}")
            return apsw.SQLITE_CHANGESET_ABORT
        old = change.old
        blocked.append(_Blocked(change.name, {n: old[n] for n in change.pk_columns} if old else None, change.new))
        return apsw.SQLITE_CHANGESET_OMIT

    try:
        with connection, closing(apsw.ChangesetBuilder()) as joined:  # type: ignore[no-untyped-call]
            for patchset in patchsets:
                joined.add(patchset)
            apsw.Changeset.apply(joined.output(), connection, conflict=on_conflict)
            _apply_together(connection, blocked)
    except (apsw.AbortError, apsw.ConstraintError, apsw.SchemaChangeError) as error:
        raise Misfit(misfits[0] if misfits else str(error)) from None


def _apply_together(connection: apsw.Connection, blocked: list[_Blocked]) -> None:
    """Rows that exchange unique values, as in a reordered Top 8, block each other. Take them all out, then put them in.

    SQLite's own way out of such a cycle fails on these tables.
    """
    rows = []
    for table, key, values in blocked:
        described = connection.execute("SELECT name, pk FROM pragma_table_info(?)", (table,)).fetchall()
        columns = [f'"{name}"' for name, _ in described]
        if not any(pk for _, pk in described):  # The session extension then puts the rowid first.
            columns.insert(0, "rowid")
        if key:
            where = " AND ".join(f"{columns[number]} = ?" for number in key)
            sql = f'DELETE FROM "{table}" WHERE {where} RETURNING {", ".join(columns)}'
            (old,) = connection.execute(sql, tuple(key.values())).fetchall()
            values = tuple(was if now is apsw.no_change else now for was, now in zip(old, values, strict=True))
        rows.append((f'INSERT INTO "{table}" ({", ".join(columns)}) VALUES ({", ".join("?" * len(values))})', values))
    for sql, values in rows:
        connection.execute(sql, values)
