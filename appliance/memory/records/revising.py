"""Routes that give a record a new revision: a correction, or only a new status, pin, expiry or collection."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from appliance.api.inputs import Input
from appliance.api.rates import Rates
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import WRITE
from appliance.memory.collections import moves
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.records import citations, event_log, store, superseding, versions, writing
from appliance.memory.records.store import Stored
from appliance.memory.records.writing import Written
from appliance.memory.space import FENCED, QUOTA_EXCEEDED, Space, space_for
from appliance.protocol.errors import Problem, invalid
from appliance.protocol.records import Collection, Content, Corrected, ExpiresAt, Record, Revision, Status
from appliance.storage.sql import Reader, Transaction

REVISION_CONFLICT = Problem(
    409, "revision_conflict", "The record has changed; details.current_revision is its revision. Read it again."
)


class Correction(Content, kw_only=True, forbid_unknown_fields=True):
    expected_revision: Revision


class Marks(Input):
    expected_revision: Revision
    status: Annotated[Status, Meta(description="Only for an intention.")] | UnsetType = UNSET
    pinned: bool | UnsetType = UNSET
    expires_at: ExpiresAt | UnsetType = UNSET
    superseded: Annotated[bool, Meta(description="Only false, which makes it current again.")] | UnsetType = UNSET
    collection: Annotated[Collection, Meta(description="Moves it there, with its revisions.")] | UnsetType = UNSET


class Revised(Written, omit_defaults=True):
    invalidated: list[str] = []
    entry_id: str | None = None  # Set if it has moved to another collection.


@signed_route(
    "PUT",
    "/v1/me/memory/records/{id}",
    WRITE,
    errors=[*writing.PROBLEMS, REVISION_CONFLICT, citations.CITATION_CYCLE, superseding.CYCLE, AUTHORITY_UNAVAILABLE],
)
async def correct_record(id: str, data: Correction, signed: Signed) -> Corrected:
    """Replace a record with a new revision. If its content changes, everything derived from it becomes invalidated.

    `pinned`, `supersedes`, `expires_at` and `collection` stay as they are unless they are given.
    """
    record, revised = await signed.change(
        add_revision, id, writing.checked(data), data.expected_revision, answer=_answer
    )
    await _until_move_is_journaled(signed, revised)
    return Corrected(**msgspec.structs.asdict(record), invalidated=revised.invalidated)


@signed_route(
    "PATCH",
    "/v1/me/memory/records/{id}",
    WRITE,
    errors=[
        store.FORGOTTEN,
        store.TRASHED,
        store.DAMAGED,
        FENCED,
        QUOTA_EXCEEDED,
        NOT_WRITABLE,
        REVISION_CONFLICT,
        AUTHORITY_UNAVAILABLE,
    ],
)
async def mark_record(id: str, data: Marks, signed: Signed) -> Record:
    """Change a record's status, pin, expiry or collection, or reinstate one that was superseded.

    It invalidates nothing. After a 200, no restore puts a record back in the collection that it has left.
    """
    if data.superseded:
        raise invalid("superseded", "can only be false; to supersede a record, list it in a newer one's supersedes")
    record, revised = await signed.change(mark, id, data, answer=_answer)
    await _until_move_is_journaled(signed, revised)
    return record


def _answer(db: Reader, actor: Actor, revised: Revised) -> tuple[Record, Revised]:
    return versions.explained(db, actor.id, writing.written_revision(db, actor, revised)), revised


async def _until_move_is_journaled(signed: Signed, revised: Revised) -> None:
    if revised.entry_id:
        await signed.journal.required_receipt(revised.entry_id)


def _move(tx: Transaction, actor: Actor, record_id: str, revision: int, collection: str | UnsetType) -> str | None:
    """Put the record in `collection`, if it is elsewhere. Returns the id of the deletion-journal entry for that."""
    if collection is UNSET:
        return None
    space = space_for(tx, actor)
    if _at_revision(tx, space, record_id, revision).collection == space.keys.collection(collection):
        return None
    space.require_writable(collection)
    tx.services[Rates].charge_edit(actor.id)
    return moves.move(tx, space, {record_id: collection})


def _at_revision(db: Reader, space: Space, record_id: str, expected_revision: int) -> Stored:
    space.require_open()
    stored = store.require(db, space, record_id)
    stored.require_writable(space)
    if stored.revision != expected_revision:
        raise REVISION_CONFLICT(current_revision=stored.revision)
    return stored


def add_revision(tx: Transaction, actor: Actor, record_id: str, content: Content, expected_revision: int) -> Revised:
    entry_id = _move(tx, actor, record_id, expected_revision, content.collection)
    space = space_for(tx, actor)
    stored = _at_revision(tx, space, record_id, expected_revision)
    affected = citations.with_derivatives(tx, [stored.row], through_old_revisions=False)
    _refuse_cycle(tx, space, content, set(affected))
    sources = citations.resolve(tx, space, content.sources)
    before = store.require_whole(stored.open(space.keys))
    record = writing.revision_of(tx, actor, content, before)
    store.hide_links(tx, space, stored.row, before)  # What the key cannot see, it can neither list nor leave out.
    older = superseding.resolve(tx, space, content.supersedes or [], before.supersedes, stored.row)
    changed = not versions.same_content(before, record)
    versions.journal_correction(tx, space, stored, changed=changed or versions.drops_a_label(before, record))
    store.replace(tx, space, stored, store.prepare(space.keys, record), same_content=not changed)
    citations.mark_replaced(tx, stored.row)
    citations.cite(tx, stored.row, sources)
    event_log.append(tx, space, "corrected", [(record.id, record.revision, stored.collection)])
    invalidated = citations.invalidate(tx, space, [row for row in affected if row != stored.row]) if changed else []
    space.save_counters(tx)
    superseding.withdraw(tx, space, stored.row, set(before.supersedes) - set(record.supersedes))
    superseding.supersede(tx, space, stored.row, older)
    return Revised(record.id, record.revision, invalidated, entry_id)


def _refuse_cycle(db: Reader, space: Space, content: Content, affected: set[int]) -> None:
    for number, source in enumerate(content.sources):
        if (cited := store.lookup(db, space, source.id)) and cited.row in affected:
            message = f"sources[{number}] would make a cycle: {source.id} is this record, or derives from it."
            raise citations.CITATION_CYCLE(message, field=f"sources[{number}]")


def mark(tx: Transaction, actor: Actor, record_id: str, marks: Marks) -> Revised:
    entry_id = _move(tx, actor, record_id, marks.expected_revision, marks.collection)
    space = space_for(tx, actor)
    stored = _at_revision(tx, space, record_id, marks.expected_revision)
    record = before = store.require_whole(stored.open(space.keys))
    if marks.status and before.kind != "intention":
        raise invalid("status", "is only for records of kind intention")
    expires_at = writing.expiry(marks.expires_at) if marks.expires_at else marks.expires_at
    given = {"status": marks.status, "pinned": marks.pinned, "expires_at": expires_at}
    marked = msgspec.structs.replace(before, **{name: value for name, value in given.items() if value is not UNSET})
    if marked != before or entry_id:  # A move is a revision too, so that a stale correction cannot undo it.
        record = writing.revision_of(tx, actor, marked, before)
        record.state = before.state  # Only a correction says that an invalidated record holds again.
        store.replace(tx, space, stored, store.prepare(space.keys, record), same_content=True)
        event_log.append(tx, space, "corrected", [(record.id, record.revision, stored.collection)])
        space.save_counters(tx)
    if marks.superseded is False:
        superseding.reinstate(tx, space, stored.row)
    return Revised(record.id, record.revision, entry_id=entry_id)
