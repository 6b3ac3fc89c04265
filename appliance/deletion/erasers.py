"""Changes that no restore may undo. Each is applied and queued for the deletion journal in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from appliance.deletion import entries, slices
from appliance.deletion.entries import Entry, Shipped
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import AuthorityUnavailable
from appliance.registry.hooks import Eraser, Rows, always
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

M = TypeVar("M", bound=Struct)


class RowMarkers(Struct):
    id: str


def row_eraser(kind: str, table: str) -> Eraser[RowMarkers]:
    """An eraser for something that is one row with a random `id`, plus whatever cascades from it."""
    return Eraser(
        kind,
        RowMarkers,
        purge=lambda tx, markers: tx.run(f"DELETE FROM {table} WHERE id = ?", markers.id),
        survives=lambda db, markers: bool(db.value(f"SELECT 1 FROM {table} WHERE id = ?", markers.id)),
        affects=lambda _db, markers: [Rows(table, "id = ?", [markers.id])],
        only_narrows=always,
    )


class TextMarkers(Struct, omit_defaults=True):
    """An edit: the version of a text that left view, and the one that took its place.

    Versions are random, because a restore makes numbers recur. A database that withholds `replaced` goes on under the
    name `successor`, so its next edit also reaches the copies that really hold that version.
    """

    id: str
    replaced: str
    successor: str
    unpublished: bool = False  # Its owner took it down, so no newer text is missing from an older database.


def text_eraser(
    kind: str,
    holds: Callable[[Reader, TextMarkers], bool],
    withhold: Callable[[Transaction, TextMarkers], object],
    affects: Callable[[Reader, TextMarkers], Iterable[Rows]],
) -> Eraser[TextMarkers]:
    """An eraser for edits. `withhold` runs only on a database that still `holds` the replaced version."""
    return Eraser(kind, TextMarkers, lambda tx, edit: holds(tx, edit) and withhold(tx, edit), holds, affects, always)


class Erasers:
    """Every feature's erasers, by kind, in the order of server/features.py."""

    def __init__(self, erasers: Iterable[Eraser[Any]]) -> None:
        self._by_kind: dict[str, list[tuple[Eraser[Any], msgspec.json.Decoder[Any]]]] = defaultdict(list)
        for eraser in erasers:
            self._by_kind[eraser.kind].append((eraser, msgspec.json.Decoder(eraser.markers)))

    def _decoded(self, entry: Entry) -> list[tuple[Eraser[Any], Any]]:
        if entry.kind not in self._by_kind and entry.kind != entries.JOURNAL:
            raise AuthorityUnavailable(f"The journal records a kind of deletion ({entry.kind}) from a newer release.")
        return [(eraser, decoder.decode(entry.markers)) for eraser, decoder in self._by_kind.get(entry.kind, ())]

    def apply(self, tx: Transaction, entry: Entry, in_its_place: Entry | None = None) -> None:
        self.purge(tx, in_its_place or entry)
        entries.enqueue(tx, entry)
        tx.after_commit(tx.services[Database].scrub_soon)

    def apply_shipped(self, tx: Transaction, new_entries: list[Shipped]) -> None:
        """Apply the authority's entries to the database, and record their burn-log lines.

        Entries are matched by id, so one that this database shipped before a crash or a lost response is not applied
        twice. Those still in its queue are applied here already and follow the new ones, so they win.
        """
        applied = entries.ids_among(tx, [entry.id for _, entry in new_entries])
        queue = {}
        if len(applied) < len(new_entries):
            queue = {entry.id: entry for entry in entries.unshipped(tx, -1)}
            tx.after_commit(tx.services[Database].scrub_soon)
        for line, entry in new_entries:
            queue.pop(entry.id, None)
            if entry.id in applied:
                entries.mark_shipped(tx, entry.id, line)
                continue
            slices.finish_all(tx)  # Unlike a request, it cannot wait for a large change that is half done.
            self.purge(tx, entry)
            entries.add_shipped(tx, entry, line)
            if queue and (states := self._states(entry)):
                for queued in queue.values():
                    if states & (its_states := self._states(queued)):
                        states |= its_states
                        self.purge(tx, queued)

    def purge(self, tx: Transaction, entry: Entry) -> None:
        for eraser, markers in self._decoded(entry):
            eraser.purge(tx, markers)

    def _states(self, entry: Entry) -> set[str]:
        return {state for eraser, markers in self._decoded(entry) for state in eraser.states(markers)}

    def require_known(self, entry: Entry) -> None:
        """Raise AuthorityUnavailable for an entry that this release cannot apply."""
        self._decoded(entry)

    def survives(self, db: Reader, entry: Entry) -> bool:
        return any(eraser.survives(db, markers) for eraser, markers in self._decoded(entry))

    def first_survivor(self, db: Reader, journal: Iterable[Shipped]) -> Shipped | None:
        """The first entry of the whole deletion journal that does not hold in this database.

        It reads `journal` once, and keeps only the entries that do not hold and that a later one may yet reverse.
        """
        first: Shipped | None = None
        unless_reversed: dict[str, Shipped] = {}
        for shipped in journal:
            for eraser, markers in self._decoded(shipped.entry):
                states = eraser.states(markers)
                for state in states:
                    unless_reversed.pop(state, None)
                if first is None and eraser.survives(db, markers):
                    if states:
                        unmet = eraser.unmet(db, markers) if eraser.unmet else states[:1]
                        unless_reversed |= dict.fromkeys(unmet, shipped)
                    else:
                        first = shipped
            if first and not unless_reversed:
                break
        return next(iter(unless_reversed.values()), first)

    def affects(self, db: Reader, entry: Entry) -> Iterator[Rows]:
        for eraser, markers in self._decoded(entry):
            yield from eraser.affects(db, markers)

    def only_narrows(self, entry: Entry) -> bool:
        return entry.kind != entries.JOURNAL and all(
            eraser.only_narrows(markers) for eraser, markers in self._decoded(entry)
        )


def new_entry(tx: Transaction, kind: str, reason: str, markers: Struct, public_id: str | None = None) -> Entry:
    entry_id = new_id("del")
    subject = public_id or keyed_name(tx.keyring.hmac_key, "burn subject", entry_id).hex()
    return Entry(entry_id, tx.now_ms, kind, reason, subject, msgspec.Raw(msgspec.json.encode(markers)))


def apply_and_journal(
    tx: Transaction, eraser: Eraser[M], reason: str, markers: M, *, public_id: str | None = None, here: M | None = None
) -> str:
    """Run this kind's erasers and queue the deletion-journal entry, in the caller's transaction. Returns its id.

    `public_id` goes into the public burn log, so give it only for a thing that anyone could see. `here` are shorter
    markers to run the erasers with on this database, for a caller that starts the rest of the work itself, in slices.
    """
    entry = new_entry(tx, eraser.kind, reason, markers, public_id)
    tx.services[Erasers].apply(tx, entry, None if here is None else new_entry(tx, eraser.kind, reason, here))
    return entry.id


def newest_unshipped(db: Reader) -> str | None:
    """The id of the last entry in the queue. Entries are shipped in order, so waiting for it waits for them all."""
    entry_id: str | None = db.value("SELECT id FROM journal_entry WHERE seq IS NULL ORDER BY queued DESC LIMIT 1")
    return entry_id
