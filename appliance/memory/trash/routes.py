"""Routes that send records to the trash, list it, and bring records back."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, TypeVar

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page
from appliance.api.rates import Rates
from appliance.deletion.erasers import newest_unshipped
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.barrier import Barrier
from appliance.memory.access.guard import FORGET, FORGET_OR_DRY_RUN, IDEMPOTENCY_KEY_REQUIRED
from appliance.memory.collections import cursors
from appliance.memory.collections.cursors import RecordPaging
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.forgetting import routes as forget_routes
from appliance.memory.records import citations, store, superseding
from appliance.memory.records.store import Stored
from appliance.memory.search.excerpts import excerpt
from appliance.memory.space import FENCED, QUOTA_EXCEEDED, Space, space_for
from appliance.memory.trash import moving
from appliance.memory.trash.moving import TrashChange
from appliance.memory.trash.settling import KEPT_MS, Stay, stays_of
from appliance.protocol.encoding import Timestamp, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, ApiError, Problem, invalid
from appliance.protocol.keys import Scope
from appliance.protocol.records import MAX_LISTED_IDS, Kind, RecordId, TrashReason, text_of, time_of
from appliance.storage.sql import Reader, Transaction

Request = TypeVar("Request", "ToTrash", "ToRestore")

SOURCE_TRASHED = Problem(
    409, "source_trashed", "A record derives from one that stays in the trash. Restore details.source too."
)

EXCERPT_BYTES = 200


class ToTrash(Input):
    ids: Annotated[list[RecordId], Meta(min_length=1, max_length=MAX_LISTED_IDS)]
    reason: Annotated[
        Literal["asked", "note_missing", "history"],
        Meta(description="Use history for what a forget's answer lists as that."),
    ] = "asked"
    with_history: Annotated[bool, Meta(description="Also trash the records that these have superseded.")] = False


class ToRestore(Input):
    ids: Annotated[list[RecordId], Meta(max_length=MAX_LISTED_IDS)] = []
    everything: Annotated[bool, Meta(description="In place of ids: all in the trash that this key can bring back.")] = (
        False
    )


class Trashed(Struct):
    trashed: Annotated[list[str], Meta(description="With their derivatives. None that was there already.")]
    forgets_at: Annotated[Timestamp, Meta(description="Until then they can be restored.")]
    history: Annotated[list[str], Meta(description="What they had superseded. It is trashed only with_history.")]


class Restored(Struct):
    restored: Annotated[list[str], Meta(description="With what went along. None that was not in the trash.")]


class TrashedRecord(Struct):
    id: str
    kind: Kind
    untrusted: bool
    at: Annotated[Timestamp, Meta(description="The record's occurred_at, or else its created_at.")]
    subject: str | None
    excerpt: str
    reason: TrashReason
    forgets_at: Timestamp
    collection: str


class Moved(Ids):
    ids: list[str]
    history: list[str]
    forgets_ms: int
    entry_id: str | None = None


class _Outcome(NamedTuple):
    change: TrashChange
    moved: Moved


@signed_route(
    "POST",
    "/v1/me/memory/trash",
    FORGET_OR_DRY_RUN,
    errors=[NOT_FOUND, NOT_WRITABLE, FENCED, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def trash_records(data: ToTrash, query: forget_routes.Options, signed: Signed, limiter: Limiter) -> Trashed:
    """Take records, and everything derived from them, out of every read. They are forgotten after 30 days.

    An id that was never yours is 404, and nothing changes. Ids that are trashed or forgotten already are skipped.
    """
    if query.dry_run:
        moved = (await limiter.read(signed.actor.id, QUERY, _plan_trashing, signed.actor, data)).moved
        await signed.check()
    elif not signed.intent:
        raise IDEMPOTENCY_KEY_REQUIRED()
    else:
        moved = await _carry_out(signed, _plan_trashing, trash, data)
    return Trashed(moved.ids, rfc3339(moved.forgets_ms), moved.history)


@signed_route(
    "POST",
    "/v1/me/memory/trash/restore",
    replace(FORGET, also=Scope.MEMORY_WRITE),
    errors=[NOT_FOUND, store.FORGOTTEN, SOURCE_TRASHED, NOT_WRITABLE, FENCED, QUOTA_EXCEEDED, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def restore_records(data: ToRestore, signed: Signed) -> Restored:
    """Bring records back from the trash, whole, with what went there along with them.

    One that had expired no longer expires. If any of them cannot come back, nothing changes.
    """
    if bool(data.ids) == data.everything:
        raise invalid("ids", "must list the records to restore, unless everything is true")
    return Restored((await _carry_out(signed, _plan_restoring, restore, data)).ids)


@signed_route("GET", "/v1/me/memory/trash", replace(FORGET, also=Scope.MEMORY_READ))
async def list_trash(query: RecordPaging, signed: Signed, limiter: Limiter) -> Page[TrashedRecord]:
    """What is in the trash, the most recently created first, with why each record is there and when it is forgotten."""
    page = await limiter.read(signed.actor.id, QUERY, _page_of, signed.actor, query)
    page.items = await signed.read(
        lambda db, actor: store.surviving(db, space_for(db, actor), page.items, with_trashed=True)
    )
    return page


def _page_of(db: Reader, actor: Actor, query: RecordPaging) -> Page[TrashedRecord]:
    space = space_for(db, actor, query.collections)
    query = cursors.opened(space, "trash", query)
    first, last = space.span

    def item_of(found: tuple[int, TrashReason, int]) -> TrashedRecord:
        row, reason, forgets_ms = found
        record = Stored.at(db, row).open(space.keys)
        text = excerpt(text_of(record)[: EXCERPT_BYTES + 1], {}, EXCERPT_BYTES)
        facts = (record.id, record.kind, record.untrusted, time_of(record), record.subject)
        return TrashedRecord(*facts, text, reason, rfc3339(forgets_ms), record.collection)

    sql = f"""SELECT row, reason, forgets_ms FROM memory_trash CROSS JOIN memory_record USING (row)
              WHERE row BETWEEN ? AND ? AND {space.is_shown} ORDER BY row DESC LIMIT ?"""
    rows = db.rows(sql, first, min(last, first + query.before - 1), query.limit + 1)
    return cursors.sealed_page(space, "trash", query.page(rows, lambda found: found[0] - first, item_of))


async def _carry_out(
    signed: Signed,
    plan: Callable[[Reader, Actor, Request], _Outcome],
    rule: Callable[[Transaction, Actor, Request, _Outcome | None], Moved],
    asked: Request,
) -> Moved:
    """Make the change, and wait until the authority holds it. A large one is worked out in a thread."""
    db, outcome = signed.db.reader, None
    is_large = not asked.ids or forget_routes.is_large(db, signed.actor, asked.ids)
    async with db.services[Barrier].alone(signed) if is_large else nullcontext():
        if is_large:
            with suppress(ApiError):  # The rule refuses it too, unless this is a retry.
                outcome = await db.services[Limiter].read(signed.actor.id, QUERY, plan, signed.actor, asked)
        moved = await signed.write(rule, asked, outcome, answer=as_is)
    # With nothing left to move, the entry that did move it may still be waiting.
    if entry_id := moved.entry_id or newest_unshipped(db):
        await signed.journal.required_receipt(entry_id)
    return moved


def _plan_trashing(db: Reader, actor: Actor, asked: ToTrash) -> _Outcome:
    space, at_ms = space_for(db, actor), now_ms()
    named = store.rows_of(db, space, asked.ids)
    history = superseding.history_of(db, space, citations.with_derivatives(db, named, through_old_revisions=True))
    named += history if asked.with_history else ()
    there = stays_of(db, named)
    wanted = dict.fromkeys((row for row in named if row not in there), Stay(asked.reason, at_ms + KEPT_MS))
    if asked.reason == "history":  # That outranks why they are there, since no sync may bring them back now.
        wanted |= {row: Stay("history", stay.forgets_ms) for row, stay in there.items() if stay.reason != "history"}
    change = moving.work_out(db, space, wanted, at_ms)
    there = stays_of(db, change.ids)
    trashed = [change.ids[row] for row in store.readable(db, space, change.ids) if row not in there]
    return _Outcome(change, Moved(trashed, list(history.values()), at_ms + KEPT_MS))


def _plan_restoring(db: Reader, actor: Actor, asked: ToRestore) -> _Outcome:
    space = space_for(db, actor)
    if asked.everything:
        rows = db.column("SELECT row FROM memory_trash WHERE row BETWEEN ? AND ?", *space.span)
        named = stays_of(db, store.writable(db, space, rows))
    else:
        named = stays_of(db, store.rows_of(db, space, asked.ids, refuses_forgotten=True))
    acts = set(named.values())  # History that was trashed in the same act has the same reason and deadline.
    older = superseding.history_of(db, space, citations.with_derivatives(db, named, through_old_revisions=True))
    along = [row for row, stay in stays_of(db, older).items() if stay in acts]
    change = moving.work_out(db, space, dict.fromkeys([*named, *along]), now_ms())
    if not asked.everything and (held := next((row for row in named if change.stays[row]), None)):
        raise _source_trashed(db, space, change, held)
    restored = [change.ids[row] for row in store.readable(db, space, change.ids) if not change.stays[row]]
    return _Outcome(change, Moved(restored, [], 0))


def _source_trashed(db: Reader, space: Space, change: TrashChange, row: int) -> ApiError:
    """Name a source that is in the trash for a reason of its own, or else any that is there."""
    sql = """WITH RECURSIVE line (row) AS (
                 SELECT source FROM memory_citation WHERE derived = ?
                 UNION SELECT source FROM line JOIN memory_trash USING (row) JOIN memory_citation ON derived = row
             ) SELECT row, id FROM line JOIN memory_trash USING (row) JOIN memory_record USING (row)
             ORDER BY reason = 'derived'"""
    sources = {its_row: source_id for its_row, source_id in db.rows(sql, row) if change.stays.get(its_row, True)}
    if not (in_reach := store.readable(db, space, sources)):
        message = f"{change.ids[row]} derives from a trashed record that this key does not reach. Nothing has changed."
        return SOURCE_TRASHED(message, id=change.ids[row])
    source = sources[in_reach[0]]
    message = f"{change.ids[row]} derives from {source}, which is in the trash too. Restore both. Nothing has changed."
    return SOURCE_TRASHED(message, id=change.ids[row], source=source)


def trash(tx: Transaction, actor: Actor, asked: ToTrash, outcome: _Outcome | None) -> Moved:
    space = space_for(tx, actor)
    change, moved = outcome if outcome and _holds(space, outcome) else _plan_trashing(tx, actor, asked)
    space.require_open()
    if change.stays:
        moved.entry_id = moving.carry_out(tx, change, "trashed")
    return moved


def restore(tx: Transaction, actor: Actor, asked: ToRestore, outcome: _Outcome | None) -> Moved:
    space = space_for(tx, actor)
    change, moved = outcome if outcome and _holds(space, outcome) else _plan_restoring(tx, actor, asked)
    space.require_open()
    if moved.ids:
        # A full memory can still be rescued. What is bounded is going in and out for ever, since the journal keeps it.
        if space.history > tx.settings.memory_quota_mb << 20:
            space.require_room(tx, 0)
        tx.services[Rates].charge_edit(actor.id)
        moved.entry_id = moving.carry_out(tx, change, "restored")
    return moved


def _holds(space: Space, outcome: _Outcome) -> bool:
    return outcome.change.position == space.position
