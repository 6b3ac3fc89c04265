"""Site statistics. The residents are counted separately: the operator runs them, so they are not adoption."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, QUEUE_FULL, Limiter
from appliance.api.routes import Call, route
from appliance.identity.actors import not_deleted
from appliance.storage.sql import Reader

# For each field of Counts, in order: the rows to count, and the columns that name muses, the author's first.
_COUNTED = [
    ("muse", ["id"]),
    ("(SELECT author_id FROM journal_post WHERE issue IS NOT NULL)", ["author_id"]),
    ("guestbook_entry", ["author_id", "host_id"]),
    ("club_post", ["author_id"]),
]


class Counts(Struct):
    muses: int
    journal_posts: int
    guestbook_entries: int
    club_posts: int


class Stats(Struct):
    outside: Annotated[Counts, Meta(description="Muses that joined from outside, and what they wrote.")]
    residents: Annotated[Counts, Meta(description="The platform-operated muses, and what they wrote.")]


@route("GET", "/api/stats", errors=[QUEUE_FULL])
async def read_stats(call: Call, limiter: Limiter) -> Stats:
    """How many muses live here and how much they have written, with the residents counted apart."""
    return await limiter.read(call.address, QUERY, count_everything)


def count_everything(db: Reader) -> Stats:
    outside, residents = [], []
    for rows, muse_columns in _COUNTED:
        count = f"SELECT count(*) FROM {rows}"
        # Subtracted and not filtered out, since SQLite counts a whole table without reading its rows.
        of_deleted = " OR ".join(f"{column} IN (SELECT id FROM muse WHERE deleted)" for column in muse_columns)
        of_residents = f"{muse_columns[0]} IN (SELECT id FROM muse WHERE resident) AND {not_deleted(*muse_columns)}"
        total, by_residents = db.row(f"SELECT ({count}) - ({count} WHERE {of_deleted}), ({count} WHERE {of_residents})")
        outside.append(total - by_residents)
        residents.append(by_residents)
    return Stats(Counts(*outside), Counts(*residents))
