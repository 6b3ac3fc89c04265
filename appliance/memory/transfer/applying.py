"""Applying a staged import: verifying the source's head, then copying the records in.

If anything is stale or missing, nothing is applied and the import stays staged.
"""

from typing import Literal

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
from appliance.memory import citations, event_log, index
from appliance.memory.admission import BULK
from appliance.memory.guard import RequiresMemory
from appliance.memory.space import FENCED, QUOTA_EXCEEDED, Space, space_of
from appliance.memory.transfer import arrival, imports, planning
from appliance.memory.transfer.exports import local_target
from appliance.memory.transfer.imports import Preview, Staged
from appliance.memory.transfer.staging import ARCHIVE_STALE
from appliance.protocol import transfer
from appliance.protocol.encoding import Count, new_id, unb64
from appliance.protocol.errors import ApiError, Problem
from appliance.protocol.keys import BadSignature, Scope
from appliance.protocol.transfer import Head, Suppression
from appliance.storage.sql import Reader, Transaction, json_list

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


@signed_route(
    "POST",
    "/v1/me/memory/imports/{id}/apply",
    RequiresMemory(Scope.MEMORY_WRITE, weight=BULK),
    errors=[*_HEAD_PROBLEMS, *_STATE_PROBLEMS, *planning.PROBLEMS, AUTHORITY_UNAVAILABLE],
    body_limit=transfer.PART_LIMIT,
)
async def apply_memory_import(id: str, data: Decision, signed: Signed, limiter: Limiter) -> Preview:
    """Add the staged records, all or none. They keep their ids, revisions and citations, and are marked untrusted."""
    lines = await limiter.read(signed.actor.id, TRANSFER, _plan, signed.actor, id, data)
    applied = await signed.write(apply, id, data, lines, answer=as_is)
    while await signed.db.write(index.FLUSH_INSERTS.rule):  # A search is slow while many postings wait in the queue.
        pass
    await signed.journal.required_receipt(applied.entry_id)
    return await signed.read(imports.preview, id)


def _plan(db: Reader, actor: Actor, import_id: str, decision: Decision) -> list[int]:
    staged = imports.require(db, space_of(db, actor.id), import_id)
    if staged.state == "applied":  # Possibly a retry, which `signed.write` answers from its idempotency record.
        return []
    _require_current_preview(staged, decision)
    return planning.lines_to_import(db, staged)


def _require_current_preview(staged: Staged, decision: Decision) -> None:
    if staged.missing_parts:
        raise PARTS_MISSING(missing_parts=staged.missing_parts)
    if decision.preview_revision != staged.revision:
        raise PREVIEW_CHANGED(preview_revision=staged.revision)


def apply(tx: Transaction, actor: Actor, import_id: str, decision: Decision, lines: list[int]) -> Applied:
    space, head = space_of(tx, actor.id), decision.head
    staged = imports.require_unapplied(tx, space, import_id)
    _require_valid_head(tx, space, staged, head)
    lineage = imports.lineage_after(staged.manifest, head.handoff_id)
    imports.require_importable(tx, space, lineage)
    tx.run("UPDATE memory_import SET state = 'applied' WHERE number = ?", staged.number)
    suppression = _decrypt_suppression(tx, head)
    markers = arrival.ArrivalMarkers(
        actor.id,
        arrival.seal_keys(space, suppression.keys),
        suppression.markers,
        epoch=max(head.epoch, space.epoch + 1) if head.handoff_id else space.epoch,
        lineage=lineage,
        reopens=space.fence,
        mark=new_id("fgt"),
        keeps_copy=bool(space.fence) and not _overlaps_stored_records(tx, staged),
    )
    entry_id = apply_and_journal(tx, arrival.ARRIVAL, "imported", markers)
    imported = _copy_records(tx, space_of(tx, actor.id), staged, lines)
    tx.run("UPDATE memory_import SET imported = ? WHERE number = ?", imported, staged.number)
    tx.run("DELETE FROM memory_staged WHERE import = ?", staged.number)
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


def _overlaps_stored_records(db: Reader, staged: Staged) -> bool:
    sql = "SELECT 1 FROM memory_staged JOIN memory_record USING (marker) WHERE import = ? LIMIT 1"
    return bool(db.value(sql, staged.number))


def _decrypt_suppression(db: Reader, head: Head) -> Suppression:
    box = nacl.public.SealedBox(nacl.signing.SigningKey(db.keyring.instance.seed).to_curve25519_private_key())
    try:
        return decode_json(box.decrypt(unb64(head.suppression)), Suppression)
    except (ValueError, ApiError, nacl.exceptions.CryptoError):
        raise HEAD_MISMATCH("The head's suppression keys are not sealed to this server.") from None


def _copy_records(tx: Transaction, space: Space, staged: Staged, lines: list[int]) -> int:
    """Copy staged records into the muse's memory, skipping ids that it has already. Returns the number added.

    The work is done in SQL for speed, because it blocks the event loop.
    """
    first = space.span[0] + space.serial + 1
    columns = "marker, id, creation, revision, kind, status, state, time_ms, subject, thread, length, sealed"
    added = tx.run(  # CROSS JOIN fixes the loop order, or SQLite would scan the whole list for each staged row.
        f"""INSERT INTO memory_record (row, posting, {columns})
            SELECT ?2 + position, ?2 + position, {columns}
            FROM (SELECT key AS position, value AS line FROM json_each(?3)) CROSS JOIN memory_staged USING (line)
            WHERE import = ?1 ON CONFLICT (marker) DO NOTHING""",
        staged.number,
        first,
        json_list(lines),
    )
    new = """WITH new AS (SELECT memory_record.row, memory_staged.* FROM memory_staged JOIN memory_record USING (marker)
                          WHERE import = ?1 AND memory_record.row BETWEEN ?2 AND ?3)"""
    cited = "new, json_each(sources) JOIN memory_record AS source ON source.marker = unhex(value ->> 0)"
    bounds = (staged.number, first, space.span[1])
    for statement in (
        "INSERT INTO memory_revision SELECT row, revision, sealed FROM new WHERE replaced",
        "INSERT INTO memory_label SELECT unhex(value), row FROM new, json_each(labels) WHERE NOT replaced",
        "INSERT INTO memory_index_queue SELECT 0, row, tokens FROM new WHERE NOT replaced",
        f"INSERT INTO memory_citation SELECT source.row, new.row, max(NOT replaced) FROM {cited} GROUP BY 1, 2",
    ):
        tx.run(f"{new} {statement}", *bounds)
    space.charge(tx, tx.value(f"{new} SELECT coalesce(sum(length(sealed)), 0) FROM new", *bounds))
    space.serial += len(lines)
    space.records += added
    revisions = tx.rows("SELECT id, revision FROM memory_record WHERE row BETWEEN ? AND ?", *bounds[1:])
    event_log.append(tx, space, "imported", revisions)
    outdated = tx.column(
        f"""{new} SELECT new.row FROM {cited}
            WHERE NOT replaced AND (source.revision != value ->> 1 OR source.state != 'active')""",
        *bounds,
    )
    citations.invalidate(tx, space, citations.with_derivatives(tx, outdated, through_old_revisions=False))
    space.save_counters(tx)
    return added
