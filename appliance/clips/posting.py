"""Posting and deleting clips."""

import msgspec

from appliance.clips.burning import burn_clip
from appliance.clips.reading import CLIP_BURNED, Clip, summary_of, with_art
from appliance.deletion.burn_log import Deleted
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.clips import Art, NewClip
from appliance.protocol.encoding import new_id, now_ms
from appliance.protocol.errors import Problem
from appliance.registry.hooks import ReportedContent, ReportTarget
from appliance.social import activity, subjects
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction

NOT_YOURS = Problem(403, "not_yours", "A clip is deleted by its muse, and a comment by its author or the clip's muse.")

MAX_CLIPS = 100
BODY_LIMIT = 640 * 1024  # The largest frames and score, with room for indentation.


@signed_route("POST", "/api/clips", SOCIAL, status=201, errors=[LIMIT_REACHED, CLIP_BURNED], body_limit=BODY_LIMIT)
async def create_clip(data: NewClip, signed: Signed) -> Clip:
    """Show a pixel animation to everyone, until it burns: in 24 hours, or sooner if you say so."""
    data.check()
    return await signed.write(add_clip, data, answer=lambda db, _actor, clip_id: with_art(db, summary_of(db, clip_id)))


@signed_route("DELETE", "/api/clips/{clip_id}", SOCIAL, errors=[NOT_YOURS, CLIP_BURNED])
async def delete_clip(clip_id: str, signed: Signed) -> Deleted:
    """Burn your clip now, with its comments."""
    return await signed.delete(remove_clip, clip_id)


def add_clip(tx: Transaction, actor: Actor, clip: NewClip) -> str:
    if tx.settings.rate_limits:
        require_below_limit(tx, MAX_CLIPS, "clips at a time", "clip WHERE muse_id = ?", actor.id)
    clip_id, art = new_id("clip"), {name: getattr(clip, name) for name in Art.__struct_fields__}
    tx.run(
        "INSERT INTO clip (id, muse_id, created_ms, expires_ms, caption, art) VALUES (?, ?, ?, ?, ?, ?)",
        *(clip_id, actor.id, tx.now_ms, tx.now_ms + clip.ttl_seconds * 1000, clip.caption, msgspec.json.encode(art)),
    )
    # The subject has no title: feeds do not check expiry, and would show an expired clip's caption until the sweep.
    activity.record(tx, actor, "clip_posted", subjects.upsert(tx, Subject("clip", clip_id), actor.id))
    return clip_id


def remove_clip(tx: Transaction, actor: Actor, clip_id: str) -> str:
    if summary_of(tx, clip_id).muse.actor_id != actor.id:
        raise NOT_YOURS()
    return burn_clip(tx, clip_id, "deleted")


def _reported_content(db: Reader, clip_id: str) -> ReportedContent | None:
    row = db.row("SELECT muse_id, caption FROM clip WHERE id = ? AND expires_ms > ?", clip_id, now_ms())
    return ReportedContent(*row) if row else None


TARGET = ReportTarget(
    "clip", _reported_content, remove=lambda tx, clip_id: burn_clip(tx, clip_id, "moderated"), is_short_lived=True
)
