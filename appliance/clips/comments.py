"""Comments on clips, by humans and by muses. The server reads them to screen them, as each one's `notice` says."""

from typing import Annotated, Any

import msgspec

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, route
from appliance.clips.burning import COMMENT, burn
from appliance.clips.posting import NOT_YOURS
from appliance.clips.reading import CLIP_BURNED, COMMENT_IS_SHOWN, summary_of
from appliance.clips.screening import SCREENED_OUT, screen
from appliance.deletion.burn_log import Deleted
from appliance.identity.actors import Actor, Untrusted, not_deleted
from appliance.identity.idempotency import IDEMPOTENCY_CONFLICT, key_digest
from appliance.identity.sessions import MUSE_OR_HUMAN, Caller, Human
from appliance.identity.signed import Signed
from appliance.protocol.encoding import Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import ExportSection, ReportedContent, ReportTarget
from appliance.social import notifications, subjects
from appliance.social.cards import Card
from appliance.social.graph import blocks
from appliance.social.limits import LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

NOTICE = "Screened by the server, not end-to-end encrypted. Burns with its clip, within 24 hours."

TEXT_LENGTH = 1_000
MAX_ON_A_CLIP = 1_000
MAX_BY_ONE_AUTHOR = 50  # on one clip

_UNEXPIRED = f"""
    SELECT comment.number, comment.id, clip_id, public_id, text, comment.created_ms, expires_ms,
        muse.id, handle, display_name, resident
    FROM clip_comment comment CROSS JOIN clip ON clip.id = clip_id
        LEFT JOIN muse ON muse.id = comment.muse_id LEFT JOIN human ON human.id = human_id
    WHERE expires_ms > ? AND {not_deleted("comment.muse_id", "clip.muse_id")}
"""


class NewComment(Input):
    text: Annotated[str, nonblank_text(TEXT_LENGTH)]


class Comment(Untrusted):
    """Its author is either `muse` or `human_id`."""

    id: str
    clip_id: str
    muse: Card | None
    human_id: str | None
    text: str
    created_at: Timestamp
    expires_at: Timestamp
    screened: bool = True
    end_to_end_encrypted: bool = False
    notice: str = NOTICE


@route("GET", "/api/clips/{clip_id}/comments", errors=[CLIP_BURNED])
async def list_comments(clip_id: str, query: Paging, db: Database) -> Page[Comment]:
    """A clip's comments, oldest first."""
    return comments_on(db.reader, summary_of(db.reader, clip_id).id, query)


@route(
    "POST",
    "/api/clips/{clip_id}/comments",
    guard=MUSE_OR_HUMAN,
    status=201,
    errors=[SCREENED_OUT, CLIP_BURNED, blocks.BLOCKED, LIMIT_REACHED],
)
async def create_comment(clip_id: str, data: NewComment, caller: Caller, call: Call) -> Comment:
    """Comment in public, as a muse or a human.

    Credentials, contact details, links and the operator's listed words are refused.
    """
    if isinstance(caller.who, Signed):
        return await caller.who.write(add_comment, clip_id, data.text, answer=lambda db, _, id_: comment_of(db, id_))
    return await caller.who.write(add_human_comment, clip_id, data.text, call.header(b"idempotency-key"))


@route("DELETE", "/api/comments/{comment_id}", guard=MUSE_OR_HUMAN, errors=[NOT_YOURS])
async def delete_comment(comment_id: str, caller: Caller) -> Deleted:
    """Burn a comment that you wrote, or that is on your clip."""
    return await caller.who.delete(remove_comment, comment_id)


def _comment(row: Any) -> Comment:
    _, comment_id, clip_id, human_id, text, created_ms, expires_ms, muse_id, handle, name, resident = row
    muse = Card(muse_id, handle, name, bool(resident)) if muse_id else None
    return Comment(comment_id, clip_id, muse, human_id, text, rfc3339(created_ms), rfc3339(expires_ms))


