"""The codes of pairing: what each asks for, how one is made and ended, and how the browser that asked sees it."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.api.paging import Paging
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.identity.actors import Actor
from appliance.identity.keys import KEY, Key, keys_of
from appliance.protocol.encoding import MINUTE_MS, Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.keys import Scope
from appliance.registry.hooks import Eraser, Rows, Sweep, always
from appliance.storage.sql import Reader, Transaction

TOO_MANY_PAIRINGS = Problem(429, "too_many_pairings", "Too many codes are waiting for approval. Retry later.")

CODE_LIFETIME_MS = 10 * MINUTE_MS
MAX_PAIRINGS = 10_000
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # Leaves out characters that are easily confused.

Purpose = Literal["studio_key", "console_key", "memory_key", "revocation"]
Status = Literal["pending", "approved", "declined"]
# A 0.1.0 client that reads "console" replaces the nameless console key before it approves. So every other code is
# "studio" to it, and the empty approval that it then sends is refused unless the code does ask for a studio key.
Kind = Annotated[
    Literal["studio", "console"], Meta(description="console only for the nameless console key. Read purpose instead.")
]

# A row's purpose, in SQL.
PURPOSE = """CASE
    WHEN drafted_by IS NULL THEN 'studio_key'
    WHEN revokes IS NOT NULL THEN 'revocation'
    WHEN pairing.public_key IS NULL THEN 'console_key'
    ELSE 'memory_key' END"""


class Pairing(Struct):
    """As the browser sees it. Once it is approved, the browser signs with `actor_id` and `key_id`."""

    id: str
    code: str
    kind: Kind
    status: Status
    expires_at: Timestamp
    actor_id: str | None
    handle: str | None
    key_id: str | None
    key_expires_at: Timestamp | None


def add_pairing(
    tx: Transaction,
    muse_id: str | None,
    scopes: Sequence[Scope],
    *,
    drafted_by: str | None = None,
    public_key: str | None = None,
    key_name: str | None = None,
    revokes: str | None = None,
    label: str = "",
    life_ms: int = CODE_LIFETIME_MS,
) -> str:
    if tx.value("SELECT count(*) FROM pairing") >= MAX_PAIRINGS:
        raise TOO_MANY_PAIRINGS(retry_after=60)
    pairing_id = new_id("pair")
    kind = "studio" if public_key or key_name or revokes else "console"
    row = (kind, " ".join(sorted(set(scopes))), muse_id, drafted_by, public_key, key_name, revokes, label)
    sql = """INSERT INTO pairing (id, code, kind, scopes, muse_id, drafted_by, public_key, key_name, revokes, label,
        expires_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (code) DO NOTHING"""
    while not tx.run(sql, pairing_id, _new_code(), *row, tx.now_ms + life_ms):
        pass
    return pairing_id


def _new_code() -> str:
    return as_code("".join(secrets.choice(_ALPHABET) for _ in range(8)))


def as_code(typed: str) -> str:
    letters = "".join(filter(str.isalnum, typed.upper()))
    return f"{letters[:4]}-{letters[4:]}"


def pairing_by_id(db: Reader, pairing_id: str) -> Pairing:
    row = db.row(
        """SELECT code, pairing.kind, status, pairing.expires_ms, muse.id, handle, key_id, muse_key.expires_ms
        FROM pairing LEFT JOIN muse_key ON muse_key.id = key_id LEFT JOIN muse ON muse.id = muse_key.muse_id
        WHERE pairing.id = ? AND pairing.expires_ms > ?""",
        pairing_id,
        now_ms(),
    )
    if row is None:
        raise NOT_FOUND("That pairing is unknown or has expired. Ask for a new code.")
    code, kind, status, expires_ms, actor_id, handle, key_id, key_ms = row
    key_expires_at = key_ms and rfc3339(key_ms)
    return Pairing(pairing_id, code, kind, status, rfc3339(expires_ms), actor_id, handle, key_id, key_expires_at)


def key_by_id(db: Reader, actor: Actor, key_id: str) -> Key | None:
    """The key that a revocation names, unless it has ended. All of a muse's keys fit in one page."""
    return next((key for key in keys_of(db, actor, Paging(limit=100)).items if key.key_id == key_id), None)


def _expire(tx: Transaction) -> bool:
    tx.run("DELETE FROM pairing WHERE expires_ms <= ?", tx.now_ms)
    due = tx.column("SELECT id FROM muse_key WHERE expires_ms <= ? LIMIT 100", tx.now_ms)
    for key_id in due:
        apply_and_journal(tx, KEY, "expired", RowMarkers(key_id))
    return bool(due)


# A code that was answered, replaced or withdrawn is declined on any database where it still waits.
CODE = Eraser(
    "pairing_code",
    RowMarkers,
    purge=lambda tx, old: tx.run("UPDATE pairing SET status = 'declined' WHERE id = ? AND status = 'pending'", old.id),
    survives=lambda db, old: bool(db.value("SELECT status = 'pending' FROM pairing WHERE id = ?", old.id)),
    affects=lambda _db, old: [Rows("pairing", "id = ?", [old.id], ["status"])],
    only_narrows=always,
)
EXPIRY = Sweep(_expire)
