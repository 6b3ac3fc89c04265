"""Routes that forget records with their derivatives, or every record. purging.py does the deleting."""

import asyncio
import time
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.config.datadir import DataDir
from appliance.deletion.erasers import apply_and_journal
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids
from appliance.identity.signed import Signed, signed_route
from appliance.memory import citations, index, purging, store
from appliance.memory.guard import FORGET
from appliance.memory.space import FENCED, Space, ensure_space, space_of
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.protocol.records import Forgotten, RecordId
from appliance.storage import outbox
from appliance.storage.outbox_drain import OutboxDrain
from appliance.storage.sql import Reader, Transaction

SCRUB_SECONDS = 1
MAX_IDS = 1_000


class Options(Input):
    dry_run: Annotated[bool, Meta(description="Only list what would be forgotten.")] = False


class RecordIds(Input):
    ids: Annotated[list[RecordId], Meta(min_length=1, max_length=MAX_IDS)]


class Confirmation(Input):
    confirm: Annotated[str, Meta(description="Your handle.")]


class Purged(Ids):
    forgotten: list[str]
    entry_id: str


@signed_route("DELETE", "/v1/me/memory/records/{id}", FORGET, errors=[store.FORGOTTEN, FENCED, AUTHORITY_UNAVAILABLE])
async def forget_record(id: str, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget a record, its revisions and everything derived from it. After a 200, no restore brings them back."""
    return await _forget_listed([id], query, signed, folder)


@signed_route(
    "POST", "/v1/me/memory/forget", FORGET, errors=[NOT_FOUND, store.FORGOTTEN, FENCED, AUTHORITY_UNAVAILABLE]
)
async def forget_records(data: RecordIds, query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget several records and everything derived from them, with one receipt.

    An id that was never yours is 404, and nothing is forgotten. Ids that are forgotten already are skipped; if all of
    them are, the answer is 410.
    """
    return await _forget_listed(data.ids, query, signed, folder)


async def _forget_listed(ids: list[str], query: Options, signed: Signed, folder: DataDir) -> Forgotten:
    if query.dry_run:
        return Forgotten(await signed.read(would_forget, *ids), scrubbed=False, receipt=None)
    return await _scrub_and_confirm(signed, folder, *await signed.write(forget, *ids, answer=_with_log_position))


@signed_route("POST", "/v1/me/memory/forget-everything", FORGET, errors=[FENCED, AUTHORITY_UNAVAILABLE])
async def forget_everything(data: Confirmation, signed: Signed, folder: DataDir) -> Forgotten:
    """Forget every record. The account and its home stay."""
    return await _scrub_and_confirm(
        signed, folder, *await signed.write(forget_all, data.confirm, answer=_with_log_position)
    )


def _with_log_position(db: Reader, _actor: Actor, purged: Purged) -> tuple[Purged, int]:
    """Adds the last earlier commit in the change log's queue. Any commit up to that one may hold the records."""
    return purged, outbox.last_position(db)


async def _scrub_and_confirm(signed: Signed, folder: DataDir, purged: Purged, log_position: int) -> Forgotten:
    """Scrub the deleted data from disk, and wait until the authority holds the deletion-journal entry."""
    scrubbed, receipt = await asyncio.gather(
        scrub(signed, folder, log_position), signed.journal.required_receipt(purged.entry_id)
    )
    return Forgotten(purged.forgotten, scrubbed, receipt)


async def scrub(signed: Signed, folder: DataDir, log_position: int) -> bool:
    """Remove what forgotten records leave behind in the search index, the change log's queue and the WAL.

    Returns True if nothing is left there, and no backup's snapshot could hold a copy. Whatever is not done within
    SCRUB_SECONDS continues in the background.
    """
    db, deadline = signed.db, time.monotonic() + SCRUB_SECONDS
    space = space_of(db.reader, signed.actor.id)
    while (pending := index.has_pending_deletes(db.reader, space)) and time.monotonic() < deadline:
        await db.write(index.flush_deletes)
    drained = await db.reader.services[OutboxDrain].through(db.reader, log_position, deadline)
    return await db.scrub() and drained and not pending and not folder.has_snapshot()


def _rows_to_forget(db: Reader, space: Space, record_ids: Iterable[str]) -> list[int]:
    rows = []
    for record_id in record_ids:
        if row := db.value("SELECT row FROM memory_record WHERE marker = ?", space.keys.id_marker(record_id)):
            rows.append(row)
        elif not store.was_forgotten(db, space, record_id):
            raise NOT_FOUND(f"You have no record with the id {record_id}. GET /v1/me/memory/records lists yours.")
    if not rows:
        raise store.FORGOTTEN()
    return citations.with_derivatives(db, rows, through_old_revisions=True)


def would_forget(db: Reader, actor: Actor, *record_ids: str) -> list[str]:
    rows = _rows_to_forget(db, space_of(db, actor.id), record_ids)
    return [record_id for record_id, *_ in purging.identities(db, rows)]


def forget(tx: Transaction, actor: Actor, *record_ids: str) -> Purged:
    space = space_of(tx, actor.id)
    space.require_open()
    return _purge_and_journal(tx, space, _rows_to_forget(tx, space, record_ids), everything=False)


def forget_all(tx: Transaction, actor: Actor, confirm: str) -> Purged:
    if confirm.lower() != (handle := actors.by_id(tx, actor.id).handle):
        raise invalid("confirm", f"must be your handle, {handle}")
    space = ensure_space(tx, actor.id)
    space.require_open()
    return _purge_and_journal(tx, space, purging.all_rows(tx, space), everything=True)


def markers_of(db: Reader, space: Space, rows: list[int], *, everything: bool = False) -> purging.ForgetMarkers:
    """The deletion-journal markers that forget these rows."""
    identities = purging.identities(db, rows)
    ids, keys = [marker for _, marker, _ in identities], [marker for *_, marker in identities]
    return purging.ForgetMarkers(space.muse_id, ids, keys, new_id("fgt"), everything)


def _purge_and_journal(tx: Transaction, space: Space, rows: list[int], *, everything: bool) -> Purged:
    ids = [record_id for record_id, *_ in purging.identities(tx, rows)]
    return Purged(
        ids, apply_and_journal(tx, purging.FORGET, "forgotten", markers_of(tx, space, rows, everything=everything))
    )
