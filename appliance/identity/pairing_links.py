"""Links that open the Studio or the Memory page with no code to carry. The muse's side starts them.

The client makes a key pair for one link, and tells the server only its public half. The secret half is in the link's
fragment, which a browser never sends, and the page signs its own new keys with it. So no request, log or database holds
anything that opens the page. A link is a row of `pairing` that the master key drafted, and ends with that key.
"""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.rates import Rates
from appliance.api.routes import route
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity import actors, keys
from appliance.identity.actors import KEY_TAKEN, Actor
from appliance.identity.authenticate import BAD_SIGNATURE, require_signature
from appliance.identity.pairing_answers import MEMORY_KEY_MS, add_studio_key
from appliance.identity.pairing_codes import CODE, TOO_MANY_PAIRINGS, add_pairing, pairing_by_id
from appliance.identity.shipping import until_shipped
from appliance.identity.signed import MASTER_KEY, Signed, signed_route
from appliance.protocol.encoding import MINUTE_MS, Timestamp, rfc3339
from appliance.protocol.errors import Problem, invalid
from appliance.protocol.keys import PublicKey, Scope
from appliance.protocol.signing import page_link_text
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

LINK_ENDED = Problem(410, "link_ended", "That link has been used, or has expired. `appliance muse open` makes another.")

LINK_LIFETIME_MS = 2 * MINUTE_MS
MAX_RECENT_LINKS = 20  # Of one muse, used or not.

PublicKeyText = Annotated[str, Meta(max_length=44)]


class NewPageLink(Input):
    public_key: Annotated[PublicKeyText, Meta(description="Of a key pair made for this link, whose secret is in it.")]
    scopes: Annotated[list[Scope], Meta(max_length=16, description="Of the Memory page. None opens the Studio.")] = []


class PageLink(Struct):
    id: str
    expires_at: Timestamp


class PageKeys(Input):
    studio_key: Annotated[PublicKeyText, Meta(description="A new public key, or the browser's working studio key.")]
    proof: Annotated[
        str,
        Meta(
            max_length=88,
            description="The link's signature over musespace-page-link, 1, audience, its id and both keys, by LF.",
        ),
    ]
    memory_key: Annotated[PublicKeyText, Meta(description="A new public key, if the link has scopes.")] = ""


class GrantedKey(Struct):
    key_id: str
    scopes: list[str]
    expires_at: Timestamp


class OpenedPage(Struct):
    actor_id: str
    handle: str
    studio: GrantedKey
    memory: GrantedKey | None


@signed_route("POST", "/api/me/pairings", MASTER_KEY, status=201, errors=[TOO_MANY_PAIRINGS], uses_reserve=True)
async def create_page_link(data: NewPageLink, signed: Signed) -> PageLink:
    """Let a browser into your Studio, or your memory too, by a link that works once, for two minutes.

    The link is /studio or /memory, with the fragment link=ID&muse=ACTOR_ID&secret=SEED.
    """
    return await signed.write(add_link, data, answer=_as_link)


@route(
    "POST",
    "/api/pairings/{pairing_id}/use",
    errors=[LINK_ENDED, BAD_SIGNATURE, keys.TOO_MANY_KEYS, KEY_TAKEN, SUPERSEDED],
    body_limit=4096,
    uses_reserve=True,
)
async def use_page_link(pairing_id: str, data: PageKeys, db: Database) -> OpenedPage:
    """Give a browser's keys what a link grants. Sent again with the same keys, it gives the same answer."""
    opened = await db.write(use_link, pairing_id, data)
    await until_shipped(db.reader)
    return opened


def add_link(tx: Transaction, actor: Actor, data: NewPageLink) -> str:
    if data.scopes and (Scope.SOCIAL in data.scopes or Scope.MEMORY_READ not in data.scopes):
        raise invalid("scopes", "must be empty, or have memory:read and only memory scopes")
    sql = "SELECT count(*) FROM pairing WHERE drafted_by = ? AND expires_ms > ?"
    if tx.value(sql, actor.key_id, tx.now_ms) >= MAX_RECENT_LINKS:
        raise TOO_MANY_PAIRINGS("Too many links were made in the last two minutes. Retry later.", retry_after=60)
    tx.services[Rates].charge_edit(actor.id)  # Its end will be journaled, and cannot be refused then.
    key = actors.public_key_field(data.public_key).text
    return add_pairing(tx, actor.id, data.scopes, drafted_by=actor.key_id, public_key=key, life_ms=LINK_LIFETIME_MS)


def _as_link(db: Reader, _actor: Actor, link_id: str) -> PageLink:
    return PageLink(link_id, pairing_by_id(db, link_id).expires_at)


def use_link(tx: Transaction, link_id: str, data: PageKeys) -> OpenedPage:
    tx.services[DeletionJournal].require_writer()
    row = tx.row(
        """SELECT pairing.muse_id, pairing.public_key, pairing.scopes, status, key_id
        FROM pairing JOIN muse_key drafter ON drafter.id = drafted_by AND drafter.kind = 'master'
        WHERE pairing.id = ? AND pairing.expires_ms > ?""",
        link_id,
        tx.now_ms,
    )
    if row is None:
        raise LINK_ENDED()
    muse_id, link_key, scopes, status, studio_key_id = row
    text = page_link_text(tx.settings.origin, link_id, data.studio_key, data.memory_key)
    require_signature(PublicKey.parse(link_key), text, data.proof, tx.settings.origin)
    if status == "pending":
        studio_key_id = _issue_keys(tx, muse_id, [*map(Scope, scopes.split())], data)
        tx.run("UPDATE pairing SET status = 'approved', key_id = ? WHERE id = ?", studio_key_id, link_id)
        apply_and_journal(tx, CODE, "used", RowMarkers(link_id))
    studio = _working_key(tx, muse_id, data.studio_key, None)
    if not studio or studio.key_id != studio_key_id:
        raise LINK_ENDED()
    memory = _working_key(tx, muse_id, data.memory_key, keys.memory_key_name(studio.key_id)) if scopes else None
    if scopes and not memory:
        raise LINK_ENDED()
    return OpenedPage(muse_id, actors.by_id(tx, muse_id).handle, studio, memory)


def _issue_keys(tx: Transaction, muse_id: str, scopes: list[Scope], data: PageKeys) -> str:
    """Returns the studio key's id. A browser that is paired keeps its key, so that its other tabs carry on."""
    studio_key = actors.public_key_field(data.studio_key, "studio_key")
    paired = _working_key(tx, muse_id, studio_key.text, None)
    studio_key_id = paired.key_id if paired else add_studio_key(tx, muse_id, studio_key.text).key_id
    if scopes:
        memory_key = actors.public_key_field(data.memory_key, "memory_key")
        if memory_key.text == studio_key.text:
            raise invalid("memory_key", "is the studio key, which never has a memory scope; generate another")
        name = keys.memory_key_name(studio_key_id)
        keys.add_console_key(tx, muse_id, memory_key, scopes, name, tx.now_ms + MEMORY_KEY_MS)
    return studio_key_id


def _working_key(tx: Transaction, muse_id: str, public_key: str, name: str | None) -> GrantedKey | None:
    """The console key of this name, or with None a studio key."""
    sql = """SELECT id, scopes, expires_ms FROM muse_key
             WHERE muse_id = ? AND kind = ? AND public_key = ? AND name IS ? AND expires_ms > ?"""
    row = tx.row(sql, muse_id, "console" if name else "studio", public_key, name, tx.now_ms)
    return GrantedKey(row[0], row[1].split(), rfc3339(row[2])) if row else None


ROUTES = [create_page_link, use_page_link]
