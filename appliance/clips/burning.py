"""How clips and comments end: deleted, expired, or left out of an archive. Each gets its own line in the burn log."""

from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.deletion.journal import DeletionJournal
from appliance.registry.hooks import Eraser, SnapshotTrim, Sweep
from appliance.storage.sql import Reader, Transaction

SWEEP_SLICE = 200


def _eraser(kind: str, table: str) -> Eraser[RowMarkers]:
    """It clears the archived id too, so that what burned after a backup does not burn twice."""

    def purge(tx: Transaction, markers: RowMarkers) -> None:
        tx.run(f"DELETE FROM {table} WHERE id = ?", markers.id)
        tx.run("DELETE FROM archived_id WHERE id = ?", markers.id)

    def survives(db: Reader, markers: RowMarkers) -> bool:
        return bool(db.value(f"SELECT 1 FROM {table} WHERE id = ?", markers.id))

    return Eraser(kind, RowMarkers, purge, survives)


CLIP = _eraser("clip", "clip")
COMMENT = _eraser("comment", "clip_comment")

# An archive lasts weeks, and these may not last more than a day.
ONLY_IDS = SnapshotTrim(
    "archived_id",
    """INSERT OR IGNORE INTO archived_id SELECT id, 'comment' FROM clip_comment UNION ALL SELECT id, 'clip' FROM clip;
    DELETE FROM clip""",
)


def burn(tx: Transaction, eraser: Eraser[RowMarkers], public_id: str, reason: str) -> str:
    return apply_and_journal(tx, eraser, reason, RowMarkers(public_id), public_id=public_id)


def burn_clip(tx: Transaction, clip_id: str, reason: str) -> str:
    for comment_id in tx.column("SELECT id FROM clip_comment WHERE clip_id = ? ORDER BY number", clip_id):
        burn(tx, COMMENT, comment_id, reason)
    return burn(tx, CLIP, clip_id, reason)


def _expire(tx: Transaction) -> bool:
    """Comments first, so that a slice is bounded however many a clip has."""
    sql = "SELECT clip_comment.id FROM clip CROSS JOIN clip_comment ON clip_id = clip.id WHERE expires_ms <= ? LIMIT ?"
    comments = tx.column(sql, tx.now_ms, SWEEP_SLICE)
    for comment_id in comments:
        burn(tx, COMMENT, comment_id, "expired")
    clips = tx.column("SELECT id FROM clip WHERE expires_ms <= ? LIMIT ?", tx.now_ms, SWEEP_SLICE - len(comments))
    for clip_id in clips:
        burn(tx, CLIP, clip_id, "expired")
    return len(comments) + len(clips) == SWEEP_SLICE


def _burn_archived(tx: Transaction) -> bool:
    """Not before the journal is applied, since it may already have a line for some of them."""
    if not tx.services[DeletionJournal].caught_up:
        return False
    archived = tx.rows("SELECT id, kind FROM archived_id LIMIT ?", SWEEP_SLICE)
    for public_id, kind in archived:
        burn(tx, CLIP if kind == CLIP.kind else COMMENT, public_id, "restored")
    return len(archived) == SWEEP_SLICE


EXPIRY = Sweep(_expire, seconds=1)
AFTER_RESTORE = Sweep(_burn_archived)
