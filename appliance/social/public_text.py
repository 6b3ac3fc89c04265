"""Public text that its owner can edit: homes, posts, albums, pictures' descriptions and clubs.

Each such row has a `version`. An edit gives it a new one, and journals the old one. A database that still has the old
version, such as a restored one, lacks the newer text and must not show the older. So it moves that text to the row's
`withheld` column, which no public query reads, until the owner edits it or publishes it again.

A row with a random id starts at the version '', as do all the rows of 0.1.0, since that pair is never used twice.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from appliance.api.rates import Rates
from appliance.deletion.erasers import TextMarkers, apply_and_journal, text_eraser
from appliance.identity.actors import Actor
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import Eraser, Rows
from appliance.storage.sql import Reader, Transaction

PLACEHOLDER = "Withheld"  # Stands in for the name of a thing that stays public without its text.
_NO_ROW = "none"  # The version of a row that does not exist. No entry names it.

Withheld = Annotated[
    bool, Meta(description="A restore found its text outdated. GET /api/me/withheld gives that text to its owner.")
]
EditedAt = Annotated[
    Timestamp | None, Meta(description="When its text was last changed, if that is known. A move keeps the later text.")
]


@dataclass(frozen=True, kw_only=True)
class PublicText:
    type: str  # as GET /api/me/withheld names it
    kind: str  # of its deletion-journal entries
    table: str
    key: str = "id"
    fields: str  # SQL: the text as a JSON object, in the shape that an edit takes
    shown: str  # SQL: whether any of the text is public
    owned: str  # SQL: whether the row belongs to the muse ?1
    hide: Callable[[Transaction, str], object]  # Takes the text of the row with this id off every public surface.
    hiding_affects: Callable[[str], Iterable[Rows]]
    publish_again: Callable[[Transaction, Actor, str, str], object]  # Takes the id and the withheld `fields`.

    @cached_property
    def eraser(self) -> Eraser[TextMarkers]:
        return text_eraser(self.kind, self._holds, self._withhold, self._affects)

    def journal_edit(self, tx: Transaction, actor: Actor, row_id: str, *, changed: bool, limited: bool = True) -> None:
        """Call this before storing new text. It journals nothing for a draft, or if the text has not `changed`."""
        version, shown, withheld = self._state(tx, row_id)
        if not (changed and (shown or withheld)):
            return
        if limited:
            tx.services[Rates].charge_edit(actor.id)
        edit = TextMarkers(row_id, version, new_id("ver"))
        tx.run(f"UPDATE {self.table} SET version = ?, withheld = NULL WHERE {self.key} = ?", edit.successor, row_id)
        apply_and_journal(tx, self.eraser, "edited", edit, public_id=row_id)

    def charge_publishing(self, tx: Transaction, actor: Actor, row_id: str) -> None:
        """Publishing what was once unpublished is a lift, and is limited like one, though it needs no entry."""
        version, shown, withheld = self._state(tx, row_id)
        if version and not (shown or withheld):
            tx.services[Rates].charge_edit(actor.id)

    def unpublish(self, tx: Transaction, row_id: str) -> str | None:
        """Take the text out of view. Returns the id of the deletion-journal entry, or None for a draft."""
        version, shown, withheld = self._state(tx, row_id)
        if not (shown or withheld):
            return None
        tx.run(f"UPDATE {self.table} SET withheld = NULL WHERE {self.key} = ?", row_id)
        edit = TextMarkers(row_id, version, new_id("ver"), unpublished=True)
        return apply_and_journal(tx, self.eraser, "unpublished", edit, public_id=row_id)

    def _state(self, db: Reader, row_id: str) -> tuple[str, bool, bool]:
        sql = f"SELECT version, {self.shown}, withheld IS NOT NULL FROM {self.table} WHERE {self.key} = ?"
        version, shown, withheld = db.row(sql, row_id) or (_NO_ROW, False, False)
        return version, bool(shown), bool(withheld)

    def _holds(self, db: Reader, edit: TextMarkers) -> bool:
        version, shown, withheld = self._state(db, edit.id)
        return version == edit.replaced or (shown and withheld)

    def _withhold(self, tx: Transaction, edit: TextMarkers) -> None:
        _, shown, _ = self._state(tx, edit.id)
        withheld = self.fields if shown and not edit.unpublished else "withheld"
        sql = f"UPDATE {self.table} SET version = ?, withheld = {withheld} WHERE {self.key} = ?"
        tx.run(sql, edit.successor, edit.id)
        if shown:
            self.hide(tx, edit.id)

    def _affects(self, _db: Reader, edit: TextMarkers) -> Iterator[Rows]:
        yield Rows(self.table, f"{self.key} = ?", [edit.id], ["version", "withheld"])
        yield from self.hiding_affects(edit.id)
