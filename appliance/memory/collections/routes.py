"""The route that lists collections. One exists while it has a record, so nothing creates or deletes one."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ
from appliance.memory.collections import names
from appliance.memory.records import store
from appliance.memory.space import space_for
from appliance.protocol.records import Access
from appliance.storage.sql import Reader


class CollectionsQuery(Paging, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1_000)] = 100


class MemoryCollection(Struct):
    name: str
    records: Annotated[int, Meta(description="Outside the trash.")]
    trashed: int
    access: Annotated[Access, Meta(description="What this key's limit allows. Its scopes apply as well.")]


@signed_route("GET", "/v1/me/memory/collections", READ)
async def list_collections(query: CollectionsQuery, signed: Signed, limiter: Limiter) -> Page[MemoryCollection]:
    """The collections that have a record and that this key reaches, by name, with their counts."""
    page = await limiter.read(signed.actor.id, QUERY, _page_of, signed.actor, query)
    await signed.check()
    return page


def _page_of(db: Reader, actor: Actor, query: CollectionsQuery) -> Page[MemoryCollection]:
    """The cursor is an offset, since the database cannot order names that it cannot read."""
    space = space_for(db, actor)
    sql = f"""SELECT collection, {names.SEALED_NAME}, records, trashed FROM (
                  SELECT collection, min(row) AS row, sum({store.IN_VIEW}) AS records,
                      sum({store.IS_TRASHED}) AS trashed
                  FROM memory_record WHERE row BETWEEN ? AND ? AND {space.is_shown} GROUP BY collection)"""
    found = [
        MemoryCollection(
            names.unseal(space.keys, token, sealed),
            records,
            trashed,
            "write" if space.wall.may_write(token) else "read",
        )
        for token, sealed, records, trashed in db.rows(sql, *space.span)
    ]
    found.sort(key=lambda collection: (collection.name.casefold(), collection.name))
    numbered = enumerate(found[query.after :], query.after + 1)
    return query.page(numbered, lambda pair: pair[0], lambda pair: pair[1])
