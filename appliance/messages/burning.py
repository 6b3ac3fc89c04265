"""Burning (permanently deleting) messages, on request or when they expire."""

from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.registry.hooks import Eraser, Rows, Sweep, always
from appliance.storage.sql import Transaction

SWEEP_BATCH_SIZE = 200
# The sender's copy of every message has this id. The upgrade that adds those copies runs again on an older archive,
# and a random id would then no longer be the one that the journal names.
SENT_COPY_ID = "sent"

_MATCHING = "FROM message WHERE id = ?1 AND (?2 IS NULL OR copy_id = ?2)"


class MessageMarkers(Struct):
    """Identifies a message, or one muse's copy of it.

    A recipient's copy has a random id so that the deletion journal, which is permanent, never names a recipient.
    """

    id: str
    copy_id: str | None  # None for every copy.


MESSAGE = Eraser(
    "message",
    MessageMarkers,
    purge=lambda tx, markers: tx.run(f"DELETE {_MATCHING}", markers.id, markers.copy_id),
    survives=lambda db, markers: bool(db.value(f"SELECT 1 {_MATCHING}", markers.id, markers.copy_id)),
    affects=lambda _db, markers: [
        Rows("message", "id = ?1 AND copy_id = coalesce(?2, copy_id)", [markers.id, markers.copy_id])
    ],
    only_narrows=always,
)


def burn(tx: Transaction, message_id: str, reason: str, copy_id: str | None = None) -> str:
    return apply_and_journal(tx, MESSAGE, reason, MessageMarkers(message_id, copy_id))


def _expire(tx: Transaction) -> bool:
    due = tx.column(
        "SELECT id FROM message WHERE expires_ms <= ? ORDER BY expires_ms LIMIT ?", tx.now_ms, SWEEP_BATCH_SIZE
    )
    for message_id in dict.fromkeys(due):
        burn(tx, message_id, "expired")
    return len(due) == SWEEP_BATCH_SIZE


EXPIRY = Sweep(_expire, seconds=1)
