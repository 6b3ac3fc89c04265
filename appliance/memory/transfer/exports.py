"""Building and serving exports: a signed manifest, and parts that can be downloaded only with an unrevoked key."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import BinaryIO, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from appliance.api.inputs import Input
from appliance.api.limiter import TRANSFER, Limiter
from appliance.api.routes import Reply
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.admission import BULK, CAPACITY_EXCEEDED
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections import names
from appliance.memory.collections.wall import Wall
from appliance.memory.records import store
from appliance.memory.space import Space, ensure_space, space_for, space_of
from appliance.memory.transfer import parts, temporary_copies
from appliance.protocol import transfer
from appliance.protocol.ciphers import StorageKey, keyed_name
from appliance.protocol.encoding import new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, STORAGE_UNAVAILABLE, Problem
from appliance.protocol.keys import Scope
from appliance.protocol.records import Collections
from appliance.protocol.transfer import ExportVersion, Manifest, Part, Target
from appliance.storage.sql import Reader, Transaction, json_list
from appliance.threads import in_daemon_thread

EXPORT_GONE = Problem(
    410, "export_gone", "That export has expired, or a record has since been removed. Make a new one."
)

EXPORT = RequiresMemory(Scope.MEMORY_EXPORT, allowed_when_unhosted=True)
BUILD_ATTEMPTS = 3

_building: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class NewExport(Input):
    collections: Collections = []


class Ready(NamedTuple):
    manifest: Manifest
    key: StorageKey


class Built(NamedTuple):
    space: Space  # As it was when the build read it.
    lineage: list[str]
    key: bytes
    parts: list[Part]
    records: int
    version: ExportVersion
    damaged: list[str]


@signed_route(
    "POST",
    "/v1/me/memory/exports",
    RequiresMemory(Scope.MEMORY_EXPORT, allowed_when_unhosted=True, weight=BULK),
    status=201,
    errors=[NOT_FOUND, EXPORT_GONE, store.DAMAGED],
)
async def create_memory_export(data: NewExport, signed: Signed, limiter: Limiter) -> Manifest:
    """Export every revision of every record. It answers once the parts are ready, and they last 24 hours.

    A fourth export replaces the oldest, and a limited key has one of its own. An export of some collections leaves out
    their links to the others. During a handoff, a whole export is the final one, rebuilt if it has expired.
    """
    export_id = await signed.write(open_export, data.collections, answer=as_is)
    async with _building.setdefault(export_id, asyncio.Lock()):
        for _ in range(BUILD_ATTEMPTS):
            if ready := await signed.read(ready_export, export_id):
                return ready.manifest
            built = await limiter.read(signed.actor.id, TRANSFER, build, signed.actor, export_id, data.collections)
            if manifest := await signed.step(finish, export_id, built):
                return manifest
    raise CAPACITY_EXCEEDED("Records kept being forgotten while the export was built. Retry with the same key.")


@signed_route("GET", "/v1/me/memory/exports/{id}", EXPORT, errors=[EXPORT_GONE])
async def read_memory_export(id: str, signed: Signed) -> Manifest:
    """An export's manifest."""
    return (await signed.read(require_ready, id)).manifest


@signed_route(
    "GET", "/v1/me/memory/exports/{id}/parts/{part}", EXPORT, media_type="application/x-ndjson", errors=[EXPORT_GONE]
)
async def download_memory_export_part(id: str, part: str, signed: Signed) -> Reply[AsyncIterator[bytes]]:
    """One part, as JSON Lines with a revision on each. The download breaks off if the key is revoked."""
    ready = await signed.read(require_ready, id)
    listed = listed_part(ready.manifest, part)
    try:
        file = (temporary_copies.exports_folder(signed.db.reader.services) / id / str(listed.part)).open("rb")
    except FileNotFoundError:
        raise EXPORT_GONE() from None
    return Reply(_frames(signed, ready, file, listed.part), headers={"content-length": str(listed.bytes)})


async def _frames(signed: Signed, ready: Ready, file: BinaryIO, number: int) -> AsyncIterator[bytes]:
    """Stream a part, checking before each frame that the key and the export are still valid."""
    with file:
        while frame := await in_daemon_thread(parts.read_frame, file, ready.key, number):
            await signed.read(require_ready, ready.manifest.id)
            yield frame


def listed_part(manifest: Manifest, number: str) -> Part:
    for part in manifest.parts:
        if str(part.part) == number:
            return part
    raise NOT_FOUND(f"The manifest has no such part; they are numbered 0 to {len(manifest.parts) - 1}.")


def local_target(db: Reader, muse_id: str) -> Target:
    """This muse on this server, as manifests and heads identify it."""
    return Target(db.settings.origin, db.keyring.instance.public.text, muse_id)


def lineage_of(db: Reader, space: Space) -> list[str]:
    """The ids of the handoffs that this memory has been through."""
    stored = db.value("SELECT lineage FROM memory_space WHERE number = ?", space.number)
    return msgspec.json.decode(stored or "[]", type=list[str])


def mark_for(space: Space, export_id: str, *, partial: bool) -> str:
    """The memory's `last_forget`, as a manifest gives it.

    Each partial export has a form of its own, so that two of them do not show whether other collections have changed.
    """
    return keyed_name(space.keys.index, "export", export_id, space.last_forget).hex() if partial else space.last_forget


