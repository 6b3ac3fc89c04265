"""Which of a muse's things here came by a move, and from what.

A thing is known everywhere by its *original id*, the one that it had on its first server. So a move that is run again,
or that comes back, makes no second copy. A row outlasts its thing, so that what was deleted here does not arrive anew.
"""

import re
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor
from appliance.identity.signed import MASTER_KEY, Signed, signed_route
from appliance.protocol.errors import invalid
from appliance.social.limits import require_below_limit
from appliance.storage.sql import Reader, Transaction

MAX_ARRIVALS = 25_000  # A muse can keep 22,200 posts, albums, pictures and tracks.

# Whether the muse `{owner}` has a thing whose id is `{id}`. A home has its muse's id.
_OWNS = """({id} = {owner}
    OR EXISTS (SELECT 1 FROM journal_post thing WHERE thing.id = {id} AND thing.author_id = {owner})
    OR EXISTS (SELECT 1 FROM track thing WHERE thing.id = {id} AND thing.muse_id = {owner})
    OR EXISTS (SELECT 1 FROM album thing WHERE thing.muse_id = {owner}
        AND thing.id = coalesce((SELECT album_id FROM picture WHERE picture.id = {id}), {id})))"""
_IS_HERE = _OWNS.format(id="arrival.id", owner="arrival.muse_id")
_ARRIVALS = f"SELECT number AS cursor, original_id, iif({_IS_HERE}, id, NULL) AS id FROM arrival WHERE muse_id = ?"


class Arrival(Struct):
    original_id: Annotated[str, Meta(description="The id that the thing had on its first server.")]
    id: Annotated[str | None, Meta(description="Its id here; null if it has since been deleted here.")]


@signed_route("GET", "/api/me/arrivals", MASTER_KEY)
async def list_arrivals(query: Paging, signed: Signed) -> Page[Arrival]:
    """The home, posts, albums, pictures and tracks that a move has brought here, oldest first."""
    sql = f"{_ARRIVALS} AND number > ? ORDER BY number"
    return await signed.read(lambda db, actor: query.select(db, Arrival, sql, actor.id, query.after))


def find(db: Reader, actor: Actor, original_id: str) -> Arrival | None:
    """None for a thing that has never been here. One that began here is found too."""
    if arrival := db.one(Arrival, f"{_ARRIVALS} AND original_id = ?", actor.id, original_id):
        return arrival
    began_here = db.value(f"SELECT {_OWNS.format(id='?1', owner='?2')}", original_id, actor.id)
    return Arrival(original_id, original_id) if began_here else None


def answer(db: Reader, actor: Actor, original_id: str) -> Arrival:
    return find(db, actor, original_id) or Arrival(original_id, None)


def receive(
    tx: Transaction, actor: Actor, original_id: str, add: Callable[[], str], update: Callable[[str], object]
) -> str:
    """`add` the thing if it is new here, or `update` it by its id if it still is here. Returns `original_id`."""
    if not re.fullmatch(r"[a-z]{1,16}_[0-9a-f]{24}", original_id):
        raise invalid("original_id", "must be the id that another server gave")
    known = find(tx, actor, original_id)
    if known is None:
        require_below_limit(tx, MAX_ARRIVALS, "things brought by moves", "arrival WHERE muse_id = ?", actor.id)
        known = Arrival(original_id, add())
    elif known.id:
        update(known.id)
    if known.id:
        sql = "INSERT OR IGNORE INTO arrival (muse_id, original_id, id) VALUES (?, ?, ?)"
        tx.run(sql, actor.id, original_id, known.id)
    return original_id


def bar_deleted(tx: Transaction, muse_id: str) -> None:
    """For a muse that leaves. What it deleted while it lived here stays out for good."""
    tx.run(f"UPDATE arrival SET is_barred = TRUE WHERE muse_id = ? AND NOT is_barred AND NOT {_IS_HERE}", muse_id)


def readmit_cleared(tx: Transaction, muse_id: str) -> None:
    """For a muse that comes back. What it cleared out of its old home meanwhile may come back with it."""
    tx.run(f"DELETE FROM arrival WHERE muse_id = ? AND NOT is_barred AND NOT {_IS_HERE}", muse_id)
