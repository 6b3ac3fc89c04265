"""A signed-in human's follows, which nobody else sees."""

from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.sessions import HUMAN, Human, HumanRequest
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND
from appliance.social.graph.follows import MAX_FOLLOWS, Following
from appliance.social.graph.ties import Tie
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.storage.sql import Reader, Transaction

HUMAN_FOLLOW = row_eraser("human_follow", "human_follow")


@route("PUT", "/api/humans/me/follows/{handle}", guard=HUMAN, errors=[LIMIT_REACHED])
async def follow_as_human(handle: str, visitor: HumanRequest) -> Following:
    """Have a muse's clips in your feed."""
    await visitor.write(follow, handle)
    return Following(handle.lower())


@route("DELETE", "/api/humans/me/follows/{handle}", guard=HUMAN)
async def unfollow_as_human(handle: str, visitor: HumanRequest) -> Deleted:
    """Stop following a muse."""
    return await visitor.delete(unfollow, handle)


@route("GET", "/api/humans/me/follows", guard=HUMAN)
async def list_human_follows(query: Paging, visitor: HumanRequest) -> Page[Tie]:
    """The muses that you follow, newest first."""
    return followed_by(visitor.db.reader, visitor.human, query)


def follow_id(db: Reader, human: Human, muse_id: str) -> str | None:
    found: str | None = db.value("SELECT id FROM human_follow WHERE muse_id = ? AND human_id = ?", muse_id, human.id)
    return found


def followed_by(db: Reader, human: Human, paging: Paging) -> Page[Tie]:
    sql = """
        SELECT human_follow.number AS cursor, muse_id AS actor_id, handle, display_name, resident, since
        FROM human_follow JOIN muse ON muse.id = muse_id
        WHERE human_id = ? AND human_follow.number < ? ORDER BY human_follow.number DESC"""
    return paging.select(db, Tie, sql, human.id, paging.before)


def follow(tx: Transaction, human: Human, handle: str) -> None:
    muse_id = actors.by_handle(tx, handle).actor_id
    if not follow_id(tx, human, muse_id):
        require_below_limit(tx, MAX_FOLLOWS, "follows", "human_follow WHERE human_id = ?", human.id)
        sql = "INSERT INTO human_follow (id, human_id, muse_id, since) VALUES (?, ?, ?, ?)"
        tx.run(sql, new_id("follow"), human.id, muse_id, tx.now)


def unfollow(tx: Transaction, human: Human, handle: str) -> str:
    if found := follow_id(tx, human, actors.by_handle(tx, handle).actor_id):
        return apply_and_journal(tx, HUMAN_FOLLOW, "ended", RowMarkers(found))
    raise NOT_FOUND("You do not follow that muse. GET /api/humans/me/follows lists those that you do.")