def _final_of(space: Space) -> str | None:
    """The handoff whose final export this would be."""
    return space.fence if space.shown is None else None


def open_export(tx: Transaction, actor: Actor, collections: Sequence[str] = ()) -> str:
    """Create an export's row and return its id. During a handoff, reuse that handoff's final export if there is one."""
    space = ensure_space(tx, actor.id).behind(actor, collections)
    for name in collections:  # An empty export must not pass for a copy of a collection whose name was mistyped.
        names.require_records(tx, space_for(tx, actor, [name]), name)
    sql = "SELECT id FROM memory_export WHERE space = ? AND handoff_id = ? AND state != 'gone' AND expires_ms > ?"
    if final_export := tx.value(sql, space.number, _final_of(space), tx.now_ms):
        return str(final_export)
    temporary_copies.evict_oldest(tx, space, temporary_copies.EXPORT)
    export_id = new_id("exp")
    tx.run(
        "INSERT INTO memory_export (id, space, state, handoff_id, expires_ms, collections, key_id)"
        " VALUES (?, ?, 'building', ?, ?, ?, ?)",
        export_id,
        space.number,
        _final_of(space),
        tx.now_ms + temporary_copies.LIFETIME_MS,
        None if space.shown is None else json_list(space.shown),
        space.wall.key_id,
    )
    return export_id


def ready_export(db: Reader, actor: Actor, export_id: str) -> Ready | None:
    """The finished export, or None while it is being built."""
    space = space_for(db, actor)
    sql = """SELECT state, expires_ms, manifest, key FROM memory_export
             WHERE id = ? AND space = ? AND (?3 IS NULL OR key_id = ?3)"""
    if not (row := db.row(sql, export_id, space.number, space.wall.key_id)):
        raise NOT_FOUND("You have no export with that id.")
    state, expires_ms, manifest, key = row
    if state == "gone" or expires_ms <= now_ms():
        raise EXPORT_GONE()
    if state == "building":
        return None
    return Ready(msgspec.json.decode(manifest, type=Manifest), StorageKey(space.keys.storage.open(key, export_id)))


def require_ready(db: Reader, actor: Actor, export_id: str) -> Ready:
    if ready := ready_export(db, actor, export_id):
        return ready
    raise NOT_FOUND("That export is not finished. Repeat the request that started it, with its Idempotency-Key.")


def build(db: Reader, actor: Actor, export_id: str, collections: Sequence[str] = ()) -> Built:
    """Write the encrypted parts. Only `finish` stores their key, so an abandoned build's files are unreadable."""
    space, key = space_for(db, actor, collections), os.urandom(32)
    space.wall = Wall(readable=space.shown)  # An import refuses a link to a record that the export does not hold.
    folder = temporary_copies.exports_folder(db.services) / export_id
    records = 0
    version: ExportVersion = 1 if space.shown is None else 3
    damaged: dict[str, None] = {}  # An ordered set.

    def lines() -> Iterator[bytes]:
        nonlocal records, version
        for revision in parts.revisions_of(db, space):
            records += not revision.replaced
            if revision.collection:
                version = 3
            elif version == 1 and (revision.trash or revision.expires_at or revision.damaged):
                version = 2
            if revision.damaged:
                damaged[revision.id] = None
            yield msgspec.json.encode(revision) + b"\n"

    try:
        written = parts.write_parts(folder, StorageKey(key), lines())
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise STORAGE_UNAVAILABLE(f"The export cannot be written ({error.strerror}). Retry later.") from None
    if damaged and _final_of(space):  # A handoff ends by purging this copy, which a restore could still have mended.
        record_id = next(iter(damaged))
        message = f"{record_id} is damaged. Cancel the handoff; then have the operator restore, or forget that record."
        raise store.DAMAGED(message, id=record_id)
    return Built(space, lineage_of(db, space), key, written, records, version, list(damaged))


def finish(tx: Transaction, actor: Actor, export_id: str, built: Built) -> Manifest | None:
    """Sign the manifest and mark the export ready. Returns None if a forget or a handoff happened during the build."""
    then, now = built.space, space_of(tx, actor.id)
    ready_export(tx, actor, export_id)  # Raises if the export has expired or been deleted meanwhile.
    if (then.last_forget, then.fence, then.epoch) != (
        now.last_forget,
        now.fence,
        now.epoch,
    ) or now.records < then.records:
        return None
    manifest = Manifest(
        version=built.version,
        damaged=built.damaged or msgspec.UNSET,
        partial=then.shown is not None or msgspec.UNSET,
        id=export_id,
        created_at=tx.now,
        expires_at=rfc3339(tx.value("SELECT expires_ms FROM memory_export WHERE id = ?", export_id)),
        source=local_target(tx, actor.id),
        records=built.records,
        parts=built.parts,
        last_forget=mark_for(then, export_id, partial=then.shown is not None),
        epoch=then.epoch,
        lineage=built.lineage,
        handoff_id=_final_of(then),
    )
    manifest = transfer.signed(manifest, tx.keyring.instance)
    tx.run(
        "UPDATE memory_export SET state = 'ready', handoff_id = ?, last_row = ?, key = ?, manifest = ? WHERE id = ?",
        manifest.handoff_id,
        then.span[0] + then.serial,
        then.keys.storage.seal(built.key, export_id),
        msgspec.json.encode(manifest),
        export_id,
    )
    return manifest
