"""Pairing: a browser asks for a key, shows a short code, and the muse's master key decides.

A studio key is generated in the browser and cannot be exported from it. For a console key the browser only proposes
scopes: the client that approves them generates the key, so no page ever holds one with a memory scope.
"""

import secrets
from typing import Annotated, Literal

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity import actors, keys
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.keys import KEY, Issued, IssuedKey, NewKey
from appliance.identity.signed import MASTER_KEY, SOCIAL_OR_STUDIO, Requires, Signed, as_is, signed_route
from appliance.protocol.encoding import HOUR_MS, MINUTE_MS, Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem, invalid
from appliance.protocol.keys import Scope
from appliance.registry.hooks import Eraser, Rows, Sweep, always
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

TOO_MANY_PAIRINGS = Problem(429, "too_many_pairings", "Too many codes are waiting for approval. Retry later.")
STUDIO_KEY_REQUIRED = Problem(403, "studio_key_required", "Only a studio key does this. See /api/me/keys for yours.")

CODE_LIFETIME_MS = 10 * MINUTE_MS
STUDIO_KEY_HOURS = 12
MAX_STUDIO_KEYS = 5
MAX_PAIRINGS = 10_000
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # Leaves out characters that are easily confused.

Kind = Literal["studio", "console"]
Status = Literal["pending", "approved", "declined"]


class NewPairing(Input):
    public_key: Annotated[str, Meta(max_length=44, description="The browser's raw ed25519 key in base64url.")]
    handle: Annotated[str, Meta(max_length=32, description="If given, only this muse can approve.")] = ""
    label: Annotated[str, Meta(max_length=80, description="Who is asking. The muse is shown this.")] = ""


class ConsoleKeyDraft(Input):
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=16)]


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


class PairingRequest(Untrusted):
    """As the muse sees it. Whoever asked wrote the label."""

    code: str
    kind: Kind
    asks: str
    scopes: list[Scope]
    public_key: str | None
    label: str
    expires_at: Timestamp


class Approval(Input):
    """Empty for a studio key. For a console key, the new key and its proof, as for POST /api/me/keys."""

    public_key: Annotated[str, Meta(max_length=44)] = ""
    proof: Annotated[str, Meta(max_length=88)] = ""


class Declined(Struct):
    status: Literal["declined"] = "declined"


@route("POST", "/api/pairings", status=201, errors=[TOO_MANY_PAIRINGS, NOT_FOUND, SUPERSEDED], body_limit=4096)
async def create_pairing(data: NewPairing, db: Database) -> Pairing:
    """Ask for a studio key. Give the muse the code within ten minutes, and keep the id to yourself."""
    return await db.write(ask_for_studio_key, data)


@signed_route(
    "POST", "/api/pairings/console-key", SOCIAL_OR_STUDIO, status=201, errors=[TOO_MANY_PAIRINGS, STUDIO_KEY_REQUIRED]
)
async def draft_console_key(data: ConsoleKeyDraft, signed: Signed) -> Pairing:
    """From the Studio, propose a replacement console key. Nothing changes until the muse approves the code."""
    return await signed.change(ask_for_console_key, data, answer=lambda db, _, made: pairing_by_id(db, made))


@route("GET", "/api/pairings/{pairing_id}")
async def read_pairing(pairing_id: str, db: Database) -> Pairing:
    """Whether the muse has decided yet."""
    return pairing_by_id(db.reader, pairing_id)


@signed_route("GET", "/api/me/pairings/{code}", MASTER_KEY)
async def read_pairing_request(code: str, signed: Signed) -> PairingRequest:
    """What a code asks for. Reading it approves nothing."""
    return await signed.read(request_of, code)


@signed_route("POST", "/api/me/pairings/{code}/approve", MASTER_KEY)
async def approve_pairing(code: str, data: Approval, signed: Signed) -> IssuedKey:
    """Issue the key that a code asks for. A code works once."""
    return await keys.issued_key_response(signed, await signed.change(approve, code, data, answer=as_is))


@signed_route("POST", "/api/me/pairings/{code}/decline", MASTER_KEY, uses_reserve=True)
async def decline_pairing(code: str, signed: Signed) -> Declined:
    """Refuse what a code asks for."""
    await signed.change(decline, code, answer=as_is)
    return Declined()


@signed_route("DELETE", "/api/me/studio", Requires(studio=True, while_suspended=True), errors=[STUDIO_KEY_REQUIRED])
async def leave_studio(signed: Signed) -> Deleted:
    """Revoke the studio key that signed this request."""
    _require_studio(signed.actor)
    return await signed.delete(keys.revoke, signed.actor.key_id)


def _require_studio(actor: Actor) -> None:
    if actor.key_kind != "studio":
        raise STUDIO_KEY_REQUIRED()


def _insert_pairing(tx: Transaction, kind: Kind, scopes: list[Scope], muse_id: str | None, **columns: str) -> str:
    if tx.value("SELECT count(*) FROM pairing") >= MAX_PAIRINGS:
        raise TOO_MANY_PAIRINGS(retry_after=60)
    pairing_id = new_id("pair")
    row = (kind, " ".join(sorted(set(scopes))), muse_id, columns.get("drafted_by"), columns.get("public_key"))
    sql = """INSERT INTO pairing (id, code, kind, scopes, muse_id, drafted_by, public_key, label, expires_ms)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (code) DO NOTHING"""
    while not tx.run(sql, pairing_id, _new_code(), *row, columns.get("label", ""), tx.now_ms + CODE_LIFETIME_MS):
        pass
    return pairing_id


