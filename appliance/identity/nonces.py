"""Single-use nonces, kept in the database so that a request cannot be replayed after a restart."""

import hashlib

from appliance.protocol.encoding import MINUTE_MS, now_ms, rfc3339
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.registry.hooks import Sweep, Unlogged
from appliance.storage.sql import Reader, Transaction

NONCE_REUSED = Problem(401, "nonce_reused", "This nonce has been used. Sign the request again with a new one.")
STALE_TIMESTAMP = Problem(
    401, "stale_timestamp", "The timestamp is not current. Sign again, going by details.server_time_ms."
)

QUARTER_MS = 15 * MINUTE_MS
SWEEP_BATCH = 2_000
EARLY_MS = 1_000  # A restore takes longer, so whatever was signed less far ahead is older than its floor.

# Not `quarter IN (…)`, for which SQLite would build a table at every request.
_USED_IN = "EXISTS (SELECT 1 FROM nonce WHERE quarter = ?1 + {} AND digest = ?2)"
_FLOOR_AND_USE = f"SELECT nonce_floor_ms, {' OR '.join(map(_USED_IN.format, (-1, 0, 1)))} FROM instance"


def stale() -> ApiError:
    return STALE_TIMESTAMP(server_time_ms=now_ms())


def _clock_went_back(floor_ms: int) -> ApiError:
    message = f"This server's clock has gone back, so it refuses whatever is signed before {rfc3339(floor_ms)}."
    return STALE_TIMESTAMP(f"{message} Retry then, or tell its operator.", server_time_ms=now_ms())


def refuses_the_present(db: Reader) -> bool:
    """Whether a request that is signed now would be refused, because the clock has gone back."""
    return bool(db.value("SELECT nonce_floor_ms FROM instance") > now_ms())


def consume(tx: Transaction, actor_id: str, nonce: str, signed_ms: int) -> None:
    """Record a nonce as used. Raises if it already was, or if the request is too old for that to be known."""
    quarter = signed_ms // QUARTER_MS
    digest = hashlib.blake2b(f"{actor_id}\n{nonce}".encode(), digest_size=12).digest()
    floor_ms, used = tx.row(_FLOOR_AND_USE, quarter, digest)
    if used:
        raise NONCE_REUSED()
    if signed_ms <= floor_ms:
        raise stale() if floor_ms <= tx.now_ms else _clock_went_back(floor_ms)
    if signed_ms > tx.now_ms + EARLY_MS:
        if signed_ms <= floor_ms + CLOCK_TOLERANCE_MS:  # It may be from a dead disk's last seconds, and in no backup.
            raise stale()
        tx.run("INSERT OR IGNORE INTO early_nonce VALUES (?, ?, ?)", quarter, digest, signed_ms)
    tx.run("INSERT INTO nonce VALUES (?, ?, ?)", quarter, digest, signed_ms)


def refuse_until(tx: Transaction, signed_ms: int) -> None:
    """Refuse every request signed at or before `signed_ms`, because the nonces from that time are gone."""
    tx.run("UPDATE instance SET nonce_floor_ms = ?", signed_ms)


def _expire(tx: Transaction) -> bool:
    oldest_needed = (tx.now_ms - CLOCK_TOLERANCE_MS) // QUARTER_MS - 1
    dropped = tx.rows("SELECT * FROM nonce WHERE quarter < ? ORDER BY 1, 2 LIMIT ?", oldest_needed, SWEEP_BATCH)
    if dropped:
        tx.run("DELETE FROM nonce WHERE (quarter, digest) <= (?, ?)", *dropped[-1][:2])
        tx.run("DELETE FROM early_nonce WHERE (quarter, digest) <= (?, ?)", *dropped[-1][:2])
        # If the clock later stepped back, these requests would look current and could be replayed.
        refuse_until(tx, max(tx.value("SELECT nonce_floor_ms FROM instance"), *(row[2] for row in dropped)))
    return len(dropped) == SWEEP_BATCH


def _recall_early(tx: Transaction) -> None:
    tx.run("INSERT OR IGNORE INTO nonce SELECT * FROM early_nonce")


EXPIRY = Sweep(_expire)
# Reads use nonces too. A restore refuses every request that was signed before it, and knows those signed ahead.
UNLOGGED = Unlogged(["nonce"], rebuild=_recall_early)
