"""Listing a muse's threads, such as its captured conversations. As with subjects, each name is read from a record."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.browsing.summaries import DatedPage, opening_of
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.space import space_for
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.records import time_of
from appliance.storage.sql import Reader


class MemoryThread(Struct):
    thread: str
    records: int
    at: Annotated[Timestamp, Meta(description="The date of its latest record.")]
    id: Annotated[str, Meta(description="Of the record that was written first.")]
    excerpt: Annotated[str, Meta(description="Of that record.")]
    collection: Annotated[str, Meta(description="Of that record.")]


@signed_route(
    "POST", "/v1/me/memory/threads", READ_BY_POST, errors=[NOT_FOUND, store.FORGOTTEN, store.TRASHED], uses_reserve=True
)
async def list_memory_threads(data: DatedPage, signed: Signed, limiter: Limiter) -> Page[MemoryThread]:
    """The threads of the records that match, the latest first. A page may be empty: go on until next_cursor is null."""
    page = await limiter.read(signed.actor.id, QUERY, threads_of, signed.actor, data)
    page.items = await signed.read(lambda db, actor: store.surviving(db, space_for(db, actor), page.items))
    return page


def threads_of(db: Reader, actor: Actor, query: DatedPage) -> Page[MemoryThread]:
    space = space_for(db, actor, query.collections)
    where, params = query.where(db, space)
    # With one max(), SQLite takes the bare column `row` from the row that has it.
    threads = f"""SELECT max(time_ms) AS time_ms, row, count(*), json_group_array(row)
                  FROM memory_record WHERE {where} AND thread IS NOT NULL GROUP BY thread, collection"""
    found, next_cursor = query.rows(db, space, threads, params)
    items = []
    for _, latest, count, rows in found:
        first_row = db.value("SELECT min(value) FROM json_each(?)", rows)
        first, last = (Stored.at(db, row).open(space.keys) for row in (first_row, latest))
        if thread := first.thread or last.thread:  # A damaged record has none.
            items.append(MemoryThread(thread, count, time_of(last), first.id, opening_of(first), first.collection))
    return Page(items, next_cursor)
