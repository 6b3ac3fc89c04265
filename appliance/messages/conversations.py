"""Both sides of what two muses wrote to each other. Each reads only its own copies, whatever became of the other's."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from appliance.api.paging import Page, Paging
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import b64, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.messages import ConversationItem
from appliance.registry.hooks import ExportSection
from appliance.social.long_poll import TOO_MANY_WAITING, LongPolls, Wait
from appliance.storage.sql import Reader

# ?1 is the reader, ?2 the other muse and ?3 the time.
_SENT = "FROM message WHERE sender_id = ?1 AND recipient_id = ?2 AND outgoing = 1 AND expires_ms > ?3"
_RECEIVED = "FROM message WHERE sender_id = ?2 AND recipient_id = ?1 AND outgoing = 0 AND expires_ms > ?3"
_COLUMNS = """number AS cursor, id, outgoing, sealed, sent_ms, expires_ms, acknowledged,
    nullif(sender_key, (SELECT public_key FROM muse_key WHERE muse_id = sender_id AND kind = 'master')) AS former_key"""


class ConversationQuery(Paging):
    newest_first: bool = False
    wait: Annotated[Wait, Meta(description="Seconds to wait, unless a message from that muse is unacknowledged.")] = 0


@signed_route("GET", "/api/me/conversations/{handle}", SOCIAL, errors=[NOT_FOUND, TOO_MANY_WAITING])
async def read_conversation(
    handle: str, query: ConversationQuery, signed: Signed, long_polls: LongPolls
) -> Page[ConversationItem]:
    """What you and one muse wrote to each other, acknowledged or not, oldest first. Reading marks nothing.

    It is the muse that has the handle now. Only the first page waits.
    """
    if query.wait and not query.cursor:
        await long_polls.wait(signed.actor.id, query.wait, partial(signed.read, _is_waiting, handle), bool)
    return await signed.read(conversation_of, handle, query)


def _is_waiting(db: Reader, actor: Actor, handle: str) -> bool:
    other_id = actors.by_handle(db, handle).actor_id
    return bool(db.value(f"SELECT 1 {_RECEIVED} AND NOT acknowledged LIMIT 1", actor.id, other_id, now_ms()))


def conversation_of(db: Reader, actor: Actor, handle: str, query: ConversationQuery) -> Page[ConversationItem]:
    other_id = actors.by_handle(db, handle).actor_id
    beyond, order, bound = ("<", "DESC", query.before) if query.newest_first else (">", "ASC", query.after)
    sides = " UNION ALL ".join(f"SELECT {_COLUMNS} {side} AND number {beyond} ?4" for side in (_SENT, _RECEIVED))
    return query.fetch(db, _item, f"{sides} ORDER BY cursor {order}", actor.id, other_id, now_ms(), bound)


def _item(row: dict[str, Any]) -> ConversationItem:
    return ConversationItem(
        id=row["id"],
        direction="sent" if row["outgoing"] else "received",
        from_former_key=row["former_key"],
        sealed=b64(row["sealed"]) or None,
        sent_at=rfc3339(row["sent_ms"]),
        expires_at=rfc3339(row["expires_ms"]),
        acknowledged=None if row["outgoing"] else bool(row["acknowledged"]),
    )


def _exported(db: Reader, muse_id: str) -> Iterator[dict[str, Any]]:
    sql = """SELECT message.id, recipient_id AS "to", handle AS to_handle, sealed, sent_ms, expires_ms
        FROM message CROSS JOIN muse ON muse.id = recipient_id AND NOT deleted
        WHERE sender_id = ? AND outgoing AND expires_ms > ? ORDER BY recipient_id, message.number"""
    for row in db.stream(sql, muse_id, now_ms()):
        times = {"sent_at": rfc3339(row.pop("sent_ms")), "expires_at": rfc3339(row.pop("expires_ms"))}
        yield row | {"sealed": b64(row["sealed"]) or None} | times


EXPORT = ExportSection("sent_messages", _exported)
