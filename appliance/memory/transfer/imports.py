"""Imports on the destination: pinning an authority, opening and previewing an import, and issuing challenges."""

import hmac
from typing import Annotated, Literal, NamedTuple

import apsw
import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, as_is, signed_route
from appliance.memory.access.guard import IMPORT, RequiresMemory
from appliance.memory.space import FENCED, QUOTA_EXCEEDED, Space, ensure_space, space_of
from appliance.memory.transfer import durability, fence, pins, temporary_copies
from appliance.memory.transfer.exports import lineage_of, local_target
from appliance.memory.transfer.handoffs import checked_origin
from appliance.memory.transfer.heads import MANIFEST_LIMIT
from appliance.protocol import transfer
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import MINUTE_MS, Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.keys import BadSignature
from appliance.protocol.transfer import Manifest, Name, Target
from appliance.storage.sql import Reader, Transaction

BAD_MANIFEST = Problem(400, "bad_manifest", "The manifest has been altered: its signature does not hold.")
IMPORT_GONE = Problem(410, "import_gone", "That import has expired, or held a forgotten record. Stage it again.")
ALREADY_APPLIED = Problem(409, "import_applied", "That import has been applied already.")

CHALLENGE_LIFETIME_MS = 10 * MINUTE_MS
MAX_LINEAGE = 4096  # The limit on Manifest.lineage.


class Pin(Input):
    """The appliance whose heads may vouch for an import. Its key is authority.public_key in its memory policy."""

    public_key: Name
    origin: Name


class NewImport(Input):
    manifest: Manifest


class Staged(NamedTuple):
    """A row of memory_import, whether still staged or already applied."""

    number: int
    id: str
    state: Literal["staged", "applied"]
    manifest: Manifest
    parts: list[int]
    imported: int | None
    archived: bool
    expires_ms: int

    @property
    def revision(self) -> int:
        return len(self.parts) + 1

    @property
    def missing_parts(self) -> list[int]:
        return sorted(set(range(len(self.manifest.parts))) - set(self.parts))


class Preview(Struct):
    id: str
    state: Literal["staged", "applied"]
    source: Target
    preview_revision: Annotated[int, Meta(description="Rises with each part. The apply must name the latest.")]
    missing_parts: list[int]
    records: int
    already_present: Annotated[int, Meta(description="Staged records whose id is here. Those here are kept.")]
    imported: Annotated[int | None, Meta(description="Once applied, how many records it added.")]
    challenge: Annotated[str, Meta(description="For the source to sign a head over, within ten minutes.")]
    completion: Annotated[str | None, Meta(description="Once a backup holds it; lets the source purge its copy.")]
    expires_at: Timestamp
    saving: Annotated[bool, Meta(description="Whether the change log should soon hold it. If so, ask again.")] = False


@signed_route("PUT", "/v1/me/memory/authority", RequiresMemory(master=True))
async def pin_memory_authority(data: Pin, signed: Signed) -> Pin:
    """Name the one appliance that you trust to say what has been deleted. Nothing in an archive can do that."""
    pin = Pin(actors.public_key_field(data.public_key).text, checked_origin(data.origin, "origin"))
    await signed.change(pin_authority, pin, answer=as_is)
    return pin


@signed_route(
    "POST",
    "/v1/me/memory/imports",
    IMPORT,
    status=201,
    errors=[BAD_MANIFEST, FENCED, QUOTA_EXCEEDED, IMPORT_GONE],
    body_limit=MANIFEST_LIMIT,
)
async def create_memory_import(data: NewImport, signed: Signed) -> Preview:
    """Stage an export's manifest, for 24 hours. The same export again resumes where it was."""
    return await signed.write(open_import, data.manifest, answer=preview)


@signed_route("GET", "/v1/me/memory/imports/{id}", IMPORT, errors=[IMPORT_GONE])
async def read_memory_import(id: str, signed: Signed) -> Preview:
    """What applying it would do, and a fresh challenge.

    Once a handoff's import is applied, this waits up to 15 seconds for the change log, to give its completion.
    """
    current = await signed.read(preview, id)
    if not current.saving:
        return current
    return await signed.read(preview, id, await durability.until_logged(signed.db.reader))


@signed_route("DELETE", "/v1/me/memory/imports/{id}", IMPORT, errors=[IMPORT_GONE, ALREADY_APPLIED])
async def discard_memory_import(id: str, signed: Signed) -> Deleted:
    """Throw away what is staged."""
    return await signed.delete(discard, id)


def pin_authority(tx: Transaction, actor: Actor, pin: Pin) -> None:
    pins.pin(tx, pins.PinMarkers(actor.id, pin.public_key, pin.origin))


