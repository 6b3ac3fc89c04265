"""The two routes by which a muse's master key ends a quarantine: reclaiming the memory, or discarding it."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.config.datadir import DataDir
from appliance.deletion.erasers import apply_and_journal
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.forgetting import purging
from appliance.memory.forgetting import routes as forget_routes
from appliance.memory.quarantine import state as quarantine
from appliance.memory.space import Space, space_of
from appliance.protocol.burns import BurnLine
from appliance.protocol.errors import Problem, invalid
from appliance.storage import outbox
from appliance.storage.sql import Reader, Transaction

NOT_QUARANTINED = Problem(409, "memory_not_quarantined", "Your memory is not quarantined; there is nothing to decide.")

OWNER = RequiresMemory(master=True, while_suspended=True, allowed_when_unhosted=True, allowed_when_quarantined=True)
_ERRORS = [NOT_QUARANTINED, AUTHORITY_UNAVAILABLE]


class QuarantineDecision(Input):
    unknown_after: Annotated[str, Meta(description="The quarantine's date, exactly as the brief or the 409 gave it.")]


class Decided(Ids):
    records: int
    fenced: bool
    entry_id: str


class QuarantineEnded(Struct):
    records: Annotated[int, Meta(description="How many were in quarantine.")]
    fenced: Annotated[bool, Meta(description="Whether a handoff from before the date still closes it to writes.")]
    receipt: BurnLine


class MemoryDiscarded(QuarantineEnded):
    scrubbed: Annotated[bool, Meta(description="Whether the bytes have left the live files. If not, they soon will.")]


@signed_route("POST", "/v1/me/memory/reclaim", OWNER, errors=_ERRORS, uses_reserve=True)
async def reclaim_memory(data: QuarantineDecision, signed: Signed) -> QuarantineEnded:
    """Open quarantined memory as it was on its date, with whatever you have forgotten or corrected since.

    This is the owner's decision. A program must not make it by itself in answer to a 409.
    """
    decided = await signed.write(reclaim, data.unknown_after, answer=as_is)
    return QuarantineEnded(decided.records, decided.fenced, await signed.journal.required_receipt(decided.entry_id))


@signed_route("POST", "/v1/me/memory/discard", OWNER, errors=_ERRORS, uses_reserve=True)
async def discard_memory(data: QuarantineDecision, signed: Signed, folder: DataDir) -> MemoryDiscarded:
    """Delete every quarantined record, and go on with an empty memory. After a 200, no restore brings them back."""
    decided = await signed.write(discard, data.unknown_after, answer=as_is)
    scrubbed, receipt = await asyncio.gather(
        forget_routes.scrub(signed, folder, outbox.last_position(signed.db.reader)),
        signed.journal.required_receipt(decided.entry_id),
    )
    return MemoryDiscarded(decided.records, decided.fenced, receipt, scrubbed)


def _quarantined_space(db: Reader, actor: Actor, unknown_after: str) -> Space:
    """The muse's quarantined memory, provided that the request shows that its owner has been told the date."""
    space = space_of(db, actor.id)
    if not space.quarantined_since:
        raise NOT_QUARANTINED()
    if unknown_after != space.quarantined_since:
        raise invalid("unknown_after", "must repeat this quarantine's date, exactly as GET /v1/me/brief gives it")
    return space


def reclaim(tx: Transaction, actor: Actor, unknown_after: str) -> Decided:
    space = _quarantined_space(tx, actor, unknown_after)
    markers = quarantine.ReclaimMarkers(actor.id, unknown_after)
    return Decided(space.records, bool(space.fence), apply_and_journal(tx, quarantine.RECLAIM, "reclaimed", markers))


def discard(tx: Transaction, actor: Actor, unknown_after: str) -> Decided:
    space = _quarantined_space(tx, actor, unknown_after)
    markers = quarantine.DiscardMarkers(actor.id, unknown_after, purging.last_row(tx, space))
    return Decided(space.records, bool(space.fence), apply_and_journal(tx, quarantine.DISCARD, "discarded", markers))
