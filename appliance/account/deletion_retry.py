"""Retrying the deletion of an account, whose keys and idempotency records were deleted with it.

The deletion leaves a retry record (table `farewell`) with the master public key and the deletion-journal entry's id.
The record's encryption key and its look-up name both derive from the request, Idempotency-Key included. So the row
names no muse, only the same request can find it, and that request must still be freshly signed by the master key. The
record authorises nothing else.
"""

from msgspec import Struct, json

from appliance.api.routes import Call
from appliance.deletion.journal import DeletionJournal
from appliance.identity import idempotency, nonces
from appliance.identity.authenticate import signed_parts, verify
from appliance.protocol.ciphers import StorageKey, keyed_name
from appliance.protocol.keys import PublicKey
from appliance.protocol.signing import RequestText
from appliance.registry.hooks import Sweep
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Transaction


class RetryRecord(Struct):
    public_key: str
    entry_id: str
    must_ship: bool
    version: int = 1


def _name_and_key(keyring: Keyring, request: RequestText) -> tuple[bytes, StorageKey]:
    parts = (request.actor_id, request.key_id, request.idempotency_key, request.target, request.body_sha256)
    return keyed_name(keyring.hmac_key, "farewell", *parts), StorageKey(keyring.derive("farewell", *parts))


def save_record(tx: Transaction, request: RequestText, record: RetryRecord) -> None:
    if request.idempotency_key:
        name, key = _name_and_key(tx.keyring, request)
        sealed = key.seal(json.encode(record), "farewell")
        tx.run("REPLACE INTO farewell VALUES (?, ?, ?)", name, sealed, tx.now_ms + idempotency.LIFETIME_MS)


async def authenticate_retry(call: Call) -> RetryRecord | None:
    """For a request whose key is unknown: return the retry record of its first attempt, if any, once it verifies."""
    db = call.services[Database]
    request, signature = signed_parts(call, db.reader.settings.origin)
    name, key = _name_and_key(db.reader.keyring, request)
    sealed = db.reader.value("SELECT sealed FROM farewell WHERE digest = ?", name)
    if sealed is None:
        return None
    record = json.decode(key.open(sealed, "farewell"), type=RetryRecord)
    verify(request, signature, PublicKey.parse(record.public_key))
    # If `caller` is set, the key was deleted while this request was queued, and its nonce is already recorded.
    if call.caller is None:
        await db.write(nonces.consume, request.actor_id, request.nonce, int(request.timestamp_ms))
    call.services[DeletionJournal].require_writer()
    call.caller = request.actor_id
    return record


def _expire(tx: Transaction) -> bool:
    tx.run("DELETE FROM farewell WHERE expires_ms <= ?", tx.now_ms)
    return False


EXPIRY = Sweep(_expire, seconds=3600)