def open_import(tx: Transaction, actor: Actor, manifest: Manifest) -> str:
    try:
        transfer.verify(manifest, manifest.source.instance_key)
    except BadSignature:
        raise BAD_MANIFEST() from None
    if [part.part for part in manifest.parts] != list(range(len(manifest.parts))):
        raise BAD_MANIFEST("The manifest's parts are not numbered from 0.")
    space = ensure_space(tx, actor.id)
    if existing := tx.value(
        """SELECT id FROM memory_import WHERE space = ?
           AND (state = 'staged' AND contents = ? AND expires_ms > ? OR state = 'applied' AND handoff_id = ?)
           ORDER BY state""",
        space.number,
        manifest.digest(),
        tx.now_ms,
        manifest.handoff_id,
    ):
        return str(existing)
    # The apply checks this too, but by then the source has committed and cannot cancel.
    require_importable(tx, space, lineage_after(manifest, manifest.handoff_id))
    # A rough bound on what may be staged; the apply counts exactly.
    if (size := sum(part.bytes for part in manifest.parts)) > 2 * (quota := tx.settings.memory_quota_mb << 20):
        raise QUOTA_EXCEEDED("That export is larger than your quota here.", quota_bytes=quota, needed_bytes=size)
    temporary_copies.evict_oldest(tx, space, temporary_copies.IMPORT)
    import_id = new_id("imp")
    tx.run(
        "INSERT INTO memory_import (id, space, state, source_actor, handoff_id, contents, manifest, expires_ms)"
        " VALUES (?, ?, 'staged', ?, ?, ?, ?, ?)",
        import_id,
        space.number,
        manifest.source.actor_id,
        manifest.handoff_id,
        manifest.digest(),
        msgspec.json.encode(manifest),
        tx.now_ms + temporary_copies.LIFETIME_MS,
    )
    return import_id


def lineage_after(manifest: Manifest, handoff_id: str | None) -> list[str]:
    """The memory's lineage once this handoff is complete. Empty for an import that is not a handoff."""
    return [*manifest.lineage, handoff_id] if handoff_id else []


def require_importable(db: Reader, space: Space, lineage: list[str]) -> None:
    """Refuse an import whose lineage is too long, or which may not lift this memory's fence.

    Only a new handoff lifts a fence, and only if its memory left here by the handoff that set the fence, or the copy
    left here has been purged.
    """
    known = lineage_of(db, space)
    if len({*known, *lineage}) > MAX_LINEAGE:
        raise BAD_MANIFEST(f"This memory would have been through more than {MAX_LINEAGE} handoffs.")
    if not space.fence:
        return
    is_new = bool(lineage) and lineage[-1] not in known
    if not is_new or not (space.fence in lineage or fence.require(db, space, space.fence).state == "purged"):
        raise FENCED("Your memory here is in a handoff that this import did not come through. Finish that one first.")


def require(db: Reader, space: Space, import_id: str) -> Staged:
    sql = "SELECT number, state, manifest, parts, imported, archived, expires_ms FROM memory_import"
    if not (row := db.row(f"{sql} WHERE id = ? AND space = ?", import_id, space.number)):
        raise NOT_FOUND("You have no import with that id.")
    number, state, manifest, parts, imported, archived, expires_ms = row
    if state == "gone" or (state == "staged" and expires_ms <= now_ms()):
        raise IMPORT_GONE()
    manifest, parts = msgspec.json.decode(manifest, type=Manifest), msgspec.json.decode(parts)
    return Staged(number, import_id, state, manifest, parts, imported, bool(archived), expires_ms)


def require_unapplied(db: Reader, space: Space, import_id: str) -> Staged:
    staged = require(db, space, import_id)
    if staged.state == "applied":
        raise ALREADY_APPLIED()
    return staged


def preview(db: Reader, actor: Actor, import_id: str, is_logged: bool = False) -> Preview:
    space = space_of(db, actor.id)
    staged = require(db, space, import_id)
    handoff_id = staged.manifest.handoff_id
    is_saved = staged.archived or is_logged
    completed = handoff_id and is_saved and transfer.completion_text(handoff_id, local_target(db, actor.id))
    sql = "SELECT count(*) FROM memory_staged JOIN memory_record USING (marker) WHERE import = ? AND NOT replaced"
    return Preview(
        id=staged.id,
        state=staged.state,
        source=staged.manifest.source,
        preview_revision=staged.revision,
        missing_parts=staged.missing_parts,
        records=staged.manifest.records,
        # What is here under a fence is an old copy, which the apply replaces.
        already_present=db.value(sql, staged.number) if space.records and not space.fence else 0,
        imported=staged.imported,
        challenge=_challenge(db, staged, str(now_ms())),
        completion=db.keyring.instance.sign(completed) if completed else None,
        expires_at=rfc3339(staged.expires_ms),
        saving=bool(handoff_id) and staged.imported is not None and not is_saved and durability.is_being_logged(db),
    )


def discard(tx: Transaction, actor: Actor, import_id: str) -> str:
    return apply_and_journal(
        tx, temporary_copies.IMPORT, "deleted", RowMarkers(require_unapplied(tx, space_of(tx, actor.id), import_id).id)
    )


def _challenge(db: Reader, staged: Staged, issued_ms: str) -> str:
    """A challenge is its time of issue and an HMAC, so it can be verified without having been stored."""
    return f"{issued_ms}.{keyed_name(db.keyring.hmac_key, 'import challenge', staged.id, issued_ms).hex()}"


def is_fresh_challenge(db: Reader, staged: Staged, challenge: str) -> bool:
    issued_ms = challenge.partition(".")[0]
    is_authentic = hmac.compare_digest(challenge.encode(), _challenge(db, staged, issued_ms).encode())
    return is_authentic and abs(now_ms() - int(issued_ms)) <= CHALLENGE_LIFETIME_MS


def unarchived(snapshot: apsw.Connection) -> list[str]:
    """The ids of the fully copied imports in a backup's snapshot that no earlier archive holds."""
    sql = "SELECT id FROM memory_import WHERE imported IS NOT NULL AND NOT archived"
    return [import_id for (import_id,) in snapshot.execute(sql)]


def note_archived(live: apsw.Connection, import_ids: list[str]) -> None:
    live.executemany("UPDATE memory_import SET archived = 1 WHERE id = ?", [(import_id,) for import_id in import_ids])
