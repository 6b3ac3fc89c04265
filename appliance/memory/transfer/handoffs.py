"""The source's side of a handoff: start, cancel, and purge. heads.py has the step that commits it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.space import FENCED, ensure_space, space_of
from appliance.memory.transfer import fence
from appliance.memory.transfer.fence import Handoff
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import Problem, invalid
from appliance.protocol.keys import BadSignature, PublicKey
from appliance.protocol.signing import origin_of
from appliance.protocol.transfer import Target, completion_text
from appliance.storage.sql import Reader, Transaction

WRONG_STATE = Problem(409, "handoff_wrong_state", "The handoff cannot take that step; details.state is where it is.")
BAD_COMPLETION = Problem(400, "bad_completion", "The completion is not signed by the handoff's target.")

OWNER = RequiresMemory(master=True, allowed_when_unhosted=True, while_suspended=True)
_ERRORS = [WRONG_STATE, AUTHORITY_UNAVAILABLE]


class NewHandoff(Input):
    target: Target


class Purge(Input):
    completion: Annotated[str | None, Meta(description="From the destination, once a backup there has it.")] = None
    confirm: Annotated[str | None, Meta(description="Your handle, to purge without waiting for that.")] = None


class Moved(Ids):
    id: str
    entry_id: str


class HandoffStep(Handoff):
    receipt: BurnLine


@signed_route("POST", "/v1/me/memory/handoffs", OWNER, status=201, errors=[FENCED, AUTHORITY_UNAVAILABLE])
async def start_handoff(data: NewHandoff, signed: Signed) -> HandoffStep:
    """Fence your memory for a move to one target. Asking again for the same target resumes."""
    return await _reply_once_shipped(signed, await signed.write(start, data.target, answer=as_is))


@signed_route("GET", "/v1/me/memory/handoffs", OWNER)
async def list_handoffs(query: Paging, signed: Signed) -> Page[Handoff]:
    """Your handoffs away from here, newest first."""
    return await signed.read(handoffs_of, query)


@signed_route("DELETE", "/v1/me/memory/handoffs/{id}", OWNER, errors=_ERRORS)
async def cancel_handoff(id: str, signed: Signed) -> HandoffStep:
    """Lift the fence. That is possible only until a head has been signed."""
    return await _reply_once_shipped(signed, await signed.write(cancel, id, answer=as_is))


@signed_route("POST", "/v1/me/memory/handoffs/{id}/purge", OWNER, errors=[*_ERRORS, BAD_COMPLETION], uses_reserve=True)
async def purge_handoff(id: str, data: Purge, signed: Signed) -> HandoffStep:
    """Delete this server's copy of a memory that has moved. The fence stays."""
    return await _reply_once_shipped(signed, await signed.write(purge, id, data, answer=as_is))


async def _reply_once_shipped(signed: Signed, moved: Moved) -> HandoffStep:
    """Wait until the authority holds the step's deletion-journal entry, then answer with its burn-log line."""
    receipt = await signed.journal.required_receipt(moved.entry_id)
    handoff = await signed.read(lambda db, actor: fence.require(db, space_of(db, actor.id), moved.id))
    return HandoffStep(**msgspec.structs.asdict(handoff), receipt=receipt)


def checked_origin(text: str, field: str) -> str:
    try:
        return origin_of(text)
    except ValueError as error:
        raise invalid(field, str(error)) from None


def checked_target(target: Target) -> Target:
    key = actors.public_key_field(target.instance_key, "target.instance_key")
    return Target(checked_origin(target.origin, "target.origin"), key.text, target.actor_id)


def start(tx: Transaction, actor: Actor, target: Target) -> Moved:
    space, target = ensure_space(tx, actor.id), checked_target(target)
    if target.instance_key == tx.keyring.instance.public.text:
        raise invalid("target.instance_key", "is this server's own; an import here needs no handoff")
    if space.fence and (current := fence.require(tx, space, space.fence)).target == target:
        return Moved(current.id, fence.set_state(tx, space, current, current.state))
    space.require_open()
    handoff = Handoff(new_id("hand"), "fenced", space.epoch + 1, target)
    return Moved(handoff.id, fence.set_state(tx, space, handoff, "fenced"))


def handoffs_of(db: Reader, actor: Actor, paging: Paging) -> Page[Handoff]:
    space = space_of(db, actor.id)
    sql = "SELECT epoch, id FROM memory_handoff WHERE space = ? AND epoch < ? ORDER BY epoch DESC LIMIT ?"
    rows = db.rows(sql, space.number, paging.before, paging.limit + 1)
    return paging.page(rows, lambda row: row[0], lambda row: fence.require(db, space, row[1]))


def cancel(tx: Transaction, actor: Actor, handoff_id: str) -> Moved:
    space = space_of(tx, actor.id)
    handoff = fence.require(tx, space, handoff_id)
    if handoff.state not in ("fenced", "cancelled"):
        message = f"{handoff.target.origin} may be writing already, so this fence never reopens. Finish the handoff."
        raise WRONG_STATE(message, state=handoff.state)
    return Moved(handoff.id, fence.set_state(tx, space, handoff, "cancelled"))


def purge(tx: Transaction, actor: Actor, handoff_id: str, data: Purge) -> Moved:
    space = space_of(tx, actor.id)
    handoff = fence.require(tx, space, handoff_id)
    if handoff.state not in ("committed", "purged"):
        raise WRONG_STATE("No head has been signed, so this is the only copy. It stays.", state=handoff.state)
    if data.completion:
        try:
            PublicKey.parse(handoff.target.instance_key).verify(
                completion_text(handoff.id, handoff.target), data.completion
            )
        except BadSignature:
            raise BAD_COMPLETION() from None
    elif (data.confirm or "").lower() != actors.by_id(tx, actor.id).handle:
        raise invalid("confirm", "must be your handle, unless you give the destination's completion")
    return Moved(handoff.id, fence.set_state(tx, space, handoff, "purged"))
