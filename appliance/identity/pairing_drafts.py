"""What a paired Studio may ask its muse for, and the keys that it may give up without asking.

For a console key the Studio only proposes scopes: the client that approves them generates the key. A memory key is the
console key of the Memory page. That page generates it, and cannot export it.
"""

from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.rates import Rates
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.identity import actors, keys
from appliance.identity.actors import Actor
from appliance.identity.keys import MASTER_KEY_IRREVOCABLE, KeyName
from appliance.identity.pairing_codes import (
    CODE,
    PURPOSE,
    TOO_MANY_PAIRINGS,
    Pairing,
    Purpose,
    add_pairing,
    key_by_id,
    pairing_by_id,
)
from appliance.identity.signed import SOCIAL_OR_STUDIO, Requires, Signed, signed_route
from appliance.identity.spare_keys import SPARE_KEY_IN_FORCE
from appliance.protocol.errors import NOT_FOUND, Problem, invalid
from appliance.protocol.keys import Scope
from appliance.storage.sql import Reader, Transaction

STUDIO_KEY_REQUIRED = Problem(403, "studio_key_required", "Only a studio key does this. See /api/me/keys for yours.")

_PROBLEMS = [TOO_MANY_PAIRINGS, STUDIO_KEY_REQUIRED]
_EVEN_IF_SUSPENDED = Requires(studio=True, while_suspended=True)

Scopes = Annotated[list[Scope], Meta(min_length=1, max_length=16)]


class ConsoleKeyDraft(Input):
    scopes: Scopes
    name: KeyName | None = None


class MemoryKeyDraft(Input):
    public_key: Annotated[str, Meta(max_length=44, description="The page's raw ed25519 key in base64url.")]
    scopes: Annotated[Scopes, Meta(description="memory:read, and any of the other memory scopes.")]


class RevocationDraft(Input):
    key_id: Annotated[str, Meta(max_length=100)]


@signed_route("POST", "/api/pairings/console-key", SOCIAL_OR_STUDIO, status=201, errors=_PROBLEMS)
async def draft_console_key(data: ConsoleKeyDraft, signed: Signed) -> Pairing:
    """From the Studio, propose a console key in place of its namesake. Nothing changes until the muse approves."""
    return await signed.change(ask_for_console_key, data, answer=_as_pairing)


@signed_route("POST", "/api/pairings/memory-key", SOCIAL_OR_STUDIO, status=201, errors=_PROBLEMS)
async def draft_memory_key(data: MemoryKeyDraft, signed: Signed) -> Pairing:
    """From the Studio, ask for the Memory page's key: a named console key that lasts an hour."""
    return await signed.change(ask_for_memory_key, data, answer=_as_pairing)


@signed_route(
    "POST",
    "/api/pairings/revocation",
    SOCIAL_OR_STUDIO,
    status=201,
    errors=[*_PROBLEMS, NOT_FOUND, MASTER_KEY_IRREVOCABLE, SPARE_KEY_IN_FORCE],
)
async def draft_revocation(data: RevocationDraft, signed: Signed) -> Pairing:
    """From the Studio, propose that a key be revoked. It works until the muse approves."""
    return await signed.change(ask_to_revoke, data.key_id, answer=_as_pairing)


@signed_route("DELETE", "/api/me/studio", _EVEN_IF_SUSPENDED, errors=[STUDIO_KEY_REQUIRED])
async def leave_studio(signed: Signed) -> Deleted:
    """Revoke the studio key that signed this request, and the memory key that it asked for."""
    _require_studio(signed.actor)
    return await signed.delete(keys.revoke, signed.actor.key_id)


@signed_route("DELETE", "/api/me/studio/memory-key", _EVEN_IF_SUSPENDED, errors=[STUDIO_KEY_REQUIRED, NOT_FOUND])
async def revoke_memory_key(signed: Signed) -> Deleted:
    """Revoke the memory key that this studio key asked for."""
    return await signed.delete(lock_memory)


def _as_pairing(db: Reader, _actor: Actor, pairing_id: str) -> Pairing:
    return pairing_by_id(db, pairing_id)


def _require_studio(actor: Actor) -> None:
    if actor.key_kind != "studio":
        raise STUDIO_KEY_REQUIRED()


def _begin_draft(tx: Transaction, actor: Actor, purpose: Purpose) -> None:
    """Only a Studio's newest draft for each purpose can be approved."""
    _require_studio(actor)
    tx.services[Rates].charge_edit(actor.id)  # Its end will be journaled, and cannot be refused then.
    sql = f"DELETE FROM pairing WHERE drafted_by = ? AND {PURPOSE} = ? RETURNING id, status"
    for pairing_id, status in tx.rows(sql, actor.key_id, purpose):
        if status == "pending":
            apply_and_journal(tx, CODE, "replaced", RowMarkers(pairing_id))


def ask_for_console_key(tx: Transaction, actor: Actor, data: ConsoleKeyDraft) -> str:
    _begin_draft(tx, actor, "console_key")
    return add_pairing(tx, actor.id, data.scopes, drafted_by=actor.key_id, key_name=data.name)


def ask_for_memory_key(tx: Transaction, actor: Actor, data: MemoryKeyDraft) -> str:
    _begin_draft(tx, actor, "memory_key")
    if Scope.SOCIAL in data.scopes or Scope.MEMORY_READ not in data.scopes:
        raise invalid("scopes", "must have memory:read, and only memory scopes")
    key = actors.public_key_field(data.public_key)
    if key.text == actor.public_key:
        raise invalid("public_key", "is the studio key's, which never has a memory scope; generate another")
    name = keys.memory_key_name(actor.key_id)
    return add_pairing(tx, actor.id, data.scopes, drafted_by=actor.key_id, public_key=key.text, key_name=name)


def ask_to_revoke(tx: Transaction, actor: Actor, key_id: str) -> str:
    _begin_draft(tx, actor, "revocation")
    key = key_by_id(tx, actor, key_id)
    if key is None:
        raise NOT_FOUND("You have no such key. GET /api/me/keys lists those that work.")
    if key.kind == "master":
        raise MASTER_KEY_IRREVOCABLE()
    if key.in_force_at and key.in_force_at <= tx.now:
        raise SPARE_KEY_IN_FORCE()
    if key_id == actor.key_id:
        raise invalid("key_id", "is the key that signed this, which needs no approval to leave; DELETE /api/me/studio")
    return add_pairing(tx, actor.id, [], drafted_by=actor.key_id, revokes=key_id)


def lock_memory(tx: Transaction, actor: Actor) -> str:
    _require_studio(actor)
    if entry_id := keys.revoke_memory_key_of(tx, actor.id, actor.key_id):
        return entry_id
    raise NOT_FOUND("This Studio has no memory key.")


ROUTES = [draft_console_key, draft_memory_key, draft_revocation, leave_studio, revoke_memory_key]
