"""The route that writes a new record, and the checks and steps that batches and corrections share with it."""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from appliance.api.helper_process import HelperProcess
from appliance.identity.actors import Actor
from appliance.identity.idempotency import IDEMPOTENCY_CONFLICT, Ids, find
from appliance.identity.shipping import until_shipped
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import WRITE
from appliance.memory.collections import names
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.records import citations, event_log, store, superseding
from appliance.memory.records.record_keys import CREATING_OPERATION, RecordKey, created_elsewhere, record_key
from appliance.memory.search.terms import index_entry, searchable
from appliance.memory.space import (
    FENCED,
    QUOTA_EXCEEDED,
    Space,
    ensure_space,
    is_suppressed,
    keys_of,
    space_for,
)
from appliance.protocol.encoding import new_id, now_ms, rfc3339
from appliance.protocol.errors import TOO_LARGE, ApiError, invalid
from appliance.protocol.records import GENERAL, PAYLOAD_LIMIT, Content, Provenance, Record
from appliance.storage.sql import Reader, Transaction

MAX_PAYLOAD_DEPTH = 32
IN_A_BATCH = b""  # Stands for the request digest in the idempotency record of a batch's item, which has no request.
_content_of = attrgetter(*Content.__struct_fields__)
# A record may have been moved, or lost its expiry in a rescue from the trash. A repeated write is no conflict then.
_lasting_content_of = attrgetter(*sorted(set(Content.__struct_fields__) - {"expires_at", "collection"}))
PROBLEMS = [*citations.PROBLEMS, store.DAMAGED, FENCED, QUOTA_EXCEEDED, NOT_WRITABLE]
# A limited key hears the same of a record that has moved beyond its wall, or it could watch for that being forgotten.
KEY_SPENT = "The record that this Idempotency-Key created is forgotten, or out of reach. A new one needs a new key."


class NewRecord(Content, kw_only=True, forbid_unknown_fields=True):
    pass


class Written(Ids):
    id: str
    revision: int


class Draft(NamedTuple):
    """A new record, tokenised and encrypted in advance so that this work does not delay the group commit."""

    record: Record
    prepared: store.Prepared
    key: RecordKey


@signed_route("POST", "/v1/me/memory/records", WRITE, status=201, errors=PROBLEMS)
async def write_record(data: NewRecord, signed: Signed, helper: HelperProcess) -> Record:
    """Remember something.

    The Idempotency-Key that creates a record lasts for good, within the record's collection. Once the record is
    forgotten, that key gives 410.
    """
    db, content = signed.db.reader, checked(data)
    entry = await helper.run(index_entry, keys_of(db.keyring, signed.actor.id).index, *searchable(content))
    draft = draft_of(db, signed.actor, content, signed.request.idempotency_key, entry)
    assert signed.intent
    signed.intent = signed.intent._replace(key_digest=draft.key.digest)

    def answer(db: Reader, actor: Actor, written: Written) -> Record:
        is_new = written.id == draft.record.id
        return with_notice(db, actor, draft.record if is_new else _as_created(db, space_for(db, actor), written.id))

    try:
        record = await signed.write(_add_draft, draft, answer=answer, permanent=True)
    except ApiError as error:
        if error.code != IDEMPOTENCY_CONFLICT.code:
            raise
        return await signed.read(_repeated, draft)
    if record.supersedes:
        await until_shipped(db)
    return record


def checked(content: Content) -> Content:
    """Validate what the types cannot express, and normalise the content for storage."""
    if _is_deeper(content.payload, MAX_PAYLOAD_DEPTH):
        raise invalid("payload", f"is nested more than {MAX_PAYLOAD_DEPTH} levels deep")
    if (size := len(msgspec.json.encode(content.payload))) > PAYLOAD_LIMIT:
        message = f"payload is {size} bytes as compact JSON, and the limit is {PAYLOAD_LIMIT}. Split the record."
        raise TOO_LARGE(message, field="payload", limit=PAYLOAD_LIMIT)
    if content.kind == "intention":
        content.status = content.status or "active"
    elif content.status:
        raise invalid("status", "is only for records of kind intention")
    if content.occurred_at:
        content.occurred_at = _in_utc("occurred_at", content.occurred_at)
    if content.expires_at:
        content.expires_at = expiry(content.expires_at)
    return content


