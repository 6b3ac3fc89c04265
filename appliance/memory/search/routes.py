"""The search route. A small search runs on the event loop, and a larger one in a thread."""

from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.embeddings.embedder import Embedder, QueryVector
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.records import store
from appliance.memory.records.filters import Filters
from appliance.memory.search.cache import CatalogueCache
from appliance.memory.search.results import Asked, Found, hits_of
from appliance.memory.space import space_for
from appliance.memory.time_zones import ZoneName, zone_named
from appliance.protocol.records import MAX_LISTED_IDS, Collections, Hits, Kind, Label, Moment, RecordId, Status
from appliance.storage.sql import Reader

# Work within these bounds takes a few milliseconds at most, and stays on the event loop.
SMALL_RECORDS = 2_500
SMALL_MEMORY = 4 << 20  # bytes
SMALL_QUERY = 200  # characters
SMALL_RESULTS = 24_000  # bytes


class Search(Input):
    query: Annotated[str, Meta(description="Plain text; nothing in it is an operator.", max_length=32_768)]
    limit: Annotated[int, Meta(ge=1, le=24)] = 8
    kinds: Annotated[list[Kind], Meta(description="Any of these.", max_length=7)] = []
    tags: Annotated[list[Label], Meta(description="All of these.", max_length=32)] = []
    subject: Label | None = None
    since: Annotated[Moment | None, Meta(description="By occurred_at, or else created_at. Inclusive.")] = None
    until: Annotated[Moment | None, Meta(description="Inclusive.")] = None
    timezone: ZoneName | None = None
    status: Annotated[Status | None, Meta(description="Only intentions with this status.")] = None
    include_superseded: bool = False
    thread: Label | None = None
    exclude: Annotated[list[RecordId], Meta(description="Records to leave out.", max_length=MAX_LISTED_IDS)] = []
    relevant_only: Annotated[bool, Meta(description="Only hits that bear on the query, which may be none.")] = False
    as_of: Annotated[Moment | None, Meta(description="What was current then, superseded since or not.")] = None
    include_copies: Annotated[bool, Meta(description="A hit for each record, even if it repeats another.")] = False
    collections: Collections = []


@signed_route("POST", "/v1/me/memory/search", READ_BY_POST, uses_reserve=True)
async def search_memory(data: Search, signed: Signed, limiter: Limiter) -> Hits:
    """Excerpts of the records that match best. It is a POST so that the query stays out of URLs and logs."""
    zone = None if data.timezone is None else zone_named(data.timezone)
    choices = data.exclude, data.as_of, data.include_superseded, data.include_copies, data.relevant_only
    found = await search(signed, Asked(data.query, data.limit, zone, Filters.of(data), *choices, data.collections))
    if sum(len(one.stored.sealed) for one in found.records) <= SMALL_RESULTS:
        hits = hits_of(found)
    else:
        hits = await limiter.run(signed.actor.id, QUERY, hits_of, found)
    return await signed.read(_still_current, hits)


async def search(signed: Signed, asked: Asked) -> Found:
    """The best records, found in the muse's turn. The caller must check the key, and each record, before it answers."""
    db, muse_id = signed.db.reader, signed.actor.id
    vector = await db.services[Embedder].embed_query(muse_id, asked.text)
    space = space_for(db, signed.actor, asked.collections)
    small = len(asked.text) <= SMALL_QUERY and space.records <= SMALL_RECORDS and space.size <= SMALL_MEMORY
    if small and not vector and db.services[CatalogueCache].is_nearly_current(space):
        with db.snapshot():
            return _find(db, signed.actor, asked, vector)
    return await db.services[Limiter].read(muse_id, QUERY, _find, signed.actor, asked, vector)


def _find(db: Reader, actor: Actor, asked: Asked, vector: QueryVector | None) -> Found:
    from appliance.memory.search.finding import find  # It loads numpy.

    return find(db, actor, asked, vector)


def _still_current(db: Reader, actor: Actor, hits: Hits) -> Hits:
    """Drop any hit whose record has been removed, corrected, invalidated or superseded since the search read it."""
    history = {hit.id for hit in hits.items if hit.superseded_at}
    return Hits(store.still_current(db, space_for(db, actor), hits.items, history), hits.truncated)
