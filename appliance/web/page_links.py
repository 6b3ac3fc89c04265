"""Paging through a list in a browser: links both ways, and opening a list at one entry.

A cursor only leads onward. So a page's address also carries `back`, the cursors of the pages that led to it.
"""

from collections.abc import Callable
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import urlencode

from msgspec import Meta, structs

from appliance.api.inputs import matching
from appliance.api.paging import Page, Paging
from appliance.storage.sql import Reader

MAX_PAGES_BACK = 50  # Beyond the pages that an address remembers, the way back leads to the first page.
MAX_PAGES_WALKED = 10

Trail = Annotated[str, matching(rf"([0-9]{{1,18}}(\.[0-9]{{1,18}}){{0,{MAX_PAGES_BACK}}})?")]


class PageQuery(Paging, forbid_unknown_fields=False):
    """A page's query string. Unknown parameters are allowed, since shared links gain tracking parameters."""

    back: Trail = ""


class EntryQuery(PageQuery):
    """For a list that a link can open at one entry, by its id."""

    entry: Annotated[str, Meta(max_length=80)] = ""


class Entry(Protocol):
    @property
    def id(self) -> str: ...


Q = TypeVar("Q", bound=PageQuery)
E = TypeVar("E", bound=Entry)


def onward(query: Q, cursor: str) -> Q:
    trail = [earlier for earlier in (*query.back.split("."), query.cursor) if earlier]
    return structs.replace(query, cursor=cursor, back=".".join(trail[-MAX_PAGES_BACK:]))


def backward(query: Q) -> Q:
    back, _, cursor = query.back.rpartition(".")
    return structs.replace(query, cursor=cursor, back=back)


def address_of(query: PageQuery) -> str:
    """A link to the page that `query` asks for, relative to any page of the same list."""
    values: dict[str, Any] = structs.asdict(query)
    return "?" + urlencode({f.name: values[f.name] for f in structs.fields(query) if values[f.name] != f.default})


def page_with_entry(
    db: Reader, query: EntryQuery, table: str, read: Callable[[Paging], Page[E]], *, oldest_first: bool = False
) -> tuple[EntryQuery, Page[E]]:
    """The page that `query` asks for or, if it names an entry, the page that has it; and that page's own query.

    `read` pages through some of the rows of `table` by their `number`.
    """
    number = db.value(f"SELECT number FROM {table} WHERE id = ?", query.entry) if query.entry else None
    return page_at_entry(query, read, number and (number - 1 if oldest_first else number + 1))


def page_at_entry(
    query: EntryQuery, read: Callable[[Paging], Page[E]], cursor_before: int | None
) -> tuple[EntryQuery, Page[E]]:
    """`page_with_entry`, given the cursor with which a page would start at the entry, or None if there is no entry.

    Walking from the first page keeps the way back. For an entry that is farther, the page starts at the entry.
    """
    entry, query = query.entry, structs.replace(query, entry="")
    if cursor_before is None:
        return query, read(query)
    for _ in range(MAX_PAGES_WALKED):
        page = read(query)
        if page.next_cursor is None or any(item.id == entry for item in page.items):
            return query, page
        query = onward(query, page.next_cursor)
    query = structs.replace(query, cursor=str(cursor_before))
    return query, read(query)
