"""Retrying the deletion of an account, whose keys and receipts went with it.

The deletion leaves a farewell: the master's public key and the journal entry's id, sealed under a key that derives
from the request, Idempotency-Key included, and filed under a name that does too. So the row names no muse, only the
same request can find it, and that request must still be freshly signed by the master key. It authorises nothing else.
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
    return keyed_name(keyring.receipts, "farewell", *parts), StorageKey(keyring.derive("farewell", *parts))


def keep(tx: Transaction, request: RequestText, farewell: RetryRecord) -> None:
    if request.idempotency_key:
        name, key = _name_and_key(tx.keyring, request)
        sealed = key.seal(json.encode(farewell), "farewell")
        tx.run("REPLACE INTO farewell VALUES (?, ?, ?)", name, sealed, tx.now_ms + idempotency.LIFETIME_MS)


async def replayed(call: Call) -> RetryRecord | None:
    """For a request whose key is unknown: the farewell that it left before, if any."""
    db = call.services[Database]
    request, signature = signed_parts(call, db.reader.settings.origin)
    name, key = _name_and_key(db.reader.keyring, request)
    sealed = db.reader.value("SELECT sealed FROM farewell WHERE digest = ?", name)
    if sealed is None:
        return None
    farewell = json.decode(key.open(sealed, "farewell"), type=RetryRecord)
    verify(request, signature, PublicKey.parse(farewell.public_key))
    if call.caller is None:  # Otherwise the key vanished while this request was queued, and its nonce is burned.
        await db.write(nonces.burn, request.actor_id, request.nonce, int(request.timestamp_ms))
    call.services[DeletionJournal].require_writer()
    call.caller = request.actor_id
    return farewell


def _expire(tx: Transaction) -> bool:
    tx.run("DELETE FROM farewell WHERE expires_ms <= ?", tx.now_ms)
    return False


EXPIRY = Sweep(_expire, seconds=3600)
