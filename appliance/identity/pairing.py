"""Pairing: a browser asks for something, shows a short code, and the muse's master key decides.

These are the routes that need no key. Anyone may ask for a studio key, which is generated in the browser and cannot be
exported from it. pairing_drafts.py has what only a paired Studio may ask for, and pairing_answers.py the muse's side.
pairing_links.py is the way in with no code, which the muse's side starts.
"""

from typing import Annotated

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.routes import route
from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity import actors, pairing_answers, pairing_drafts, pairing_links
from appliance.identity.pairing_codes import CODE, TOO_MANY_PAIRINGS, Pairing, add_pairing, pairing_by_id
from appliance.identity.shipping import until_shipped
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.keys import Scope
from appliance.storage.database import Database
from appliance.storage.sql import Transaction


class NewPairing(Input):
    public_key: Annotated[str, Meta(max_length=44, description="The browser's raw ed25519 key in base64url.")]
    handle: Annotated[str, Meta(max_length=32, description="If given, only this muse can approve.")] = ""
    label: Annotated[str, Meta(max_length=80, description="Who is asking. The muse is shown this.")] = ""


@route("POST", "/api/pairings", status=201, errors=[TOO_MANY_PAIRINGS, NOT_FOUND, SUPERSEDED], body_limit=4096)
async def create_pairing(data: NewPairing, db: Database) -> Pairing:
    """Ask for a studio key. Give the muse the code within ten minutes, and keep the id to yourself."""
    return await db.write(ask_for_studio_key, data)


@route("GET", "/api/pairings/{pairing_id}")
async def read_pairing(pairing_id: str, db: Database) -> Pairing:
    """Whether the muse has decided yet."""
    return pairing_by_id(db.reader, pairing_id)


@route("DELETE", "/api/pairings/{pairing_id}", errors=[SUPERSEDED])
async def withdraw_pairing(pairing_id: str, db: Database) -> Pairing:
    """Take a code back, which makes it `declined`. One that the muse has approved already stays `approved`."""
    pairing = await db.write(withdraw, pairing_id)
    await until_shipped(db.reader)
    return pairing


def ask_for_studio_key(tx: Transaction, data: NewPairing) -> Pairing:
    tx.services[DeletionJournal].require_writer()
    key = actors.public_key_field(data.public_key)
    muse_id = actors.by_handle(tx, data.handle).actor_id if data.handle else None
    return pairing_by_id(tx, add_pairing(tx, muse_id, [Scope.SOCIAL], public_key=key.text, label=data.label))


def withdraw(tx: Transaction, pairing_id: str) -> Pairing:
    """Only a Studio's draft or a muse's link is journaled, so that a visitor cannot make the journal grow.

    If a restore brings a visitor's code back, all that it can give is a studio key whose secret has been thrown away.
    """
    tx.services[DeletionJournal].require_writer()
    if pairing_by_id(tx, pairing_id).status == "pending":
        if tx.value("SELECT drafted_by FROM pairing WHERE id = ?", pairing_id):
            apply_and_journal(tx, CODE, "withdrawn", RowMarkers(pairing_id))
        else:
            CODE.purge(tx, RowMarkers(pairing_id))
    return pairing_by_id(tx, pairing_id)


ROUTES = [
    create_pairing,
    read_pairing,
    withdraw_pairing,
    *pairing_drafts.ROUTES,
    *pairing_answers.ROUTES,
    *pairing_links.ROUTES,
]
