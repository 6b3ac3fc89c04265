"""Applying a staged import: verifying the source's head, then starting to copy the records in.

If anything is stale or missing, nothing is applied and the import stays staged.
"""

from typing import Literal, NamedTuple

import nacl.exceptions
import nacl.public
import nacl.signing

from appliance.api.inputs import Input, decode_json
from appliance.api.limiter import TRANSFER, Limiter
from appliance.deletion.erasers import apply_and_journal
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.admission import BULK
from appliance.memory.access.barrier import Barrier
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections import moves
from appliance.memory.search import index
from appliance.memory.space import (
    FENCED,
    MARKER_BYTES,
    QUOTA_EXCEEDED,
    Space,
    is_suppressed,
    space_of,
    suppression_keys,
)
from appliance.memory.transfer import arrival, copying, imports, planning
from appliance.memory.transfer.exports import local_target
from appliance.memory.transfer.imports import Preview, Staged
from appliance.memory.transfer.staging import ARCHIVE_STALE
from appliance.memory.trash import lost_records, moving
from appliance.memory.trash.moving import TrashChange
from appliance.protocol import transfer
from appliance.protocol.encoding import Count, new_id, unb64
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.keys import BadSignature, Scope
from appliance.protocol.transfer import Head, Suppression
from appliance.storage.sql import Reader, Transaction

PARTS_MISSING = Problem(409, "parts_missing", "Stage details.missing_parts first.")
PREVIEW_CHANGED = Problem(409, "preview_changed", "That is not the current preview. Read the import again.")
NOT_PINNED = Problem(409, "authority_not_pinned", "Have the master key PUT /v1/me/memory/authority first.")
HEAD_WRONG_KEY = Problem(400, "head_wrong_key", "The head is altered, or is not signed by the pinned authority.")
HEAD_WRONG_CHALLENGE = Problem(
    400, "head_wrong_challenge", "The head does not answer a fresh challenge of this import."
)
HEAD_MISMATCH = Problem(400, "head_mismatch", "The head is for another export or another destination.")
HANDOFF_REQUIRED = Problem(409, "handoff_required", "Memory comes from another server only by a handoff from there.")

MAX_EPOCH = 2**52  # Leaves room for later handoffs below the largest epoch that a manifest allows.

_HEAD_PROBLEMS = [NOT_PINNED, HEAD_WRONG_KEY, HEAD_WRONG_CHALLENGE, HEAD_MISMATCH, HANDOFF_REQUIRED, ARCHIVE_STALE]
_STATE_PROBLEMS = [PARTS_MISSING, PREVIEW_CHANGED, imports.IMPORT_GONE, imports.ALREADY_APPLIED, FENCED, QUOTA_EXCEEDED]


class Decision(Input):
    decision: Literal["import"]
    preview_revision: Count
    head: Head


class Applied(Ids):
    id: str
    entry_id: str


class ImportPlan(NamedTuple):
    suppression: Suppression
    skipped: list[int]
    keeps_copy: bool
    replaces_copy: bool
    needed_bytes: int
    trash_change: TrashChange | None  # This and `moves` are for the copy that is kept.
    moves: dict[str, str]


@signed_route(
    "POST",
    "/v1/me/memory/imports/{id}/apply",
    RequiresMemory(Scope.MEMORY_WRITE, weight=BULK, whole_memory=True),
    errors=[*_HEAD_PROBLEMS, *_STATE_PROBLEMS, *planning.PROBLEMS, AUTHORITY_UNAVAILABLE],
    body_limit=transfer.PART_LIMIT,
)
async def apply_memory_import(id: str, data: Decision, signed: Signed, limiter: Limiter, barrier: Barrier) -> Preview:
    """Add the staged records, all or none. They keep their ids, revisions and citations, and are marked untrusted."""
    async with barrier.alone(signed):
        plan = await limiter.read(signed.actor.id, TRANSFER, _plan, signed.actor, id, data)
        applied = await signed.write(apply, id, data, plan, answer=as_is)
    await signed.journal.required_receipt(applied.entry_id)
    preview = await signed.read(imports.preview, id)  # This waits for the copy: no backup holds staged records.
    while await signed.db.write(index.FLUSH_INSERTS.rule):  # A search is slow while many postings wait in the queue.
        pass
    return preview


