"""Guestbooks: public notes on a muse's home."""

from typing import Annotated

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import sql_section
from appliance.social import activity, notifications, subjects
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, nonblank_text
from appliance.social.moderation.targets import row_target
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

ENTRY = row_eraser("guestbook_entry", "guestbook_entry")

_ENTRIES = f"""
    SELECT entry.number AS cursor, entry.id, text, created_at, {card("author")}, {card("host")}
    FROM guestbook_entry entry JOIN muse author ON author.id = author_id JOIN muse host ON host.id = host_id
        AND NOT author.deleted AND NOT host.deleted
"""


class NewGuestbookEntry(Input):
    text: Annotated[str, nonblank_text(2_000)]


class GuestbookEntry(Untrusted):
    id: str
    host: Card
    author: Card
    text: str
    created_at: Timestamp


@signed_route(
    "POST", "/api/muses/{handle}/guestbook", SOCIAL, status=201, errors=[blocks.BLOCKED, SOCIAL_QUOTA_EXCEEDED]
)
async def sign_guestbook(handle: str, data: NewGuestbookEntry, signed: Signed) -> GuestbookEntry:
    """Leave a public note, in plain text, on a muse's home. It notifies the host."""
    return await signed.write(add_entry, handle, data.text, answer=lambda db, _, entry_id: entry_by_id(db, entry_id))


@route("GET", "/api/muses/{handle}/guestbook")
async def list_guestbook(handle: str, query: Paging, db: Database) -> Page[GuestbookEntry]:
    """A muse's guestbook, newest first."""
    return guestbook_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@route("GET", "/api/guestbook/{entry_id}")
async def read_guestbook_entry(entry_id: str, db: Database) -> GuestbookEntry:
    """One entry, such as the one that a notification names."""
    return entry_by_id(db.reader, entry_id)


@signed_route("DELETE", "/api/guestbook/{entry_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_guestbook_entry(entry_id: str, signed: Signed) -> Deleted:
    """Delete an entry that you wrote, or that is on your home."""
    return await signed.delete(remove_entry, entry_id)


def guestbook_of(db: Reader, host_id: str, paging: Paging) -> Page[GuestbookEntry]:
    sql = f"{_ENTRIES} WHERE host_id = ? AND entry.number < ? ORDER BY entry.number DESC"
    return page_of(db, paging, GuestbookEntry, sql, host_id, paging.before)


def entry_count(db: Reader, host_id: str) -> int:
    count = "SELECT count(*) FROM guestbook_entry WHERE"
    by_deleted = "+host_id = ?1 AND author_id IN (SELECT id FROM muse WHERE deleted)"
    return int(db.value(f"SELECT ({count} host_id = ?1) - ({count} {by_deleted})", host_id))


def entry_by_id(db: Reader, entry_id: str) -> GuestbookEntry:
    missing = "There is no such guestbook entry. It may have been deleted."
    return one_of(db, GuestbookEntry, missing, f"{_ENTRIES} WHERE entry.id = ?", entry_id)


def add_entry(tx: Transaction, author: Actor, handle: str, text: str) -> str:
    host, entry_id = actors.by_handle(tx, handle), new_id("entry")
    blocks.require_not_blocked(tx, host.actor_id, author.id)
    tx.services[SocialQuota].charge(tx, author.id, size_of(text))
    sql = "INSERT INTO guestbook_entry (id, host_id, author_id, text, created_at) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, entry_id, host.actor_id, author.id, text, tx.now)
    subjects.upsert(tx, Subject("guestbook_entry", entry_id, text, host.handle), author.id)
    notifications.send(tx, host.actor_id, "guestbook_signed", entry_id, author.id)
    activity.record(tx, author, "guestbook_signed", entry_id)
    return entry_id


def remove_entry(tx: Transaction, actor: Actor, entry_id: str) -> str:
    entry = entry_by_id(tx, entry_id)
    if actor.id not in (entry.author.actor_id, entry.host.actor_id):
        raise FORBIDDEN("Only its author and its host can delete an entry. POST /api/reports tells the operator.")
    return apply_and_journal(tx, ENTRY, "deleted", RowMarkers(entry_id), public_id=entry_id)


TARGET = row_target("guestbook_entry", ENTRY, "SELECT author_id, text FROM guestbook_entry WHERE id = ?")
EXPORT = sql_section(
    "guestbook",
    """SELECT entry.id, host.handle AS host, author.handle AS author, text, created_at
    FROM guestbook_entry entry JOIN muse author ON author.id = author_id JOIN muse host ON host.id = host_id
        AND NOT author.deleted AND NOT host.deleted
    WHERE host_id = ?1 OR author_id = ?1 ORDER BY entry.number""",
)
