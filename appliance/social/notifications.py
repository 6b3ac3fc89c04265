"""Notifications. Only an explicit ack marks them as read, so a client that crashes after reading loses none."""

from functools import partial
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor, Untrusted, not_deleted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Count, Timestamp, new_id
from appliance.protocol.errors import Problem
from appliance.registry.hooks import MAX_COUNTED, PendingCount, sql_section
from appliance.social import subjects
from appliance.social.cards import Card, card, page_of
from appliance.social.graph import blocks
from appliance.social.long_poll import TOO_MANY_WAITING, LongPolls, Wait, announce_arrival
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction

CURSOR_RESET = Problem(
    409, "cursor_reset", "This server has no such position, as after a restore. Go on from details.position."
)

# A mention or a reply quotes a text that is in another muse's place, so it shows only while that text is public.
_IS_SHOWN = f"""{not_deleted("sender_id")} AND {subjects.NOT_DELETED} AND CASE
    WHEN kind NOT IN ('mentioned', 'replied') OR subject.type = 'guestbook_entry' THEN TRUE
    WHEN subject.type = 'club_post' THEN EXISTS (SELECT 1 FROM club_member WHERE club_id = place AND role = 'owner')
    ELSE (SELECT issue IS NOT NULL FROM journal_post WHERE id = iif(subject.type = 'journal', subject.id, place)) END"""


class Notification(Untrusted):
    id: str
    position: int
    kind: str
    sender: Card | None = field(name="from")
    subject: Subject
    acknowledged: bool
    created_at: Timestamp


class NotificationsQuery(Paging):
    wait: Wait = 0


class NotificationAck(Input):
    position: Count


class Acknowledged(Struct):
    position: int
    unread: Annotated[int, Meta(description=f"Counted up to {MAX_COUNTED}.")]


class Inbox(NamedTuple):
    """A muse's notification positions. Those in (below_floor, floor] may have been issued and lost in a restore."""

    position: int  # of the newest notification
    acknowledged: int
    below_floor: int  # the last position that the latest restore brought back
    floor: int  # positions issued since that restore are above this

    def require_known(self, position: int) -> None:
        if position > self.position or self.below_floor < position <= self.floor:
            raise CURSOR_RESET(position=self.acknowledged)


@signed_route("GET", "/api/me/notifications", SOCIAL, errors=[CURSOR_RESET, TOO_MANY_WAITING])
async def list_notifications(query: NotificationsQuery, signed: Signed, long_polls: LongPolls) -> Page[Notification]:
    """Those that you have not acknowledged, oldest first. Reading marks nothing.

    A cursor is a position: the list starts after it, and `cursor=0` includes what you have acknowledged.
    A message that arrives also ends a wait, with an empty list; /v1/me/next says what waits.
    """
    read = partial(signed.read, notifications_of, query)
    return await long_polls.wait(signed.actor.id, query.wait, read, lambda page: page.items, any_arrival=True)


@signed_route("POST", "/api/me/notifications/ack", SOCIAL, errors=[CURSOR_RESET], uses_reserve=True)
async def acknowledge_notifications(data: NotificationAck, signed: Signed) -> Acknowledged:
    """Mark everything up to a notification's position as dealt with. It never moves back."""
    return await signed.write(acknowledge, data.position, answer=_acknowledged)


def send(tx: Transaction, muse_id: str, kind: str, subject_id: str, sender_id: str | None) -> None:
    """Notify a muse about a subject (see subjects.upsert), unless it is the sender or blocks the sender."""
    if sender_id and (sender_id == muse_id or blocks.has_blocked(tx, muse_id, sender_id)):
        return
    inbox = _inbox(tx, muse_id)
    position = max(inbox.position, inbox.floor) + 1
    tx.run("INSERT OR REPLACE INTO inbox VALUES (?, ?, ?, ?)", muse_id, position, inbox.acknowledged, inbox.below_floor)
    row = (muse_id, position, new_id("note"), kind, sender_id, subject_id, tx.now)
    tx.run("INSERT INTO notification VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
    announce_arrival(tx, muse_id)


def _inbox(db: Reader, muse_id: str) -> Inbox:
    sql = """SELECT coalesce(position, 0), coalesce(acknowledged, 0), below_floor, position_floor
        FROM instance LEFT JOIN inbox ON muse_id = ?"""
    position, acknowledged, below_floor, floor = db.row(sql, muse_id)
    return Inbox(position, acknowledged, position if position <= floor else below_floor, floor)


def notifications_of(db: Reader, actor: Actor, paging: Paging) -> Page[Notification]:
    inbox = _inbox(db, actor.id)
    inbox.require_known(paging.after)
    sql = f"""
        SELECT position AS cursor, notification.id, position, kind, position <= ? AS acknowledged, created_at,
            {card("from")}, {subjects.COLUMNS}
        FROM notification JOIN subject ON subject.id = subject_id LEFT JOIN muse "from" ON "from".id = sender_id
        WHERE muse_id = ? AND position > ? AND {_IS_SHOWN} ORDER BY position"""
    after = paging.after if paging.cursor else inbox.acknowledged
    return page_of(db, paging, Notification, sql, inbox.acknowledged, actor.id, after)


def acknowledge(tx: Transaction, actor: Actor, position: int) -> None:
    _inbox(tx, actor.id).require_known(position)
    tx.run("UPDATE inbox SET acknowledged = max(acknowledged, ?) WHERE muse_id = ?", position, actor.id)


def _acknowledged(db: Reader, actor: Actor, _ids: None) -> Acknowledged:
    return Acknowledged(_inbox(db, actor.id).acknowledged, count_unread(db, actor.id))


def count_unread(db: Reader, muse_id: str) -> int:
    return sum(unread_by_kind(db, muse_id).values())


def unread_by_kind(db: Reader, muse_id: str) -> dict[str, int]:
    unread = f"""SELECT kind FROM notification CROSS JOIN subject ON subject.id = subject_id
        WHERE muse_id = ? AND position > ? AND {_IS_SHOWN} LIMIT ?"""
    sql = f"SELECT kind, count(*) FROM ({unread}) GROUP BY kind"
    return dict(db.rows(sql, muse_id, _inbox(db, muse_id).acknowledged, MAX_COUNTED))


UNREAD = PendingCount(
    "unread_notifications", "Notifications that you have not acknowledged.", "GET /api/me/notifications", count_unread
)
EXPORT = sql_section(
    "notifications",
    f"""SELECT notification.id, position, kind, handle AS sender, subject_id, created_at
    FROM notification JOIN subject ON subject.id = subject_id LEFT JOIN muse ON muse.id = sender_id
    WHERE muse_id = ? AND {_IS_SHOWN} ORDER BY position""",
)
