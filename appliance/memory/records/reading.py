"""Routes that list and read records and their revisions. None of them changes anything."""

from typing import Annotated

from msgspec import Meta

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ
from appliance.memory.collections import cursors
from appliance.memory.collections.cursors import RecordPaging
from appliance.memory.records import store, versions
from appliance.memory.records.filters import Filters
from appliance.memory.records.store import Stored
from appliance.memory.space import Space, keys_of, space_for
from appliance.protocol.records import Kind, Label, Moment, Record, State, Status
from appliance.storage.sql import Reader


class RecordsQuery(RecordPaging, kw_only=True):
    kind: Annotated[list[Kind], Meta(description="Repeat it for any of several.", max_length=7)] = []
    tag: Annotated[list[Label], Meta(description="Repeat it for all of several.", max_length=32)] = []
    subject: Label | None = None
    thread: Label | None = None
    state: State | None = None
    status: Status | None = None
    since: Annotated[Moment | None, Meta(description="By occurred_at, or else created_at. Inclusive.")] = None
    until: Annotated[Moment | None, Meta(description="Inclusive.")] = None
    pinned: bool | None = None
    superseded: Annotated[bool | None, Meta(description="By default both those that are and those that are not.")] = (
        None
    )


@signed_route("GET", "/v1/me/memory/records", READ)
async def list_records(query: RecordsQuery, signed: Signed, limiter: Limiter) -> Page[Record]:
    """Your records, the most recently created first. Labels match whatever their case."""
    page = await limiter.read(signed.actor.id, QUERY, matching_records, signed.actor, query)
    return await signed.read(still_stored, page)


@signed_route("GET", "/v1/me/memory/records/{id}", READ, errors=[store.FORGOTTEN, store.TRASHED, store.DAMAGED])
async def read_record(id: str, signed: Signed) -> Record:
    """A record's current revision."""
    return await signed.read(current_revision, id)


@signed_route("GET", "/v1/me/memory/records/{id}/revisions", READ, errors=[store.FORGOTTEN, store.TRASHED])
async def list_revisions(id: str, query: Paging, signed: Signed) -> Page[Record]:
    """Every revision of a record, oldest first."""
    return await signed.read(revisions, id, query)


def matching_records(db: Reader, actor: Actor, query: RecordsQuery) -> Page[Record]:
    space = space_for(db, actor, query.collections)
    query = cursors.opened(space, "records", query)
    where, params = Filters.of(query, kinds=query.kind, tags=query.tag).where(space)
    first, last = space.span
    # params[1] is the upper bound on `row`. The cursor is a per-muse serial, so it reveals nothing about other muses.
    params[1] = min(last, first + query.before - 1)
    sql = f"SELECT {store.COLUMNS} FROM memory_record WHERE {where} ORDER BY row DESC LIMIT ?"
    rows = [Stored(*row) for row in db.rows(sql, *params, query.limit + 1)]
    page = query.page(rows, lambda stored: stored.row - first, lambda stored: _as_seen(db, space, stored))
    return cursors.sealed_page(space, "records", page)


def _as_seen(db: Reader, space: Space, stored: Stored) -> Record:
    record = versions.explained(db, space.muse_id, stored.open(space.keys))
    store.hide_links(db, space, stored.row, record)
    return record


def still_stored(db: Reader, actor: Actor, page: Page[Record]) -> Page[Record]:
    """Drop any record that was forgotten, trashed or moved while `matching_records` ran in its thread."""
    page.items = store.surviving(db, space_for(db, actor), page.items)
    return page


def current_revision(db: Reader, actor: Actor, record_id: str) -> Record:
    space = Space(actor.id, keys_of(db.keyring, actor.id)).behind(actor)  # Finding a record needs no counters.
    stored = store.lookup(db, space, record_id)
    if stored is None or stored.trashed:
        stored = store.require(db, space_for(db, actor), record_id)
    return store.require_whole(_as_seen(db, space, stored))


def revisions(db: Reader, actor: Actor, record_id: str, paging: Paging) -> Page[Record]:
    space = space_for(db, actor)
    stored = store.require(db, space, record_id)
    records = store.earlier_revisions(db, space, stored, paging.after + 1, paging.limit + 1)
    if stored.revision > paging.after:
        records.append(versions.explained(db, actor.id, stored.open(space.keys)))
    store.hide_links(db, space, stored.row, *records)
    return paging.page(records, lambda record: record.revision, lambda record: record)
