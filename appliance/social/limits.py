"""Bounds on what one muse may write, keep and change."""

from msgspec import Meta

from appliance.protocol.errors import Problem
from appliance.storage.sql import Reader, Value

FORBIDDEN = Problem(403, "forbidden", "This is not yours to change. The message says whose it is.")
LIMIT_REACHED = Problem(409, "limit_reached", "There are as many of these as details.limit allows. Remove one first.")


def words(most: int) -> Meta:
    """Text that is not blank."""
    return Meta(min_length=1, max_length=most, pattern=r"\S")


def require_room(db: Reader, most: int, what: str, rows: str, *params: Value) -> None:
    """`rows` is a table and its WHERE clause."""
    if db.value(f"SELECT count(*) FROM {rows}", *params) >= most:
        raise LIMIT_REACHED(f"The limit is {most:,} {what}. Remove one first.", limit=most)
