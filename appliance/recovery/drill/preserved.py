"""The check `preserved`: applying the deletion journal removes nothing that its entries do not account for.

It works on a copy of the database from before the journal was applied. Each entry's eraser says which rows it may
affect, and those are deleted or excused there. Every row that is left must be in the restored database, unchanged.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import apsw

from appliance.deletion import entries
from appliance.deletion.entries import Entry
from appliance.deletion.erasers import Erasers
from appliance.recovery.drill.report import CheckFailed
from appliance.registry.feature import Registry
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.sql import Reader, Value, connect

REMEMBERED_ROWS = 4096
_BOOKKEEPING = ("journal_entry", *outbox.OWN_TABLES)  # The check `burn_chain` covers the first.


def require_preserved(before: Path, restored: Path, journal: Iterable[Entry], services: Services) -> str:
    """Raises CheckFailed, or returns what it saw. `journal` follows the last line of `before`, which is used up."""
    left_out = {*_BOOKKEEPING, *services[Registry].unlogged_tables}
    with closing(connect(before)) as connection:
        connection.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF").fetchall()
        db = Reader(connection, services)
        keys = {table: _key_of(db, table) for table in outbox.ordinary_tables(connection) if table not in left_out}
        held = _count_rows(db, keys)
        with connection:
            _account_for(db, journal, keys)
        kept = _count_rows(db, keys)
        connection.execute("ATTACH ? AS restored", (str(restored),))
        faults = Counter(fault for table, key in keys.items() for fault in _differences(db, table, key))
    if faults:
        found = "; ".join(f"{fault}: {count:,}" for fault, count in faults.items())
        raise CheckFailed(f"The restore lost what no journal entry accounts for. {found}.")
    return f"Rows compared: {kept:,}. Rows that journal entries account for: {held - kept:,}."


def _key_of(db: Reader, table: str) -> list[str]:
    return db.column("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table) or ["rowid"]


def _as_text(key: list[str], table: str) -> str:
    """SQL for a row's key as one text."""
    return " || ',' || ".join(f'quote({table}."{column}")' for column in key)


def _count_rows(db: Reader, tables: Iterable[str]) -> int:
    return sum(db.value(f"SELECT count(*) FROM {table}") for table in tables)


def _account_for(db: Reader, journal: Iterable[Entry], keys: dict[str, list[str]]) -> None:
    execute = db.connection.execute
    execute("CREATE TABLE excused (tbl, key, col, PRIMARY KEY (tbl, key, col)) WITHOUT ROWID")

    @lru_cache(REMEMBERED_ROWS)  # Many entries name the same rows, and once is enough.
    def account(table: str, where: str, params: tuple[Value, ...], columns: tuple[str, ...]) -> None:
        if not columns:
            execute(f"DELETE FROM {table} WHERE {where}", params)
        for column in columns if table in keys else ():
            excuse = f"'{table}', {_as_text(keys[table], table)}, '{column}'"
            execute(f"INSERT OR IGNORE INTO excused SELECT {excuse} FROM {table} WHERE {where}", params)

    erasers = db.services[Erasers]
    last: dict[tuple[object, ...], None] = {}  # An ordered set.
    applied = {entry.id for entry in entries.unshipped(db, -1)}
    for entry in journal:
        if entry.id not in applied:
            for table, where, params, columns in list(erasers.affects(db, entry)):
                if params:
                    account(table, where, tuple(params), tuple(columns))
                else:
                    last[table, where, (), tuple(columns)] = None
    for rows in last:
        account(*rows)


def _differences(db: Reader, table: str, key: list[str]) -> Iterator[str]:
    """A few words for each row that is gone, and for each value that has changed without excuse."""
    columns = db.column("SELECT name FROM pragma_table_info(?)", table)
    changed = [f'old."{column}" IS NOT new."{column}"' for column in columns]
    same_key = " AND ".join(f'old."{column}" = new."{column}"' for column in key)
    gone = f'new."{key[0]}" IS NULL'
    differing: apsw.Cursor = db.connection.execute(
        f"""SELECT {_as_text(key, "old")}, {gone}, {", ".join(changed)}
        FROM main.{table} old LEFT JOIN restored.{table} new ON {same_key} WHERE {" OR ".join([gone, *changed])}"""
    )
    for row_key, is_gone, *flags in differing:
        if is_gone:
            yield f"Rows of {table} gone"
        else:
            excused = db.column("SELECT col FROM excused WHERE tbl = ? AND key = ?", table, row_key)
            for column, has_changed in zip(columns, flags, strict=True):
                if has_changed and column not in excused:
                    yield f"Values of {table}.{column} changed"
