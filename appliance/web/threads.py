"""A page of a guestbook, of a post's comments or of a club's board, arranged in threads."""

from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from appliance.api.paging import Page
from appliance.social.notes import N, Note, Notes, position_of
from appliance.storage.sql import Reader
from appliance.web.page_links import EntryQuery, page_at_entry


class Thread(NamedTuple):
    first: Note | None  # None if it is deleted, or is on an earlier page.
    replies: list[Note]
    is_continued: bool


def threads_context(db: Reader, notes: Notes[N], place_id: str, query: EntryQuery) -> dict[str, Any]:
    """The template context for the page that `query` asks for."""
    read = partial(notes.page, db, place_id, threaded=True)
    query, page = page_at_entry(query, read, notes.cursor_before(db, query.entry))
    continued, _ = position_of(query.before)
    return {"query": query, "threads": Page(threads_of(page.items, continued), page.next_cursor)}


def threads_of(notes: list[N], continued: int | None = None) -> list[Thread]:
    """`continued` is the thread that the page before ended in."""
    threads = []
    for number, members in groupby(notes, lambda note: note.thread):
        replies: list[Note] = list(members)
        first = None if replies[0].reply_to else replies.pop(0)
        threads.append(Thread(first, replies, number == continued))
    return threads
