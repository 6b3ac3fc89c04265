"""The route that supersedes one record only if it is still current, so that two writers never both replace it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.identity.actors import Actor
from appliance.identity.shipping import until_shipped
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import WRITE
from appliance.memory.records import revising, store, writing
from appliance.memory.records.writing import NewRecord, Written
from appliance.memory.space import space_for
from appliance.protocol.encoding import new_id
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
    record: Annotated[NewRecord | None, Meta(description="A new one, by default in the same collection.")] = None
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
    record = await signed.write(supersede, id, data, answer=writing.written_revision)
    await until_shipped(signed.db.reader)
    return record


def supersede(tx: Transaction, actor: Actor, record_id: str, asked: Replacement) -> Written:
    older = _current(tx, actor, Source(record_id, asked.expected_revision))
    if asked.record:
        content = _superseding(asked.record, record_id)
        content.collection = content.collection or older.collection
        # It needs no lasting key of its own: a request that is repeated much later finds the older one superseded.
        return writing.add_record(tx, actor, content, new_id("key"))
    assert asked.by
    newer = _current(tx, actor, asked.by)
    if newer.id == record_id or newer.state != "active":
        raise invalid("by", "must be another record, which does not need correcting")
    revised = revising.add_revision(tx, actor, newer.id, _superseding(newer, record_id), newer.revision)
    return Written(revised.id, revised.revision)


def _current(db: Reader, actor: Actor, expected: Source) -> Record:
    space = space_for(db, actor)
    stored = store.require(db, space, expected.id)
    record = store.require_whole(stored.open(space.keys))
    store.hide_links(db, space, stored.row, record)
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
