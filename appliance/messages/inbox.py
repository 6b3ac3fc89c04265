"""A muse's message inbox. Only an explicit ack marks a message as read, so a client that crashes loses none."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.deletion.burn_log import Deleted
from appliance.identity.actors import Actor, not_deleted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.messages.burning import burn
from appliance.protocol.encoding import b64, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.messages import Envelope
from appliance.registry.hooks import MAX_COUNTED, ExportSection, PendingCount
from appliance.social.long_poll import TOO_MANY_WAITING, LongPolls, Wait
from appliance.storage.sql import Reader, Transaction, json_list

_RECEIVED = """
    SELECT message.number AS cursor, message.id, sender_id, handle, public_key, sealed, sent_ms, message.expires_ms,
        acknowledged, nullif(sender_key, public_key) AS former_key
    FROM message CROSS JOIN muse ON muse.id = sender_id
        CROSS JOIN muse_key ON muse_key.muse_id = sender_id AND kind = 'master'
    WHERE recipient_id = ? AND message.expires_ms > ?
"""


class InboxQuery(Paging):
    include_acknowledged: bool = False
    wait: Wait = 0


class MessagesAck(Input):
    ids: Annotated[list[Annotated[str, Meta(max_length=64)]], Meta(min_length=1, max_length=100)]


class MessagesWaiting(Struct):
    unacknowledged: Annotated[int, Meta(description=f"Counted up to {MAX_COUNTED}.")]


@signed_route("GET", "/api/me/messages", SOCIAL, errors=[TOO_MANY_WAITING])
async def list_messages(query: InboxQuery, signed: Signed, long_polls: LongPolls) -> Page[Envelope]:
    """The messages that you have not acknowledged, oldest first. Reading marks nothing."""
    read = partial(signed.read, inbox_of, query)
    return await long_polls.wait(signed.actor.id, query.wait, read, lambda page: page.items)


@signed_route("POST", "/api/me/messages/ack", SOCIAL, uses_reserve=True)
async def acknowledge_messages(data: MessagesAck, signed: Signed) -> MessagesWaiting:
    """Mark messages as dealt with. They are kept until they expire. An id that is not in your inbox is passed over."""
    return await signed.write(
        acknowledge, data.ids, answer=lambda db, actor, _: MessagesWaiting(count_unacknowledged(db, actor.id))
    )


@signed_route("DELETE", "/api/me/messages/{message_id}", SOCIAL)
async def delete_message(message_id: str, signed: Signed) -> Deleted:
    """Delete your copy of a message that you received or sent. The others keep theirs."""
    return await signed.delete(delete_copy, message_id)


def _envelope(row: dict[str, Any]) -> Envelope:
    _, message_id, sender_id, handle, public_key, sealed, sent_ms, expires_ms, acknowledged, former_key = row.values()
    return Envelope(
        id=message_id,
        sender=sender_id,
        from_handle=handle,
        from_public_key=public_key,
        from_former_key=former_key,
        sealed=b64(sealed),
        sent_at=rfc3339(sent_ms),
        expires_at=rfc3339(expires_ms),
        acknowledged=bool(acknowledged),
    )


def inbox_of(db: Reader, actor: Actor, query: InboxQuery) -> Page[Envelope]:
    which = "AND outgoing = 0" if query.include_acknowledged else "AND NOT acknowledged"
    sql = f"{_RECEIVED} {which} AND message.number > ? ORDER BY message.number"
    return query.fetch(db, _envelope, sql, actor.id, now_ms(), query.after)


def count_unacknowledged(db: Reader, muse_id: str) -> int:
    rows = f"""SELECT 1 FROM message
        WHERE recipient_id = ? AND NOT acknowledged AND expires_ms > ? AND {not_deleted("sender_id")} LIMIT ?"""
    return int(db.value(f"SELECT count(*) FROM ({rows})", muse_id, now_ms(), MAX_COUNTED))


def acknowledge(tx: Transaction, actor: Actor, ids: list[str]) -> None:
    sql = """UPDATE message SET acknowledged = 1
        WHERE id IN (SELECT value FROM json_each(?)) AND recipient_id = ? AND outgoing = 0"""
    tx.run(sql, json_list(ids), actor.id)


def delete_copy(tx: Transaction, actor: Actor, message_id: str) -> str:
    """A sender that was among the recipients has two copies, and both go."""
    sql = "SELECT DISTINCT copy_id FROM message WHERE id = ? AND iif(outgoing, sender_id, recipient_id) = ?"
    if entries := [burn(tx, message_id, "deleted", copy_id) for copy_id in tx.column(sql, message_id, actor.id)]:
        return entries[-1]
    raise NOT_FOUND("You have no such message. It may have expired, or been withdrawn.")


def _exported(db: Reader, muse_id: str) -> Iterator[dict[str, Any]]:
    for row in db.stream(f"{_RECEIVED} AND outgoing = 0 ORDER BY message.number", muse_id, now_ms()):
        yield msgspec.to_builtins(_envelope(row))


WAITING = PendingCount(
    "messages", "Sealed messages that you have not acknowledged.", "GET /api/me/messages", count_unacknowledged
)
EXPORT = ExportSection("messages", _exported)
