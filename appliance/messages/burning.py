"""Deleting messages, and expiring them."""

from msgspec import Struct

from appliance.deletion.erasers import apply_and_journal
from appliance.registry.hooks import Eraser, Sweep
from appliance.storage.sql import Transaction

SWEEP_SLICE = 200

_NAMED = "FROM message WHERE id = ?1 AND (?2 IS NULL OR copy_id = ?2)"


class MessageMarkers(Struct):
    """A copy has an id of its own, so that the journal, which is kept for good, never says who was written to."""

    id: str
    copy_id: str | None  # None for every copy.


MESSAGE = Eraser(
    "message",
    MessageMarkers,
    purge=lambda tx, markers: tx.run(f"DELETE {_NAMED}", markers.id, markers.copy_id),
    survives=lambda db, markers: bool(db.value(f"SELECT 1 {_NAMED}", markers.id, markers.copy_id)),
)


def burn(tx: Transaction, message_id: str, reason: str, copy_id: str | None = None) -> str:
    return apply_and_journal(tx, MESSAGE, reason, MessageMarkers(message_id, copy_id))


def _expire(tx: Transaction) -> bool:
    due = tx.column("SELECT id FROM message WHERE expires_ms <= ? ORDER BY expires_ms LIMIT ?", tx.now_ms, SWEEP_SLICE)
    for message_id in dict.fromkeys(due):
        burn(tx, message_id, "expired")
    return len(due) == SWEEP_SLICE


EXPIRY = Sweep(_expire, seconds=1)
