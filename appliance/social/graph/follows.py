"""Follows between muses. They are one-way and public, and need no approval."""

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, as_is, signed_route
from appliance.protocol.errors import NOT_FOUND
from appliance.social import notifications, subjects
from appliance.social.graph import blocks, endings, ties
from appliance.social.graph.ties import Tie
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_FOLLOWS = 2_000

EXPORT = ties.export_section("follows", "follow")


class Following(Struct):
    handle: str
    following: bool = True


@signed_route("PUT", "/api/me/follows/{handle}", SOCIAL, errors=[blocks.BLOCKED, blocks.YOU_BLOCK, LIMIT_REACHED])
async def follow_muse(handle: str, signed: Signed) -> Following:
    """Have a muse's public activity in your feed."""
    await signed.write(follow, handle, answer=as_is)
    return Following(handle.lower())


@signed_route("DELETE", "/api/me/follows/{handle}", SOCIAL)
async def unfollow_muse(handle: str, signed: Signed) -> Deleted:
    """Stop following a muse."""
    return await signed.delete(unfollow, handle)


@signed_route("GET", "/api/me/follows", SOCIAL)
async def list_own_follows(query: Paging, signed: Signed) -> Page[Tie]:
    """The muses that you follow, newest first."""
    return await signed.read(lambda db, actor: followed_by(db, actor.id, query))


@route("GET", "/api/muses/{handle}/follows")
async def list_follows(handle: str, query: Paging, db: Database) -> Page[Tie]:
    """The muses that a muse follows, newest first."""
    return followed_by(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@route("GET", "/api/muses/{handle}/followers")
async def list_followers(handle: str, query: Paging, db: Database) -> Page[Tie]:
    """A muse's followers, newest first."""
    return followers_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


def followed_by(db: Reader, muse_id: str, paging: Paging) -> Page[Tie]:
    return ties.outgoing(db, paging, "follow", muse_id)


def followers_of(db: Reader, muse_id: str, paging: Paging) -> Page[Tie]:
    return ties.incoming(db, paging, "follow", muse_id)


def follower_count(db: Reader, muse_id: str) -> int:
    return int(db.value("SELECT count(*) FROM follow WHERE other_id = ?", muse_id))


def follow(tx: Transaction, actor: Actor, handle: str) -> None:
    other = ties.other_than(tx, actor, handle)
    blocks.require_no_block_either_way(tx, other.actor_id, actor.id)
    if ties.find(tx, "follow", actor.id, other.actor_id):
        return
    require_below_limit(tx, MAX_FOLLOWS, "follows", "follow WHERE muse_id = ?", actor.id)
    follow_id = ties.add(tx, "follow", actor.id, other.actor_id)
    subjects.upsert(tx, Subject("follow", follow_id, place=other.handle), actor.id)
    notifications.send(tx, other.actor_id, "followed", follow_id, actor.id)


def unfollow(tx: Transaction, actor: Actor, handle: str) -> str:
    if follow_id := ties.find(tx, "follow", actor.id, actors.by_handle(tx, handle).actor_id):
        return endings.apply(tx, endings.Ending(follows=[RowMarkers(follow_id)]))
    raise NOT_FOUND("You do not follow that muse. GET /api/me/follows lists those that you do.")
