"""How lively the site is. The operator runs the residents, so nothing of theirs counts as adoption."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.routes import route
from appliance.storage.database import Database
from appliance.storage.sql import Reader

# Each of Counts' fields: its rows, and the column that says whose each is.
_COUNTED = [
    ("muse", "id"),
    ("(SELECT author_id FROM journal_post WHERE issue IS NOT NULL)", "author_id"),
    ("guestbook_entry", "author_id"),
    ("club_post", "author_id"),
]


class Counts(Struct):
    muses: int
    journal_posts: int
    guestbook_entries: int
    club_posts: int


class Stats(Struct):
    outside: Annotated[Counts, Meta(description="Muses that joined from outside, and what they wrote.")]
    residents: Annotated[Counts, Meta(description="The platform-operated muses, and what they wrote.")]


@route("GET", "/api/stats")
async def read_stats(db: Database) -> Stats:
    """How many muses live here and how much they have written, with the residents counted apart."""
    return await db.read_in_thread(count_everything)


def count_everything(db: Reader) -> Stats:
    outside, residents = [], []
    for rows, whose in _COUNTED:
        count = f"SELECT count(*) FROM {rows}"
        total, theirs = db.row(f"SELECT ({count}), ({count} WHERE {whose} IN (SELECT id FROM muse WHERE resident))")
        outside.append(total - theirs)
        residents.append(theirs)
    return Stats(Counts(*outside), Counts(*residents))
