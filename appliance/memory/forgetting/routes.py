"""Routes that forget records with their derivatives, a collection, or every record. purging.py does the deleting."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Annotated, TypeVar

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.api.rates import Rates
from appliance.config.datadir import DataDir
from appliance.deletion import slices
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.barrier import Barrier
from appliance.memory.access.guard import FORGET, FORGET_OR_DRY_RUN, IDEMPOTENCY_KEY_REQUIRED
from appliance.memory.collections import names
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.forgetting import purging
from appliance.memory.forgetting.purging import ForgetPlan
from appliance.memory.records import citations, store, superseding
from appliance.memory.search import index
from appliance.memory.space import FENCED, Space, ensure_space, space_for, space_of
from appliance.memory.trash.settling import stays_of
from appliance.protocol.errors import NOT_FOUND, ApiError, Problem, invalid
from appliance.protocol.records import MAX_LISTED_IDS, Collection, Forgotten, RecordId
from appliance.storage import outbox
from appliance.storage.outbox_drain import OutboxDrain
from appliance.storage.sql import Reader, Transaction

T = TypeVar("T")

NOT_TRASHED = Problem(409, "not_in_trash", "None of these is in the trash any more, so nothing was forgotten.")

SCRUB_SECONDS = 1
MAX_LISTED_ON_LOOP = 1_000  # The records of a larger forget are listed in a thread.


class Options(Input):
    dry_run: Annotated[bool, Meta(description="Only list what would be forgotten. It needs no Idempotency-Key.")] = (
        False
    )


class RecordIds(Input):
    ids: Annotated[list[RecordId], Meta(min_length=1, max_length=MAX_LISTED_IDS)]
    only_trashed: Annotated[
        bool, Meta(description="Skip any that has been restored. It is for emptying the trash.")
    ] = False


class WholeCollection(Input):
    collection: Collection


Listed = RecordIds | WholeCollection


class Confirmation(Input):
    confirm: Annotated[str, Meta(description="Your handle.")]


class Purged(Ids):
    forgotten: list[str]
    entry_id: str
    history: list[str] = []


@signed_route(
    "DELETE",
    "/v1/me/memory/records/{id}",
    FORGET_OR_DRY_RUN,
    errors=[store.FORGOTTEN, NOT_WRITABLE, FENCED, AUTHORITY_UNAVAILABLE],
)
async def forget_record(id: str, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget a record, its revisions and everything derived from it. After a 200, no restore brings them back."""
    return await _forget_listed(RecordIds([id]), query, signed, folder)


