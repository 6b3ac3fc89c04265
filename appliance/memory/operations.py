"""Looking up a request's outcome by its Idempotency-Key, for a client that sent a change and lost the answer."""

from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from appliance.api.openapi import RouteTable
from appliance.api.routes import Call
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import idempotency
from appliance.identity.actors import Actor
from appliance.identity.signed import MASTER_KEY_REQUIRED, SCOPE_REQUIRED, Requires, Signed, require_scope, signed_route
from appliance.memory import store
from appliance.memory.guard import RequiresMemory
from appliance.memory.space import is_suppressed, markers_for, space_of
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp, rfc3339
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.keys import Scope
from appliance.storage.sql import Reader

_PREFIX = "/v1/me/memory/operations/"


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
async def read_operation(call: Call, signed: Signed, route_table: RouteTable) -> Operation:
    """What the request with this Idempotency-Key did. 404 means that it changed nothing.

    It needs the scope that the request itself needed.
    """
    # From the raw path, because the router would normalise any slashes in the key.
    key = unquote(call.scope["raw_path"].decode("latin-1").removeprefix(_PREFIX))
    record = await signed.read(idempotency_record_of, key)
    route = route_table.by_name[record.operation]
    assert isinstance(route.guard, Requires)
    route.guard.authorize(signed)
    stored = msgspec.json.decode(record.result)
    result = stored if isinstance(stored, dict) else {"id": stored} if stored else {}
    burn_line = await signed.journal.required_receipt(entry_id) if (entry_id := result.pop("entry_id", None)) else None
    return Operation(route.name, route.status, rfc3339(record.created_ms), result.get("id"), result, burn_line)


def idempotency_record_of(db: Reader, actor: Actor, key: str) -> idempotency.IdempotencyRecord:
    if record := idempotency.find(db, actor.id, idempotency.key_digest(db.keyring, actor.id, key)):
        return record
    space = space_of(db, actor.id)
    if is_suppressed(db, space, markers_for(space, "key", key)):
        require_scope(actor, Scope.MEMORY_WRITE)
        raise store.FORGOTTEN("That request created a record, which has since been forgotten.")
    raise NOT_FOUND("No change was made under that Idempotency-Key in the last seven days. It is safe to send it.")
