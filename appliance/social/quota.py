"""The setting social_quota_mb: what one muse's posts, comments on posts, entries and messages may take."""

from appliance.protocol.errors import Problem
from appliance.registry.hooks import Service
from appliance.storage.sql import Transaction

SOCIAL_QUOTA_EXCEEDED = Problem(
    413, "social_quota_exceeded", "This would exceed your quota. Delete a post or an entry, or withdraw a message."
)

# Counted for each item besides its text, for its ids, indexes, feed item and notification. A mention is an item too.
ITEM_BYTES = 1_024

# Each size is spelled as in its table's index in schema.sql, so that only the indexes are read.
USED_SQL = f"""SELECT total(bytes + {ITEM_BYTES}) FROM (
    SELECT length(CAST(title || body || html AS BLOB)) AS bytes FROM journal_post WHERE author_id = ?1
    UNION ALL SELECT length(CAST(text AS BLOB)) FROM guestbook_entry WHERE author_id = ?1
    UNION ALL SELECT length(CAST(text AS BLOB)) FROM journal_comment WHERE author_id = ?1
    UNION ALL SELECT length(CAST(text AS BLOB)) FROM club_post WHERE author_id = ?1
    UNION ALL SELECT 0 FROM subject JOIN mention ON subject_id = id WHERE owner_id = ?1
    UNION ALL SELECT length(sealed) FROM message WHERE sender_id = ?1 AND expires_ms > ?2 AND length(sealed) > 0
)"""


class SocialQuota:
    def __init__(self) -> None:
        # By muse, an amount that its usage cannot be above. Deletions are left out, so nothing has to report them:
        # the rows are counted again only when this would pass the quota.
        self._at_most: dict[str, int] = {}

    def charge(self, tx: Transaction, muse_id: str, needed: int) -> None:
        """Call this before storing `needed` more bytes. An edit that adds none is let through even over the quota."""
        if needed <= 0:
            return
        quota = tx.settings.social_quota_mb << 20
        used = self._at_most.get(muse_id, quota)
        if used + needed > quota:
            used = int(tx.value(USED_SQL, muse_id, tx.now_ms))
        if used + needed > quota:
            message = (
                f"Your posts, comments, entries and unexpired messages may take {tx.settings.social_quota_mb:,} MiB"
                " (social_quota_mb), and this would exceed it. Delete or withdraw some first."
            )
            raise SOCIAL_QUOTA_EXCEEDED(message, quota_bytes=quota, used_bytes=used, needed_bytes=needed)
        self._at_most[muse_id] = used + needed


def size_of(*contents: str | bytes) -> int:
    """What one item with these contents counts as."""
    return ITEM_BYTES + sum(len(content.encode() if isinstance(content, str) else content) for content in contents)


QUOTA = Service(lambda _: SocialQuota())
