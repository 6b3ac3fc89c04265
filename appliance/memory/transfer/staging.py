"""Staging an import's parts. Nothing staged can be read or searched."""

import io
import re
from datetime import datetime
from typing import NamedTuple

import msgspec

from appliance.api.inputs import decode_json
from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.admission import BULK, CAPACITY_EXCEEDED
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections import names
from appliance.memory.records import store, writing
from appliance.memory.search import index
from appliance.memory.space import Space, space_of
from appliance.memory.transfer import arrival, imports
from appliance.memory.transfer.exports import listed_part
from appliance.memory.transfer.imports import Preview
from appliance.protocol.encoding import sha256_hex, to_ms
from appliance.protocol.errors import ApiError, Problem, invalid
from appliance.protocol.keys import Scope
from appliance.protocol.records import GENERAL, Moment, Record
from appliance.protocol.transfer import PART_LIMIT, ExportedRevision
from appliance.storage.sql import Reader, Transaction, Value, json_list

PART_ALTERED = Problem(400, "part_altered", "The part is not the one that the manifest lists. Download it again.")
BAD_PART = Problem(400, "bad_part", "A line of the part is not a valid record; details.line is its number.")
ARCHIVE_STALE = Problem(
    409, "archive_stale", "Something has been forgotten, trashed or restored since this export. Make a new one."
)

SLICE_LINES = 400
MAX_PROVENANCE_BYTES = 2048

_ID = re.compile(r"[A-Za-z0-9_-]+")  # A record's id must be usable in a URL path.
_TIMESTAMP = re.compile(r"[0-9-]{10}T[0-9:]{8}(\.[0-9]{1,6})?Z")


class Slice(NamedTuple):
    """Rows for memory_staged, and the value of `last_forget` when they were prepared."""

    rows: list[tuple[Value, ...]]
    last_forget: str


@signed_route(
    "PUT",
    "/v1/me/memory/imports/{id}/parts/{part}",
    RequiresMemory(Scope.MEMORY_WRITE, weight=BULK, whole_memory=True),
    errors=[PART_ALTERED, BAD_PART, ARCHIVE_STALE, imports.IMPORT_GONE, imports.ALREADY_APPLIED],
    body_limit=PART_LIMIT,
)
async def stage_memory_import_part(id: str, part: str, data: bytes, signed: Signed, limiter: Limiter) -> Preview:
    """Stage one part, byte for byte as it was downloaded. Sending it again is harmless."""
    staged = await signed.read(lambda db, actor: imports.require(db, space_of(db, actor.id), id))
    listed = listed_part(staged.manifest, part)
    if (len(data), sha256_hex(data)) != (listed.bytes, listed.sha256):
        raise PART_ALTERED(f"Part {listed.part} does not match the manifest. Download it again.", part=listed.part)
    if listed.part not in staged.parts:
        lines = list(io.BytesIO(data))
        for start in range(0, len(lines), SLICE_LINES):
            args = (signed.actor, staged, (listed.part << 24) + start, lines[start : start + SLICE_LINES])
            await signed.step(add_slice, id, await limiter.read(signed.actor.id, QUERY, prepare_slice, *args))
    return await signed.write(mark_staged, id, listed.part, answer=imports.preview)


def prepare_slice(db: Reader, actor: Actor, staged: imports.Staged, first: int, lines: list[bytes]) -> Slice:
    space = space_of(db, actor.id)
    rows, all_forgotten = [], arrival.forgot_everything_since(db, space, staged.manifest.handoff_id)
    for position, line in enumerate(lines, first):
        exported = _parsed(line, position % (1 << 24) + 1)
        forgotten = all_forgotten or store.was_forgotten(db, space, exported.id)
        # A handoff may be staged again after a restore of this server. It then skips forgotten records.
        if forgotten and not staged.manifest.handoff_id:
            raise ARCHIVE_STALE(f"This export holds {exported.id}, which has been forgotten. Make a new one.")
        rows.append((staged.number, position, *_columns(space, exported, forgotten=forgotten)))
    return Slice(rows, space.last_forget)


def _parsed(line: bytes, number: int) -> ExportedRevision:
    try:
        exported = decode_json(line, ExportedRevision, "It")
        writing.checked(exported)
        _check_server_fields(exported)
    except (ApiError, msgspec.ValidationError) as error:
        raise BAD_PART(f"Line {number} of the part is wrong. {error}", line=number) from None
    return exported


def _check_server_fields(exported: ExportedRevision) -> None:
    """Validate the fields that a server fills in. No input type limits them, but in an import the client sends them."""
    if not _ID.fullmatch(exported.id):
        raise invalid("id", "may hold only letters, digits, - and _")
    times = {"created_at": exported.created_at, "superseded_at": exported.superseded_at}
    for field, time in (times | {"trash.forgets_at": exported.trash.forgets_at if exported.trash else None}).items():
        if time is not None:
            if not _TIMESTAMP.fullmatch(time):
                raise invalid(field, "must be a time in UTC, such as 2026-01-31T12:00:00.000Z")
            msgspec.convert(time, Moment)
    if (exported.content_revision or 0) > exported.revision:
        raise invalid("content_revision", "is later than the revision")
    if len(msgspec.json.encode(exported.provenance)) > MAX_PROVENANCE_BYTES:
        raise invalid("provenance", f"is over {MAX_PROVENANCE_BYTES} bytes")


def _columns(space: Space, exported: ExportedRevision, *, forgotten: bool) -> tuple[Value, ...]:
    """A revision's values for memory_staged, from `marker` on."""
    keys = space.keys
    record = Record(**{name: getattr(exported, name) for name in Record.__struct_fields__})
    record.untrusted, record.superseded_at = True, None  # Being superseded is kept in a column.
    if forgotten:  # Drop the content. The row is needed only to find the record's derivatives.
        record = msgspec.structs.replace(record, payload={}, subject=None, tags=[], thread=None, collection=GENERAL)
    new = store.prepare(keys, record)
    return (
        keys.id_marker(record.id),
        record.id,
        exported.creation,
        exported.replaced,
        msgspec.json.encode([(keys.id_marker(cited.id).hex(), cited.revision) for cited in record.sources]).decode(),
        json_list(label.hex() for label in new.labels),
        index.as_text(new.tokens),
        *new[:8],
        None if forgotten else new.sealed,
        new.pinned,
        to_ms(datetime.fromisoformat(exported.superseded_at)) if exported.superseded_at else None,
        exported.content_revision or None,
        json_list(keys.id_marker(older).hex() for older in record.supersedes),
        new.expires_ms,
        exported.trash.reason if exported.trash else None,
        to_ms(datetime.fromisoformat(exported.trash.forgets_at)) if exported.trash else None,
        keys.collection(record.collection),
        names.seal(keys, record.collection),
    )


def add_slice(tx: Transaction, actor: Actor, import_id: str, prepared: Slice) -> None:
    space = space_of(tx, actor.id)
    imports.require_unapplied(tx, space, import_id)
    if space.last_forget != prepared.last_forget:
        raise CAPACITY_EXCEEDED("A record was forgotten while this part was being staged. Send it again.")
    tx.run_many(f"INSERT OR REPLACE INTO memory_staged VALUES ({', '.join('?' * 27)})", prepared.rows)


def mark_staged(tx: Transaction, actor: Actor, import_id: str, part: int) -> str:
    staged = imports.require(tx, space_of(tx, actor.id), import_id)
    tx.run("UPDATE memory_import SET parts = ? WHERE number = ?", json_list({*staged.parts, part}), staged.number)
    return import_id
