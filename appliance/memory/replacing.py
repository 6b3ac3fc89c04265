"""The route that supersedes one record only if it is still current, so that two writers never both replace it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.identity.actors import Actor
from appliance.identity.shipping import until_shipped
from appliance.identity.signed import Signed, signed_route
from appliance.memory import revising, store, writing
from appliance.memory.guard import WRITE
from appliance.memory.space import space_of
from appliance.memory.writing import NewRecord, Written
from appliance.protocol.errors import Problem, invalid
from appliance.protocol.records import Record, Revision, Source
from appliance.storage.sql import Reader, Transaction

ALREADY_SUPERSEDED = Problem(
    409, "already_superseded", "details.id has been superseded. Its /links name the record that replaced it."
)

MAX_SUPERSEDED = 32  # By one record, as in protocol/records.py.


class Replacement(Input):
    """Give `record` or `by`."""

    expected_revision: Annotated[Revision, Meta(description="Of the record that is superseded.")]
    record: Annotated[NewRecord | None, Meta(description="A new record to take its place.")] = None
    by: Annotated[Source | None, Meta(description="A current record to take its place.")] = None


@signed_route(
    "POST",
    "/v1/me/memory/records/{id}/supersede",
    WRITE,
    errors=[*writing.PROBLEMS, revising.REVISION_CONFLICT, ALREADY_SUPERSEDED],
)
async def supersede_record(id: str, data: Replacement, signed: Signed) -> Record:
    """Supersede a record, unless it has changed or been superseded since you read it. Gives the one in its place."""
    if bool(data.record) == bool(data.by):
        raise invalid("record", "or else by must be given, and not both")
    if data.record:
        writing.checked(data.record)
    key, is_new = signed.request.idempotency_key, bool(data.record)
    record = await signed.write(supersede, id, data, key, answer=writing.written_revision, permanent=is_new)
    await until_shipped(signed.db.reader)
    return record


def supersede(tx: Transaction, actor: Actor, record_id: str, asked: Replacement, idempotency_key: str) -> Written:
    _current(tx, actor, Source(record_id, asked.expected_revision))
    if asked.record:
        return writing.add_record(tx, actor, _superseding(asked.record, record_id), idempotency_key)
    assert asked.by
    newer = _current(tx, actor, asked.by)
    if newer.id == record_id or newer.state != "active":
        raise invalid("by", "must be another record, which does not need correcting")
    revised = revising.add_revision(tx, actor, newer.id, _superseding(newer, record_id), newer.revision)
    return Written(revised.id, revised.revision)


def _current(db: Reader, actor: Actor, expected: Source) -> Record:
    space = space_of(db, actor.id)
    record = store.require_whole(store.require(db, space, expected.id).open(space.keys))
    if record.superseded_at:
        raise ALREADY_SUPERSEDED(id=record.id)
    if record.revision != expected.revision:
        raise revising.REVISION_CONFLICT(id=record.id, current_revision=record.revision)
    return record


def _superseding(content: NewRecord | Record, record_id: str) -> NewRecord | Record:
    older = list(dict.fromkeys([*(content.supersedes or []), record_id]))
    if len(older) > MAX_SUPERSEDED:
        raise invalid("supersedes", f"may name at most {MAX_SUPERSEDED} records")
    return msgspec.structs.replace(content, supersedes=older)
