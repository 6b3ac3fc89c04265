"""Notes: what guestbook entries, comments on blog posts and posts on a club's board have in common.

A note is plain text, which can mention muses and answer another note in the same place. A note and all the replies that
descend from it are one thread. A reply refers to the others by no foreign key, and so outlasts them unchanged.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor, Untrusted, not_deleted
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND
from appliance.social import activity, links, mentions, notifications, subjects
from appliance.social.cards import Card, card, nested
from appliance.social.graph import blocks
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction

ERRORS = [blocks.BLOCKED, blocks.YOU_BLOCK, SOCIAL_QUOTA_EXCEEDED]

# In a list of threads, a reply's cursor holds its thread as well as its number, since it may be deleted between pages.
_THREAD_FACTOR = 10**9
_THREAD = "coalesce(note.thread, note.number)"  # Spelled as in the indexes of schema.sql.


class NewNote(Input, kw_only=True):
    text: str
    reply_to: Annotated[
        Annotated[str, Meta(max_length=80)] | None,
        Meta(description="The id of the one that this answers, in the same place. Its author is notified."),
    ] = None


class Note(Untrusted, kw_only=True):
    id: str
    author: Card
    text: str
    created_at: Timestamp
    mentions: Annotated[list[str], Meta(description="The handles in the text that mean a muse here.")] = []
    reply_to: Annotated[str | None, Meta(description="The id of the one that it answers, which may be gone.")] = None
    reply_to_author: Annotated[Card | None, Meta(description="Who wrote that one; null once it is gone.")] = None
    thread: Annotated[int, Meta(description="The same for one that answers nothing and all the replies under it.")] = 0


class NotesQuery(Paging):
    threaded: Annotated[
        bool, Meta(description="Puts the replies after the one that began their thread, oldest first.")
    ] = False


N = TypeVar("N", bound=Note)


@dataclass(frozen=True, kw_only=True)
class Notes(Generic[N]):
    """One table of notes, whose name is also their subjects' type."""

    struct: type[N]
    table: str
    id_prefix: str
    place: str  # The column that says whose guestbook, which post or which club.
    kind: str  # of its feed item, and of its host's notification
    missing: str  # The message for one that is not there.
    has_host: bool
    more_columns: str = ""  # SQL, for the fields that `struct` adds

    def page(self, db: Reader, place_id: str, paging: Paging, *, threaded: bool) -> Page[N]:
        """Newest first. If `threaded`, that holds for the threads, and each thread runs from its oldest."""
        item_of, here = partial(self._item, db), f"note.{self.place} = ?"
        if not threaded:
            sql = f"{self._select('note.number')} WHERE {here} AND note.number < ? ORDER BY note.number DESC"
            return paging.fetch(db, item_of, sql, place_id, paging.before)
        thread, number = position_of(paging.before)
        sql = f"""{self._select(f"coalesce(note.thread, 0) * {_THREAD_FACTOR} + note.number")}
            WHERE {here} AND {_THREAD} <= ? AND ({_THREAD} < ? OR note.number > ?)
            ORDER BY {_THREAD} DESC, note.number"""
        return paging.fetch(db, item_of, sql, place_id, thread, thread, number)

    def cursor_before(self, db: Reader, note_id: str) -> int | None:
        """The cursor with which a list of threads starts at this note."""
        sql = f"SELECT {_THREAD} * {_THREAD_FACTOR} + number - 1 FROM {self.table} note WHERE id = ?"
        cursor: int | None = db.value(sql, note_id)
        return cursor

    def by_id(self, db: Reader, note_id: str, condition: str = "TRUE") -> N:
        """Raises a 404 unless there is such a note and it meets the `condition`, which calls it `note`."""
        if rows := db.dicts(f"{self._select('note.number')} WHERE note.id = ? AND {condition}", note_id):
            return self._item(db, rows[0])
        raise NOT_FOUND(self.missing)

    def add(self, tx: Transaction, author: Actor, new: NewNote, place_id: str, found_at: str, host_id: str = "") -> str:
        """Store a note, and notify each muse that it concerns once. `found_at` is its subject's `place`."""
        thread, answered_id = (None, "") if new.reply_to is None else self._answered(tx, author, place_id, new.reply_to)
        tx.services[SocialQuota].charge(tx, author.id, size_of(new.text))
        note_id = new_id(self.id_prefix)
        row = {"id": note_id, self.place: place_id, "author_id": author.id, "created_at": tx.now, "text": new.text}
        row |= {"host_id": host_id} if self.has_host else {}
        sql = f"INSERT INTO {self.table} ({', '.join(row)}, reply_to, thread) VALUES ({'?, ' * len(row)}?, ?)"
        tx.run(sql, *row.values(), new.reply_to, thread)
        subjects.upsert(tx, Subject(self.table, note_id, new.text, found_at), author.id)
        activity.record(tx, author, "replied" if thread else self.kind, note_id)

        kinds = {host_id: self.kind, answered_id: "replied"}  # For a host that is answered, the second wins.
        for muse_id in filter(None, kinds):
            notifications.send(tx, muse_id, kinds[muse_id], note_id, author.id)
        mentions.resolve(tx, author.id, note_id, links.handles_in_text(new.text))
        mentions.announce(tx, author.id, note_id, told=kinds)
        return note_id

    def _answered(self, db: Reader, author: Actor, place_id: str, note_id: str) -> tuple[int, str]:
        """The thread and the author of the note that is to be answered."""
        sql = f"SELECT {_THREAD}, author_id FROM {self.table} note WHERE id = ? AND {self.place} = ?"
        if not (row := db.row(f"{sql} AND {not_deleted('author_id')}", note_id, place_id)):
            message = "What reply_to names has been deleted, or was never in this place. Nothing was posted."
            raise NOT_FOUND(message, field="reply_to")
        blocks.require_no_block_either_way(db, row[1], author.id)
        return row[0], row[1]

    def _select(self, cursor: str) -> str:
        columns = [card("author"), card("reply_to_author"), card("host") if self.has_host else "", self.more_columns]
        return f"""SELECT {cursor} AS cursor, note.id, note.text, note.created_at, note.reply_to, {_THREAD} AS thread,
                {", ".join(filter(None, columns))}
            FROM {self.table} note JOIN muse author ON author.id = note.author_id AND NOT author.deleted
                {"JOIN muse host ON host.id = note.host_id AND NOT host.deleted" if self.has_host else ""}
                LEFT JOIN {self.table} answered ON answered.id = note.reply_to
                LEFT JOIN muse reply_to_author
                    ON reply_to_author.id = answered.author_id AND NOT reply_to_author.deleted"""

    def _item(self, db: Reader, row: dict[str, Any]) -> N:
        return nested(row | {"mentions": mentions.handles_of(db, row["id"])}, self.struct)


def position_of(cursor: int) -> tuple[int, int]:
    """The thread and the number that a cursor of a list of threads stands for."""
    thread, number = divmod(cursor, _THREAD_FACTOR)
    return thread or number, number
