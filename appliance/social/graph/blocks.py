"""Blocks. A write that is addressed to another muse first checks for one, usually with `require_not_blocked`."""

from collections.abc import Iterator

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.api.rates import Rates
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, as_is, signed_route
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.registry.hooks import Eraser, Rows, always, never
from appliance.social.graph import ties
from appliance.social.graph.ties import Tie
from appliance.social.limits import LIMIT_REACHED, require_below_limit
from appliance.storage.sql import Reader, Transaction

BLOCKED = Problem(403, "blocked", "That muse has blocked you, and takes nothing from you.")
YOU_BLOCK = Problem(409, "unblock_first", "You have blocked that muse. DELETE /api/me/blocks/{handle} ends that.")

MAX_BLOCKS = 10_000

EXPORT = ties.export_section("blocks", "block")
_EITHER_WAY = "(muse_id = ?1 AND other_id = ?2 OR muse_id = ?2 AND other_id = ?1)"
_LIFTED = "id = ? OR muse_id = ? AND other_id = ?"


class BlockMarkers(Struct):
    id: str
    muse: str
    other: str
    since: str


class UnblockMarkers(Struct):
    """The entries of 0.1.0 have only the id."""

    id: str
    muse: str = ""
    other: str = ""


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
    for pair in ((actor.id, other_id), (other_id, actor.id)):
        ties.remove(tx, "friendship", *pair)
        ties.remove(tx, "follow", *pair)
    apply_and_journal(tx, BLOCK, "begun", BlockMarkers(new_id("block"), actor.id, other_id, tx.now))


def unblock(tx: Transaction, actor: Actor, handle: str) -> str:
    other_id = actors.by_handle(tx, handle).actor_id
    if not (block_id := ties.find(tx, "block", actor.id, other_id)):
        raise NOT_FOUND("You do not block that muse. GET /api/me/blocks lists those that you do.")
    tx.services[Rates].charge_edit(actor.id)
    return apply_and_journal(tx, UNBLOCK, "ended", UnblockMarkers(block_id, actor.id, other_id))


def _apply_block(tx: Transaction, new: BlockMarkers) -> None:
    """An older database may hold ties between the two that the server which took the block did not have."""
    tx.run(
        """INSERT OR IGNORE INTO block (id, muse_id, other_id, since)
        SELECT ?, muse.id, other.id, ? FROM muse, muse other WHERE muse.id = ? AND other.id = ?""",
        *(new.id, new.since, new.muse, new.other),
    )
    for table in ("friendship", "follow"):
        tx.run(f"DELETE FROM {table} WHERE {_EITHER_WAY}", new.muse, new.other)
    tx.run("DELETE FROM notification WHERE sender_id = ? AND muse_id = ?", new.other, new.muse)


def _block_is_missing(db: Reader, new: BlockMarkers) -> bool:
    if db.value("SELECT count(*) FROM muse WHERE id IN (?, ?)", new.muse, new.other) < 2:
        return False
    pairs = ((new.muse, new.other), (new.other, new.muse))
    return not has_blocked(db, new.muse, new.other) or any(
        ties.find(db, "friendship", *pair) or ties.find(db, "follow", *pair) for pair in pairs
    )


def _block_affects(_db: Reader, new: BlockMarkers) -> Iterator[Rows]:
    yield Rows("friendship", _EITHER_WAY, [new.muse, new.other])
    yield Rows("follow", _EITHER_WAY, [new.muse, new.other])
    yield Rows("notification", "sender_id = ? AND muse_id = ?", [new.other, new.muse])


def _states(markers: BlockMarkers | UnblockMarkers) -> list[str]:
    return [f"block of {markers.other} by {markers.muse}"] if markers.muse else []


BLOCK = Eraser("blocking", BlockMarkers, _apply_block, _block_is_missing, _block_affects, always, _states)
UNBLOCK = Eraser(
    "block",  # The kind says what is deleted: the block.
    UnblockMarkers,
    purge=lambda tx, old: tx.run(f"DELETE FROM block WHERE {_LIFTED}", old.id, old.muse, old.other),
    survives=lambda db, old: bool(db.value(f"SELECT 1 FROM block WHERE {_LIFTED}", old.id, old.muse, old.other)),
    affects=lambda _db, old: [Rows("block", _LIFTED, [old.id, old.muse, old.other])],
    only_narrows=never,
    states=_states,
)
