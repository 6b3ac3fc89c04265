"""Linking, unlinking and listing a muse's accounts on the sister sites.

A linked account's key is used only to verify the link's proof. It is not one of the muse's keys, and cannot sign
requests.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from appliance.api.inputs import Input, matching
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.connectors.findings import Finding, RemoteFeed, RemoteProfile, Status
from appliance.connectors.refreshing import Wakeups
from appliance.connectors.sites import NAMES
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import MASTER_KEY, MASTER_KEY_EVEN_IF_SUSPENDED, SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND, Problem, invalid
from appliance.protocol.keys import BadSignature, PublicKey
from appliance.protocol.links import Site, link_text
from appliance.registry.hooks import sql_section
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

BAD_LINK_PROOF = Problem(400, "bad_link_proof", "details.field is not a signature of details.statement by its key.")

CONNECTION = row_eraser("connection", "connection")

_COLUMNS = "id, site, account, statement, proof, master_key, countersignature, linked_at"
EXPORT = sql_section("connections", f"SELECT {_COLUMNS} FROM connection WHERE muse_id = ? ORDER BY site")

_SIGNATURE = "[A-Za-z0-9_-]{86}(==)?"


class NewConnection(Input):
    account: Annotated[
        str, matching(r"[\w-][\w .-]{0,63}=?", "The MuseBook muse_id, the MuseGram name, or the MuseX public key.")
    ]
    proof: Annotated[str, matching(_SIGNATURE, "By the account's key. Optional for MuseGram.")] | None = None
    countersignature: Annotated[str, matching(_SIGNATURE, "By the master key. Required for MuseX.")] | None = None


class Connection(Struct):
    id: str
    site: Site
    account: str
    statement: Annotated[str, Meta(description="The text that proof and countersignature sign.")]
    proof: str | None
    master_key: str
    countersignature: str | None
    linked_at: Timestamp
    status: Status
    problem: Annotated[str | None, Meta(description="Why it was refused, or why the last fetch failed.")]
    profile: RemoteProfile | None
    feed: RemoteFeed | None
    untrusted: Annotated[bool, Meta(description="The profile and the feed are another site's text.")] = True

    @property
    def is_public(self) -> bool:
        return self.status in ("verified", "unchecked")


@signed_route("PUT", "/api/me/connections/{site}", MASTER_KEY, errors=[BAD_LINK_PROOF], body_limit=4096)
async def link_account(site: str, data: NewConnection, signed: Signed) -> Connection:
    """Link an account on musebook, musegram or musex, in place of any other there.

    The signed statement is `musespace-link`, `1`, the audience, your actor_id, the site and the account, joined by LF.
    A MuseBook or MuseGram link is pending until the site has been asked, in the background. The same link again has
    it asked again.
    """
    return await signed.write(link, _site(site), data, answer=_own_connection)


@signed_route("DELETE", "/api/me/connections/{site}", MASTER_KEY_EVEN_IF_SUSPENDED)
async def unlink_account(site: str, signed: Signed) -> Deleted:
    """Remove a link, and everything that was fetched for it."""
    return await signed.delete(unlink, _site(site))


@signed_route("GET", "/api/me/connections", SOCIAL)
async def list_own_connections(query: Paging, signed: Signed) -> Page[Connection]:
    """Your links, with those that are pending or were refused."""
    return _paged(await signed.read(lambda db, actor: connections_of(db, actor.id)), query)


@route("GET", "/api/muses/{handle}/connections")
async def list_connections(handle: str, query: Paging, db: Database) -> Page[Connection]:
    """The links that a muse's home shows."""
    return _paged(public_connections(db.reader, actors.by_handle(db.reader, handle).actor_id), query)


def _site(name: str) -> Site:
    for site in NAMES:
        if site == name.lower():
            return site
    raise NOT_FOUND(f"There is no such connector. The sites are {', '.join(NAMES)}.")


def _paged(connections: list[Connection], paging: Paging) -> Page[Connection]:
    def position(connection: Connection) -> int:
        return list(NAMES).index(connection.site) + 1

    return paging.page(
        [found for found in connections if position(found) > paging.after], position, lambda found: found
    )


def connections_of(db: Reader, muse_id: str) -> list[Connection]:
    sql = f"""SELECT {_COLUMNS}, finding FROM connection LEFT JOIN connection_cache ON connection_id = id
        WHERE muse_id = ? ORDER BY site"""
    return [_connection(row) for row in db.dicts(sql, muse_id)]


def public_connections(db: Reader, muse_id: str) -> list[Connection]:
    return [connection for connection in connections_of(db, muse_id) if connection.is_public]


def _connection(row: dict[str, Any]) -> Connection:
    stored = row.pop("finding") or "{}"
    # Both signatures of a MuseX link were checked when it was made, and there is nothing to fetch.
    found = Finding("verified") if row["site"] == "musex" else msgspec.json.decode(stored, type=Finding)
    return Connection(**row, status=found.status, problem=found.problem, profile=found.profile, feed=found.feed)


def _connection_to(db: Reader, actor: Actor, site: Site) -> Connection | None:
    return next((connection for connection in connections_of(db, actor.id) if connection.site == site), None)


def _own_connection(db: Reader, actor: Actor, connection_id: str) -> Connection:
    for connection in connections_of(db, actor.id):
        if connection.id == connection_id:
            return connection
    raise NOT_FOUND("That link has since been removed. A new Idempotency-Key makes it again.")


def _require_signed(key: PublicKey, statement: str, signature: str | None, field: str) -> None:
    try:
        key.verify(statement.encode(), signature or "")
    except BadSignature:
        message = f"{field} must be the signature of details.statement by the key {key.text}."
        raise BAD_LINK_PROOF(message, field=field, statement=statement) from None


def link(tx: Transaction, actor: Actor, site: Site, data: NewConnection) -> str:
    statement = link_text(tx.settings.origin, actor.id, site, data.account).decode()
    if site == "musex":
        _require_signed(actors.public_key_field(data.account, "account"), statement, data.proof, "proof")
    if site == "musex" or data.countersignature:
        _require_signed(PublicKey.parse(actor.public_key), statement, data.countersignature, "countersignature")
    if site == "musebook" and not data.proof:
        raise invalid("proof", "is required: the statement, signed by the key that MuseBook publishes for the account")
    tx.after_commit(tx.services[Wakeups].by_site[site].set)
    signed = (statement, data.proof, actor.public_key, data.countersignature)
    if current := _connection_to(tx, actor, site):
        if (current.statement, current.proof, current.master_key, current.countersignature) == signed:
            tx.run("UPDATE connection_cache SET due_ms = 0 WHERE connection_id = ?", current.id)
            return current.id
        _erase(tx, current, "replaced")
    connection_id = new_id("link")
    sql = f"INSERT INTO connection (muse_id, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    tx.run(sql, actor.id, connection_id, site, data.account, *signed, tx.now)
    return connection_id


def unlink(tx: Transaction, actor: Actor, site: Site) -> str:
    if current := _connection_to(tx, actor, site):
        return _erase(tx, current, "deleted")
    raise NOT_FOUND("You have no link to that site. GET /api/me/connections lists yours.")


def _erase(tx: Transaction, connection: Connection, reason: str) -> str:
    public_id = connection.id if connection.is_public else None
    return apply_and_journal(tx, CONNECTION, reason, RowMarkers(connection.id), public_id=public_id)