def _in_utc(field: str, moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise invalid(field, "must be within the years 1 to 9999 in UTC") from None


def expiry(moment: datetime) -> datetime:
    """As it is stored: in UTC, to the millisecond."""
    moment = _in_utc("expires_at", moment)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def _is_deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    return depth == 0 or any(
        _is_deeper(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value)
    )


def revision_of(db: Reader, actor: Actor, content: Content, previous: Record | None = None) -> Record:
    now, fields = rfc3339(now_ms()), dict(zip(Content.__struct_fields__, _content_of(content), strict=True))
    if content.pinned is UNSET:
        fields["pinned"] = previous.pinned if previous else False
    if content.supersedes is UNSET:
        fields["supersedes"] = previous.supersedes if previous else []
    if content.expires_at is UNSET:
        fields["expires_at"] = previous.expires_at if previous else None
    if content.collection is UNSET:
        fields["collection"] = previous.collection if previous else GENERAL
    if content.undated is UNSET and previous:
        fields["undated"] = previous.undated
    return Record(
        **fields,
        id=previous.id if previous else new_id("mem"),
        revision=previous.revision + 1 if previous else 1,
        state="active",
        untrusted=previous.untrusted if previous else False,  # An edit must not make imported text trusted.
        created_at=previous.created_at if previous else now,
        provenance=Provenance(db.settings.origin, actor.id, actor.key_id, now, actor.key_name or UNSET),
    )


def draft_of(
    db: Reader, actor: Actor, content: Content, idempotency_key: str, entry: tuple[bytes, int] | None = None
) -> Draft:
    record = revision_of(db, actor, content)
    if actor.collections is not None:
        space_for(db, actor).require_writable(record.collection)
    key = record_key(db, actor, record.collection, idempotency_key)
    return Draft(record, store.prepare(keys_of(db.keyring, actor.id), record, entry), key)


def with_notice(db: Reader, actor: Actor, record: Record) -> Record:
    if record.collection != GENERAL:
        record.notice = names.notice_about(db, space_for(db, actor), record.collection) or UNSET
    return record


def add_record(tx: Transaction, actor: Actor, content: Content, idempotency_key: str) -> Written:
    return _add_draft(tx, actor, draft_of(tx, actor, content, idempotency_key))


def _add_draft(tx: Transaction, actor: Actor, draft: Draft) -> Written:
    record, prepared, key = draft
    space = ensure_space(tx, actor.id).behind(actor)
    creation = key.markers(space)
    if is_suppressed(tx, space, creation):
        raise store.FORGOTTEN(KEY_SPENT)
    if earlier := created_elsewhere(tx, space, key):
        _require_same_content(_as_created(tx, space, earlier), record)
        return Written(earlier, 1)
    space.require_open()
    sources = citations.resolve(tx, space, record.sources)
    older = superseding.resolve(tx, space, record.supersedes) if record.supersedes else []
    row = store.insert(tx, space, record.id, prepared, creation[0], key.digest)
    if sources:
        citations.cite(tx, row, sources)
    event_log.append(tx, space, "created", [(record.id, 1, space.keys.collection(record.collection))])
    space.save_counters(tx)
    superseding.supersede(tx, space, row, older)
    return Written(record.id, 1)


def _repeated(db: Reader, actor: Actor, draft: Draft) -> Record:
    """Answer a single write whose key another request has used. That is no conflict if it repeats a batch's item."""
    earlier = find(db, actor.id, draft.key.digest)
    if not earlier or earlier.operation != CREATING_OPERATION:
        raise IDEMPOTENCY_CONFLICT()
    space, record_id = space_for(db, actor), msgspec.json.decode(earlier.result, type=Written).id
    if earlier.request_digest != IN_A_BATCH and store.row_of(db, space, record_id):
        raise IDEMPOTENCY_CONFLICT()
    return _require_same_content(_as_created(db, space, record_id), draft.record)


def _as_created(db: Reader, space: Space, record_id: str) -> Record:
    if not store.row_of(db, space, record_id):
        raise store.FORGOTTEN(KEY_SPENT)
    return _revision(db, space, Written(record_id, 1))


def _require_same_content(first: Record, content: Content) -> Record:
    if _lasting_content_of(first) != _lasting_content_of(content):
        raise IDEMPOTENCY_CONFLICT()
    return first


def written_revision(db: Reader, actor: Actor, written: Written) -> Record:
    return with_notice(db, actor, _revision(db, space_for(db, actor), written))


def _revision(db: Reader, space: Space, written: Written) -> Record:
    stored = store.require(db, space, written.id)
    if stored.revision == written.revision:
        record = store.require_whole(stored.open(space.keys))
    else:
        record = store.earlier_revisions(db, space, stored, written.revision, 1)[0]
    store.hide_links(db, space, stored.row, record)
    return record
