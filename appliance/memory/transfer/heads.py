"""Signing a head: the source's statement, over a fresh challenge, of what has been forgotten so far.

The destination compares it with an export's manifest, to tell that the export misses no deletion.
"""

import msgspec
import nacl.bindings

from appliance.api.inputs import Input
from appliance.deletion import entries
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections import moves
from appliance.memory.space import space_of, suppression_keys
from appliance.memory.transfer import fence
from appliance.memory.transfer.exports import local_target, mark_for
from appliance.memory.transfer.handoffs import OWNER, WRONG_STATE, Moved
from appliance.memory.trash import lost_records
from appliance.protocol import transfer
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import Problem
from appliance.protocol.keys import BadSignature, Scope
from appliance.protocol.transfer import Head, Manifest, Name, Suppression, Target
from appliance.storage.sql import Reader, Transaction

FOREIGN_MANIFEST = Problem(400, "foreign_manifest", "That is not a manifest that this server made for you, unaltered.")

MANIFEST_LIMIT = 2 << 20


class HeadRequest(Input):
    manifest: Manifest
    challenge: Name


class LocalHeadRequest(HeadRequest):
    target_actor_id: Name


@signed_route(
    "POST",
    "/v1/me/memory/handoffs/{id}/head",
    OWNER,
    errors=[FOREIGN_MANIFEST, WRONG_STATE, AUTHORITY_UNAVAILABLE],
    body_limit=MANIFEST_LIMIT,
    uses_reserve=True,
)
async def sign_handoff_head(id: str, data: HeadRequest, signed: Signed) -> Head:
    """Commit the handoff, and sign a head over the destination's challenge. The fence then bars reads too, for good."""
    moved = await signed.write(commit, id, data.manifest, answer=as_is)
    await signed.journal.required_receipt(moved.entry_id)
    return await signed.read(handoff_head, id, data)


@signed_route(
    "POST",
    "/v1/me/memory/heads",
    RequiresMemory(Scope.MEMORY_EXPORT, only_reads=True, whole_memory=True),
    errors=[FOREIGN_MANIFEST, AUTHORITY_UNAVAILABLE],
    body_limit=MANIFEST_LIMIT,
    uses_reserve=True,
)
async def sign_local_head(data: LocalHeadRequest, signed: Signed) -> Head:
    """Sign a head for an import on this same server, which needs no handoff."""
    if signed.journal.sync_error:
        raise AUTHORITY_UNAVAILABLE(
            "The authority is down, so no head can be called current. Retry later.", retry_after=5
        )
    return await signed.read(local_head, data)


def _require_own_manifest(db: Reader, actor: Actor, manifest: Manifest) -> None:
    try:
        transfer.verify(manifest, db.keyring.instance.public.text)
    except BadSignature:
        raise FOREIGN_MANIFEST() from None
    if manifest.source.actor_id != actor.id:
        raise FOREIGN_MANIFEST()


def commit(tx: Transaction, actor: Actor, handoff_id: str, manifest: Manifest) -> Moved:
    space = space_of(tx, actor.id)
    handoff = fence.require(tx, space, handoff_id)
    _require_own_manifest(tx, actor, manifest)
    if space.fence != handoff.id or handoff.state == "purged":
        raise WRONG_STATE("That handoff is over.", state=handoff.state)
    if manifest.handoff_id != handoff.id:
        raise FOREIGN_MANIFEST("That is not this handoff's final export. POST /v1/me/memory/exports gives it.")
    return Moved(handoff.id, fence.set_state(tx, space, handoff, "committed"))


def handoff_head(db: Reader, actor: Actor, handoff_id: str, request: HeadRequest) -> Head:
    space = space_of(db, actor.id)
    handoff = fence.require(db, space, handoff_id)
    if space.fence != handoff.id:  # The request is a retry, and the memory has since been handed back.
        raise WRONG_STATE("That handoff is over.", state=handoff.state)
    return _head(db, actor, request, handoff.target, handoff.id)


def local_head(db: Reader, actor: Actor, request: LocalHeadRequest) -> Head:
    _require_own_manifest(db, actor, request.manifest)
    space_of(db, actor.id).require_open()  # After a handoff, this server cannot know what has been forgotten.
    return _head(db, actor, request, local_target(db, request.target_actor_id), None)


def _head(db: Reader, actor: Actor, request: HeadRequest, target: Target, handoff_id: str | None) -> Head:
    space = space_of(db, actor.id)
    markers = db.column("SELECT marker FROM memory_marker WHERE space = ?", space.number)
    lost = lost_records.listed(db, space), moves.lost(db, space)
    suppression = msgspec.json.encode(Suppression(suppression_keys(space), markers, *lost))
    recipient = nacl.bindings.crypto_sign_ed25519_pk_to_curve25519(unb64(target.instance_key))
    head = Head(
        source=local_target(db, actor.id),
        target=target,
        challenge=request.challenge,
        contents_sha256=request.manifest.digest(),
        last_forget=mark_for(space, request.manifest.id, partial=bool(request.manifest.partial)),
        epoch=space.epoch,
        handoff_id=handoff_id,
        journal_seq=entries.last_line(db).seq,
        suppression=b64(nacl.bindings.crypto_box_seal(suppression, recipient)),
    )
    return transfer.signed(head, db.keyring.recovery.authority_signer)
