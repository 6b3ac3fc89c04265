"""Revoking a key. It holds at once, and is reported as done only when no restore can undo it.

A server that has not verified the deletion journal cannot tell whether the signer is still the master key. It keeps
such a revocation in a file, and decides before it opens. No key works until then, so the revocation holds meanwhile.
"""

import logging
import shutil
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.api.gate import MEMORY_CLOSED
from appliance.config.datadir import DataDir
from appliance.deletion.burn_log import Deleted
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors, idempotency, keys, spare_keys
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Intent
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, Signed, as_is, signed_route
from appliance.protocol.encoding import sha256_hex
from appliance.protocol.errors import STORAGE_UNAVAILABLE, ApiError
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

log = logging.getLogger(__name__)

MAX_WAITING_PER_SIGNER = 64
MAX_KEY_ID_LENGTH = 64


class Waiting(Struct):
    version: Literal[1]
    muse_id: str
    signer_id: str
    key_id: str


@signed_route(
    "DELETE",
    "/api/me/keys/{key_id}",
    MASTER_KEY_EVEN_IF_SUSPENDED,
    errors=[keys.MASTER_KEY_IRREVOCABLE, spare_keys.SPARE_KEY_IN_FORCE, AUTHORITY_UNAVAILABLE],
)
async def revoke_key(key_id: str, signed: Signed) -> Deleted:
    """Revoke a key at once. No restore brings it back.

    While the authority is down the key stops working too, but the answer is 503. Send it again until it is 200.
    """
    await signed.check()
    if not signed.journal.caught_up:
        _keep_waiting(signed.db.reader.services[DataDir], signed.actor, key_id)
        raise AUTHORITY_UNAVAILABLE(retry_after=5)
    entry_id = await signed.write(_revoke_or_repeat, key_id, answer=as_is)
    try:
        return Deleted(await signed.journal.required_receipt(entry_id))
    except ApiError:
        await signed.db.write(_expect_retry, signed.actor, key_id, entry_id, caller=signed.actor.id)
        raise


def _retry_of(db: Reader, actor: Actor, key_id: str) -> Intent:
    """An idempotency record that stands for any retry, since a command that is run again has a new Idempotency-Key."""
    digest = idempotency.key_digest(db.keyring, actor.id, f"\N{NULL}revoke {key_id}")
    return Intent(actor.id, digest, digest, "revoke_key")


def _expect_retry(tx: Transaction, actor: Actor, key_id: str, entry_id: str) -> None:
    def result(_tx: Transaction) -> str:
        return entry_id

    idempotency.once(tx, _retry_of(tx, actor, key_id), result, (), permanent=False)


def _revoke_or_repeat(tx: Transaction, actor: Actor, key_id: str) -> str:
    if earlier := idempotency.find(tx, actor.id, _retry_of(tx, actor, key_id).key_digest):
        return msgspec.json.decode(earlier.result, type=str)
    return keys.revoke(tx, actor, key_id)


def _folder(data: DataDir) -> Path:
    return data.path / "revocations"


def _keep_waiting(data: DataDir, signer: Actor, key_id: str) -> None:
    """It runs on the event loop, so that the server cannot open between the check and the write."""
    if key_id == signer.key_id:
        raise keys.MASTER_KEY_IRREVOCABLE()
    path = _folder(data) / f"{signer.key_id}-{sha256_hex(key_id.encode())[:16]}"
    if path.exists():
        return
    if len(key_id) > MAX_KEY_ID_LENGTH or len([*path.parent.glob(f"{signer.key_id}-*")]) >= MAX_WAITING_PER_SIGNER:
        raise MEMORY_CLOSED(retry_after=5)
    try:
        files.make_folder(path.parent)
        files.write(path, msgspec.json.encode(Waiting(1, signer.id, signer.key_id, key_id)), replace=True)
    except OSError:
        raise STORAGE_UNAVAILABLE(retry_after=5) from None


async def decide_waiting(services: Services) -> None:
    """Call this once the journal has been applied, and before the server opens."""
    folder = _folder(services[DataDir])
    for path in sorted(folder.glob("key_*")):
        await services[Database].write(_decide, msgspec.json.decode(path.read_bytes(), type=Waiting))
    shutil.rmtree(folder, ignore_errors=True)


def _decide(tx: Transaction, waiting: Waiting) -> None:
    try:
        signer = actors.actor_of(tx, waiting.muse_id, waiting.signer_id)
        entry_id = _revoke_or_repeat(tx, signer, waiting.key_id)
    except ApiError as refusal:  # Its signer has been replaced, or the key has ended already.
        log.warning("A revocation that came while the server was closed is dropped (%s).", refusal.code)
    else:
        _expect_retry(tx, signer, waiting.key_id, entry_id)
