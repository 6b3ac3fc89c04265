"""Replacing an identity file's secret, on every server that it has joined.

The new secret is on disk, beside the old, before any server hears of it. Each membership names the key that its
server was last known to have, so a run that is killed at any point is finished by the next.
"""

from pathlib import Path

from msgspec import Struct

from appliance.client import identity as identity_file
from appliance.client.api import Api
from appliance.client.identity import Identity
from appliance.client.moving import notice
from appliance.client.muse import Muse
from appliance.client.transport import Credentials, Transport
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.rotation import rotated_key_id, rotation_text


class Rotation(Struct):
    public_key: str
    rotated: list[str]
    unfinished: dict[str, str]  # why, by server


def rotate(path: Path, key: SecretKey | None = None, *, again: bool = False) -> Rotation:
    """Finish the rotation that is under way, if there is one and not `again`; otherwise start one, to `key`."""
    with identity_file.editing(path) as identity:
        if not identity.memberships:
            raise BadUsage(f"{path} has not joined a server yet; run `appliance muse join`.")
        if any(not member.master_key_id for member in identity.memberships.values()):
            raise BadUsage("This identity has only a console key; the owner replaces it with `appliance muse grant`.")
        under_way = any(member.former_key for member in identity.memberships.values())
        if key.public != identity.key.public if key else again or not under_way:
            adopt(identity, key or SecretKey.generate())
    return finish(path)


def finish(path: Path) -> Rotation:
    """Give the file's key to each of its servers that still has a former one."""
    identity = identity_file.load(path)
    outcome = Rotation(identity.key.public.text, [], {})
    for url in identity.memberships:
        try:
            with identity_file.editing(path) as identity:
                _tell(identity, path, url)
            outcome.rotated.append(url)
        except Failure as failure:
            outcome.unfinished[url] = str(failure)
    return outcome


def adopt(identity: Identity, key: SecretKey) -> None:
    """Begin a rotation in the file. No server knows of it yet."""
    if any(key.public == former.public for former in identity.former_keys):
        raise BadUsage("That key has been replaced before, and cannot be used again.")
    for member in identity.memberships.values():
        member.former_key = member.former_key or identity.key.public.text
    identity.former_secrets.append(identity.secret)
    identity.secret = b64(key.seed)


def _tell(identity: Identity, path: Path, url: str) -> None:
    member, new = identity.memberships[url], identity.key
    if member.former_key is None:
        return
    with Muse.of(identity, path, url) as muse:
        proof = new.sign(rotation_text(member.audience, member.actor_id, new.public.text))
        # An answer may have been lost, so the server may have any key since the one that it last confirmed.
        keys = [*identity.former_keys, new]
        since = keys[[key.public for key in keys].index(muse.key.public) + 1 :]
        signers = [Credentials(member.actor_id, rotated_key_id(member.actor_id, key.public.text), key) for key in since]
        member.master_key_id = _post(
            muse.transport, {"public_key": new.public.text, "proof": proof}, muse.master, *signers
        )
        muse.key, member.former_key = new, None
        if member.console_key_id:  # It shared the old secret, and was revoked with the rest.
            muse.grant(map(Scope, member.scopes), name=member.console_key_name, collections=member.collections)
        notice.sign_again(Api(muse), identity)


def _post(server: Transport, body: object, *signers: Credentials) -> str:
    for signer in signers:
        try:
            return str(server.call("POST", "/api/me/rotate", body, credentials=signer)["key_id"])
        except ApiError as error:
            if error.code == "key_taken":
                raise Failure("The new key is another muse's there; --again makes a different one.") from None
            if error.code != "unknown_key":
                raise
    raise Failure(
        "It knows none of this file's keys: the account was deleted, or rotated by someone else."
        " With a spare key, `appliance muse recover` gets it back."
    )
