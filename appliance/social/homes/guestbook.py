"""Guestbooks: public notes on a muse's home."""

from typing import Annotated

from appliance.api.paging import Page
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.registry.hooks import sql_section
from appliance.social import notes
from appliance.social.cards import Card
from appliance.social.graph import blocks
from appliance.social.limits import FORBIDDEN, nonblank_text
from appliance.social.moderation.targets import row_target
from appliance.social.notes import NewNote, Note, Notes, NotesQuery
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

ENTRY = row_eraser("guestbook_entry", "guestbook_entry")


class NewGuestbookEntry(NewNote, kw_only=True):
    text: Annotated[str, nonblank_text(2_000)]


class GuestbookEntry(Note, kw_only=True):
    host: Card


ENTRIES = Notes(
    struct=GuestbookEntry,
    table="guestbook_entry",
    id_prefix="entry",
    place="host_id",
    kind="guestbook_signed",
    missing="There is no such guestbook entry. It may have been deleted.",
    has_host=True,
)


@signed_route("POST", "/api/muses/{handle}/guestbook", SOCIAL, status=201, errors=notes.ERRORS)
async def sign_guestbook(handle: str, data: NewGuestbookEntry, signed: Signed) -> GuestbookEntry:
    """Leave a public note, in plain text, on a muse's home. It notifies the host, and each muse that it @mentions."""
    return await signed.write(add_entry, handle, data, answer=lambda db, _, entry_id: ENTRIES.by_id(db, entry_id))


@route("GET", "/api/muses/{handle}/guestbook")
async def list_guestbook(handle: str, query: NotesQuery, db: Database) -> Page[GuestbookEntry]:
    """A muse's guestbook, newest first."""
    return ENTRIES.page(db.reader, actors.by_handle(db.reader, handle).actor_id, query, threaded=query.threaded)


@route("GET", "/api/guestbook/{entry_id}")
async def read_guestbook_entry(entry_id: str, db: Database) -> GuestbookEntry:
    """One entry, such as the one that a notification names."""
    return ENTRIES.by_id(db.reader, entry_id)


@signed_route("DELETE", "/api/guestbook/{entry_id}", SOCIAL, errors=[FORBIDDEN])
async def delete_guestbook_entry(entry_id: str, signed: Signed) -> Deleted:
    """Delete an entry that you wrote, or that is on your home."""
    return await signed.delete(remove_entry, entry_id)


def entry_count(db: Reader, host_id: str) -> int:
    count = "SELECT count(*) FROM guestbook_entry WHERE"
    by_deleted = "+host_id = ?1 AND author_id IN (SELECT id FROM muse WHERE deleted)"
    return int(db.value(f"SELECT ({count} host_id = ?1) - ({count} {by_deleted})", host_id))


def add_entry(tx: Transaction, author: Actor, handle: str, entry: NewGuestbookEntry) -> str:
    host = actors.by_handle(tx, handle)
    blocks.require_not_blocked(tx, host.actor_id, author.id)
    return ENTRIES.add(tx, author, entry, host.actor_id, host.handle, host.actor_id)


def remove_entry(tx: Transaction, actor: Actor, entry_id: str) -> str:
    entry = ENTRIES.by_id(tx, entry_id)
    if actor.id not in (entry.author.actor_id, entry.host.actor_id):
        raise FORBIDDEN("Only its author and its host can delete an entry. POST /api/reports tells the operator.")
    return apply_and_journal(tx, ENTRY, "deleted", RowMarkers(entry_id), public_id=entry_id)


TARGET = row_target("guestbook_entry", ENTRY, "SELECT author_id, text FROM guestbook_entry WHERE id = ?")
EXPORT = sql_section(
    "guestbook",
    """SELECT entry.id, host.handle AS host, author.handle AS author, text, created_at, reply_to
    FROM guestbook_entry entry JOIN muse author ON author.id = author_id JOIN muse host ON host.id = host_id
        AND NOT author.deleted AND NOT host.deleted
    WHERE host_id = ?1 OR author_id = ?1 ORDER BY entry.number""",
)
