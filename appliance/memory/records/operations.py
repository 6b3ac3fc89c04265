"""Looking up a request's outcome by its Idempotency-Key, for a client that sent a change and lost the answer."""

from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.api.openapi import RouteTable
from appliance.api.routes import Call
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import idempotency
from appliance.identity.actors import Actor
from appliance.identity.idempotency import IdempotencyRecord
from appliance.identity.signed import MASTER_KEY_REQUIRED, SCOPE_REQUIRED, Requires, Signed, require_scope, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections import names
from appliance.memory.records import store
from appliance.memory.records.record_keys import (
    CREATING_OPERATION,
    RecordKey,
    created_elsewhere,
    created_under,
    record_key,
)
from appliance.memory.records.writing import KEY_SPENT
from appliance.memory.space import Space, is_suppressed, space_for
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp, rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.keys import Scope
from appliance.protocol.records import GENERAL, Collection
from appliance.storage.sql import Reader

_PREFIX = "/v1/me/memory/operations/"


class OperationQuery(Input):
    collection: Annotated[
        Collection | None, Meta(description="The one that a write named. By default, any that has a record.")
    ] = None


class Operation(Struct):
    operation: Annotated[str, Meta(description="The operationId of its route.")]
    status: int
    at: Timestamp
    id: Annotated[str | None, Meta(description="Of what it made or changed.")]
    result: Annotated[dict[str, Any], Meta(description="Ids and revisions, never text.")]
    receipt: Annotated[BurnLine | None, Meta(description="For a deletion, its burn-log line.")] = None


@signed_route(
    "GET",
    _PREFIX + "{idempotency_key:path}",
    RequiresMemory(allowed_when_unhosted=True),
    errors=[SCOPE_REQUIRED, MASTER_KEY_REQUIRED, store.FORGOTTEN, AUTHORITY_UNAVAILABLE],
)
async def read_operation(
    query: OperationQuery, call: Call, signed: Signed, route_table: RouteTable, limiter: Limiter
) -> Operation:
    """What the request with this Idempotency-Key did. 404 means that it changed nothing.

    It needs the scope that the request itself needed.
    """
    # From the raw path, because the router would normalise any slashes in the key.
    key = unquote(call.scope["raw_path"].decode("latin-1").removeprefix(_PREFIX))
    await signed.check()  # Whatever was queued before this request is committed by then.
    record = await limiter.read(signed.actor.id, QUERY, _idempotency_record, signed.actor, key, query.collection)
    await signed.check()
    route = route_table.by_name[record.operation]
    assert isinstance(route.guard, Requires)
    route.guard.authorize(signed)
    stored = msgspec.json.decode(record.result)
    result = stored if isinstance(stored, dict) else {"id": stored} if stored else {}
    burn_line = await signed.journal.required_receipt(entry_id) if (entry_id := result.pop("entry_id", None)) else None
    return Operation(route.name, route.status, rfc3339(record.created_ms), result.get("id"), result, burn_line)


def _idempotency_record(db: Reader, actor: Actor, key: str, collection: str | None) -> IdempotencyRecord:
    """That of a request with this key, or else that of a record which the key has created in some collection."""
    space = space_for(db, actor)
    record = idempotency.find(db, actor.id, idempotency.digest_for(db, actor, key))
    if record and record.operation != CREATING_OPERATION:
        return record
    reached = [GENERAL, *names.all_names(db, space)] if actor.collections is None else actor.collections
    for name in [collection] if collection else sorted(reached, key=lambda name: (name != GENERAL, name)):
        if space.wall.may_write(space.keys.collection(name)) and (
            record := _creation(db, actor, space, record_key(db, actor, name, key))
        ):
            return record
    raise NOT_FOUND("No change was made under that Idempotency-Key in the last seven days. It is safe to send it.")


def _creation(db: Reader, actor: Actor, space: Space, key: RecordKey) -> IdempotencyRecord | None:
    record_id = created_under(db, space, key.digest) or created_elsewhere(db, space, key)
    is_gone = not store.row_of(db, space, record_id) if record_id else is_suppressed(db, space, key.markers(space))
    if is_gone:
        require_scope(actor, Scope.MEMORY_WRITE)
        raise store.FORGOTTEN(KEY_SPENT)
    found = (idempotency.find(db, actor.id, digest) for digest in (key.digest, key.other_digest) if digest)
    return next((record for record in found if record and record.operation == CREATING_OPERATION), None)
