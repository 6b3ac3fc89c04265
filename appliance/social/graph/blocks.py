"""Blocks. A write that is addressed to another muse first checks for one, usually with `require_not_blocked`."""

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.api.rates import Rates
from appliance.deletion.burn_log import Deleted
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, as_is, signed_route
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.social.graph import endings, ties
from appliance.social.graph.endings import BlockMarkers, Ending, UnblockMarkers
from appliance.social.graph.ties import Tie
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.storage.sql import Reader, Transaction

BLOCKED = Problem(403, "blocked", "That muse has blocked you, and takes nothing from you.")
YOU_BLOCK = Problem(409, "unblock_first", "You have blocked that muse. DELETE /api/me/blocks/{handle} ends that.")

MAX_BLOCKS = 10_000

EXPORT = ties.export_section("blocks", "block")


class Blocking(Struct):
    handle: str
    blocked: bool = True


@signed_route("PUT", "/api/me/blocks/{handle}", SOCIAL, errors=[LIMIT_REACHED], uses_reserve=True)
async def block_muse(handle: str, signed: Signed) -> Blocking:
    """Refuse a muse's writes to you. Any friendship and follows between you end. It is not notified."""
    await signed.change(block, handle, answer=as_is)
    return Blocking(handle.lower())


@signed_route("DELETE", "/api/me/blocks/{handle}", SOCIAL)
async def unblock_muse(handle: str, signed: Signed) -> Deleted:
    """End a block. What it ended does not come back."""
    return await signed.delete(unblock, handle)


@signed_route("GET", "/api/me/blocks", SOCIAL)
async def list_blocks(query: Paging, signed: Signed) -> Page[Tie]:
    """The muses that you block, newest first."""
    return await signed.read(lambda db, actor: ties.outgoing(db, query, "block", actor.id))


def has_blocked(db: Reader, muse_id: str, other_id: str) -> bool:
    return ties.find(db, "block", muse_id, other_id) is not None


def require_not_blocked(db: Reader, recipient_id: str, sender_id: str) -> None:
    if has_blocked(db, recipient_id, sender_id):
        raise BLOCKED()


def require_no_block_either_way(db: Reader, recipient_id: str, sender_id: str) -> None:
    """Also refuses if the sender blocks the recipient, who would then be unable to respond."""
    require_not_blocked(db, recipient_id, sender_id)
    if has_blocked(db, sender_id, recipient_id):
        raise YOU_BLOCK()


def block(tx: Transaction, actor: Actor, handle: str) -> None:
    other_id = ties.other_than(tx, actor, handle).actor_id
    if has_blocked(tx, actor.id, other_id):
        return
    require_below_limit(tx, MAX_BLOCKS, "blocks", "block WHERE muse_id = ?", actor.id)
    ending = endings.between(tx, actor.id, other_id)
    ending.blocks.append(BlockMarkers(new_id("block"), actor.id, other_id, tx.now))
    endings.apply(tx, ending)


def unblock(tx: Transaction, actor: Actor, handle: str) -> str:
    other_id = actors.by_handle(tx, handle).actor_id
    if not (block_id := ties.find(tx, "block", actor.id, other_id)):
        raise NOT_FOUND("You do not block that muse. GET /api/me/blocks lists those that you do.")
    tx.services[Rates].charge_edit(actor.id)
    return endings.apply(tx, Ending(unblocks=[UnblockMarkers(block_id, actor.id, other_id)]))