@signed_route(
    "POST",
    "/v1/me/memory/forget",
    FORGET_OR_DRY_RUN,
    errors=[NOT_FOUND, store.FORGOTTEN, NOT_TRASHED, NOT_WRITABLE, FENCED, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def forget_records(data: RecordIds, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget several records and everything derived from them, with one receipt.

    An id that was never yours is 404, and nothing is forgotten. Ids that are forgotten already are skipped; if all of
    them are, the answer is 410.
    """
    return await _forget_listed(data, query, signed, folder)


@signed_route(
    "POST",
    "/v1/me/memory/forget-collection",
    FORGET_OR_DRY_RUN,
    errors=[NOT_FOUND, NOT_WRITABLE, FENCED, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def forget_collection(data: WholeCollection, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget a collection's records, those in the trash too, and all that derives from them in any collection."""
    return await _forget_listed(data, query, signed, folder)


async def _forget_listed(asked: Listed, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    if not query.dry_run and not signed.intent:
        raise IDEMPOTENCY_KEY_REQUIRED()
    in_thread = isinstance(asked, WholeCollection) or is_large(signed.db.reader, signed.actor, asked.ids)
    if not query.dry_run:
        return await _carry_out(signed, folder, asked, forget, asked, in_thread=in_thread)
    if in_thread:
        plan = await _plan_in_thread(signed, asked)
        await signed.check()
    else:
        plan = await signed.read(plan_of, asked)
    return Forgotten(plan.ids, scrubbed=False, receipt=None, history=plan.history)


@signed_route(
    "POST",
    "/v1/me/memory/forget-everything",
    replace(FORGET, whole_memory=True),
    errors=[FENCED, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def forget_everything(data: Confirmation, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget every record. The account and its home stay."""
    db = signed.db.reader
    in_thread = space_of(db, signed.actor.id).records > MAX_LISTED_ON_LOOP
    return await _carry_out(signed, folder, None, forget_all, data.confirm, in_thread=in_thread)


async def _plan_in_thread(signed: Signed, listed: Listed | None) -> ForgetPlan:
    return await signed.db.reader.services[Limiter].read(signed.actor.id, QUERY, plan_of, signed.actor, listed)


async def _carry_out(
    signed: Signed,
    folder: DataDir,
    listed: Listed | None,
    rule: Callable[[Transaction, Actor, T, ForgetPlan | None], Purged],
    asked: T,
    *,
    in_thread: bool,
) -> Forgotten:
    """Forget, scrub the deleted data from disk, and wait until the authority holds the deletion-journal entry."""
    plan = None
    async with signed.db.reader.services[Barrier].alone(signed) if in_thread else nullcontext():
        if in_thread:
            with suppress(ApiError):  # The rule refuses it too, unless this is a retry.
                plan = await _plan_in_thread(signed, listed)
        purged, log_position = await signed.write(rule, asked, plan, answer=_with_log_position)
    scrubbed, receipt = await asyncio.gather(
        scrub(signed, folder, log_position), signed.journal.required_receipt(purged.entry_id)
    )
    return Forgotten(purged.forgotten, scrubbed, receipt, purged.history)


def _with_log_position(db: Reader, _actor: Actor, purged: Purged) -> tuple[Purged, int]:
    """Adds the last earlier commit in the change log's queue. Any commit up to that one may hold the records."""
    return purged, outbox.last_position(db)


async def scrub(signed: Signed, folder: DataDir, log_position: int) -> bool:
    """Remove what is left of forgotten records in their tables, the search index, the change log's queue and the WAL.

    Returns True if nothing is left there, and no backup's snapshot could hold a copy. Whatever is not done within
    SCRUB_SECONDS continues in the background.
    """
    db, deadline = signed.db, time.monotonic() + SCRUB_SECONDS
    space = space_of(db.reader, signed.actor.id)
    if not await db.reader.services[slices.Slices].until_done(db.reader, signed.actor.id, deadline):
        return False
    while (pending := index.has_pending_deletes(db.reader, space)) and time.monotonic() < deadline:
        await db.write_and_rest(index.flush_deletes, space)
    drained = await db.reader.services[OutboxDrain].through(db.reader, log_position, deadline)
    return await db.scrub() and drained and not pending and not folder.has_snapshot()


def is_large(db: Reader, actor: Actor, record_ids: list[str]) -> bool:
    """Whether these, with their history and derivatives, are too many to list on the event loop."""
    if len(record_ids) > slices.SLICE_ROWS:
        return True
    space, limit = space_for(db, actor), MAX_LISTED_ON_LOOP + 1
    rows = [row for record_id in record_ids if (row := store.row_of(db, space, record_id))]
    family = citations.with_derivatives(db, rows, through_old_revisions=True, limit=limit)
    if history := superseding.history_of(db, space, family, limit):
        family = citations.with_derivatives(db, [*family, *history], through_old_revisions=True, limit=limit)
    return len(family) > MAX_LISTED_ON_LOOP


def plan_of(db: Reader, actor: Actor, asked: Listed | None) -> ForgetPlan:
    """With None, the plan for every record."""
    space = space_for(db, actor)
    if asked is None:
        return purging.plan_for(db, space, None)
    if isinstance(asked, WholeCollection):
        return purging.plan_for(db, space, _rows_in(db, space_for(db, actor, [asked.collection]), asked.collection))
    if not (rows := store.rows_of(db, space, asked.ids)):
        raise store.FORGOTTEN()
    if asked.only_trashed and not (rows := list(stays_of(db, rows))):
        raise NOT_TRASHED()
    return purging.plan_for(db, space, rows)


def _rows_in(db: Reader, space: Space, collection: str) -> list[int]:
    space.require_writable(collection)
    names.require_records(db, space, collection)
    return purging.all_rows(db, space)


def forget(tx: Transaction, actor: Actor, asked: Listed, plan: ForgetPlan | None = None) -> Purged:
    return _purge(tx, actor, space_of(tx, actor.id), asked, plan)


def forget_all(tx: Transaction, actor: Actor, confirm: str, plan: ForgetPlan | None = None) -> Purged:
    if confirm.lower() != (handle := actors.by_id(tx, actor.id).handle):
        raise invalid("confirm", f"must be your handle, {handle}")
    space = ensure_space(tx, actor.id)
    if not space.records:  # It adds an entry to the deletion journal, and nothing to the history that the quota counts.
        tx.services[Rates].charge_edit(actor.id)
    return _purge(tx, actor, space, None, plan)


def _purge(tx: Transaction, actor: Actor, space: Space, asked: Listed | None, plan: ForgetPlan | None) -> Purged:
    space.require_open()
    if plan is None or plan.position != space.position:
        plan = plan_of(tx, actor, asked)
    return Purged(plan.ids, purging.purge_and_journal(tx, space, plan), plan.history)
