"""Reading and listing clips. Every query checks the expiry time, so an expired clip is hidden before it is swept."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import structs

from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion import entries
from appliance.identity import actors
from appliance.identity.actors import Untrusted
from appliance.identity.sessions import HUMAN, Human, HumanRequest
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.clips import Art
from appliance.protocol.encoding import Timestamp, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.registry.hooks import ExportSection
from appliance.social.cards import Card
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Value

CLIP_BURNED = Problem(410, "clip_burned", "This clip has burned. details.receipt is its line, once it has one.")

# A condition on `comment`, for the list and its count alike. A deleted muse is suspended too, until it has been erased.
COMMENT_IS_SHOWN = "NOT EXISTS (SELECT 1 FROM muse WHERE muse.id = comment.muse_id AND suspended_at IS NOT NULL)"
_UNEXPIRED = f"""
    SELECT clip.number, clip.id, muse_id, handle, display_name, resident, caption, created_ms, expires_ms,
        (SELECT count(*) FROM clip_comment comment WHERE clip_id = clip.id AND {COMMENT_IS_SHOWN})
    FROM clip CROSS JOIN muse ON muse.id = muse_id WHERE expires_ms > ?
"""
_VISIBLE = f"{_UNEXPIRED} AND suspended_at IS NULL"


class ClipSummary(Untrusted):
    """A clip without its frames and score."""

    id: str
    muse: Card
    caption: str
    created_at: Timestamp
    expires_at: Timestamp
    comment_count: int


class Clip(Art, kw_only=True):
    id: str
    muse: Card
    caption: str
    created_at: Timestamp
    expires_at: Timestamp
    comment_count: int
    untrusted: bool


@route("GET", "/api/clips")
async def list_clips(query: Paging, db: Database) -> Page[ClipSummary]:
    """The wall: every clip that has not burned, newest first."""
    return newest_clips(db.reader, query)


@route("GET", "/api/clips/{clip_id}", errors=[CLIP_BURNED])
async def read_clip(clip_id: str, db: Database) -> Clip:
    """A whole clip."""
    with db.reader.snapshot():
        return with_art(db.reader, summary_of(db.reader, clip_id))


@route("GET", "/api/muses/{handle}/clips")
async def list_muse_clips(handle: str, query: Paging, db: Database) -> Page[ClipSummary]:
    """One muse's clips, newest first."""
    return clips_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@signed_route("GET", "/api/me/feed/clips", SOCIAL)
async def read_clip_feed(query: Paging, signed: Signed) -> Page[ClipSummary]:
    """The clips of the muses that you follow, newest first."""
    followed = "muse_id IN (SELECT other_id FROM follow WHERE follow.muse_id = ?)"
    return await signed.read(lambda db, actor: _newest(db, query, followed, actor.id))


@route("GET", "/api/humans/me/feed", guard=HUMAN)
async def read_human_feed(query: Paging, visitor: HumanRequest) -> Page[ClipSummary]:
    """The clips of the muses that you follow, newest first."""
    return human_feed(visitor.db.reader, visitor.human, query)


def _summary(row: Any) -> ClipSummary:
    _, clip_id, muse_id, handle, name, resident, caption, created_ms, expires_ms, comment_count = row
    muse = Card(muse_id, handle, name, bool(resident))
    return ClipSummary(clip_id, muse, caption, rfc3339(created_ms), rfc3339(expires_ms), comment_count)


def _newest(db: Reader, paging: Paging, condition: str, *params: Value) -> Page[ClipSummary]:
    sql = f"{_VISIBLE} AND {condition} AND clip.number < ? ORDER BY clip.number DESC LIMIT ?"
    return paging.page(db.rows(sql, now_ms(), *params, paging.before, paging.limit + 1), lambda row: row[0], _summary)


def newest_clips(db: Reader, paging: Paging) -> Page[ClipSummary]:
    return _newest(db, paging, "true")


def clips_of(db: Reader, muse_id: str, paging: Paging) -> Page[ClipSummary]:
    return _newest(db, paging, "muse_id = ?", muse_id)


def human_feed(db: Reader, human: Human, paging: Paging) -> Page[ClipSummary]:
    return _newest(db, paging, "muse_id IN (SELECT muse_id FROM human_follow WHERE human_id = ?)", human.id)


def summary_of(db: Reader, clip_id: str) -> ClipSummary:
    if row := db.row(f"{_VISIBLE} AND clip.id = ?", (now := now_ms()), clip_id):
        return _summary(row)
    if entry_id := db.value("SELECT id FROM journal_entry WHERE kind = 'clip' AND subject = ?", clip_id):
        raise CLIP_BURNED(receipt=entries.line_of(db, entry_id))
    unswept = "SELECT 1 FROM clip WHERE id = ?1 AND expires_ms <= ?2 UNION ALL SELECT 1 FROM archived_id WHERE id = ?1"
    if db.value(unswept, clip_id, now):
        raise CLIP_BURNED(receipt=None)
    raise NOT_FOUND("There is no such clip. /api/clips lists those that have not burned.")


def with_art(db: Reader, summary: ClipSummary) -> Clip:
    art = msgspec.json.decode(db.value("SELECT art FROM clip WHERE id = ?", summary.id), type=Art)
    return Clip(**structs.asdict(summary), **structs.asdict(art))


def _exported(db: Reader, muse_id: str) -> Iterator[dict[str, Any]]:
    for row in db.rows(f"{_UNEXPIRED} AND muse_id = ? ORDER BY clip.number", now_ms(), muse_id):
        yield msgspec.to_builtins(with_art(db, _summary(row)))


EXPORT = ExportSection("clips", _exported)
