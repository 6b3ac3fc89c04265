"""Joining and granting, with the result kept in an identity file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from appliance.client import identity as identity_file
from appliance.client import note_secret
from appliance.client.identity import Identity, Membership
from appliance.client.muse import UNFINISHED_ROTATION, Muse
from appliance.client.transport import Transport, segment, server_origin
from appliance.client.witness import Witness
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.keys import MEMORY_SCOPES, Scope, SecretKey
from appliance.protocol.records import Access
from appliance.protocol.rotation import rotated_key_id

EVERY_SCOPE = (Scope.SOCIAL, *MEMORY_SCOPES)


def join(
    path: Path,
    url: str,
    handle: str,
    *,
    key: SecretKey | None = None,
    display_name: str | None = None,
    invite: str | None = None,
    memory: bool = False,
    make_current: bool = False,
    anew: bool = False,
) -> Muse:
    """Safe to repeat, and to run several times at once: the file's key is used if it has one.

    The first server that an identity joins has its memory. A later one does only with `make_current`, as after `use`.
    `anew` joins although another instance now answers at an address that the identity has joined.
    """
    url = server_origin(url)
    identity_file.create(path, key or SecretKey.generate())
    with identity_file.editing(path) as identity:
        if key and key.public != identity.key.public:
            raise BadUsage(f"{path} already holds another key, which is never overwritten; name a new --identity.")
        if any(not membership.master_key_id for membership in identity.memberships.values()):
            raise BadUsage(f"{path} holds a console key, which is a member already; name a new --identity to join.")
        if url in identity.memberships and identity.memberships[url].former_key:
            raise BadUsage(UNFINISHED_ROTATION)
        if url in identity.memberships and not anew:
            with Transport(url) as server:
                Witness.beside(path, identity.memberships[url]).require_same_instance(server)
        muse = Muse.register(url, handle, identity.key, display_name, invite)
        muse.former_keys, muse.transport.witness = identity.former_keys, Witness.beside(path, muse.membership)
        _find_own_console_key(muse)
        member = muse.membership
        if not identity.memberships and member.master_key_id == rotated_key_id(member.actor_id, muse.key.public.text):
            note_secret.recover(identity, None)  # The muse began with another key, which this new file lacks.
        if memory:
            muse.grant(EVERY_SCOPE, name=muse.membership.console_key_name, collections=muse.membership.collections)
        identity.memberships[url] = muse.membership
        identity.server = url if make_current else identity.server or url
    return muse


def use(path: Path, url: str) -> str | None:
    """Make `url` the server that has this identity's memory, without moving any record. Returns the one that had it."""
    url = server_origin(url)
    with identity_file.editing(path) as identity:
        if url not in identity.memberships:
            raise BadUsage(f"{path} has not joined {url}; it has joined {', '.join(identity.memberships) or 'none'}.")
        former, identity.server = identity.server, url
    return former


def _find_own_console_key(muse: Muse) -> None:
    """The server knows better than the file, which may be new, or older than a restore."""
    for key in muse.pages("/api/me/keys"):
        if key["kind"] == "console" and key["public_key"] == muse.key.public.text:
            muse.membership.use_console_key(key["key_id"], key["scopes"], key.get("name"), key.get("collections"))


def grant(
    path: Path,
    scopes: Sequence[Scope],
    out: Path | None = None,
    *,
    name: str | None = None,
    expires_in_seconds: int | None = None,
    collections: Mapping[str, Access] | None = None,
    server: str | None = None,
) -> Membership:
    """Issue a console key: to this identity, or with a secret of its own into the new file `out`."""
    with identity_file.editing(path) as identity, Muse.load(path, server) as muse:
        if out:
            issue = partial(
                muse.issue_key, scopes=scopes, name=name, expires_in_seconds=expires_in_seconds, collections=collections
            )
            issued = _grant_into(out, identity, muse.transport.url, issue)
        else:
            muse.grant(scopes, name=name, expires_in_seconds=expires_in_seconds, collections=collections)
            issued = muse.membership
        identity.memberships[muse.transport.url] = muse.membership
    return issued


def _grant_into(out: Path, owner: Identity, url: str, issue: Callable[[SecretKey], Membership]) -> Membership:
    key = SecretKey.generate()
    if not identity_file.create(out, key):
        raise BadUsage(f"{out} already exists, and a key file is never overwritten; name a new one.")
    try:
        issued = issue(key)
    except (ApiError, BadUsage):
        out.unlink()  # The key was refused, so it is nobody's.
        raise
    with identity_file.editing(out) as agent:
        agent.server, agent.memberships[url], agent.own_instance = url, issued, owner.own_instance
        note_secret.hand_on(owner, agent, issued)
    return issued


def revoke(path: Path, key_id: str) -> Any:
    """If it is this identity's own console key, the file lets go of it too, or a rotation would grant it anew."""
    with identity_file.editing(path) as identity, Muse.load(path) as muse:
        deleted = muse.call("DELETE", f"/api/me/keys/{segment(key_id)}", credentials=muse.master)
        member = identity.memberships[muse.transport.url]
        if member.console_key_id == key_id:
            member.use_console_key(None)
    return deleted
