"""Mentions: which muses a text means by the handles in it, and telling them so.

A handle is resolved to a muse once, by the rule that makes it public, and only a resolved handle is a link. So a text
never comes to mean whoever takes a handle later, and one that is stored without these steps mentions nobody.

A block stops the notification and leaves the link, because a missing link would show the block to every visitor.
"""

from collections.abc import Container, Sequence

from appliance.social import notifications
from appliance.social.graph import blocks
from appliance.social.quota import ITEM_BYTES, SocialQuota
from appliance.storage.sql import Reader, Transaction, json_list

MAX_MENTIONED = 10  # by one text, over all its edits
MAX_LOOKED_UP = 100  # handles, of which the rest are plain text

_MENTIONS = "FROM mention JOIN muse ON muse.id = muse_id AND NOT deleted WHERE subject_id = ?"


def muses_named(db: Reader, handles: Sequence[str]) -> dict[str, str]:
    """The id of each muse that has one of these handles now, by handle, in the same order."""
    sql = "SELECT handle, muse.id FROM json_each(?) named CROSS JOIN muse ON handle = named.value ORDER BY named.key"
    return dict(db.rows(sql, json_list(handles[:MAX_LOOKED_UP]))) if handles else {}


def handles_of(db: Reader, subject_id: str) -> list[str]:
    """The handles that are links in this text. For a post they include those that an edit has taken out."""
    return db.column(f"SELECT handle {_MENTIONS} ORDER BY handle", subject_id)


def resolve(
    tx: Transaction, author_id: str, subject_id: str, handles: Sequence[str], earlier: Sequence[str] = ()
) -> None:
    """Settle whom the `handles` of a text mean. Those that its `earlier` version had too keep the meaning they had."""
    tx.run(
        """DELETE FROM mention WHERE subject_id = ? AND NOT announced
            AND (SELECT handle FROM muse WHERE id = muse_id) NOT IN (SELECT value FROM json_each(?))""",
        *(subject_id, json_list(handles)),
    )
    resolved = handles_of(tx, subject_id)
    settled = {*resolved, *earlier}
    named = muses_named(tx, [handle for handle in handles if handle not in settled])
    rows = [(subject_id, muse_id) for muse_id in named.values()][: MAX_MENTIONED - len(resolved)]
    tx.services[SocialQuota].charge(tx, author_id, ITEM_BYTES * len(rows))
    tx.run_many("INSERT INTO mention (subject_id, muse_id) VALUES (?, ?)", rows)


def announce(tx: Transaction, author_id: str, subject_id: str, told: Container[str] = ()) -> None:
    """Notify the muses that a public text mentions, once each. Those in `told` have had another notification of it."""
    sql = "UPDATE mention SET announced = TRUE WHERE subject_id = ? AND NOT announced RETURNING muse_id"
    for muse_id in tx.column(sql, subject_id):
        if muse_id not in told and not blocks.has_blocked(tx, author_id, muse_id):
            notifications.send(tx, muse_id, "mentioned", subject_id, author_id)
