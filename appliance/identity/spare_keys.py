"""The spare key, which a muse keeps offline. It signs no requests: it installs a new master key (see key_recovery.py).

A thief who holds the master key could set the first spare, and so keep the muse for good. So a first spare waits before
it is in force, unless the muse has only just joined, and until then the master key can cancel it.
"""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from appliance.api.inputs import Input
from appliance.api.rates import Rates
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors
from appliance.identity.actors import KEY_TAKEN, Actor
from appliance.identity.authenticate import require_signature
from appliance.identity.idempotency import Ids
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, Signed, as_is, signed_route
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import DAY_MS, Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.keys import PublicKey
from appliance.protocol.rotation import spare_approval_text, spare_proof_text
from appliance.registry.hooks import Eraser, Rows, never, sql_section
from appliance.storage.sql import Reader, Transaction

SPARE_KEY_IN_FORCE = Problem(409, "spare_key_in_force", "A spare key is in force, and only it can replace itself.")

NEWLY_JOINED_MS = DAY_MS
WAIT_MS = 7 * DAY_MS


class NewSpareKey(Input):
    public_key: str
    proof: Annotated[
        str,
        Meta(description="The new key's signature over musespace-spare, 1, audience, actor id and public key, by LF."),
    ]
    approval: Annotated[
        str,
        Meta(description="From the spare key in force, if there is one: the same, with musespace-replace-spare."),
    ] = ""


class SpareKey(Struct):
    key_id: str
    public_key: str
    created_at: Timestamp
    in_force: bool
    in_force_at: Timestamp


class RegisteredSpareKey(SpareKey):
    receipt: Annotated[BurnLine | None, Meta(description="Null if this key was already the spare.")]


class Registered(Ids):
    key_id: str
    entry: str | None


class SpareMarkers(Struct):
    muse: str
    id: str
    public_key: str
    at: str
    waits_until_ms: int | None
    replaces: str | None


@signed_route(
    "POST",
    "/api/me/spare-key",
    MASTER_KEY_EVEN_IF_SUSPENDED,
    errors=[SPARE_KEY_IN_FORCE, KEY_TAKEN, NOT_FOUND, AUTHORITY_UNAVAILABLE],
    uses_reserve=True,
)
async def set_spare_key(data: NewSpareKey, signed: Signed) -> RegisteredSpareKey:
    """Register a key to keep offline, which can install a new master key: POST /api/auth/recover.

    A first spare that is set more than a day after joining waits seven days. Until then, revoking it or rotating
    the master key cancels it. Once it is in force, only its own approval replaces it.
    """
    done = await signed.write(register, data, answer=as_is)
    receipt = await signed.journal.required_receipt(done.entry) if done.entry else None
    return await signed.read(_registered, done.key_id, receipt)


def _registered(db: Reader, actor: Actor, key_id: str, receipt: BurnLine | None) -> RegisteredSpareKey:
    spare = spare_of(db, actor.id)
    if spare is None or spare.key_id != key_id:
        raise NOT_FOUND("That spare key has been cancelled or replaced since.")
    return RegisteredSpareKey(**asdict(spare), receipt=receipt)


def spare_of(db: Reader, muse_id: str) -> SpareKey | None:
    row = db.row("SELECT id, public_key, created_at, waits_until_ms FROM spare_key WHERE muse_id = ?", muse_id)
    if row is None:
        return None
    key_id, public_key, created_at, waits_until_ms = row
    if waits_until_ms is None:
        return SpareKey(key_id, public_key, created_at, True, created_at)
    return SpareKey(key_id, public_key, created_at, waits_until_ms <= now_ms(), rfc3339(waits_until_ms))


def register(tx: Transaction, actor: Actor, data: NewSpareKey) -> Registered:
    key, audience = actors.public_key_field(data.public_key), tx.settings.origin
    require_signature(key, spare_proof_text(audience, actor.id, data.public_key), data.proof, audience)
    current = spare_of(tx, actor.id)
    if current and current.public_key == key.text:
        return Registered(current.key_id, None)
    if actors.has_key(tx, actor.id, key.text) or actors.is_retired(tx, actor.id, key.text):
        raise KEY_TAKEN("That key signs your requests, or once did. A spare key must be a new one.")
    if current and current.in_force:
        if not data.approval:
            raise SPARE_KEY_IN_FORCE()
        approved = spare_approval_text(audience, actor.id, data.public_key)
        require_signature(PublicKey.parse(current.public_key), approved, data.approval, audience)
        waits = False
    else:
        tx.services[Rates].charge_edit(actor.id)
        waits = actors.by_id(tx, actor.id).joined_at < rfc3339(tx.now_ms - NEWLY_JOINED_MS)
    waits_until_ms, replaces = tx.now_ms + WAIT_MS if waits else None, current.key_id if current else None
    markers = SpareMarkers(actor.id, new_id("key"), key.text, tx.now, waits_until_ms, replaces)
    return Registered(markers.id, apply_and_journal(tx, SPARE, "replaced" if current else "set", markers))


def cancel(tx: Transaction, spare: SpareKey) -> str:
    if spare.in_force:
        raise SPARE_KEY_IN_FORCE()
    return apply_and_journal(tx, CANCELLED, "cancelled", RowMarkers(spare.key_id))


def _install(tx: Transaction, spare: SpareMarkers) -> None:
    sql = "INSERT OR REPLACE INTO spare_key SELECT id, ?, ?, ?, ? FROM muse WHERE id = ?"
    tx.run(sql, spare.id, spare.public_key, spare.at, spare.waits_until_ms, spare.muse)


def _is_missing(db: Reader, spare: SpareMarkers) -> bool:
    sql = "SELECT spare_key.id IS NOT ? FROM muse LEFT JOIN spare_key ON muse_id = muse.id WHERE muse.id = ?"
    return bool(db.value(f"{sql} AND NOT deleted", spare.id, spare.muse))


SPARE = Eraser(
    "spare_key",
    SpareMarkers,
    purge=_install,
    survives=_is_missing,
    affects=lambda _db, spare: [Rows("spare_key", "muse_id = ?", [spare.muse])],
    only_narrows=never,
    states=lambda spare: [f"spare key {key_id}" for key_id in (spare.id, spare.replaces) if key_id],
)
CANCELLED = replace(row_eraser("waiting_spare_key", "spare_key"), states=lambda spare: [f"spare key {spare.id}"])
EXPORT = sql_section("spare_key", "SELECT id, public_key, created_at FROM spare_key WHERE muse_id = ?")
