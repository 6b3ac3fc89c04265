"""Looking up many idempotency keys at once, so that an import can tell what is new before it sends anything."""

from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input, matching
from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.records import store
from appliance.memory.records.record_keys import RecordKey, created_elsewhere, created_under, record_key
from appliance.memory.space import Space, is_suppressed, is_suppressed_in_reach, lapse_marker, space_for
from appliance.protocol.keys import Scope
from appliance.protocol.records import GENERAL, MAX_LISTED_IDS, Collection, UsedKey, UsedKeys
from appliance.storage.sql import Reader

# The write scope, because a batch tells its sender as much.
_GUARD = RequiresMemory(Scope.MEMORY_WRITE, only_reads=True)


class IdempotencyKeys(Input):
    keys: Annotated[list[Annotated[str, matching("[ -~]{1,255}", "A record's own.")]], Meta(max_length=MAX_LISTED_IDS)]
    collection: Annotated[Collection, Meta(description="The one that they would write in.")] = GENERAL


@signed_route("POST", "/v1/me/memory/used-keys", _GUARD, errors=[NOT_WRITABLE], uses_reserve=True)
async def list_used_keys(data: IdempotencyKeys, signed: Signed, limiter: Limiter) -> UsedKeys:
    """Which of up to 1,000 Idempotency-Keys have made a record, and what became of it. It changes nothing."""
    used = await limiter.read(signed.actor.id, QUERY, _look_up, signed.actor, data)
    await signed.check()
    return used


def _look_up(db: Reader, actor: Actor, asked: IdempotencyKeys) -> UsedKeys:
    space = space_for(db, actor)
    space.require_writable(asked.collection)
    keys = {text: record_key(db, actor, asked.collection, text) for text in asked.keys}
    return UsedKeys([used for text, key in keys.items() if (used := _used(db, space, text, key))])


def _used(db: Reader, space: Space, text: str, key: RecordKey) -> UsedKey | None:
    if is_suppressed(db, space, markers := key.markers(space)):
        lapsed = is_suppressed_in_reach(db, space, markers) and is_suppressed(db, space, map(lapse_marker, markers))
        return UsedKey(text, None, lapsed=lapsed)
    if not (record_id := created_under(db, space, key.digest) or created_elsewhere(db, space, key)):
        return None
    if not (stored := store.lookup(db, space, record_id)):
        return UsedKey(text, None) if space.wall.key_id else None  # As in a batch, what has moved away is forgotten.
    reason = db.value("SELECT reason FROM memory_trash WHERE row = ?", stored.row)
    return UsedKey(text, stored.id, stored.superseded_ms is not None, stored.revision, bool(reason), reason)
