"""The states that stored data can be in, read from the schema itself, so that a new one cannot be overlooked.

A state is that a table has a row, that an optional column is set, that a column differs from its default, or that it
has one of the values which its CHECK lists.
"""

import re
from contextlib import closing

import apsw

from appliance.storage.outbox import ordinary_tables


def _conditions(connection):
    """Yields each state's name, and a query that finds it."""
    for table in ordinary_tables(connection):
        yield table, f"SELECT 1 FROM {table}"
        sql = 'SELECT name, "notnull" OR pk, dflt_value FROM pragma_table_info(?)'
        for column, is_required, default in connection.execute(sql, (table,)).fetchall():
            if default is not None or not is_required:
                yield f"{table}.{column}", f'SELECT 1 FROM {table} WHERE "{column}" IS NOT {default or "NULL"}'
        declared = connection.execute("SELECT sql FROM sqlite_schema WHERE name = ?", (table,)).get
        for column, values in re.findall(r"CHECK \((\w+) IN \(([^)]+)\)\)", declared):
            for value in values.split(", "):
                yield f"{table}.{column}={value[1:-1]}", f"SELECT 1 FROM {table} WHERE {column} = {value}"


def all_states(site):
    with closing(apsw.Connection(str(site.database))) as connection:
        return {name for name, _ in _conditions(connection)}


def states_in(site):
    with closing(apsw.Connection(str(site.database))) as connection:
        connection.set_busy_timeout(10_000)
        return {name for name, sql in _conditions(connection) if connection.execute(f"{sql} LIMIT 1").get}
