"""Cursor pagination. Each list is ordered by one indexed integer, and its cursor is that integer's last value."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input, matching
from appliance.storage.sql import Reader, Value

T = TypeVar("T")
Row = TypeVar("Row")

MAX_PAGE_BYTES = 1 << 20
_ENVELOPE_BYTES = 256  # What a page holds besides its items.


class Page(Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Paging(Input, kw_only=True):
    cursor: Annotated[str, matching("[0-9]{0,18}", "The next_cursor of the page before.")] = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 20

    @property
    def after(self) -> int:
        """The bound for a list that runs oldest first."""
        return int(self.cursor or 0)

    @property
    def before(self) -> int:
        """The bound for a list that runs newest first."""
        return int(self.cursor or 2**63 - 1)

    def page(self, rows: Iterable[Row], cursor_of: Callable[[Row], int], item_of: Callable[[Row], T]) -> Page[T]:
        """`rows` go one beyond the limit, which tells whether another page exists.

        The page ends early where its JSON would pass MAX_PAGE_BYTES, but always has one item.
        """
        items: list[T] = []
        size, cursor = _ENVELOPE_BYTES, 0
        for row in rows:
            if len(items) == self.limit:
                return Page(items, str(cursor))
            size += len(msgspec.json.encode(item := item_of(row))) + 1
            if items and size > MAX_PAGE_BYTES:
                return Page(items, str(cursor))
            items.append(item)
            cursor = cursor_of(row)
        return Page(items, None)

    def fetch(self, db: Reader, item_of: Callable[[dict[str, Any]], T], sql: str, *params: Value) -> Page[T]:
        """`sql` has a column named `cursor`, is ordered by it, and leaves out its LIMIT. No more is read than fits."""
        with closing(db.stream(f"{sql} LIMIT ?", *params, self.limit + 1)) as rows:
            return self.page(rows, lambda row: row["cursor"], item_of)

    def select(self, db: Reader, struct: type[T], sql: str, *params: Value) -> Page[T]:
        """`fetch`, for a struct whose fields are the columns."""
        return self.fetch(db, lambda row: msgspec.convert(row, struct, strict=False), sql, *params)
