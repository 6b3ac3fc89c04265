"""Making a spare key to keep offline, and using it to get a new master key."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from appliance import files
from appliance.client import identity as identity_file
from appliance.client import note_secret, rotation
from appliance.client.identity import Identity, Membership
from appliance.client.joining import EVERY_SCOPE
from appliance.client.key_files import Owner, SpareKey, load_key, load_owner
from appliance.client.moving import notice
from appliance.client.muse import Muse, trusted_audience
from appliance.client.transport import Transport, segment
from appliance.protocol.encoding import b64
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.rotation import recovery_text, rotation_text, spare_approval_text, spare_proof_text

# The file is a JWK with this `kid`. That tells it from any other key file, which must not become a spare by mistake.
KEY_FILE_ID = "musespace-spare-key"


class Spare(Struct):
    public_key: str
    in_force: list[str]  # servers
    waiting: dict[str, str]  # until when, by server
    unfinished: dict[str, str]  # why, by server


class Recovered(Struct):
    actor_id: str
    handle: str
    public_key: str
    scopes: list[str]
    unfinished: dict[str, str]  # The identity's other servers that still have the former key, with why.
    lapsed_notices: dict[str, str]  # By server, where a forwarding notice leads that the new key has not signed.


def set_spare_key(path: Path, out: Path, replacing: SecretKey | None = None) -> Spare:
    """Register the spare key in `out`, which is made if need be, on every server joined. Safe to repeat.

    `replacing` is the spare key that is in force, if there is one.
    """
    identity = identity_file.load(path)
    memberships = identity.memberships
    if not memberships:
        raise BadUsage(f"{path} has not joined a server yet; run `appliance muse join`.")
    if any(not member.master_key_id for member in memberships.values()):
        raise BadUsage("This identity has only a console key; ask the owner, who keeps the master key.")
    key = _key_in(out, identity)
    outcome = Spare(key.public.text, [], {}, {})
    for url in memberships:
        try:
            with Muse.load(path, url) as muse:
                spare = _replace_kits(muse, key, replacing)
        except Failure as failure:
            outcome.unfinished[url] = _explained(failure)
        else:
            if spare["in_force"]:
                outcome.in_force.append(url)
            else:
                outcome.waiting[url] = spare["in_force_at"]
    if (outcome.in_force or outcome.waiting) and not isinstance(key, SpareKey):  # A server has taken it as this muse's.
        try:
            files.write(out.resolve(), _file_of(key, identity), replace=True)
        except OSError as error:
            cause = f"{out} lacks the note secret, and cannot be given it: {error.strerror}."
            raise Failure(f"The spare key is registered. {cause} Run this again with a copy of that file.") from None
    return outcome


def _replace_kits(muse: Muse, key: SecretKey, replacing: SecretKey | None) -> Any:
    """Register `key`. On the user's own instance it takes the place of the one that was kept for the recovery kit."""
    own = muse.transport.own_instance
    kept = load_owner(own.owner_file).spare_key if own and own.owner_file.exists() else None
    spare = register(muse, key, replacing or kept)
    if own and kept and kept.public != key.public:
        _save(own.owner_file, Owner(1, muse.membership.handle, None))
    return spare


def keep_for_kit(path: Path, url: str, restored: Owner | None) -> str | None:
    """Give the muse of the user's own instance a spare key, which the kit will carry. Says when it counts, if later."""
    with Muse.load(path, url) as muse:
        assert muse.transport.own_instance
        file, handle = muse.transport.own_instance.owner_file, muse.membership.handle
        if restored or not file.exists():
            _save(file, restored or Owner(1, handle, _jwk_of(SecretKey.generate(), identity_file.load(path))))
        if not (key := load_owner(file).spare_key):
            return None
        try:
            spare = register(muse, key)
        except ApiError as error:
            if error.code != "spare_key_in_force":
                raise
            _save(file, Owner(1, handle, None))
            return None
    return None if spare["in_force"] else str(spare["in_force_at"])


def _save(file: Path, owner: Owner) -> None:
    files.write(file, msgspec.json.format(msgspec.json.encode(owner)) + b"\n", replace=True)


def _jwk_of(key: SecretKey, identity: Identity) -> dict[str, str]:
    jwk = {"kty": "OKP", "crv": "Ed25519", "kid": KEY_FILE_ID, "x": key.public.text, "d": b64(key.seed)}
    return jwk | {"note_secret": b64(note_secret.of(identity))}


