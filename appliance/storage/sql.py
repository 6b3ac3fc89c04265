"""SQLite connections, and the two wrappers that queries go through: Reader and Transaction.

A "rule", throughout the code, is a plain synchronous function whose first argument is one of these wrappers.

Inside a process that has the live database open, only apsw may open that file. Closing any other descriptor of it drops
all of the process's POSIX locks on it. When tried, using aiosqlite, sqlite-utils or a plain `open()` on the live file
from the server's process lost committed rows.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import apsw
import msgspec

from appliance.config.settings import Settings
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.services import Services
from appliance.storage.keyring import Keyring

T = TypeVar("T")
Value = int | float | str | bytes | None


def connect(path: Path, *, readonly: bool = False) -> apsw.Connection:
    flags = apsw.SQLITE_OPEN_READONLY if readonly else apsw.SQLITE_OPEN_READWRITE
    connection = apsw.Connection(str(path), flags=flags, statementcachesize=400)
    connection.set_busy_timeout(2_000)
    # Temporary tables stay in memory: a file in /tmp would be one more place for deleted rows to linger.
    connection.execute("PRAGMA temp_store = MEMORY").fetchall()
    if not readonly:
        connection.execute(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
        ).fetchall()
    return connection


def connect_without_cascades(path: Path) -> apsw.Connection:
    """A connection on which a statement changes only the rows that it names: no foreign key or trigger acts."""
    connection = connect(path)
    connection.pragma("foreign_keys", False)
    connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    return connection


def json_list(values: Iterable[int | str]) -> str:
    """The parameter for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


class Reader:
    """Runs queries. All but `stream` are read to the end at once, so that no open cursor blocks a WAL checkpoint."""

    def __init__(self, connection: apsw.Connection, services: Services) -> None:
        self.connection = connection
        self.services = services

    @property
    def settings(self) -> Settings:
        return self.services[Settings]

    @property
    def keyring(self) -> Keyring:
        return self.services[Keyring]

    def rows(self, sql: str, *params: Value) -> list[Any]:
        return self.connection.execute(sql, params).fetchall()

    def row(self, sql: str, *params: Value) -> Any:
        """The first row as a tuple, or None."""
        rows = self.connection.execute(sql, params).fetchall()
        return rows[0] if rows else None

    def value(self, sql: str, *params: Value) -> Any:
        """The first column of the first row, or None."""
        rows = self.connection.execute(sql, params).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, *params: Value) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, params)]

    def json_array(self, sql: str, *params: Value) -> list[Any]:
        """What a query gathers with `json_group_array`. It is for very many rows on the event loop.

        Each row that is read gives up the GIL, and beside a busy thread it takes a while to get that back.
        """
        return msgspec.json.decode(self.value(sql, *params), type=list)

    def dicts(self, sql: str, *params: Value) -> list[dict[str, Any]]:
        return list(self.stream(sql, *params))

    def stream(self, sql: str, *params: Value) -> Generator[dict[str, Any], None, None]:
        """`dicts`, read one at a time, for rows that may be large. Close it if you stop early."""
        with closing(self.connection.execute(sql, params)) as cursor:
            try:
                names = [name for name, _ in cursor.get_description()]
            except apsw.ExecutionCompleteError:
                return
            for row in cursor:
                yield dict(zip(names, row, strict=True))

    def all(self, struct: type[T], sql: str, *params: Value) -> list[T]:
        """Rows as structs, matched by column name."""
        return [msgspec.convert(row, struct, strict=False) for row in self.dicts(sql, *params)]

    def one(self, struct: type[T], sql: str, *params: Value) -> T | None:
        return next(iter(self.all(struct, sql, *params)), None)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """A read transaction, so that several queries on a read-only connection see the same data."""
        self.connection.execute("BEGIN")
        try:
            yield
        finally:
            self.connection.execute("COMMIT")


class Transaction(Reader):
    """One queued function's part of a group commit. Its changes are committed or rolled back together."""

    def __init__(self, connection: apsw.Connection, services: Services) -> None:
        super().__init__(connection, services)
        self.now_ms = now_ms()
        self.callbacks: list[Callable[[], object]] = []
        self.before_commit_sql: list[str] = []

    @property
    def now(self) -> str:
        return rfc3339(self.now_ms)

    def run(self, sql: str, *params: Value) -> int:
        """Run a statement that returns no rows, and say how many it changed."""
        self.connection.execute(sql, params)
        return self.connection.changes()

    def run_many(self, sql: str, rows: Iterable[Sequence[Value]]) -> None:
        if rows:
            self.connection.executemany(sql, rows)

    def before_commit(self, sql: str) -> None:
        """Run this last in the transaction, and off the event loop. Should it fail, the whole batch does.

        It may change only tables that the change log leaves out, since the commit has been recorded by then.
        """
        self.before_commit_sql.append(sql)

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call this on the event loop once the changes are durable, and never if they are rolled back."""
        self.callbacks.append(callback)
