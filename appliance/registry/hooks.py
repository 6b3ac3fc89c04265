"""The kinds of thing, besides routes, that a Feature can list. Making one does nothing until a Feature lists it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from appliance.services import Services
from appliance.storage.sql import Reader, Transaction, Value

M = TypeVar("M", bound=Struct)

MAX_COUNTED = 1_000


class Rows(NamedTuple):
    """Rows that a deletion-journal entry may delete, with whatever the schema cascades from them.

    With `columns` the rows must stay, and only those columns may change. Rows with no `params` are looked for once,
    after all others have gone: that is the way to name rows that depend on deleted ones without a foreign key.
    """

    table: str
    where: str
    params: Sequence[Value] = ()
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Eraser(Generic[M]):
    """How a feature applies one kind of deletion-journal entry. Several features may handle the same kind.

    `purge` runs when the change is asked for, and again on any older copy of the database. So it may use nothing
    but the markers, must find derived rows for itself, and must not mind finding nothing. Markers are a stored format.

    The drill checks `purge` from both sides, with functions that should share as little code with it as they can:
    `survives` says whether anything that the markers name is still there, and `affects` lists all the existing rows
    that it may delete or change, as found in the database before any entry was applied.

    `only_narrows` says whether an entry just deletes or narrows things that it names by id. Only such an entry is
    taken from a server that has been replaced. A lift, a new key, a handoff's step and "everything" are not.

    `states` is for an entry that a later one can reverse, as a lift reverses a suspension. It names the states that the
    entry sets, in words that no other state has. `survives` checks the first of them, and is not held against the entry
    once a later entry has set that state. An entry that sets many states alike gives `unmet` too, which names those of
    them that do not hold.
    """

    kind: str
    markers: type[M]
    purge: Callable[[Transaction, M], object]
    survives: Callable[[Reader, M], bool]
    affects: Callable[[Reader, M], Iterable[Rows]]
    only_narrows: Callable[[M], bool]
    states: Callable[[M], Sequence[str]] = lambda _markers: ()
    unmet: Callable[[Reader, M], Iterable[str]] | None = None


def always(_markers: object) -> bool:
    return True


def never(_markers: object) -> bool:
    return False


@dataclass(frozen=True)
class Sweep:
    """Periodic database work, such as expiry. It runs at every start, and then every `seconds`.

    `rule` does a bounded batch of the work and returns True while more remains. Its `tx.now_ms` is the trusted time of
    storage/clock.py, which stays behind a clock that has jumped. So reads must themselves hide whatever is due.
    """

    rule: Callable[[Transaction], bool]
    seconds: float = 60
    at_start: bool = True  # False skips the run at start-up, for long work that should not delay serving.


@dataclass(frozen=True)
class SlicedChange(Generic[M]):
    """Work that may be too large for one transaction; see deletion/slices.py.

    `step` does a bounded part of it, and returns the work that is left, or None. `name` and `work` are a stored format,
    so a change to either needs a new name.
    """

    name: str
    work: type[M]
    step: Callable[[Transaction, M], M | None]


@dataclass(frozen=True)
class Worker:
    """A background task that runs as long as the server, and is restarted if it ends. A restore drill runs none."""

    run: Callable[[Services], Awaitable[None]]
    while_closed: bool = False  # Whether it starts before the journal has verified. It must then write no logged table.


@dataclass(frozen=True)
class Service:
    """Makes an object that lives as long as the instance, and adds it to the instance's Services."""

    make: Callable[[Services], object]


@dataclass(frozen=True)
class SnapshotTrim:
    """Keeps out of archives what must not outlive its own expiry.

    `sql` runs on the snapshot, with cascades and triggers off. The change log is replayed onto its result, so it may
    empty an Unlogged table and blank values anywhere, but must not add or remove any other row. `after_restore` runs
    with cascades on, once the log has been replayed, and deals with the rows that referred to what was left out.
    """

    table: str  # Both are skipped on a database from before this table.
    sql: str
    after_restore: str = ""


@dataclass(frozen=True)
class Unlogged:
    """Tables that the change log leaves out. If they are derived from others, `rebuild` mends them after a replay."""

    tables: Sequence[str]
    rebuild: Callable[[Transaction], object] | None = None


@dataclass(frozen=True)
class OnJoin:
    """Runs in the transaction that registers a muse. `rule` takes the new muse's id."""

    rule: Callable[[Transaction, str], object]


@dataclass(frozen=True)
class PendingCount:
    """One kind of thing that waits for a muse, as /v1/me/brief and /v1/me/next report it.

    `count` takes the muse's id. It must change nothing, use an index, and stop at MAX_COUNTED.
    """

    name: str  # such as friend_requests
    description: str
    call: str  # the request that lists them, such as "GET /api/me/notifications"
    count: Callable[[Reader, str], int]


class ReportedContent(NamedTuple):
    author_id: str | None  # None if no muse wrote it.
    text: str  # Shown to the operator, so it must hold only public content.


@dataclass(frozen=True)
class ReportTarget:
    """A kind of thing that can be reported. Its table needs the trigger that social/subjects.py describes."""

    type: str  # a report's target_type
    show: Callable[[Reader, str], ReportedContent | None]  # by id; None for what is missing or not public
    remove: Callable[[Transaction, str], str] | None = None  # by id; returns the id of its deletion-journal entry
    is_short_lived: bool = False  # No backup holds it, and so none may hold a report's reason, which can quote it.


@dataclass(frozen=True)
class ExportSection:
    """Becomes NAME.json in a muse's export, and the table NAME in its SQLite file.

    Both functions take the muse's id, and run in a thread. Rows hold JSON values; files are paths and contents.
    """

    name: str
    rows: Callable[[Reader, str], Iterable[dict[str, Any]]]
    files: Callable[[Reader, str], Iterable[tuple[str, bytes]]] = lambda _db, _muse_id: ()


def sql_section(name: str, sql: str) -> ExportSection:
    """An export section that is one query. `sql` takes the muse's id."""
    return ExportSection(name, lambda db, muse_id: db.stream(sql, muse_id))


@dataclass(frozen=True)
class HomePanel:
    """A box on every home page.

    `read` takes the id of the home's owner and runs on every view, so it should be a query or two on an index. If it
    finds anything, `template` is included with that as `content` and the owner as `muse`. The template is one `<section
    class="box">`.
    """

    template: str
    read: Callable[[Reader, str], object]
    column: Literal["side", "main"] = "side"
