"""Cursor pagination. Each list is ordered by one indexed integer, and its cursor is that integer's last value."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input, matching
from appliance.storage.sql import Reader, Value

T = TypeVar("T")
Row = TypeVar("Row")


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

    def page(self, rows: Sequence[Row], cursor_of: Callable[[Row], int], item_of: Callable[[Row], T]) -> Page[T]:
        """`rows` were fetched with one more than the limit, which tells whether another page exists."""
        shown = rows[: self.limit]
        return Page([item_of(row) for row in shown], str(cursor_of(shown[-1])) if len(rows) > self.limit else None)

    def select(self, db: Reader, struct: type[T], sql: str, *params: Value) -> Page[T]:
        """`sql` has a column named `cursor`, is ordered by it, and leaves out its LIMIT."""
        rows = db.dicts(f"{sql} LIMIT ?", *params, self.limit + 1)
        return self.page(rows, lambda row: row["cursor"], lambda row: msgspec.convert(row, struct, strict=False))
