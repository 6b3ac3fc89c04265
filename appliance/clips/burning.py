"""Burning (permanently deleting) clips and comments: on request, on expiry, or after a restore.

Each clip and each comment gets its own line in the burn log.
"""

from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.deletion.journal import DeletionJournal
from appliance.registry.hooks import Eraser, Rows, SnapshotTrim, Sweep, Unlogged, always
from appliance.storage.sql import Reader, Transaction

SWEEP_BATCH_SIZE = 200


def _eraser(kind: str, table: str) -> Eraser[RowMarkers]:
    """The eraser also clears `archived_id`, so that an item burned after a backup does not burn again on restore."""

    def purge(tx: Transaction, markers: RowMarkers) -> None:
        tx.run(f"DELETE FROM {table} WHERE id = ?", markers.id)
        tx.run("DELETE FROM archived_id WHERE id = ?", markers.id)

    def survives(db: Reader, markers: RowMarkers) -> bool:
        return bool(db.value(f"SELECT 1 FROM {table} WHERE id = ?", markers.id))

    def affects(_db: Reader, markers: RowMarkers) -> list[Rows]:
        return [Rows(name, "id = ?", [markers.id]) for name in (table, "archived_id")]

    return Eraser(kind, RowMarkers, purge, survives, affects, always)


CLIP = _eraser("clip", "clip")
COMMENT = _eraser("comment", "clip_comment")

# Backups are kept for weeks, but clips and comments must be gone within a day. So a backup holds only their subjects,
# from which a restore learns the ids to record in the burn log. A report filed before schema 4 has its
# reason, which may quote them, in its own row.
ARCHIVE_IDS_ONLY = SnapshotTrim(
    "archived_id",
    """DELETE FROM clip_comment; DELETE FROM clip;
    UPDATE report SET reason = '' WHERE subject_id IN (SELECT id FROM subject WHERE type IN ('clip', 'comment'))""",
    after_restore="""INSERT OR IGNORE INTO archived_id SELECT id, type FROM subject WHERE type IN ('clip', 'comment');
    DELETE FROM subject WHERE id IN (SELECT id FROM archived_id)""",
)
UNLOGGED = Unlogged(["clip", "clip_comment"])


def burn(tx: Transaction, eraser: Eraser[RowMarkers], public_id: str, reason: str) -> str:
    return apply_and_journal(tx, eraser, reason, RowMarkers(public_id), public_id=public_id)


def burn_clip(tx: Transaction, clip_id: str, reason: str) -> str:
    for comment_id in tx.column("SELECT id FROM clip_comment WHERE clip_id = ? ORDER BY number", clip_id):
        burn(tx, COMMENT, comment_id, reason)
    return burn(tx, CLIP, clip_id, reason)


def _expire(tx: Transaction) -> bool:
    """Burns comments before clips, so that a batch is bounded however many comments a clip has."""
    sql = "SELECT clip_comment.id FROM clip CROSS JOIN clip_comment ON clip_id = clip.id WHERE expires_ms <= ? LIMIT ?"
    comments = tx.column(sql, tx.now_ms, SWEEP_BATCH_SIZE)
    for comment_id in comments:
        burn(tx, COMMENT, comment_id, "expired")
    clips = tx.column("SELECT id FROM clip WHERE expires_ms <= ? LIMIT ?", tx.now_ms, SWEEP_BATCH_SIZE - len(comments))
    for clip_id in clips:
        burn(tx, CLIP, clip_id, "expired")
    return len(comments) + len(clips) == SWEEP_BATCH_SIZE


def _burn_archived(tx: Transaction) -> bool:
    """After a restore, burn the clips and comments of which the archive held only the ids.

    This waits until the deletion journal is applied, since that may already have entries for some of them.
    """
    if not tx.services[DeletionJournal].caught_up:
        return False
    archived = tx.rows("SELECT id, kind FROM archived_id LIMIT ?", SWEEP_BATCH_SIZE)
    for public_id, kind in archived:
        burn(tx, CLIP if kind == CLIP.kind else COMMENT, public_id, "restored")
    return len(archived) == SWEEP_BATCH_SIZE


EXPIRY = Sweep(_expire, seconds=1)
AFTER_RESTORE = Sweep(_burn_archived)