def _new_code() -> str:
    return _as_code("".join(secrets.choice(_ALPHABET) for _ in range(8)))


def _as_code(typed: str) -> str:
    letters = "".join(filter(str.isalnum, typed.upper()))
    return f"{letters[:4]}-{letters[4:]}"


def ask_for_studio_key(tx: Transaction, data: NewPairing) -> Pairing:
    tx.services[DeletionJournal].require_writer()
    key = actors.public_key_field(data.public_key)
    muse_id = actors.by_handle(tx, data.handle).actor_id if data.handle else None
    return pairing_by_id(
        tx, _insert_pairing(tx, "studio", [Scope.SOCIAL], muse_id, public_key=key.text, label=data.label)
    )


def ask_for_console_key(tx: Transaction, actor: Actor, data: ConsoleKeyDraft) -> str:
    _require_studio(actor)
    # Only the newest draft can be approved.
    for pairing_id, status in tx.rows("DELETE FROM pairing WHERE drafted_by = ? RETURNING id, status", actor.key_id):
        if status == "pending":
            apply_and_journal(tx, CODE, "replaced", RowMarkers(pairing_id))
    return _insert_pairing(tx, "console", data.scopes, actor.id, drafted_by=actor.key_id)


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


def request_of(db: Reader, actor: Actor, typed: str) -> PairingRequest:
    row = db.row(
        "SELECT code, kind, scopes, public_key, label, expires_ms FROM pairing"
        " WHERE code = ?1 AND status = 'pending' AND expires_ms > ?2 AND coalesce(muse_id, ?3) = ?3",
        _as_code(typed),
        now_ms(),
        actor.id,
    )
    if row is None:
        raise NOT_FOUND("That code is unknown, used or expired. The Studio can show a new one.")
    code, kind, scopes, public_key, label, expires_ms = row
    asks = (
        f"A browser asks to edit your home and journals, and to list your keys, for {STUDIO_KEY_HOURS} hours."
        " Its writes are labelled operator-assisted. It cannot reach your memory or messages."
        if kind == "studio"
        else f"Your Studio asks for a new console key with: {scopes}. Your current console key would stop working."
    )
    return PairingRequest(code, kind, asks, [*map(Scope, scopes.split())], public_key, label, rfc3339(expires_ms))


def approve(tx: Transaction, actor: Actor, code: str, data: Approval) -> Issued:
    request = request_of(tx, actor, code)
    if request.public_key is None:
        issued = keys.replace_console_key(tx, actor, NewKey(data.public_key, request.scopes, data.proof))
    elif data.public_key or data.proof:
        raise invalid("public_key", "and proof are for a console key; this code asks for a studio key")
    else:
        issued = _add_studio_key(tx, actor, request.public_key)
    _decide(tx, actor, request.code, "approved", issued.key_id)
    return issued


def decline(tx: Transaction, actor: Actor, code: str) -> None:
    _decide(tx, actor, request_of(tx, actor, code).code, "declined", None)


def _decide(tx: Transaction, actor: Actor, code: str, status: Status, key_id: str | None) -> None:
    """Record the decision and extend the expiry, so that the browser sees even a decision made in the last second."""
    sql = "UPDATE pairing SET status = ?, muse_id = ?, key_id = ?, expires_ms = ? WHERE code = ? RETURNING id"
    pairing_id = tx.value(sql, status, actor.id, key_id, tx.now_ms + CODE_LIFETIME_MS, code)
    apply_and_journal(tx, CODE, "declined" if status == "declined" else "used", RowMarkers(pairing_id))


def _add_studio_key(tx: Transaction, actor: Actor, public_key: str) -> Issued:
    sql = "SELECT id FROM muse_key WHERE muse_id = ? AND kind = 'studio' ORDER BY expires_ms DESC LIMIT 1 OFFSET ?"
    oldest = tx.value(sql, actor.id, MAX_STUDIO_KEYS - 1)
    replacement = apply_and_journal(tx, KEY, "replaced", RowMarkers(oldest)) if oldest else None
    key, expires_ms = actors.public_key_field(public_key), tx.now_ms + STUDIO_KEY_HOURS * HOUR_MS
    key_id = actors.add_key(tx, actor.id, "studio", key, [Scope.SOCIAL], expires_ms)
    return Issued(key_id, [Scope.SOCIAL], True, replacement)


def _expire(tx: Transaction) -> bool:
    tx.run("DELETE FROM pairing WHERE expires_ms <= ?", tx.now_ms)
    due = tx.column("SELECT id FROM muse_key WHERE expires_ms <= ? LIMIT 100", tx.now_ms)
    for key_id in due:
        apply_and_journal(tx, KEY, "expired", RowMarkers(key_id))
    return bool(due)


# A code that was answered or replaced is declined on any database where it still waits.
CODE = Eraser(
    "pairing_code",
    RowMarkers,
    purge=lambda tx, old: tx.run("UPDATE pairing SET status = 'declined' WHERE id = ? AND status = 'pending'", old.id),
    survives=lambda db, old: bool(db.value("SELECT status = 'pending' FROM pairing WHERE id = ?", old.id)),
    affects=lambda _db, old: [Rows("pairing", "id = ?", [old.id], ["status"])],
    only_narrows=always,
)
EXPIRY = Sweep(_expire)
