"""Idempotency records: each Idempotency-Key's result as ids, and a request digest, never text."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from appliance.api.rates import Rates
from appliance.identity.actors import Actor
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import DAY_MS
from appliance.protocol.errors import Problem
from appliance.protocol.keys import IN_THE_OWNERS_PLACE
from appliance.protocol.records import OLD_NOTE_PREFIX
from appliance.registry.hooks import Sweep
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

IDEMPOTENCY_CONFLICT = Problem(
    409, "idempotency_conflict", "This Idempotency-Key was used for a different request. Use a new one."
)

LIFETIME_MS = 7 * DAY_MS
# A muse's changes beyond this many in a day are remembered only briefly, which bounds the table and refuses nothing.
LASTING_PER_DAY, BRIEF_LIFETIME_MS = 20_000, 15 * 60_000
NEVER_MS = 2**63 - 1  # The expiry of a resident's idempotency records, which are its only record of what it has posted.
SWEEP_BATCH = 500


class Ids(Struct):
    """A write rule's result, if it is not one id or None. It is stored unencrypted, so it must hold no user's text."""


R = TypeVar("R", bound=Ids | str | None)


class Intent(NamedTuple):
    """A mutation that came with an Idempotency-Key."""

    muse_id: str
    key_digest: bytes
    request_digest: bytes
    operation: str


class IdempotencyRecord(NamedTuple):
    request_digest: bytes
    operation: str
    result: bytes
    created_ms: int


def key_digest(keyring: Keyring, muse_id: str, idempotency_key: str) -> bytes:
    return keyed_name(keyring.hmac_key, "key", muse_id, idempotency_key)


def as_sent_by(db: Reader, actor: Actor, idempotency_key: str) -> str:
    """The keys of notes from 0.1.0 and 0.2.0 are bare hashes, so whoever learns that one is used has guessed its note.

    They are shared by the owner, keys in the owner's place, and keys that may have imported them. To any other key,
    each stands for a different one.
    """
    if not idempotency_key.startswith(OLD_NOTE_PREFIX) or IN_THE_OWNERS_PLACE.issubset(actor.scopes):
        return idempotency_key
    sql = """SELECT 1 FROM muse_key WHERE muse_id = ?
             AND ((kind = 'master' AND public_key = ?) OR (id = ? AND knows_old_notes))"""
    return idempotency_key if db.value(sql, actor.id, actor.public_key, actor.key_id) else f"\r{idempotency_key}"


def digest_for(db: Reader, actor: Actor, idempotency_key: str) -> bytes:
    """A limited key has Idempotency-Keys of its own, or it could tell which ones were used in other collections."""
    sent = as_sent_by(db, actor, idempotency_key)
    return key_digest(db.keyring, actor.id, sent if actor.collections is None else f"{actor.key_id}\t{sent}")


def find(db: Reader, muse_id: str, digest: bytes) -> IdempotencyRecord | None:
    sql = "SELECT request, operation, result, created_ms FROM idempotency_record WHERE muse_id = ? AND key_digest = ?"
    row = db.row(sql, muse_id, digest)
    return IdempotencyRecord(*row) if row else None


def once(tx: Transaction, intent: Intent, rule: Callable[..., R], args: tuple[Any, ...], *, permanent: bool) -> R:
    """Run the rule, or if this request has already been carried out, return the stored result."""
    if record := find(tx, intent.muse_id, intent.key_digest):
        if record.request_digest != intent.request_digest:
            raise IDEMPOTENCY_CONFLICT()
        earlier: R = msgspec.json.decode(record.result, type=_result_type(rule))
        return earlier
    result = rule(tx, *args)
    tx.run(
        # INSERT … SELECT, so that nothing is stored if the rule has deleted the account.
        "INSERT INTO idempotency_record SELECT id, ?2, ?3, ?4, ?5, ?6, iif(resident, ?8, ?7) FROM muse WHERE id = ?1",
        *intent,
        msgspec.json.encode(result),
        tx.now_ms,
        None if permanent else _expiry(tx, intent.muse_id),
        NEVER_MS,
    )
    return result


def _expiry(tx: Transaction, muse_id: str) -> int:
    is_lasting = tx.services[Rates].count_keyed_change(muse_id, tx.now_ms) <= LASTING_PER_DAY
    return tx.now_ms + (LIFETIME_MS if is_lasting else BRIEF_LIFETIME_MS)


def keep_for_good(tx: Transaction, results: list[tuple[Intent, Ids]]) -> None:
    """Store the results of changes that one request made under several Idempotency-Keys."""
    rows = [(*intent, msgspec.json.encode(result), tx.now_ms) for intent, result in results]
    tx.run_many("INSERT INTO idempotency_record VALUES (?, ?, ?, ?, ?, ?, NULL)", rows)


@cache
def _result_type(rule: Callable[..., Any]) -> Any:
    return get_type_hints(rule)["return"]


def _expire(tx: Transaction) -> bool:
    due = tx.rows(
        "SELECT muse_id, key_digest FROM idempotency_record WHERE expires_ms <= ? LIMIT ?", tx.now_ms, SWEEP_BATCH
    )
    tx.run_many("DELETE FROM idempotency_record WHERE muse_id = ? AND key_digest = ?", due)
    return len(due) == SWEEP_BATCH


EXPIRY = Sweep(_expire)
