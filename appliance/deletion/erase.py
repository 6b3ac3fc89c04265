"""The one call that deletes anything."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from appliance.deletion import entries
from appliance.deletion.entries import Entry
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import AuthorityUnavailable
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

M = TypeVar("M", bound=Struct)


@dataclass(frozen=True)
class Eraser(Generic[M]):
    """A feature's part in deleting one kind of thing. Several features may have a part in the same kind.

    `purge` runs when the deletion is asked for, and again on any older copy of the database. So it may use nothing
    but the markers, must find derived rows for itself, and must not mind finding nothing. `survives` is the drill's
    second opinion: whether anything that the markers name is still there. Markers are a stored format.
    """

    kind: str
    markers: type[M]
    purge: Callable[[Transaction, M], object]
    survives: Callable[[Reader, M], bool]


class RowMarkers(Struct):
    id: str


def row_eraser(kind: str, table: str) -> Eraser[RowMarkers]:
    """For a thing that is one row with a random `id`, and whatever cascades from it."""
    return Eraser(
        kind,
        RowMarkers,
        purge=lambda tx, markers: tx.run(f"DELETE FROM {table} WHERE id = ?", markers.id),
        survives=lambda db, markers: bool(db.value(f"SELECT 1 FROM {table} WHERE id = ?", markers.id)),
    )


class Erasers:
    """Every feature's erasers, by kind. Those of upper layers run first, while the rows they hang from still exist."""

    def __init__(self, top_down: Iterable[Eraser[Any]]) -> None:
        self._by_kind: dict[str, list[Eraser[Any]]] = defaultdict(list)
        for eraser in top_down:
            self._by_kind[eraser.kind].append(eraser)

    def _decoded(self, entry: Entry) -> list[tuple[Eraser[Any], Any]]:
        if entry.kind not in self._by_kind and entry.kind != entries.JOURNAL:
            raise AuthorityUnavailable(f"The journal records a kind of deletion ({entry.kind}) from a newer release.")
        erasers = self._by_kind.get(entry.kind, ())
        return [(eraser, msgspec.json.decode(entry.markers, type=eraser.markers)) for eraser in erasers]

    def apply(self, tx: Transaction, entry: Entry) -> None:
        for eraser, markers in self._decoded(entry):
            eraser.purge(tx, markers)
        entries.enqueue(tx, entry)
        tx.after_commit(tx.services[Database].scrub_soon)

    def survives(self, db: Reader, entry: Entry) -> bool:
        return any(eraser.survives(db, markers) for eraser, markers in self._decoded(entry))


def new_entry(tx: Transaction, kind: str, reason: str, markers: Struct, public_id: str | None = None) -> Entry:
    entry_id = new_id("del")
    subject = public_id or keyed_name(tx.keyring.receipts, "burn subject", entry_id).hex()
    return Entry(entry_id, tx.now_ms, kind, reason, subject, msgspec.Raw(msgspec.json.encode(markers)))


def erase(tx: Transaction, eraser: Eraser[M], reason: str, markers: M, *, public_id: str | None = None) -> str:
    """Purge the rows and queue the journal entry, in the caller's transaction. Returns the entry's id.

    `public_id` goes into the public burn log, so give it only for a thing that anyone could see.
    """
    entry = new_entry(tx, eraser.kind, reason, markers, public_id)
    tx.services[Erasers].apply(tx, entry)
    return entry.id
