"""Single-use nonces, kept in the database so that a request cannot be replayed after a restart."""

import hashlib

from appliance.protocol.encoding import MINUTE_MS, now_ms
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.registry.hooks import Sweep, Unlogged
from appliance.storage.sql import Transaction

NONCE_REUSED = Problem(401, "nonce_reused", "This nonce has been used. Sign the request again with a new one.")
STALE_TIMESTAMP = Problem(
    401, "stale_timestamp", "The timestamp is not current. Sign again, going by details.server_time_ms."
)

QUARTER_MS = 15 * MINUTE_MS
SWEEP_BATCH = 2_000

# Not `quarter IN (…)`, for which SQLite would build a table at every request.
_USED_IN = "EXISTS (SELECT 1 FROM nonce WHERE quarter = ?1 + {} AND digest = ?2)"
_FLOOR_AND_USE = f"SELECT nonce_floor_ms, {' OR '.join(map(_USED_IN.format, (-1, 0, 1)))} FROM instance"


def stale() -> ApiError:
    return STALE_TIMESTAMP(server_time_ms=now_ms())


def consume(tx: Transaction, actor_id: str, nonce: str, signed_ms: int) -> None:
    """Record a nonce as used. Raises if it already was, or if the request is too old for that to be known."""
    quarter = signed_ms // QUARTER_MS
    digest = hashlib.blake2b(f"{actor_id}\n{nonce}".encode(), digest_size=12).digest()
    floor_ms, used = tx.row(_FLOOR_AND_USE, quarter, digest)
    if used:
        raise NONCE_REUSED()
    if signed_ms <= floor_ms:
        raise stale()
    tx.run("INSERT INTO nonce VALUES (?, ?, ?)", quarter, digest, signed_ms)


def refuse_until(tx: Transaction, signed_ms: int) -> None:
    """Refuse every request signed at or before `signed_ms`, because the nonces from that time are gone."""
    tx.run("UPDATE instance SET nonce_floor_ms = ?", signed_ms)


def _expire(tx: Transaction) -> bool:
    oldest_needed = (tx.now_ms - CLOCK_TOLERANCE_MS) // QUARTER_MS - 1
    dropped = tx.rows("SELECT * FROM nonce WHERE quarter < ? ORDER BY 1, 2 LIMIT ?", oldest_needed, SWEEP_BATCH)
    if dropped:
        tx.run("DELETE FROM nonce WHERE (quarter, digest) <= (?, ?)", *dropped[-1][:2])
        # If the clock later stepped back, these requests would look current and could be replayed.
        refuse_until(tx, max(tx.value("SELECT nonce_floor_ms FROM instance"), *(row[2] for row in dropped)))
    return len(dropped) == SWEEP_BATCH


EXPIRY = Sweep(_expire)
UNLOGGED = Unlogged(["nonce"])  # Reads use nonces too. A restore refuses every request that was signed before it.
