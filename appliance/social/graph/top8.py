"""Changing a Top 8. Taking a friend out of it is journaled, and so is putting that friend back."""

from msgspec import Struct

from appliance.api.rates import Rates
from appliance.deletion.erasers import apply_and_journal
from appliance.identity.actors import Actor
from appliance.protocol.errors import invalid
from appliance.registry.hooks import Eraser, Rows
from appliance.storage.sql import Reader, Transaction

_FRIEND = "muse_id = ? AND other_id = ? AND since = ?"


class Top8Markers(Struct):
    muse: str
    other: str
    since: str  # Tells this friendship from a later one between the same two.
    place: int | None  # None if the friend was taken out.

    @property
    def friend(self) -> tuple[str, str, str]:
        return self.muse, self.other, self.since


def replace(tx: Transaction, actor: Actor, handles: list[str]) -> None:
    sql = "UPDATE friend SET top = NULL WHERE muse_id = ? AND top IS NOT NULL RETURNING other_id, since"
    left_out = dict(tx.rows(sql, actor.id))
    sql = """UPDATE friend SET top = ?
        WHERE muse_id = ? AND other_id = (SELECT id FROM muse WHERE handle = ?) AND top IS NULL
        RETURNING other_id, since, unlisted"""
    put_back = []
    for index, handle in enumerate(handles):
        if not (row := tx.row(sql, index + 1, actor.id, handle.lower())):
            raise invalid(f"handles[{index}]", "must be one of your friends, named once; see GET /api/me/friends")
        other_id, since, unlisted = row
        left_out.pop(other_id, None)
        if unlisted:
            put_back.append(Top8Markers(actor.id, other_id, since, index + 1))
    for other_id, since in left_out.items():
        apply_and_journal(tx, PLACE, "removed", Top8Markers(actor.id, other_id, since, None))
    for markers in put_back:
        tx.services[Rates].charge_edit(actor.id)
        apply_and_journal(tx, PLACE, "returned", markers)


def _apply(tx: Transaction, change: Top8Markers) -> None:
    if change.place is None:
        tx.run(f"UPDATE friend SET top = NULL, unlisted = 1 WHERE {_FRIEND}", *change.friend)
        return
    # Reordering is not journaled, so an older database may have another friend in that place.
    taken = tx.column("SELECT top FROM friend WHERE muse_id = ? AND top IS NOT NULL", change.muse)
    free = next((place for place in (change.place, *range(1, 9)) if place not in taken), None)
    tx.run(f"UPDATE friend SET top = coalesce(top, ?), unlisted = 0 WHERE {_FRIEND}", free, *change.friend)


def _survives(db: Reader, change: Top8Markers) -> bool:
    unapplied = "top IS NOT NULL" if change.place is None else "unlisted"
    return bool(db.value(f"SELECT {unapplied} FROM friend WHERE {_FRIEND}", *change.friend))


PLACE = Eraser(
    "top8_place",
    Top8Markers,
    _apply,
    _survives,
    affects=lambda _db, change: [Rows("friend", _FRIEND, change.friend, ["top", "unlisted"])],
    only_narrows=lambda change: change.place is None,
    states=lambda change: [f"place of {change.other} in the Top 8 of {change.muse}"],
)
