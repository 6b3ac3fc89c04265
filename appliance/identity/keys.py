"""Issuing and listing a muse's keys. A console key is the scoped key that the master key delegates to."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from appliance.api.inputs import Input, matching
from appliance.api.paging import Page, Paging
from appliance.api.rates import Rates
from appliance.api.routes import Reply
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors, spare_keys
from appliance.identity.actors import KEY_TAKEN, Actor, KeyKind, KeyLimit
from appliance.identity.authenticate import require_signature
from appliance.identity.idempotency import Ids
from appliance.identity.signed import MASTER_KEY_EVEN_IF_SUSPENDED, Requires, Signed, as_is, signed_route
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp, b64, now_ms, rfc3339, sha256_hex
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.keys import PublicKey, Scope
from appliance.protocol.records import MAX_NAMED_COLLECTIONS, Access, Collection
from appliance.protocol.signing import key_proof_text
from appliance.storage.sql import Reader, Transaction

MASTER_KEY_IRREVOCABLE = Problem(
    409, "master_key_irrevocable", "The master key is the identity, and cannot be revoked."
)
TOO_MANY_KEYS = Problem(409, "too_many_keys", "A muse may have 16 console keys. Revoke one, or reuse its name.")

MAX_CONSOLE_KEYS = 16
LONGEST_LIFE_SECONDS = 10 * 365 * 24 * 3600

KeyName = Annotated[
    str,
    Meta(max_length=40),
    matching(r"[^\x00-\x20\x7f](?:[^\x00-\x1f\x7f]*[^\x00-\x20\x7f])?", "One line, with no space at either end."),
]
Reaches = Annotated[KeyLimit | None, Meta(description="The collections that it is limited to. Null is all of them.")]

KEY = row_eraser("key", "muse_key")


class Me(Struct):
    actor_id: str
    handle: str
    key_id: str
    scopes: list[str]
    collections: Reaches = None
    draft_key: (
        Annotated[str, Meta(description="Only for a studio key: encrypts what its browser keeps.")] | UnsetType
    ) = UNSET


class NewKey(Input):
    public_key: str
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=16)]
    proof: Annotated[
        str,
        Meta(description="The new key's signature over musespace-key, 1, audience, actor id and public key, by LF."),
    ]
    name: KeyName | None = None
    expires_in_seconds: Annotated[int, Meta(ge=1, le=LONGEST_LIFE_SECONDS)] | None = None
    collections: (
        Annotated[
            dict[Collection, Access],
            Meta(
                description="Limits it to these collections of memory, which need not exist yet. Write includes read.",
                min_length=1,
                max_length=MAX_NAMED_COLLECTIONS,
            ),
        ]
        | None
    ) = None


class Issued(Ids):
    key_id: str
    scopes: list[Scope]
    is_new: bool
    replacement: str | None = None  # The id of the deletion-journal entry for the key that this one replaced.


class Key(Struct):
    key_id: str
    kind: KeyKind | Literal["spare"]
    public_key: str
    scopes: list[str]
    created_at: Timestamp
    expires_at: Timestamp | None
    name: str | None = None
    in_force_at: Annotated[Timestamp | None, Meta(description="When a spare key can first be used.")] = None
    collections: Reaches = None


class IssuedKey(Struct):
    id: str
    key_id: str
    scopes: list[Scope]
    receipt: Annotated[BurnLine | None, Meta(description="The burn-log line of the key that this one replaced.")]
    name: str | None = None
    expires_at: Timestamp | None = None
    others: Annotated[list[Key], Meta(description="The other console keys, which still work.")] = []
    collections: Reaches = None


@signed_route("GET", "/api/me", Requires(studio=True))
async def read_me(signed: Signed) -> Me:
    """Who signed this request, and what the key may do."""
    return await signed.read(describe)


@signed_route(
    "POST",
    "/api/me/keys",
    MASTER_KEY_EVEN_IF_SUSPENDED,
    status=201,
    other_statuses=[200],
    errors=[TOO_MANY_KEYS, KEY_TAKEN],
    uses_reserve=True,
)
async def issue_key(data: NewKey, signed: Signed) -> Reply[IssuedKey]:
    """Issue a console key. It replaces only the one of the same name, or with no name the nameless one.

    It may reuse the master's key pair. The same key, scopes and collections again, with no expiry, is 200 and
    changes nothing.
    """
    issued = await signed.write(replace_console_key, data, answer=as_is)
    return Reply(await issued_key_response(signed, issued), 201 if issued.is_new else 200)


@signed_route("GET", "/api/me/keys", Requires(master=True, studio=True))
async def list_keys(query: Paging, signed: Signed) -> Page[Key]:
    """The keys that work now, oldest first, and then the spare key. The Studio's owner console may read this too."""
    return await signed.read(keys_of, query)


async def issued_key_response(signed: Signed, issued: Issued) -> IssuedKey:
    # An approval that issues no key is a revocation, which is not reported as done until it is shipped.
    wait = signed.journal.receipt if issued.is_new else signed.journal.required_receipt
    receipt = await wait(issued.replacement) if issued.replacement else None
    keys = {key.key_id: key for key in _working_keys(signed.db.reader, signed.actor.id)}
    this = keys.pop(issued.key_id, None)  # On a replay it may have been revoked since.
    name, expires_at, collections = (this.name, this.expires_at, this.collections) if this else (None, None, None)
    others = [key for key in keys.values() if key.kind == "console"]
    return IssuedKey(issued.key_id, issued.key_id, issued.scopes, receipt, name, expires_at, others, collections)


