"""The search route."""

import math
from collections import defaultdict
from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory import index, store
from appliance.memory.admission import Admission
from appliance.memory.filters import Filters
from appliance.memory.guard import RequiresMemory
from appliance.memory.search.words import words_of
from appliance.memory.space import space_of
from appliance.protocol.keys import Scope
from appliance.protocol.records import Hit, Hits, Kind, Label, Moment, text_of
from appliance.storage.sql import Reader

EXCERPT_BYTES = 600


class Search(Input):
    query: Annotated[str, Meta(description="Plain text; nothing in it is an operator.", max_length=32_768)]
    limit: Annotated[int, Meta(ge=1, le=24)] = 8
    kinds: Annotated[list[Kind], Meta(description="Any of these.", max_length=7)] = []
    tags: Annotated[list[Label], Meta(description="All of these.", max_length=32)] = []
    subject: Label | None = None
    since: Annotated[Moment | None, Meta(description="By occurred_at, or else created_at. Inclusive.")] = None
    until: Annotated[Moment | None, Meta(description="Inclusive.")] = None


@signed_route("POST", "/v1/me/memory/search", RequiresMemory(Scope.MEMORY_READ, only_reads=True))
async def search_memory(data: Search, signed: Signed, admission: Admission) -> Hits:
    """Excerpts of the records that match best. It is a POST so that the query stays out of URLs and logs."""
    return await signed.read(still_stored, await admission.in_thread(signed.actor.id, best_matches, signed.actor, data))


def best_matches(db: Reader, actor: Actor, search: Search) -> Hits:
    space = space_of(db, actor.id)
    where, params = Filters(
        kinds=search.kinds,
        tags=search.tags,
        subject=search.subject,
        since=search.since,
        until=search.until,
        state="active",
    ).where(space)
    rows = dict(db.rows(f"SELECT posting, row FROM memory_record WHERE {where}", *params))
    scores: dict[int, float] = defaultdict(float)
    for word in set(words_of(search.query)):
        holders = [rows[posting] for posting in index.postings(db, space, space.keys.token(word)) if posting in rows]
        for row in holders:
            scores[row] += math.log(1 + len(rows) / len(holders))
    hits = []
    for row in sorted(scores, key=lambda row: (scores[row], row), reverse=True)[: search.limit]:
        record = store.Stored(*db.row(f"SELECT {store.COLUMNS} FROM memory_record WHERE row = ?", row)).open(space.keys)
        excerpt = text_of(record).encode()[:EXCERPT_BYTES].decode(errors="ignore")
        hits.append(
            Hit(record.id, record.revision, record.kind, record.assertion, record.untrusted, excerpt, scores[row])
        )
    return Hits(hits, len(scores) > search.limit)


def still_stored(db: Reader, actor: Actor, hits: Hits) -> Hits:
    """A record may have been forgotten while the thread was reading."""
    return Hits(store.surviving(db, space_of(db, actor.id), hits.items), hits.truncated)
