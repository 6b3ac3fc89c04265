"""Looking up many idempotency keys at once, so that an import can tell what is new before it sends anything."""

from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input, matching
from appliance.api.limiter import QUERY, Limiter
from appliance.identity import idempotency
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory import store, writing
from appliance.memory.guard import RequiresMemory
from appliance.memory.space import Space, is_suppressed, lapse_marker, markers_for, space_of
from appliance.protocol.keys import Scope
from appliance.protocol.records import MAX_LISTED_IDS, UsedKey, UsedKeys
from appliance.storage.sql import Reader

# The write scope, because a batch tells its sender as much.
_GUARD = RequiresMemory(Scope.MEMORY_WRITE, only_reads=True)


class IdempotencyKeys(Input):
    keys: Annotated[list[Annotated[str, matching("[ -~]{1,255}", "A record's own.")]], Meta(max_length=MAX_LISTED_IDS)]


@signed_route("POST", "/v1/me/memory/used-keys", _GUARD, uses_reserve=True)
async def list_used_keys(data: IdempotencyKeys, signed: Signed, limiter: Limiter) -> UsedKeys:
    """Which of up to 1,000 Idempotency-Keys have made a record, and what became of it. It changes nothing."""
    used = await limiter.read(signed.actor.id, QUERY, _look_up, signed.actor, data.keys)
    await signed.check()
    return used


def _look_up(db: Reader, actor: Actor, keys: list[str]) -> UsedKeys:
    space = space_of(db, actor.id)
    return UsedKeys([used for key in dict.fromkeys(keys) if (used := _used(db, space, key))])


def _used(db: Reader, space: Space, key: str) -> UsedKey | None:
    if is_suppressed(db, space, markers := markers_for(space, "key", key)):
        return UsedKey(key, None, lapsed=is_suppressed(db, space, map(lapse_marker, markers)))
    sql = "SELECT CAST(result AS TEXT) ->> 'id' FROM receipt WHERE muse_id = ? AND key_digest = ? AND operation = ?"
    digest = idempotency.key_digest(db.keyring, space.muse_id, key)
    record_id = db.value(sql, space.muse_id, digest, writing.write_record.name)
    if not record_id and space.sealed_suppression_keys:
        record_id = writing.created_elsewhere(db, space, key)
    stored = store.lookup(db, space, record_id) if record_id else None
    if not stored:
        return None
    reason = db.value("SELECT reason FROM memory_trash WHERE row = ?", stored.row)
    return UsedKey(key, stored.id, stored.superseded_ms is not None, stored.revision, bool(reason), reason)
