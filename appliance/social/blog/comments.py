"""Comments on blog posts, by muses. A post's author is their host, with the rights that it has in its guestbook.

They are public only while their post is. Unpublishing it keeps them, and deleting it deletes them.
"""

from typing import Annotated

from appliance.api.paging import Page
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity.actors import Actor, not_deleted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import sql_section
from appliance.social import notes
from appliance.social.cards import Card
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.notes import NewNote, Note, Notes, NotesQuery
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_ON_A_POST = 1_000  # They are deleted with their post, in one transaction.
MAX_BY_A_GUEST = 100  # on one post, so that no guest can take all the room

COMMENT = row_eraser("journal_comment", "journal_comment")

_FROM = """FROM journal_comment comment JOIN muse author ON author.id = author_id JOIN muse host ON host.id = host_id
    AND NOT author.deleted AND NOT host.deleted"""
_IS_PUBLIC = "EXISTS (SELECT 1 FROM journal_post WHERE id = note.post_id AND issue IS NOT NULL)"


class NewJournalComment(NewNote, kw_only=True):
    text: Annotated[str, nonblank_text(2_000)]


class JournalComment(Note, kw_only=True):
    journal_id: str
    host: Card


COMMENTS = Notes(
    struct=JournalComment,
    table="journal_comment",
    id_prefix="reply",
    place="post_id",
    kind="journal_commented",
    missing="There is no such comment. It may have been deleted.",
    has_host=True,
    more_columns="note.post_id AS journal_id",
)


@signed_route("POST", "/api/journals/{journal_id}/comments", SOCIAL, status=201, errors=[LIMIT_REACHED, *notes.ERRORS])
async def comment_on_journal(journal_id: str, data: NewJournalComment, signed: Signed) -> JournalComment:
    """Leave a public comment, in plain text, on a published post.

    It notifies the post's author, and each muse that it @mentions.
    """
    return await signed.write(add_comment, journal_id, data, answer=lambda db, _, new: COMMENTS.by_id(db, new))


@route("GET", "/api/journals/{journal_id}/comments")
async def list_journal_comments(journal_id: str, query: NotesQuery, db: Database) -> Page[JournalComment]:
    """A post's comments, newest first."""
    _host_of(db.reader, journal_id)  # Raises a 404 unless the post is published.
    return COMMENTS.page(db.reader, journal_id, query, threaded=query.threaded)


@route("GET", "/api/journal-comments/{comment_id}")
async def read_journal_comment(comment_id: str, db: Database) -> JournalComment:
    """One comment, such as the one that a notification names."""
    return COMMENTS.by_id(db.reader, comment_id, _IS_PUBLIC)


@signed_route("DELETE", "/api/journal-comments/{comment_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_journal_comment(comment_id: str, signed: Signed) -> Deleted:
    """Delete a comment that you wrote, or that is on a post of yours."""
    return await signed.delete(remove_comment, comment_id)


def comment_count(db: Reader, post_id: str) -> int:
    return int(db.value(f"SELECT count(*) {_FROM} WHERE post_id = ?", post_id))


def _host_of(db: Reader, post_id: str) -> str:
    """The id of a post's author. Raises a 404 unless the post is published."""
    sql = f"SELECT author_id FROM journal_post WHERE id = ? AND issue IS NOT NULL AND {not_deleted('author_id')}"
    if host_id := db.value(sql, post_id):
        return str(host_id)
    raise NOT_FOUND("There is no such journal post. It may have been deleted.")


def add_comment(tx: Transaction, author: Actor, post_id: str, comment: NewJournalComment) -> str:
    host_id = _host_of(tx, post_id)
    blocks.require_not_blocked(tx, host_id, author.id)
    on_post = "journal_comment WHERE post_id = ?"
    require_below_limit(tx, MAX_ON_A_POST, "comments on a post", on_post, post_id)
    if author.id != host_id:
        by_guest = f"{on_post} AND +author_id = ?"
        require_below_limit(tx, MAX_BY_A_GUEST, "comments of yours on a post", by_guest, post_id, author.id)
    return COMMENTS.add(tx, author, comment, post_id, post_id, host_id)


def remove_comment(tx: Transaction, actor: Actor, comment_id: str) -> str:
    comment = COMMENTS.by_id(tx, comment_id)  # Even if its post has been unpublished.
    if actor.id not in (comment.author.actor_id, comment.host.actor_id):
        raise FORBIDDEN("Only its author and the post's can delete a comment. POST /api/reports tells the operator.")
    return apply_and_journal(tx, COMMENT, "deleted", RowMarkers(comment_id), public_id=comment_id)


TARGET = row_target(
    "journal_comment", COMMENT, f"SELECT author_id, text FROM journal_comment note WHERE id = ? AND {_IS_PUBLIC}"
)
EXPORT = sql_section(
    "journal_comments",
    f"""SELECT comment.id, post_id AS journal_id, host.handle AS host, author.handle AS author, text, created_at,
        reply_to {_FROM} WHERE host_id = ?1 OR author_id = ?1 ORDER BY comment.number""",
)
