"""The route that reports a muse's memory usage and quota."""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.search.embedding_worker import unembedded
from appliance.memory.space import EVENT_BYTES, MARKER_BYTES, Space, space_for
from appliance.memory.trash.counting import trash_count
from appliance.protocol.keys import Scope
from appliance.protocol.records import TrashCount
from appliance.storage.sql import Reader


class Usage(Struct):
    records: Annotated[int, Meta(description="Outside the trash.")]
    used_bytes: Annotated[int, Meta(description="Of every revision, as stored, and of history beyond 16 KiB.")]
    quota_bytes: int
    fenced: Annotated[
        bool, Meta(description="Whether a handoff has closed it: to writes, and once committed to reads.")
    ]
    history_bytes: Annotated[int, Meta(description="Of events, and of the markers that forgotten records leave.")]
    unembedded: Annotated[int, Meta(description="Records that still lack a vector; 0 if embeddings are off.")] = 0
    trash: Annotated[TrashCount | None, Meta(description="Null if it is empty. It counts against the quota.")] = None


@signed_route(
    "GET", "/v1/me/memory", RequiresMemory(Scope.MEMORY_READ, allowed_when_unhosted=True, allowed_when_moved=True)
)
async def read_memory_usage(signed: Signed, limiter: Limiter) -> Usage:
    """Your memory's size and quota. A limited key gets the size of its collections, and the quota that all share."""
    if signed.actor.collections is None:
        return await signed.read(usage_of)
    usage = await limiter.read(signed.actor.id, QUERY, usage_of, signed.actor)
    await signed.check()
    return usage


def usage_of(db: Reader, actor: Actor) -> Usage:
    space = space_for(db, actor)
    if space.wall.key_id:
        space = _with_own_counters(db, space)
    quota = db.settings.memory_quota_mb << 20
    trash = trash_count(db, space)
    records = space.records - (trash.records if trash else 0)
    return Usage(records, space.used, quota, bool(space.fence), space.history, unembedded(db, space), trash)


def _with_own_counters(db: Reader, space: Space) -> Space:
    """The counters that the memory would have if it held only the collections that are shown."""
    own_records = f"FROM memory_record WHERE row BETWEEN ?1 AND ?2 AND {space.is_shown}"
    records, size = db.row(f"SELECT count(*), total(length(sealed)) {own_records}", *space.span)
    sql = f"SELECT total(length(sealed)) FROM memory_revision WHERE row IN (SELECT row {own_records})"
    size += db.value(sql, *space.span)
    history = sum(
        each * db.value(f"SELECT count(*) FROM {table} WHERE space = ? AND {space.is_shown}", space.number)
        for table, each in (("memory_event", EVENT_BYTES), ("memory_marker", MARKER_BYTES))
    )
    return replace(space, records=records, size=int(size), history=history)
