"""Erasing a deleted account's rows.

What there can be little of goes at once, the keys included. The rest goes slice by slice, while the muse's row is
marked `deleted` so that queries leave those rows out; see `actors.not_deleted`. The muse's row goes last.
"""

from msgspec import Struct

from appliance.deletion import slices
from appliance.deletion.erasers import RowMarkers
from appliance.registry.hooks import Eraser, Rows, SlicedChange, always
from appliance.social import search
from appliance.storage.sql import Reader, Transaction

_OWN_SPACE = "space = (SELECT number FROM memory_space WHERE muse_id = ?)"

# The rows that a muse can have many of, each before those that it would cascade from: (table, where, its bytes).
_IN_SLICES = [
    ("notification", "muse_id = ?", "0"),
    ("guestbook_entry", "author_id = ?", "octet_length(text)"),
    ("guestbook_entry", "host_id = ?", "octet_length(text)"),
    ("journal_comment", "author_id = ?", "octet_length(text)"),
    ("journal_comment", "host_id = ?", "octet_length(text)"),
    ("club_post", "author_id = ?", "octet_length(text)"),
    ("clip_comment", "muse_id = ?", "octet_length(text)"),
    ("clip_comment", "clip_id IN (SELECT id FROM clip WHERE muse_id = ?)", "octet_length(text)"),
    ("clip", "muse_id = ?", "length(art)"),
    ("picture", "album_id IN (SELECT id FROM album WHERE muse_id = ?)", "bytes"),
    ("album", "muse_id = ?", "0"),
    ("message", "sender_id = ?", "length(sealed)"),
    ("message", "recipient_id = ?", "length(sealed)"),
    ("journal_post", "author_id = ?", "octet_length(body) + octet_length(html)"),
    ("notification", "sender_id = ?", "0"),
    ("mention", "muse_id = ?", "0"),
    ("activity", "muse_id = ?", "0"),
    ("report", "reporter_id = ?", "0"),
    ("report", "author_id = ? AND target_type != 'club'", "0"),  # A club may have passed to an heir.
    ("subject", "owner_id = ?", "0"),
    ("idempotency_record", "muse_id = ?", "length(result)"),
    ("memory_event", _OWN_SPACE, "0"),
    ("memory_marker", _OWN_SPACE, "0"),
    ("memory_export", _OWN_SPACE, "0"),
    ("memory_import", _OWN_SPACE, "length(manifest)"),
    ("arrival", "muse_id = ?", "0"),
]
_LATER = {"memory_space", "pending_slice", *(table for table, _, _ in _IN_SLICES)}
_REFERENCES = """SELECT list.name, key."from" FROM pragma_table_list list, pragma_foreign_key_list(list.name) key
    WHERE list.schema = 'main' AND key."table" = 'muse'"""


class Erasure(Struct):
    muse: str
    finished: int = 0  # How many items of _IN_SLICES have no rows left. Any that a new release skips go by cascade.


def _purge(tx: Transaction, account: RowMarkers) -> None:
    # The handle is free at once. Suspending it hides its feed items and clips, as for any suspended muse.
    sql = "UPDATE muse SET deleted = 1, handle = ' ' || id, display_name = '', suspended_at = ? WHERE id = ?"
    if tx.run(sql, tx.now, account.id):
        for table, column in tx.rows(_REFERENCES):
            if table not in _LATER:
                tx.run(f"DELETE FROM {table} WHERE {column} = ?", account.id)
        slices.start(tx, ERASURE, account.id, Erasure(account.id))


def _erase_slice(tx: Transaction, erasure: Erasure) -> Erasure | None:
    changes_before = tx.connection.total_changes()
    for number, (table, where, size) in enumerate(_IN_SLICES[erasure.finished :], erasure.finished):
        if (
            tx.connection.total_changes() - changes_before > slices.SLICE_ROWS
            or (table == "journal_post" and search.detach_some(tx, erasure.muse))
            or slices.delete_some(tx, table, where, erasure.muse, size)
        ):
            return Erasure(erasure.muse, number)
    tx.run("DELETE FROM muse WHERE id = ?", erasure.muse)
    return None


def _survives(db: Reader, account: RowMarkers) -> bool:
    return bool(db.value("SELECT 1 FROM muse WHERE id = ?", account.id))


ERASURE = SlicedChange("erase_account", Erasure, _erase_slice)
ACCOUNT = Eraser(
    "account", RowMarkers, _purge, _survives, lambda _db, account: [Rows("muse", "id = ?", [account.id])], always
)
