"""The Idempotency-Key that creates a record. It lasts for good, and belongs to the collection that was written in.

So the same key makes a record in each collection, and using it tells nothing of any other collection.
"""

from typing import NamedTuple

from appliance.identity.actors import Actor
from appliance.identity.idempotency import as_sent_by, key_digest
from appliance.memory.space import Space, markers_for
from appliance.protocol.records import GENERAL
from appliance.storage.sql import Reader

CREATING_OPERATION = "write_record"  # In the idempotency record of a single write, and of a batch's item too.


class RecordKey(NamedTuple):
    text: str  # What its suppression marker is made from.
    digest: bytes  # Identifies its idempotency record.
    # In `general`, an unlimited key's idempotency record shares its place with those of all other requests, which a
    # limited key must not run into. So each kind of key has a place of its own, and looks at the other kind's too.
    other_digest: bytes | None

    def markers(self, space: Space) -> list[bytes]:
        return markers_for(space, "key", self.text)


def record_key(db: Reader, actor: Actor, collection: str, key: str) -> RecordKey:
    key = as_sent_by(db, actor, key)
    scoped = f"{collection}\n{key}"  # No Idempotency-Key has a newline.
    digest = key_digest(db.keyring, actor.id, scoped)
    if collection != GENERAL:
        return RecordKey(scoped, digest, None)
    shared = key_digest(db.keyring, actor.id, key)
    return RecordKey(key, shared, digest) if actor.collections is None else RecordKey(key, digest, shared)


def created_under(db: Reader, space: Space, digest: bytes | None) -> str | None:
    """The id of the record in this idempotency record, if it created one."""
    sql = """SELECT CAST(result AS TEXT) ->> 'id' FROM idempotency_record
             WHERE muse_id = ? AND key_digest = ? AND operation = ?"""
    return db.value(sql, space.muse_id, digest, CREATING_OPERATION) if digest else None


def created_elsewhere(db: Reader, space: Space, key: RecordKey) -> str | None:
    """The id of a record that this key created, if its own idempotency record does not say so.

    The other kind of key wrote it, or that was on another server. Idempotency records do not move with a handoff, but a
    create that is retried here must not make a duplicate.
    """
    record_id = created_under(db, space, key.other_digest)
    if record_id or not space.sealed_suppression_keys:
        return record_id
    sql = "SELECT id FROM memory_record WHERE key_digest IS NULL AND creation = ? AND +row BETWEEN ? AND ?"
    return next(filter(None, (db.value(sql, marker, *space.span) for marker in key.markers(space))), None)