def _plan(db: Reader, actor: Actor, import_id: str, decision: Decision) -> ImportPlan | None:
    space = space_of(db, actor.id)
    staged = imports.require(db, space, import_id)
    if staged.state == "applied":  # Possibly a retry, which `signed.write` answers from its idempotency record.
        return None
    _require_current_preview(staged, decision)
    selection = planning.select(db, staged)
    _require_valid_head(db, space, staged, decision.head)
    suppression = _decrypt_suppression(db, decision.head)
    keys = [*suppression_keys(space), *suppression.keys]
    replaces_copy = bool(space.fence) and (
        selection.overlaps or arrival.forgot_everything_elsewhere(db, space, keys, suppression.markers)
    )
    new_markers = sum(not is_suppressed(db, space, [marker]) for marker in suppression.markers)
    needed = new_markers * MARKER_BYTES + (selection.bytes_in_all if replaces_copy else selection.bytes_of_new)
    keeps_copy = bool(space.fence) and not selection.overlaps
    copy_stays = keeps_copy and not replaces_copy
    trash_change = lost_records.change_to_copy(db, space, suppression) if copy_stays else None
    moved = moves.moves_of_copy(db, space, suppression) if copy_stays else {}
    return ImportPlan(suppression, selection.skipped, keeps_copy, replaces_copy, needed, trash_change, moved)


def _require_current_preview(staged: Staged, decision: Decision) -> None:
    if staged.missing_parts:
        raise PARTS_MISSING(missing_parts=staged.missing_parts)
    if decision.preview_revision != staged.revision:
        raise PREVIEW_CHANGED(preview_revision=staged.revision)


def apply(tx: Transaction, actor: Actor, import_id: str, decision: Decision, plan: ImportPlan | None) -> Applied:
    space, head = space_of(tx, actor.id), decision.head
    staged = imports.require_unapplied(tx, space, import_id)
    assert plan
    lineage = imports.lineage_after(staged.manifest, head.handoff_id)
    imports.require_importable(tx, space, lineage)
    if plan.needed_bytes:
        space.require_room(tx, plan.needed_bytes - (space.size if plan.replaces_copy else 0))
    tx.run("UPDATE memory_import SET state = 'applied' WHERE number = ?", staged.number)
    markers = arrival.ArrivalMarkers(
        actor.id,
        arrival.seal_keys(space, plan.suppression.keys),
        plan.suppression.markers,
        epoch=max(head.epoch, space.epoch + 1) if head.handoff_id else space.epoch,
        lineage=lineage,
        reopens=space.fence,
        mark=new_id("fgt"),
        keeps_copy=plan.keeps_copy,
    )
    if plan.trash_change:
        moving.carry_out(tx, plan.trash_change, "imported")
    if plan.moves:
        moves.move(tx, space, plan.moves)
    entry_id = apply_and_journal(tx, arrival.ARRIVAL, "imported", markers)
    copying.start(tx, space_of(tx, actor.id), staged, plan.skipped)
    return Applied(import_id, entry_id)


def _require_valid_head(db: Reader, space: Space, staged: Staged, head: Head) -> None:
    """Require a fresh head from the pinned authority, made for this export and this destination.

    It must also show that nothing has been forgotten since the export.
    """
    key, origin = db.row("SELECT pinned_key, pinned_origin FROM memory_space WHERE number = ?", space.number)
    if key is None:
        raise NOT_PINNED()
    try:
        transfer.verify(head, key)
    except BadSignature:
        raise HEAD_WRONG_KEY() from None
    if head.source.origin != origin:
        raise HEAD_WRONG_KEY(f"The head is from {head.source.origin}, but the pinned authority is {origin}.")
    if not imports.is_fresh_challenge(db, staged, head.challenge):
        raise HEAD_WRONG_CHALLENGE()
    manifest, target = staged.manifest, local_target(db, space.muse_id)
    if head.target != target or head.contents_sha256 != manifest.digest():
        raise HEAD_MISMATCH()
    if head.epoch > MAX_EPOCH:
        raise HEAD_MISMATCH("The head's epoch is higher than any that handoffs could reach.")
    is_local = manifest.source.instance_key == target.instance_key
    if not is_local and not (head.handoff_id and head.handoff_id == manifest.handoff_id):
        raise HANDOFF_REQUIRED()
    if head.last_forget != manifest.last_forget:
        raise ARCHIVE_STALE()


def _decrypt_suppression(db: Reader, head: Head) -> Suppression:
    box = nacl.public.SealedBox(nacl.signing.SigningKey(db.keyring.instance.seed).to_curve25519_private_key())
    try:
        return decode_json(box.decrypt(unb64(head.suppression)), Suppression)
    except (ValueError, ApiError, nacl.exceptions.CryptoError):
        raise HEAD_MISMATCH("The head's suppression keys are not sealed to this server.") from None
