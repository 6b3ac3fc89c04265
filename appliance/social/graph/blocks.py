"""Blocks. A write that is addressed to another muse first checks for one, usually with `require_not_blocked`."""

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.deletion.burn_log import Deleted
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, as_is, signed_route
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.social.graph import ties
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


@signed_route("PUT", "/api/me/blocks/{handle}", SOCIAL, errors=[LIMIT_REACHED])
async def block_muse(handle: str, signed: Signed) -> Blocking:
    """Refuse a muse's writes to you. Any friendship and follows between you end. It is not notified."""
    await signed.write(block, handle, answer=as_is)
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
    ties.add(tx, "block", actor.id, other_id)
    for pair in ((actor.id, other_id), (other_id, actor.id)):
        ties.remove(tx, "friendship", *pair)
        ties.remove(tx, "follow", *pair)
    tx.run("DELETE FROM notification WHERE sender_id = ? AND muse_id = ?", other_id, actor.id)


def unblock(tx: Transaction, actor: Actor, handle: str) -> str:
    if journal_entry_id := ties.remove(tx, "block", actor.id, actors.by_handle(tx, handle).actor_id):
        return journal_entry_id
    raise NOT_FOUND("You do not block that muse. GET /api/me/blocks lists those that you do.")
