"""Issuing, listing and revoking a muse's keys. A console key is the scoped key that the master key delegates to."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import Reply
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, KeyKind
from appliance.identity.authenticate import require_signature
from appliance.identity.idempotency import Ids
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, Requires, Signed, as_is, signed_route
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.keys import Scope
from appliance.protocol.signing import key_proof_text
from appliance.storage.sql import Reader, Transaction

MASTER_KEY_IRREVOCABLE = Problem(
    409, "master_key_irrevocable", "The master key is the identity, and cannot be revoked."
)

KEY = row_eraser("key", "muse_key")


class Me(Struct):
    actor_id: str
    handle: str
    key_id: str
    scopes: list[str]


class NewKey(Input):
    public_key: str
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=16)]
    proof: Annotated[
        str,
        Meta(description="The new key's signature over musespace-key, 1, audience, actor id and public key, by LF."),
    ]


class Issued(Ids):
    key_id: str
    scopes: list[Scope]
    is_new: bool
    replacement: str | None = None  # The id of the deletion-journal entry for the key that this one replaced.


class IssuedKey(Struct):
    id: str
    key_id: str
    scopes: list[Scope]
    receipt: Annotated[BurnLine | None, Meta(description="The burn-log line of the key that this one replaced.")]


class Key(Struct):
    key_id: str
    kind: KeyKind
    public_key: str
    scopes: list[str]
    created_at: Timestamp
    expires_at: Timestamp | None


@signed_route("GET", "/api/me", Requires(studio=True))
async def read_me(signed: Signed) -> Me:
    """Who signed this request, and what the key may do."""
    return await signed.read(describe)


@signed_route("POST", "/api/me/keys", MASTER_KEY_EVEN_IF_SUSPENDED, status=201, other_statuses=[200], uses_reserve=True)
async def issue_key(data: NewKey, signed: Signed) -> Reply[IssuedKey]:
    """Issue the console key. The one before it stops working.

    It may reuse the master's key pair. The current key and scopes again is 200, and changes nothing.
    """
    issued = await signed.write(replace_console_key, data, answer=as_is)
    return Reply(await issued_key_response(signed, issued), 201 if issued.is_new else 200)


@signed_route("GET", "/api/me/keys", Requires(master=True, studio=True))
async def list_keys(query: Paging, signed: Signed) -> Page[Key]:
    """The keys that work now, oldest first. The Studio's owner console may read this too."""
    return await signed.read(keys_of, query)


@signed_route("DELETE", "/api/me/keys/{key_id}", MASTER_KEY_EVEN_IF_SUSPENDED, errors=[MASTER_KEY_IRREVOCABLE])
async def revoke_key(key_id: str, signed: Signed) -> Deleted:
    """Revoke a key at once, even while the authority is down. No restore brings it back."""
    return await signed.delete(revoke, key_id)


async def issued_key_response(signed: Signed, issued: Issued) -> IssuedKey:
    receipt = await signed.journal.receipt(issued.replacement) if issued.replacement else None
    return IssuedKey(issued.key_id, issued.key_id, issued.scopes, receipt)


def describe(db: Reader, actor: Actor) -> Me:
    return Me(actor.id, db.value("SELECT handle FROM muse WHERE id = ?", actor.id), actor.key_id, actor.scopes)


def replace_console_key(tx: Transaction, actor: Actor, data: NewKey) -> Issued:
    key, scopes, audience = actors.public_key_field(data.public_key), sorted(set(data.scopes)), tx.settings.origin
    require_signature(key, key_proof_text(audience, actor.id, data.public_key), data.proof, audience)
    current = tx.row("SELECT id, public_key, scopes FROM muse_key WHERE muse_id = ? AND kind = 'console'", actor.id)
    if current and current[1:] == (key.text, " ".join(scopes)):
        return Issued(current[0], scopes, is_new=False)
    replacement = apply_and_journal(tx, KEY, "replaced", RowMarkers(current[0])) if current else None
    return Issued(actors.add_key(tx, actor.id, "console", key, scopes), scopes, True, replacement)


def keys_of(db: Reader, actor: Actor, paging: Paging) -> Page[Key]:
    """List a muse's working keys. It has only a few, so the cursor is an offset."""
    rows = db.rows(
        "SELECT id, kind, public_key, scopes, created_at, expires_ms FROM muse_key"
        " WHERE muse_id = ? AND (expires_ms IS NULL OR expires_ms > ?) ORDER BY created_at, id",
        actor.id,
        now_ms(),
    )
    keys = [
        Key(key_id, kind, public_key, scopes.split(), at, ends and rfc3339(ends))
        for key_id, kind, public_key, scopes, at, ends in rows
    ]
    return paging.page(keys[paging.after :], lambda key: keys.index(key) + 1, lambda key: key)


def revoke(tx: Transaction, actor: Actor, key_id: str) -> str:
    kind = tx.value("SELECT kind FROM muse_key WHERE id = ? AND muse_id = ?", key_id, actor.id)
    if kind is None:
        raise NOT_FOUND("You have no such key. GET /api/me/keys lists those that work.")
    if kind == "master":
        raise MASTER_KEY_IRREVOCABLE()
    return apply_and_journal(tx, KEY, "revoked", RowMarkers(key_id))
