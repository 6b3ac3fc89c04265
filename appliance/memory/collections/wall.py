"""What a limited key may read and write. The database knows a collection by a keyed token of its name."""

from typing import Any, NamedTuple

from appliance.protocol.errors import Problem

GENERAL_TOKEN = 0

Tokens = frozenset[int] | None  # Some collections, or with None all of them.

NOT_WRITABLE = Problem(
    403, "collection_not_writable", "This key may not write in that collection; details.writable has those that it may."
)
UNLIMITED_KEY_REQUIRED = Problem(
    403, "unlimited_key_required", "This acts on the whole memory, so it needs a key that reaches every collection."
)


class Wall(NamedTuple):
    key_id: str | None = None  # The key that is limited. All its fields are None for any other key.
    readable: Tokens = None
    writable: dict[int, str] | None = None  # The names, by token.

    def may_read(self, token: int | None) -> bool:
        return self.readable is None or token in self.readable

    def may_write(self, token: int) -> bool:
        return self.writable is None or token in self.writable

    def require_writable(self, token: int, name: str, **details: Any) -> None:
        if not self.may_write(token):
            writable = sorted((self.writable or {}).values())
            allowed = f"It may write in {', '.join(map(repr, writable))}." if writable else "It may only read."
            message = f"This key may not write in the collection {name!r}. {allowed}"
            raise NOT_WRITABLE(message, collection=name, writable=writable, **details)


NO_WALL = Wall()


def among(tokens: Tokens | dict[int, str]) -> str:
    """SQL that is true for a row whose column `collection` is one of these."""
    if tokens is None:
        return "TRUE"
    listed = f"collection IN ({', '.join(map(str, sorted(tokens)))})"
    return listed if GENERAL_TOKEN in tokens else f"{listed} AND collection != 0"  # As the partial index spells it.


def row_among(table: str, tokens: Tokens) -> str:
    """The same, for a table that has only a record's `row`."""
    return "TRUE" if tokens is None else f"(SELECT {among(tokens)} FROM memory_record WHERE row = {table}.row)"
