"""Replacing a leaked master key. The deletion journal holds the new public key, so every restore installs it."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.deletion.erasers import apply_and_journal
from appliance.deletion.journal import AUTHORITY_UNAVAILABLE
from appliance.identity import actors, spare_keys
from appliance.identity.actors import KEY_TAKEN, Actor, is_retired
from appliance.identity.authenticate import require_signature
from appliance.identity.idempotency import Ids
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, Signed, as_is, signed_route
from appliance.protocol.burns import BurnLine
from appliance.protocol.keys import PublicKey, Scope, SecretKey
from appliance.protocol.rotation import rotated_key_id, rotation_text
from appliance.registry.hooks import Eraser, Rows, never
from appliance.storage.sql import Reader, Transaction


class NewMasterKey(Input):
    public_key: str
    proof: Annotated[
        str,
        Meta(description="The new key's signature over musespace-rotate, 1, audience, actor id and public key, by LF."),
    ]


class Rotated(Struct):
    actor_id: str
    key_id: str
    public_key: str
    receipt: Annotated[BurnLine | None, Meta(description="Null if a repeat finds nothing left to ship.")]


class Replaced(Ids):
    key_id: str
    public_key: str
    entry: str | None


class RotationMarkers(Struct):
    muse: str
    retired_key: str
    public_key: str
    at: str


@signed_route(
    "POST", "/api/me/rotate", MASTER_KEY_EVEN_IF_SUSPENDED, errors=[KEY_TAKEN, AUTHORITY_UNAVAILABLE], uses_reserve=True
)
async def rotate_master_key(data: NewMasterKey, signed: Signed) -> Rotated:
    """Replace the master key, and revoke every other key but a spare in force. The actor id and handle stay.

    The old key stops working at once, even if the answer is 503 or is lost. Then send the same body again, signed
    by the new key, until it is 200. Its key id is key_ and the first 24 hex digits of the SHA-256 of
    musespace-key-id, 1, actor id and unpadded public key, by LF.
    """
    done = await signed.write(replace_master_key, data, answer=as_is)
    receipt = await signed.journal.required_receipt(done.entry) if done.entry else None
    return Rotated(signed.actor.id, done.key_id, done.public_key, receipt)


def replace_master_key(tx: Transaction, actor: Actor, data: NewMasterKey) -> Replaced:
    return install(tx, actor.id, proven_key(tx, actor.id, data), "rotated")


def proven_key(db: Reader, muse_id: str, data: NewMasterKey) -> PublicKey:
    """The key, if whoever sent it holds its secret, and it is free to be this muse's master key."""
    key, audience = actors.public_key_field(data.public_key), db.settings.origin
    require_signature(key, rotation_text(audience, muse_id, data.public_key), data.proof, audience)
    if is_retired(db, muse_id, key.text) or _master_of(db, key.text) not in (None, muse_id):
        raise KEY_TAKEN()
    if (spare := spare_keys.spare_of(db, muse_id)) and spare.public_key == key.text:
        raise KEY_TAKEN("That is your spare key, which must stay offline. Make a new one.")
    return key


def install(tx: Transaction, muse_id: str, key: PublicKey, reason: str) -> Replaced:
    key_id, former = tx.row("SELECT id, public_key FROM muse_key WHERE muse_id = ? AND kind = 'master'", muse_id)
    if key.text == former:
        entry = tx.value("SELECT entry FROM rotation WHERE muse_id = ? AND key_id = ?", muse_id, key_id)
        return Replaced(key_id, key.text, entry)
    if (spare := spare_keys.spare_of(tx, muse_id)) and not spare.in_force:
        spare_keys.cancel(tx, spare)  # Entries are shipped in order, so the rotation's receipt covers this one too.
    entry = apply_and_journal(tx, MASTER, reason, RotationMarkers(muse_id, former, key.text, tx.now))
    tx.run("UPDATE rotation SET entry = ? WHERE muse_id = ? AND retired_key = ?", entry, muse_id, former)
    return Replaced(rotated_key_id(muse_id, key.text), key.text, entry)


def _master_of(db: Reader, public_key: str) -> str | None:
    muse_id: str | None = db.value("SELECT muse_id FROM muse_key WHERE kind = 'master' AND public_key = ?", public_key)
    return muse_id


def _is_unapplied(db: Reader, markers: RotationMarkers) -> bool:
    exists = db.value("SELECT 1 FROM muse WHERE id = ?", markers.muse)
    return bool(exists) and not is_retired(db, markers.muse, markers.retired_key)


def _apply_rotation(tx: Transaction, markers: RotationMarkers) -> None:
    if not _is_unapplied(tx, markers):
        return
    key_id = rotated_key_id(markers.muse, markers.public_key)
    tx.run("DELETE FROM muse_key WHERE muse_id = ?", markers.muse)
    # The new key may have registered a second muse on an old copy, before that copy had applied this entry. That muse
    # loses the key. Every muse must have a master key, so it gets a random one whose secret is discarded.
    sql = "UPDATE muse_key SET public_key = ? WHERE kind = 'master' AND public_key = ?"
    tx.run(sql, SecretKey.generate().public.text, markers.public_key)
    tx.run(
        "INSERT INTO muse_key (id, muse_id, kind, public_key, scopes, created_at) VALUES (?, ?, 'master', ?, ?, ?)",
        *(key_id, markers.muse, markers.public_key, Scope.SOCIAL.value, markers.at),
    )
    tx.run("INSERT INTO rotation VALUES (?, ?, ?, NULL)", markers.muse, markers.retired_key, key_id)


def _survives(db: Reader, markers: RotationMarkers) -> bool:
    return _is_unapplied(db, markers) or _master_of(db, markers.retired_key) == markers.muse


def _affects(_db: Reader, markers: RotationMarkers) -> Iterator[Rows]:
    yield Rows("muse_key", "muse_id = ?", [markers.muse])
    yield Rows("muse_key", "kind = 'master' AND public_key = ?", [markers.public_key], ["public_key"])


MASTER = Eraser("master_key", RotationMarkers, _apply_rotation, _survives, _affects, never)