def describe(db: Reader, actor: Actor) -> Me:
    handle = db.value("SELECT handle FROM muse WHERE id = ?", actor.id)
    draft_key = b64(db.keyring.derive("studio drafts", actor.id)) if actor.key_kind == "studio" else UNSET
    return Me(actor.id, handle, actor.key_id, actor.scopes, actor.collections, draft_key)


def replace_console_key(tx: Transaction, actor: Actor, data: NewKey) -> Issued:
    key, audience = actors.public_key_field(data.public_key), tx.settings.origin
    require_signature(key, key_proof_text(audience, actor.id, data.public_key), data.proof, audience)
    expires_ms = tx.now_ms + data.expires_in_seconds * 1000 if data.expires_in_seconds else None
    return add_console_key(tx, actor.id, key, data.scopes, data.name, expires_ms, data.collections)


def add_console_key(
    tx: Transaction,
    muse_id: str,
    key: PublicKey,
    scopes: list[Scope],
    name: str | None,
    expires_ms: int | None,
    collections: KeyLimit | None = None,
) -> Issued:
    """Issue a console key in place of the one that has the same name, or that has none."""
    scopes = sorted(set(scopes))
    if (spare := spare_keys.spare_of(tx, muse_id)) and spare.public_key == key.text:
        raise KEY_TAKEN("That is your spare key, which must stay offline. Make a new one.")
    consoles = "FROM muse_key WHERE muse_id = ? AND kind = 'console'"
    namesake = tx.row(f"SELECT id, public_key, scopes, expires_ms, collections {consoles} AND name IS ?", muse_id, name)
    is_alike = namesake and namesake[1:4] == (key.text, " ".join(scopes), expires_ms)
    if is_alike and actors.opened_limit(tx, namesake[0], namesake[4]) == collections:
        return Issued(namesake[0], scopes, is_new=False)
    others = f"SELECT count(*) {consoles} AND name IS NOT ? AND coalesce(expires_ms > ?, TRUE)"
    if tx.value(others, muse_id, name, tx.now_ms) >= MAX_CONSOLE_KEYS:
        raise TOO_MANY_KEYS(limit=MAX_CONSOLE_KEYS)
    if expires_ms:  # Its end will be journaled, and cannot be refused then.
        tx.services[Rates].charge_edit(muse_id)
    knows_old_notes = tx.value(f"SELECT knows_old_notes {consoles} AND name = ?", muse_id, name)
    replacement = apply_and_journal(tx, KEY, "replaced", RowMarkers(namesake[0])) if namesake else None
    key_id = actors.add_key(tx, muse_id, "console", key, scopes, expires_ms, name, collections)
    if knows_old_notes:  # A key that is renewed goes on with the imports of its namesake.
        tx.run("UPDATE muse_key SET knows_old_notes = TRUE WHERE id = ?", key_id)
    return Issued(key_id, scopes, True, replacement)


def _working_keys(db: Reader, muse_id: str) -> list[Key]:
    rows = db.rows(
        "SELECT id, kind, public_key, scopes, created_at, expires_ms, name, collections FROM muse_key"
        " WHERE muse_id = ? AND coalesce(expires_ms > ?, TRUE) ORDER BY created_at, id",
        muse_id,
        now_ms(),
    )
    return [
        Key(
            key_id,
            kind,
            public_key,
            scopes.split(),
            at,
            ends and rfc3339(ends),
            name,
            collections=actors.opened_limit(db, key_id, limit),
        )
        for key_id, kind, public_key, scopes, at, ends, name, limit in rows
    ]


def keys_of(db: Reader, actor: Actor, paging: Paging) -> Page[Key]:
    """A muse has only a few keys, so the cursor is an offset."""
    keys = _working_keys(db, actor.id)
    if spare := spare_keys.spare_of(db, actor.id):
        keys.append(Key(spare.key_id, "spare", spare.public_key, [], spare.created_at, None, None, spare.in_force_at))
    return paging.page(keys[paging.after :], lambda key: keys.index(key) + 1, lambda key: key)


def revoke(tx: Transaction, actor: Actor, key_id: str) -> str:
    if (spare := spare_keys.spare_of(tx, actor.id)) and spare.key_id == key_id:
        return spare_keys.cancel(tx, spare)
    kind = tx.value("SELECT kind FROM muse_key WHERE id = ? AND muse_id = ?", key_id, actor.id)
    if kind is None:
        raise NOT_FOUND("You have no such key. GET /api/me/keys lists those that work.")
    if kind == "master":
        raise MASTER_KEY_IRREVOCABLE()
    if kind == "studio":
        revoke_memory_key_of(tx, actor.id, key_id)
    return apply_and_journal(tx, KEY, "revoked", RowMarkers(key_id))


def memory_key_name(studio_key_id: str) -> str:
    """The name of the console key that a paired browser's Memory page holds. Its next one replaces its last."""
    return f"Memory page {sha256_hex(studio_key_id.encode())[:6]}"


def revoke_memory_key_of(tx: Transaction, muse_id: str, studio_key_id: str) -> str | None:
    """A browser that loses its studio key loses memory too. Returns the journal entry's id, if it had such a key."""
    sql = "SELECT id FROM muse_key WHERE muse_id = ? AND kind = 'console' AND name = ?"
    key_id = tx.value(sql, muse_id, memory_key_name(studio_key_id))
    return apply_and_journal(tx, KEY, "revoked", RowMarkers(key_id)) if key_id else None
