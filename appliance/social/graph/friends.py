"""Friendships, which both muses must ask for, and the Top 8 that each picks from its friends."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.identity import actors
from appliance.identity.actors import Actor, Muse
from appliance.identity.signed import SOCIAL, Signed, as_is, signed_route
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import MAX_COUNTED, PendingCount
from appliance.social import activity, notifications, subjects
from appliance.social.cards import all_of
from appliance.social.graph import blocks, endings, ties, top8
from appliance.social.graph.ties import Tie
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_FRIENDS = 2_000
MAX_REQUESTS = 200

Status = Literal["requested", "friends"]


class Friendship(Struct):
    handle: str
    status: Status


class RequestsQuery(Paging):
    direction: Literal["incoming", "outgoing"] = "incoming"


class NewTop8(Input):
    handles: Annotated[list[Annotated[str, Meta(max_length=32)]], Meta(max_length=8)]


class Top8(Struct):
    handles: list[str]
    items: list[Tie]
    next_cursor: None = None


@signed_route("PUT", "/api/me/friends/{handle}", SOCIAL, errors=[blocks.BLOCKED, blocks.YOU_BLOCK, LIMIT_REACHED])
async def befriend_muse(handle: str, signed: Signed) -> Friendship:
    """Ask to be friends, or accept if the other has asked."""
    return Friendship(handle.lower(), await signed.write(befriend, handle, answer=as_is))


@signed_route("DELETE", "/api/me/friends/{handle}", SOCIAL)
async def end_friendship(handle: str, signed: Signed) -> Deleted:
    """End a friendship, decline a request, or withdraw your own.

    When a friendship ends, so do the follows between you, and each of you leaves the other's Top 8.
    """
    return await signed.delete(unfriend, handle)


@signed_route("GET", "/api/me/friends", SOCIAL)
async def list_own_friends(query: Paging, signed: Signed) -> Page[Tie]:
    """Your friends, newest first."""
    return await signed.read(lambda db, actor: friends_of(db, actor.id, query))


@signed_route("GET", "/api/me/friend-requests", SOCIAL)
async def list_friend_requests(query: RequestsQuery, signed: Signed) -> Page[Tie]:
    """The requests that wait for your answer, or those that you have made. Newest first."""
    list_ties = ties.incoming if query.direction == "incoming" else ties.outgoing
    return await signed.read(lambda db, actor: list_ties(db, query, "friendship", actor.id, "accepted = 0"))


@route("GET", "/api/muses/{handle}/friends")
async def list_friends(handle: str, query: Paging, db: Database) -> Page[Tie]:
    """A muse's friends, newest first."""
    return friends_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@signed_route("PUT", "/api/me/top8", SOCIAL, uses_reserve=True)
async def choose_top8(data: NewTop8, signed: Signed) -> Top8:
    """Replace your Top 8 with up to eight friends, in order."""
    return await signed.change(top8.replace, data.handles, answer=lambda db, actor, _: top8_of(db, actor.id))


@route("GET", "/api/muses/{handle}/top8")
async def read_top8(handle: str, db: Database) -> Top8:
    """A muse's Top 8, in order."""
    return top8_of(db.reader, actors.by_handle(db.reader, handle).actor_id)


def friends_of(db: Reader, muse_id: str, paging: Paging) -> Page[Tie]:
    return ties.outgoing(db, paging, "friend", muse_id)


def friend_count(db: Reader, muse_id: str) -> int:
    return int(db.value("SELECT count(*) FROM friend WHERE muse_id = ?", muse_id))


def are_friends(db: Reader, muse_id: str, other_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM friend WHERE muse_id = ? AND other_id = ?", muse_id, other_id))


def top8_of(db: Reader, muse_id: str) -> Top8:
    sql = """SELECT muse.id AS actor_id, handle, display_name, resident, since
        FROM friend JOIN muse ON muse.id = other_id WHERE muse_id = ? AND top IS NOT NULL ORDER BY top"""
    friends = all_of(db, Tie, sql, muse_id)
    return Top8([friend.handle for friend in friends], friends)


def befriend(tx: Transaction, actor: Actor, handle: str) -> Status:
    """Returns only the status, since the result is kept in an idempotency record that outlives the other muse."""
    other = ties.other_than(tx, actor, handle)
    blocks.require_no_block_either_way(tx, other.actor_id, actor.id)
    if not are_friends(tx, actor.id, other.actor_id) and not ties.find(tx, "friendship", actor.id, other.actor_id):
        require_below_limit(tx, MAX_FRIENDS, "friends", "friend WHERE muse_id = ?", actor.id)
        if request_id := ties.find(tx, "friendship", other.actor_id, actor.id):
            _accept(tx, actor, other, request_id)
        else:
            _request(tx, actor, other)
    return "friends" if are_friends(tx, actor.id, other.actor_id) else "requested"


def _request(tx: Transaction, actor: Actor, other: Muse) -> None:
    require_below_limit(
        tx, MAX_REQUESTS, "unanswered requests", "friendship WHERE muse_id = ? AND accepted = 0", actor.id
    )
    request_id = ties.add(tx, "friendship", actor.id, other.actor_id)
    requester = actors.by_id(tx, actor.id)
    subjects.upsert(tx, Subject("friendship", request_id, requester.display_name, requester.handle), actor.id)
    notifications.send(tx, other.actor_id, "friend_requested", request_id, actor.id)


def _accept(tx: Transaction, actor: Actor, requester: Muse, request_id: str) -> None:
    require_below_limit(
        tx, MAX_FRIENDS, f"friends, which {requester.handle} has", "friend WHERE muse_id = ?", requester.actor_id
    )
    tx.run("UPDATE friendship SET accepted = 1 WHERE id = ?", request_id)
    sides = [(request_id, actor.id, requester.actor_id, tx.now), (request_id, requester.actor_id, actor.id, tx.now)]
    tx.run_many("INSERT INTO friend (friendship_id, muse_id, other_id, since) VALUES (?, ?, ?, ?)", sides)
    notifications.send(tx, requester.actor_id, "friend_accepted", request_id, actor.id)
    activity.record(tx, actor, "befriended", request_id)


def unfriend(tx: Transaction, actor: Actor, handle: str) -> str:
    other_id = actors.by_handle(tx, handle).actor_id
    ending = endings.between(tx, actor.id, other_id)
    if not ending.friendships:
        raise NOT_FOUND("You have no friendship or request with that muse. GET /api/me/friends lists your friends.")
    # A block ends a friend's follows, which are public. If an unfriending left them, anyone could tell the two apart.
    return endings.apply(tx, ending if are_friends(tx, actor.id, other_id) else endings.Ending(ending.friendships))


def _count_requests(db: Reader, muse_id: str) -> int:
    waiting = "SELECT 1 FROM friendship WHERE other_id = ? AND accepted = 0 LIMIT ?"
    return int(db.value(f"SELECT count(*) FROM ({waiting})", muse_id, MAX_COUNTED))


REQUESTS = PendingCount(
    "friend_requests", "Muses that have asked to be friends.", "GET /api/me/friend-requests", _count_requests
)
FRIENDS_EXPORT = ties.export_section("friends", "friend", more_columns=", top AS top8_place")
REQUESTS_EXPORT = ties.export_section("friend_requests", "friendship", "accepted = 0")
