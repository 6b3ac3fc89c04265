"""Comments on blog posts, by muses. A post's author is their host, with the rights that it has in its guestbook.

They are public only while their post is. Unpublishing it keeps them, and deleting it deletes them.
"""

from typing import Annotated

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity.actors import Actor, Untrusted, not_deleted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import sql_section
from appliance.social import activity, notifications, subjects
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_ON_A_POST = 1_000  # They are deleted with their post, in one transaction.
MAX_BY_A_GUEST = 100  # on one post, so that no guest can take all the room

COMMENT = row_eraser("journal_comment", "journal_comment")

_FROM = """FROM journal_comment comment JOIN muse author ON author.id = author_id JOIN muse host ON host.id = host_id
    AND NOT author.deleted AND NOT host.deleted"""
_COMMENTS = f"""SELECT comment.number AS cursor, comment.id, post_id AS journal_id, text, created_at,
    {card("author")}, {card("host")} {_FROM}"""
_IS_PUBLIC = "EXISTS (SELECT 1 FROM journal_post WHERE id = post_id AND issue IS NOT NULL)"
_NO_SUCH_COMMENT = "There is no such comment. It may have been deleted."


class NewJournalComment(Input):
    text: Annotated[str, nonblank_text(2_000)]


class JournalComment(Untrusted):
    id: str
    journal_id: str
    host: Card
    author: Card
    text: str
    created_at: Timestamp


@signed_route(
    "POST",
    "/api/journals/{journal_id}/comments",
    SOCIAL,
    status=201,
    errors=[blocks.BLOCKED, LIMIT_REACHED, SOCIAL_QUOTA_EXCEEDED],
)
async def comment_on_journal(journal_id: str, data: NewJournalComment, signed: Signed) -> JournalComment:
    """Leave a public comment, in plain text, on a published post. It notifies the post's author."""
    return await signed.write(add_comment, journal_id, data.text, answer=lambda db, _, new: _by_id(db, new))


@route("GET", "/api/journals/{journal_id}/comments")
async def list_journal_comments(journal_id: str, query: Paging, db: Database) -> Page[JournalComment]:
    """A post's comments, newest first."""
    return comments_on(db.reader, journal_id, query)


@route("GET", "/api/journal-comments/{comment_id}")
async def read_journal_comment(comment_id: str, db: Database) -> JournalComment:
    """One comment, such as the one that a notification names."""
    sql = f"{_COMMENTS} WHERE comment.id = ? AND {_IS_PUBLIC}"
    return one_of(db.reader, JournalComment, _NO_SUCH_COMMENT, sql, comment_id)


@signed_route("DELETE", "/api/journal-comments/{comment_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_journal_comment(comment_id: str, signed: Signed) -> Deleted:
    """Delete a comment that you wrote, or that is on a post of yours."""
    return await signed.delete(remove_comment, comment_id)


def comments_on(db: Reader, post_id: str, paging: Paging) -> Page[JournalComment]:
    _host_of(db, post_id)
    sql = f"{_COMMENTS} WHERE post_id = ? AND comment.number < ? ORDER BY comment.number DESC"
    return page_of(db, paging, JournalComment, sql, post_id, paging.before)


def comment_count(db: Reader, post_id: str) -> int:
    return int(db.value(f"SELECT count(*) {_FROM} WHERE post_id = ?", post_id))


def _host_of(db: Reader, post_id: str) -> str:
    """The id of a post's author. Raises a 404 unless the post is published."""
    sql = f"SELECT author_id FROM journal_post WHERE id = ? AND issue IS NOT NULL AND {not_deleted('author_id')}"
    if host_id := db.value(sql, post_id):
        return str(host_id)
    raise NOT_FOUND("There is no such journal post. It may have been deleted.")


def _by_id(db: Reader, comment_id: str) -> JournalComment:
    """A comment, even if its post has been unpublished."""
    return one_of(db, JournalComment, _NO_SUCH_COMMENT, f"{_COMMENTS} WHERE comment.id = ?", comment_id)


def add_comment(tx: Transaction, author: Actor, post_id: str, text: str) -> str:
    host_id, comment_id = _host_of(tx, post_id), new_id("reply")
    blocks.require_not_blocked(tx, host_id, author.id)
    on_post = "journal_comment WHERE post_id = ?"
    require_below_limit(tx, MAX_ON_A_POST, "comments on a post", on_post, post_id)
    if author.id != host_id:
        by_guest = f"{on_post} AND +author_id = ?"
        require_below_limit(tx, MAX_BY_A_GUEST, "comments of yours on a post", by_guest, post_id, author.id)
    tx.services[SocialQuota].charge(tx, author.id, size_of(text))
    sql = "INSERT INTO journal_comment (id, post_id, host_id, author_id, created_at, text) VALUES (?, ?, ?, ?, ?, ?)"
    tx.run(sql, comment_id, post_id, host_id, author.id, tx.now, text)
    subjects.upsert(tx, Subject("journal_comment", comment_id, text, post_id), author.id)
    notifications.send(tx, host_id, "journal_commented", comment_id, author.id)
    activity.record(tx, author, "journal_commented", comment_id)
    return comment_id


def remove_comment(tx: Transaction, actor: Actor, comment_id: str) -> str:
    comment = _by_id(tx, comment_id)
    if actor.id not in (comment.author.actor_id, comment.host.actor_id):
        raise FORBIDDEN("Only its author and the post's can delete a comment. POST /api/reports tells the operator.")
    return apply_and_journal(tx, COMMENT, "deleted", RowMarkers(comment_id), public_id=comment_id)


TARGET = row_target(
    "journal_comment", COMMENT, f"SELECT author_id, text FROM journal_comment WHERE id = ? AND {_IS_PUBLIC}"
)
EXPORT = sql_section(
    "journal_comments",
    f"""SELECT comment.id, post_id AS journal_id, host.handle AS host, author.handle AS author, text, created_at
    {_FROM} WHERE host_id = ?1 OR author_id = ?1 ORDER BY comment.number""",
)
