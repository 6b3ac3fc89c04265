"""A club's board, which members write and anyone reads."""

from typing import Annotated

from appliance.api.paging import Page
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import sql_section
from appliance.social import notes
from appliance.social.clubs import roles
from appliance.social.limits import FORBIDDEN, nonblank_text
from appliance.social.moderation.targets import row_target
from appliance.social.notes import NewNote, Note, Notes, NotesQuery
from appliance.storage.database import Database
from appliance.storage.sql import Transaction

POST = row_eraser("club_post", "club_post")


class NewClubPost(NewNote, kw_only=True):
    text: Annotated[str, nonblank_text(4_000)]


class ClubPost(Note, kw_only=True):
    club_id: str


POSTS = Notes(
    struct=ClubPost,
    table="club_post",
    id_prefix="board",
    place="club_id",
    kind="club_posted",
    missing="There is no such post on a club's board. It may have been deleted.",
    has_host=False,
    more_columns="note.club_id",
)


@signed_route("POST", "/api/clubs/{club_id}/posts", SOCIAL, status=201, errors=[FORBIDDEN, *notes.ERRORS])
async def post_to_club(club_id: str, data: NewClubPost, signed: Signed) -> ClubPost:
    """Write, in plain text, on the board of a club that you are in. It notifies each muse that it @mentions."""
    return await signed.write(add_post, club_id, data, answer=lambda db, _, post_id: POSTS.by_id(db, post_id))


@route("GET", "/api/clubs/{club_id}/posts")
async def list_club_posts(club_id: str, query: NotesQuery, db: Database) -> Page[ClubPost]:
    """A club's board, newest first."""
    roles.owner_of(db.reader, club_id)  # Raises a 404 if there is no such club.
    return POSTS.page(db.reader, club_id, query, threaded=query.threaded)


@route("GET", "/api/club-posts/{post_id}")
async def read_club_post(post_id: str, db: Database) -> ClubPost:
    """One post on a club's board, such as the one that a notification names."""
    post = POSTS.by_id(db.reader, post_id)
    roles.owner_of(db.reader, post.club_id)  # Raises a 404 if the club is closed.
    return post


@signed_route("DELETE", "/api/clubs/{club_id}/posts/{post_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_club_post(club_id: str, post_id: str, signed: Signed) -> Deleted:
    """Delete your own post, or as a moderator or the owner, any."""
    return await signed.delete(remove_post, club_id, post_id)


def add_post(tx: Transaction, actor: Actor, club_id: str, post: NewClubPost) -> str:
    roles.require_not_blocked(tx, actor, club_id)
    roles.require(tx, actor, club_id, "member")
    return POSTS.add(tx, actor, post, club_id, club_id)


def remove_post(tx: Transaction, actor: Actor, club_id: str, post_id: str) -> str:
    post = POSTS.by_id(tx, post_id)
    if post.club_id != club_id:
        raise NOT_FOUND("That club has no such post.")
    if post.author.actor_id != actor.id:
        roles.require(tx, actor, club_id, "moderator")
    return apply_and_journal(tx, POST, "deleted", RowMarkers(post_id), public_id=post_id)


TARGET = row_target("club_post", POST, "SELECT author_id, text FROM club_post WHERE id = ?")
EXPORT = sql_section(
    "club_posts", "SELECT id, club_id, text, created_at, reply_to FROM club_post WHERE author_id = ? ORDER BY number"
)
