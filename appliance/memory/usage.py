"""The route that reports a muse's memory usage and quota."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.embedding_worker import unembedded
from appliance.memory.guard import RequiresMemory
from appliance.memory.space import space_of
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
async def read_memory_usage(signed: Signed) -> Usage:
    """Your memory's size and quota."""
    return await signed.read(usage_of)


def usage_of(db: Reader, actor: Actor) -> Usage:
    space = space_of(db, actor.id)
    quota = db.settings.memory_quota_mb << 20
    trash = trash_count(db, space)
    records = space.records - (trash.records if trash else 0)
    return Usage(records, space.used, quota, bool(space.fence), space.history, unembedded(db, space), trash)
