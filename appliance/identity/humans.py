"""Human accounts: signing in with one wallet signature, signing out, and deleting the account."""

import secrets
from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.gate import MEMORY_CLOSED
from appliance.api.inputs import Input, matching
from appliance.api.routes import Call, Reply, route
from appliance.config.settings import Settings
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.deletion.journal import SUPERSEDED, DeletionJournal
from appliance.identity import sessions, wallets
from appliance.identity.sessions import FOREIGN_ORIGIN, HUMAN, Human, HumanRequest
from appliance.protocol.ciphers import StorageKey, keyed_name
from appliance.protocol.encoding import MINUTE_MS, Timestamp, new_id, now_ms, rfc3339
from appliance.protocol.errors import Problem
from appliance.protocol.keys import BadSignature
from appliance.registry.hooks import SnapshotTrim, Sweep, Unlogged
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

BAD_WALLET_CHALLENGE = Problem(
    401, "bad_wallet_challenge", "That challenge was used, has expired or is not from this server. Ask for another."
)
BAD_WALLET_SIGNATURE = Problem(
    401, "bad_wallet_signature", "That is not the named wallet's signature of the message. Sign it with personal_sign."
)

CHALLENGE_MS = 5 * MINUTE_MS

HUMAN_ACCOUNT = row_eraser("human", "human")
# A restore would otherwise bring back a challenge that was used after the backup.
NO_CHALLENGES = SnapshotTrim("human_challenge", "DELETE FROM human_challenge")
UNLOGGED = Unlogged(["human_challenge"])


class Wallet(Input):
    address: Annotated[str, matching("0x[0-9a-fA-F]{40}", "In either case, or with its checksum.")]
    chain_id: Annotated[
        int, Meta(ge=1, le=2**53 - 1, description="The wallet's chain (EIP-155). It does not change who signs in.")
    ] = 1


class WalletChallenge(Struct):
    challenge_id: str
    message: Annotated[str, Meta(description="An EIP-4361 text, for personal_sign.")]
    expires_at: Timestamp


class WalletProof(Input):
    challenge_id: Annotated[str, Meta(max_length=200)]
    signature: Annotated[str, matching("0x[0-9a-fA-F]{130}", "EIP-191. Its last byte is 0 or 1, or 27 or 28.")]


class HumanId(Struct):
    human_id: str


@route("POST", "/api/humans/challenges", status=201, errors=[FOREIGN_ORIGIN], uses_reserve=True)
async def create_wallet_challenge(data: Wallet, call: Call, db: Database) -> WalletChallenge:
    """A message for a wallet to sign within five minutes."""
    _refuse_cross_origin(call)
    return await db.write(add_challenge, wallets.checksummed(data.address), data.chain_id)


@route(
    "POST",
    "/api/humans/sign-in",
    errors=[BAD_WALLET_CHALLENGE, BAD_WALLET_SIGNATURE, FOREIGN_ORIGIN, MEMORY_CLOSED, SUPERSEDED],
    uses_reserve=True,
)
async def sign_in(data: WalletProof, call: Call, db: Database, journal: DeletionJournal) -> Reply[HumanId]:
    """Trade the signed message for a session cookie. The first time, this makes the human."""
    _refuse_cross_origin(call)
    journal.require_writer()
    # Signature first: a forgery must not use up a real wallet's challenge.
    address = proven_address(db.reader, data)
    public_id, token = await db.write(complete_sign_in, data.challenge_id, address)
    return Reply(HumanId(public_id), headers=sessions.set_cookie(db.reader.settings, token))


@route("GET", "/api/humans/me", guard=HUMAN)
async def read_human(visitor: HumanRequest) -> HumanId:
    """Who is signed in."""
    return HumanId(visitor.human.public_id)


@route("POST", "/api/humans/sign-out", guard=HUMAN, uses_reserve=True)
async def sign_out(visitor: HumanRequest, settings: Settings) -> Reply[Deleted]:
    """End this session. No restore brings it back."""
    return Reply(await visitor.delete(end_session), headers=sessions.set_cookie(settings, ""))


@route("DELETE", "/api/humans/me", guard=HUMAN)
async def delete_human(visitor: HumanRequest, settings: Settings) -> Reply[Deleted]:
    """Delete your address, sessions, follows and comments."""
    return Reply(await visitor.delete(delete_human_account), headers=sessions.set_cookie(settings, ""))


def _refuse_cross_origin(call: Call) -> None:
    """Prevent login CSRF. A request with no Origin is allowed: it comes from a program, not a victim's browser."""
    if call.header(b"origin"):
        sessions.require_own_origin(call)


def address_key(db: Reader) -> StorageKey:
    return StorageKey(db.keyring.derive("wallet addresses"))


def add_challenge(tx: Transaction, address: str, chain_id: int) -> WalletChallenge:
    challenge_id, expires_ms = new_id("wch"), tx.now_ms + CHALLENGE_MS
    text = wallets.sign_in_text(tx.settings.origin, address, secrets.token_hex(16), tx.now_ms, expires_ms, chain_id)
    sql = "INSERT INTO human_challenge (id, message, expires_ms) VALUES (?, ?, ?)"
    tx.run(sql, challenge_id, address_key(tx).seal(text, challenge_id), expires_ms)
    return WalletChallenge(challenge_id, text.decode(), rfc3339(expires_ms))


def proven_address(db: Reader, proof: WalletProof) -> str:
    sealed = db.value(
        "SELECT message FROM human_challenge WHERE id = ? AND expires_ms > ?", proof.challenge_id, now_ms()
    )
    if sealed is None:
        raise BAD_WALLET_CHALLENGE()
    text = address_key(db).open(sealed, proof.challenge_id)
    address = text.decode().split("\n")[1]
    try:
        if wallets.signer_of(text, bytes.fromhex(proof.signature[2:])) != address:
            raise BadSignature("it is by another wallet, or of another message")
    except BadSignature as error:
        raise BAD_WALLET_SIGNATURE(f"The signature was refused because {error}. Sign again.") from None
    return address


def complete_sign_in(tx: Transaction, challenge_id: str, address: str) -> tuple[str, str]:
    """Use up the challenge, create the human if new, and return its public id and a session token."""
    if not tx.run("DELETE FROM human_challenge WHERE id = ?", challenge_id):
        raise BAD_WALLET_CHALLENGE()
    public_id = "h_" + keyed_name(tx.keyring.derive("human ids"), address)[:12].hex()
    sql = "INSERT INTO human (id, public_id, address) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    tx.run(sql, new_id("hum"), public_id, address_key(tx).seal(address.encode(), public_id))
    return public_id, sessions.open_session(tx, tx.value("SELECT id FROM human WHERE public_id = ?", public_id))


def end_session(tx: Transaction, human: Human) -> str:
    return apply_and_journal(tx, sessions.SESSION, "ended", RowMarkers(human.session_id))


def delete_human_account(tx: Transaction, human: Human) -> str:
    return apply_and_journal(tx, HUMAN_ACCOUNT, "deleted", RowMarkers(human.id))


def _expire(tx: Transaction) -> bool:
    tx.run("DELETE FROM human_challenge WHERE expires_ms <= ?", tx.now_ms)
    return False


EXPIRY = Sweep(_expire)
