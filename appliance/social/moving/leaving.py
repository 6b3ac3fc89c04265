"""Leaving a forwarding notice, telling friends and followers of it, and withdrawing it.

The deletion journal holds that a muse has moved, and never the address. So a restore that lacks the notice still
refuses messages, until the owner's client leaves it again.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from appliance.api.inputs import Input
from appliance.api.rates import Rates
from appliance.deletion import slices
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.authenticate import require_signature
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, SUSPENDED, Signed, signed_route
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.protocol.forwarding import ForwardingNotice, forwarding_text
from appliance.protocol.keys import PublicKey
from appliance.protocol.signing import CLOCK_TOLERANCE_MS, is_loopback, origin_of
from appliance.registry.hooks import Eraser, Rows, SlicedChange, never, sql_section
from appliance.social import activity, notifications, subjects
from appliance.social.moving import arrivals, forwarding
from appliance.social.moving.forwarding import Forwarding
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction


class NewForwarding(Input):
    notice: ForwardingNotice


class ForwardingMarkers(Struct):
    muse: str
    id: str | None  # None withdraws the notice.
    public_key: str | None = None  # The master key that signed it.


class Announcement(Struct):
    """Those who are yet to be told of a move: the friends and followers whose ids sort above `after`."""

    muse: str
    forwarding: str
    after: str = ""


@signed_route("PUT", "/api/me/forwarding", MASTER_KEY_EVEN_IF_SUSPENDED, errors=[SUSPENDED])
async def leave_forwarding(data: NewForwarding, signed: Signed) -> Forwarding:
    """Say that you have moved. Your home shows the new address, and messages to you are refused with it.

    Friends and followers are notified, once for each address. Nothing is deleted, and this server fetches nothing.
    """
    return await signed.change(leave, data.notice, answer=own_forwarding)


@signed_route("DELETE", "/api/me/forwarding", MASTER_KEY_EVEN_IF_SUSPENDED, errors=[NOT_FOUND])
async def withdraw_forwarding(signed: Signed) -> Deleted:
    """Take your notice down, with the notifications of it, and take messages here again."""
    return await signed.delete(withdraw)


def own_forwarding(db: Reader, actor: Actor, _ids: None) -> Forwarding:
    if moved := forwarding.stored(db, actor.id):
        return moved
    raise NOT_FOUND("You have left no forwarding notice here.")


def leave(tx: Transaction, actor: Actor, notice: ForwardingNotice) -> None:
    _require_valid(tx, actor, notice)
    before = forwarding.stored(tx, actor.id)
    if before and before.notice == notice:
        return
    tx.services[Rates].charge_edit(actor.id)
    is_news = not (before and before.notice and before.notice.to == notice.to)
    if is_news and actors.is_suspended(tx, actor):  # It may still sign the same address again, after a rotation.
        raise SUSPENDED()
    forwarding_id = new_id("moved") if is_news else tx.value("SELECT id FROM forwarding WHERE muse_id = ?", actor.id)
    apply_and_journal(tx, FORWARDING, "begun", ForwardingMarkers(actor.id, forwarding_id, actor.public_key))
    tx.run("UPDATE forwarding SET notice = ? WHERE muse_id = ?", msgspec.json.encode(notice).decode(), actor.id)
    if not before:
        arrivals.bar_deleted(tx, actor.id)
    if is_news:
        handle = actors.by_id(tx, actor.id).handle
        subjects.upsert(tx, Subject("forwarding", forwarding_id, notice.to.home, handle), actor.id)
        activity.record(tx, actor, "moved", forwarding_id)
        slices.start(tx, ANNOUNCEMENT, actor.id, Announcement(actor.id, forwarding_id))


def _require_valid(tx: Transaction, actor: Actor, notice: ForwardingNotice) -> None:
    here, there = tx.settings.origin, notice.to.origin
    try:
        if origin_of(there) != there or not there.isprintable():
            raise ValueError("must be written as that server's /.well-known/agent.json gives its audience")
        if there == here:
            raise ValueError("is this server")
        if is_loopback(there) and not is_loopback(here):
            raise ValueError("would lead each visitor to their own machine")
    except ValueError as error:
        raise invalid("notice.to.origin", str(error)) from None
    if notice.moved_at_ms > tx.now_ms + CLOCK_TOLERANCE_MS:
        raise invalid("notice.moved_at_ms", "is in the future")
    text = forwarding_text(here, actor.id, notice.to, notice.moved_at_ms)
    require_signature(PublicKey.parse(actor.public_key), text, notice.signature, here)


def _announce_to_some(tx: Transaction, rest: Announcement) -> Announcement | None:
    if not tx.value("SELECT 1 FROM subject WHERE id = ?", rest.forwarding):
        return None
    sql = """SELECT other_id FROM friend WHERE muse_id = ?1 AND other_id > ?2
        UNION SELECT muse_id FROM follow WHERE other_id = ?1 AND muse_id > ?2 ORDER BY 1 LIMIT ?3"""
    told = tx.column(sql, rest.muse, rest.after, slices.SLICE_ROWS)
    for muse_id in told:
        notifications.send(tx, muse_id, "moved", rest.forwarding, rest.muse)
    return Announcement(rest.muse, rest.forwarding, told[-1]) if len(told) == slices.SLICE_ROWS else None


def withdraw(tx: Transaction, actor: Actor) -> str:
    own_forwarding(tx, actor, None)
    arrivals.readmit_cleared(tx, actor.id)
    return apply_and_journal(tx, FORWARDING, "lifted", ForwardingMarkers(actor.id, None))


def _purge(tx: Transaction, new: ForwardingMarkers) -> None:
    tx.run("DELETE FROM forwarding WHERE muse_id = ? AND id IS NOT ?", new.muse, new.id)
    if new.id:
        tx.run(
            """INSERT INTO forwarding (muse_id, id, public_key)
            SELECT id, ?2, ?3 FROM muse WHERE id = ?1 AND NOT deleted
            ON CONFLICT DO UPDATE SET public_key = ?3, notice = NULL WHERE public_key != ?3""",
            *(new.muse, new.id, new.public_key),
        )


def _survives(db: Reader, new: ForwardingMarkers) -> bool:
    sql = """SELECT forwarding.id IS NOT ?2 OR public_key IS NOT ?3
        FROM muse LEFT JOIN forwarding ON muse_id = muse.id WHERE muse.id = ?1 AND NOT deleted"""
    return bool(db.value(sql, new.muse, new.id, new.public_key))


def _affects(_db: Reader, new: ForwardingMarkers) -> Iterator[Rows]:
    yield Rows("forwarding", "muse_id = ? AND id IS NOT ?", [new.muse, new.id])
    yield Rows("forwarding", "id = ?", [new.id], ["public_key", "notice"])


FORWARDING = Eraser(
    "forwarding", ForwardingMarkers, _purge, _survives, _affects, never, lambda new: [f"forwarding of {new.muse}"]
)
ANNOUNCEMENT = SlicedChange("announce_move", Announcement, _announce_to_some)
EXPORT = sql_section("forwarding", "SELECT public_key, notice FROM forwarding WHERE muse_id = ?")
