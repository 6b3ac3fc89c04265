"""The kinds of thing, besides routes, that a Feature can list. Making one does nothing until a Feature lists it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from appliance.services import Services
from appliance.storage.sql import Reader, Transaction

M = TypeVar("M", bound=Struct)

MAX_COUNTED = 1_000


@dataclass(frozen=True)
class Eraser(Generic[M]):
    """How a feature applies one kind of deletion-journal entry. Several features may handle the same kind.

    `markers` is the type of the ids and HMACs by which an entry names what was deleted. It is a stored format.

    `purge` runs when the deletion is requested, and again on any older copy of the database. So it may use nothing but
    the markers, must find derived rows itself, and must succeed when there is nothing to delete.

    `survives` is the restore drill's independent check: whether anything that the markers name is still there.
    """

    kind: str
    markers: type[M]
    purge: Callable[[Transaction, M], object]
    survives: Callable[[Reader, M], bool]


@dataclass(frozen=True)
class Sweep:
    """Periodic database work, such as expiry. It runs at every start, and then every `seconds`.

    `rule` does a bounded batch of the work and returns True while more remains.
    """

    rule: Callable[[Transaction], bool]
    seconds: float = 60
    at_start: bool = True  # False skips the run at start-up, for long work that should not delay serving.


@dataclass(frozen=True)
class Worker:
    """A background task that runs as long as the server, and is restarted if it ends. A restore drill runs none."""

    run: Callable[[Services], Awaitable[None]]


@dataclass(frozen=True)
class Service:
    """Makes an object that lives as long as the instance, and adds it to the instance's Services."""

    make: Callable[[Services], object]


@dataclass(frozen=True)
class SnapshotTrim:
    """SQL that removes short-lived rows from a backup's snapshot, so that they do not outlive their expiry in it.

    It is skipped if the snapshot's schema is too old to have `table`.
    """

    table: str
    sql: str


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
    return ExportSection(name, lambda db, muse_id: db.dicts(sql, muse_id))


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
