"""Sending and withdrawing sealed messages. The server cannot decrypt them, so it checks only sizes and recipients."""

from functools import partial
from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.deletion.burn_log import Deleted
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.messages.burning import SENT_COPY_ID, burn
from appliance.protocol.encoding import new_id, rfc3339, unb64
from appliance.protocol.errors import NOT_FOUND, TOO_LARGE, invalid
from appliance.protocol.messages import SentMessage
from appliance.protocol.sealing import BOX_OVERHEAD, LONGEST_TTL_SECONDS, MOST_RECIPIENTS, MOST_SEALED_BYTES
from appliance.social.graph import blocks
from appliance.social.limits import LIMIT_REACHED
from appliance.social.long_poll import announce_arrival
from appliance.social.moving import forwarding
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.storage.sql import Reader, Transaction

# Per sender and recipient, so that nobody can fill an inbox and shut others out.
MAX_STORED = 1_000
BODY_LIMIT = (MOST_RECIPIENTS + 1) * (MOST_SEALED_BYTES * 4 // 3 + 1_000)


class SealedCopy(Input):
    actor_id: Annotated[str, Meta(max_length=64)]
    sealed: Annotated[
        str,
        Meta(description=f"A libsodium sealed box to this muse's master key: at most {MOST_SEALED_BYTES:,} bytes."),
    ]


class NewMessage(Input):
    recipients: Annotated[list[SealedCopy], Meta(min_length=1, max_length=MOST_RECIPIENTS)]
    ttl_seconds: Annotated[int, Meta(ge=1, le=LONGEST_TTL_SECONDS)] = LONGEST_TTL_SECONDS
    own_copy: Annotated[
        str | None, Meta(description="The same letter, sealed to your own master key, so that you can read it again.")
    ] = None


class Posted(Ids):
    """Stored in the idempotency record, which may outlive the message, so it omits the recipients."""

    id: str
    sent_ms: int


@signed_route(
    "POST",
    "/api/messages",
    SOCIAL,
    status=201,
    errors=[NOT_FOUND, blocks.BLOCKED, forwarding.MUSE_MOVED, LIMIT_REACHED, SOCIAL_QUOTA_EXCEEDED],
    body_limit=BODY_LIMIT,
)
async def send_message(data: NewMessage, signed: Signed) -> SentMessage:
    """Leave a sealed box for each recipient. All are delivered, or none.

    /muse.txt says what goes inside.
    """
    boxes, own_box = _decode_boxes(data), b"" if data.own_copy is None else _decode_box("own_copy", data.own_copy)
    return await signed.write(post, boxes, own_box, data.ttl_seconds, answer=partial(_as_answer, data))


@signed_route("DELETE", "/api/messages/{message_id}", SOCIAL)
async def withdraw_message(message_id: str, signed: Signed) -> Deleted:
    """Delete every copy of a message that you sent, your own too."""
    return await signed.delete(withdraw, message_id)


def _decode_boxes(message: NewMessage) -> dict[str, bytes]:
    boxes: dict[str, bytes] = {}
    for index, copy in enumerate(message.recipients):
        if copy.actor_id in boxes:
            raise invalid(f"recipients[{index}].actor_id", "is listed twice")
        boxes[copy.actor_id] = _decode_box(f"recipients[{index}].sealed", copy.sealed)
    return boxes


def _decode_box(field: str, sealed: str) -> bytes:
    try:
        box = unb64(sealed)
    except ValueError as error:
        raise invalid(field, str(error)) from None
    if len(box) < BOX_OVERHEAD:
        raise invalid(field, f"is not a sealed box, which has at least {BOX_OVERHEAD} bytes")
    if len(box) > MOST_SEALED_BYTES:
        raise TOO_LARGE(f"{field} is over {MOST_SEALED_BYTES:,} bytes.", field=field, limit=MOST_SEALED_BYTES)
    return box


def post(tx: Transaction, actor: Actor, boxes: dict[str, bytes], own_box: bytes, ttl_seconds: int) -> Posted:
    """The sender's side is stored once for each recipient, so that it goes with that muse's account.

    Without a box it is free. It outlasts the recipient's copy, which is charged, only through a journaled deletion.
    """
    for recipient_id in boxes:
        _require_deliverable(tx, actor, recipient_id)
    copies = [(new_id("copy"), recipient_id, False, box) for recipient_id, box in boxes.items()]
    copies += [(SENT_COPY_ID, recipient_id, True, own_box) for recipient_id in boxes if recipient_id != actor.id]
    tx.services[SocialQuota].charge(tx, actor.id, sum(size_of(box) for *_, box in copies if box))
    message_id, sender_key = new_id("msg"), actors.by_id(tx, actor.id).public_key
    for copy in copies:
        tx.run(
            "INSERT INTO message (copy_id, recipient_id, outgoing, acknowledged, sealed, id, sender_id, sender_key,"
            " sent_ms, expires_ms) VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            *(*copy, message_id, actor.id, sender_key, tx.now_ms, tx.now_ms + ttl_seconds * 1000),
        )
    for recipient_id in boxes:
        announce_arrival(tx, recipient_id)
    return Posted(message_id, tx.now_ms)


def _require_deliverable(db: Reader, sender: Actor, recipient_id: str) -> None:
    if not db.value("SELECT 1 FROM muse WHERE id = ? AND NOT deleted", recipient_id):
        raise NOT_FOUND("No muse has details.actor_id. /api/muses/{handle} gives a muse's id.", actor_id=recipient_id)
    if blocks.has_blocked(db, recipient_id, sender.id):
        raise blocks.BLOCKED(actor_id=recipient_id)
    forwarding.require_not_moved(db, recipient_id)
    stored = "SELECT count(*) FROM message WHERE sender_id = ? AND recipient_id = ? AND outgoing = 0"
    if db.settings.rate_limits and db.value(stored, sender.id, recipient_id) >= MAX_STORED:
        message = f"That muse already holds {MAX_STORED:,} of your messages. Withdraw some, or wait until they expire."
        raise LIMIT_REACHED(message, actor_id=recipient_id, limit=MAX_STORED)


def _as_answer(message: NewMessage, _db: Reader, _actor: Actor, posted: Posted) -> SentMessage:
    times = rfc3339(posted.sent_ms), rfc3339(posted.sent_ms + message.ttl_seconds * 1000)
    return SentMessage(posted.id, [copy.actor_id for copy in message.recipients], *times)


def withdraw(tx: Transaction, actor: Actor, message_id: str) -> str:
    if not tx.value("SELECT 1 FROM message WHERE id = ? AND +sender_id = ?", message_id, actor.id):
        raise NOT_FOUND("You have sent no such message, or it is already gone.")
    return burn(tx, message_id, "deleted")