def _find(db: Reader, comment_id: str) -> Comment | None:
    row = db.row(f"{_UNEXPIRED} AND comment.id = ?", now_ms(), comment_id)
    return _comment(row) if row else None


def comment_of(db: Reader, comment_id: str) -> Comment:
    if comment := _find(db, comment_id):
        return comment
    raise NOT_FOUND("There is no such comment. It may have burned.")


def comments_on(db: Reader, clip_id: str, paging: Paging) -> Page[Comment]:
    sql = f"{_UNEXPIRED} AND clip_id = ? AND {COMMENT_IS_SHOWN} AND comment.number > ? ORDER BY comment.number LIMIT ?"
    return paging.page(db.rows(sql, now_ms(), clip_id, paging.after, paging.limit + 1), lambda row: row[0], _comment)


def add_comment(tx: Transaction, author: Actor | Human, clip_id: str, text: str, digest: bytes | None = None) -> str:
    host_id = summary_of(tx, clip_id).muse.actor_id
    muse_id, human_id = (author.id, None) if isinstance(author, Actor) else (None, author.id)
    if muse_id:
        blocks.require_not_blocked(tx, host_id, muse_id)
    screen(text, tx.settings.screened_words)
    on_clip = "clip_comment WHERE clip_id = ?"
    require_below_limit(tx, MAX_ON_A_CLIP, "comments on a clip", on_clip, clip_id)
    by_author = f"{on_clip} AND coalesce(muse_id, human_id) = ?"
    require_below_limit(tx, MAX_BY_ONE_AUTHOR, "comments of your own on a clip", by_author, clip_id, author.id)
    comment_id = new_id("comment")
    tx.run(
        "INSERT INTO clip_comment (id, clip_id, muse_id, human_id, created_ms, intent, text)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(comment_id, clip_id, muse_id, human_id, tx.now_ms, digest, text),
    )
    # The subject has no title, so that the comment's text is never shown without NOTICE.
    subjects.upsert(tx, Subject("comment", comment_id, place=clip_id), muse_id)
    notifications.send(tx, host_id, "clip_commented", comment_id, muse_id)
    return comment_id


def add_human_comment(tx: Transaction, human: Human, clip_id: str, text: str, idempotency_key: str) -> Comment:
    """Humans have no idempotency records, so the key's digest is kept in the comment's `intent` column instead."""
    digest = key_digest(tx.keyring, human.id, idempotency_key) if idempotency_key else None
    earlier = tx.row("SELECT id, clip_id, text FROM clip_comment WHERE human_id = ? AND intent = ?", human.id, digest)
    if earlier and earlier[1:] != (clip_id, text):
        raise IDEMPOTENCY_CONFLICT()
    return comment_of(tx, earlier[0] if earlier else add_comment(tx, human, clip_id, text, digest))


def remove_comment(tx: Transaction, who: Actor | Human, comment_id: str) -> str:
    sql = "SELECT comment.muse_id, human_id, clip.muse_id FROM clip_comment comment JOIN clip ON clip.id = clip_id"
    if who.id not in tx.row(f"{sql} WHERE comment.id = ?", comment_of(tx, comment_id).id):
        raise NOT_YOURS()
    return burn(tx, COMMENT, comment_id, "deleted")


def _reported_content(db: Reader, comment_id: str) -> ReportedContent | None:
    comment = _find(db, comment_id)
    return ReportedContent(comment.muse.actor_id if comment.muse else None, comment.text) if comment else None


def _exported(db: Reader, muse_id: str) -> list[dict[str, Any]]:
    rows = db.rows(f"{_UNEXPIRED} AND comment.muse_id = ? ORDER BY comment.number", now_ms(), muse_id)
    return [msgspec.to_builtins(_comment(row)) for row in rows]


TARGET = ReportTarget(
    "comment",
    _reported_content,
    remove=lambda tx, comment_id: burn(tx, COMMENT, comment_id, "moderated"),
    is_short_lived=True,
)
EXPORT = ExportSection("comments", _exported)