def _file_of(key: SecretKey, identity: Identity) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_jwk_of(key, identity))) + b"\n"


def _key_in(out: Path, identity: Identity) -> SecretKey:
    """The secret is on disk before any server hears of it."""
    files.make_folder(out.parent)
    with suppress(FileExistsError):
        files.write(out, _file_of(SecretKey.generate(), identity), replace=False)
    if KEY_FILE_ID.encode() not in out.read_bytes():
        raise BadUsage(f"{out} already exists and is not a spare key. It is never overwritten; name a new file.")
    return load_key(out)


def register(muse: Muse, key: SecretKey, replacing: SecretKey | None = None) -> Any:
    """Make `key` the spare key on this muse's server."""
    signed = (muse.membership.audience, muse.membership.actor_id, key.public.text)
    request = {"public_key": key.public.text, "proof": key.sign(spare_proof_text(*signed))}
    if replacing:
        request["approval"] = replacing.sign(spare_approval_text(*signed))
    return muse.call("POST", "/api/me/spare-key", request, credentials=muse.master)


def _explained(failure: Failure) -> str:
    if isinstance(failure, ApiError) and failure.code == "spare_key_in_force":
        return "Another spare key is in force, and only it can replace itself; name its file with --key-file."
    if isinstance(failure, ApiError) and failure.code == "bad_signature":
        return "The key in --key-file is not the spare key that is in force."
    return str(failure)


def recover(path: Path, url: str, handle: str, spare: SecretKey) -> Recovered:
    """Install a new master key at `url`, and keep it in the identity file, which is made if need be. Safe to repeat.

    A file that this muse already used there may have been stolen, so its secret is replaced, on its other servers too.
    """
    with Transport(url) as server:
        card = server.call("GET", "/.well-known/agent.json")
        server.audience = trusted_audience(server, card["authentication"]["audience"])
        muse = server.call("GET", f"/api/muses/{segment(handle.removeprefix('@'))}")
        member = Membership(audience=server.audience, actor_id=muse["actor_id"], handle=muse["handle"])
        _install(server, member, SecretKey.generate(), spare, dry_run=True)  # A refusal must leave the file alone.
        identity_file.create(path, SecretKey.generate())
        with identity_file.editing(path) as identity:
            known = _membership_to_recover(identity, path, server.url, member)
            if not known:
                note_secret.recover(identity, spare.note_secret if isinstance(spare, SpareKey) else None)
            elif not known.former_key:
                rotation.adopt(identity, SecretKey.generate())
        with identity_file.editing(path) as identity:
            member.master_key_id = _install(server, member, identity.key, spare)["key_id"]
            if known is None or known.console_key_id:
                scopes = [*map(Scope, known.scopes)] if known else EVERY_SCOPE
                name, collections = (known.console_key_name, known.collections) if known else (None, None)
                Muse(server, identity.key, member).grant(scopes, name=name, collections=collections)
            identity.memberships[server.url], identity.server = member, identity.server or server.url
    unfinished = rotation.finish(path).unfinished
    return Recovered(
        member.actor_id, member.handle, identity.key.public.text, member.scopes, unfinished, notice.follow(path)
    )


def _membership_to_recover(identity: Identity, path: Path, url: str, member: Membership) -> Membership | None:
    if any(not known.master_key_id for known in identity.memberships.values()):
        raise BadUsage(f"{path} holds a console key; name a new --identity for the master key.")
    known = identity.memberships.get(url)
    if known and known.actor_id != member.actor_id:
        raise BadUsage(f"{path} belongs to {known.handle}, who is another muse; name a new --identity.")
    return known


def _install(server: Transport, member: Membership, key: SecretKey, spare: SecretKey, *, dry_run: bool = False) -> Any:
    signed = (member.audience, member.actor_id, key.public.text)
    request = {
        "actor_id": member.actor_id,
        "public_key": key.public.text,
        "proof": key.sign(rotation_text(*signed)),
        "approval": spare.sign(recovery_text(*signed)),
        "dry_run": dry_run,
    }
    try:
        return server.call("POST", "/api/auth/recover", request)
    except ApiError as error:
        if error.code == "key_taken":
            raise Failure("That identity's key cannot be the master key there; name a new --identity.") from None
        raise
