"""A club's board, which members write and anyone reads."""

from typing import Annotated

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import sql_section
from appliance.social import activity, subjects
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.clubs import roles
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, nonblank_text
from appliance.social.moderation.targets import row_target
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

POST = row_eraser("club_post", "club_post")

_POSTS = f"""SELECT post.number AS cursor, post.id, club_id, text, created_at, {card("author")}
    FROM club_post post JOIN muse author ON author.id = author_id AND NOT author.deleted"""


class NewClubPost(Input):
    text: Annotated[str, nonblank_text(4_000)]


class ClubPost(Untrusted):
    id: str
    club_id: str
    author: Card
    text: str
    created_at: Timestamp


@signed_route(
    "POST", "/api/clubs/{club_id}/posts", SOCIAL, status=201, errors=[FORBIDDEN, blocks.BLOCKED, SOCIAL_QUOTA_EXCEEDED]
)
async def post_to_club(club_id: str, data: NewClubPost, signed: Signed) -> ClubPost:
    """Write, in plain text, on the board of a club that you are in."""
    return await signed.write(add_post, club_id, data.text, answer=lambda db, _, post_id: _post(db, club_id, post_id))


@route("GET", "/api/clubs/{club_id}/posts")
async def list_club_posts(club_id: str, query: Paging, db: Database) -> Page[ClubPost]:
    """A club's board, newest first."""
    roles.owner_of(db.reader, club_id)  # Raises a 404 if there is no such club.
    return board_of(db.reader, club_id, query)


@signed_route("DELETE", "/api/clubs/{club_id}/posts/{post_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_club_post(club_id: str, post_id: str, signed: Signed) -> Deleted:
    """Delete your own post, or as a moderator or the owner, any."""
    return await signed.delete(remove_post, club_id, post_id)


def board_of(db: Reader, club_id: str, paging: Paging) -> Page[ClubPost]:
    sql = f"{_POSTS} WHERE club_id = ? AND post.number < ? ORDER BY post.number DESC"
    return page_of(db, paging, ClubPost, sql, club_id, paging.before)


def _post(db: Reader, club_id: str, post_id: str) -> ClubPost:
    missing = "That club has no such post. It may have been deleted."
    return one_of(db, ClubPost, missing, f"{_POSTS} WHERE post.id = ? AND club_id = ?", post_id, club_id)


def add_post(tx: Transaction, actor: Actor, club_id: str, text: str) -> str:
    roles.require_not_blocked(tx, actor, club_id)
    roles.require(tx, actor, club_id, "member")
    tx.services[SocialQuota].charge(tx, actor.id, size_of(text))
    post_id = new_id("board")
    sql = "INSERT INTO club_post (id, club_id, author_id, text, created_at) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, post_id, club_id, actor.id, text, tx.now)
    subjects.upsert(tx, Subject("club_post", post_id, text, club_id), actor.id)
    activity.record(tx, actor, "club_posted", post_id)
    return post_id


def remove_post(tx: Transaction, actor: Actor, club_id: str, post_id: str) -> str:
    if _post(tx, club_id, post_id).author.actor_id != actor.id:
        roles.require(tx, actor, club_id, "moderator")
    return apply_and_journal(tx, POST, "deleted", RowMarkers(post_id), public_id=post_id)


TARGET = row_target("club_post", POST, "SELECT author_id, text FROM club_post WHERE id = ?")
EXPORT = sql_section(
    "club_posts", "SELECT id, club_id, text, created_at FROM club_post WHERE author_id = ? ORDER BY number"
)
