"""The muse that `appliance setup` acts for, and its hosts' keys."""

import getpass
import itertools
import re
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError, BadUsage, Failure
from appliance.protocol.keys import Scope

# The scope to forget lets a host use the trash, and gives it the note secret, by which the importer knows its turns.
HOST_SCOPES = (Scope.MEMORY_READ, Scope.MEMORY_WRITE, Scope.MEMORY_FORGET, Scope.COUNTS)


def file_of(identity: Path, host: str) -> Path:
    return identity.with_suffix(f".{host}.json")


def usual_handle() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        if len(handle := re.sub(r"[^a-z0-9_-]", "", getpass.getuser().lower())[:32]) > 1:
            return handle
    return "me"


def join(identity: Path, url: str, handle: str, invite: str | None) -> None:
    """Afterwards the owner's own commands reach the memory too. A key that it has already is left as it is."""
    if not (identity.exists() and url in identity_file.load(identity).memberships):
        try:
            joining.join(identity, url, handle, invite=invite).transport.close()
        except ApiError as error:
            option = {"handle_taken": "--handle", "invite_required": "--invite"}.get(error.code)
            if not option:
                raise
            raise BadUsage(f"{error} Run this again with {option}.") from None
    with Muse.load(identity, url) as muse:
        if muse.membership.console_key_id:
            return
        names = _names_in_use(muse)
    name = _free_name("owner", names) if None in names else None
    joining.grant(identity, joining.EVERY_SCOPE, name=name, server=url)


def lacks_counts(path: Path, url: str) -> bool:
    """Whether it is a host's key in all but that scope. One that the owner has made narrower or wider is not."""
    member = identity_file.load(path).memberships.get(url)
    return bool(member and not member.collections and set(member.scopes) == set(HOST_SCOPES) - {Scope.COUNTS})


def give(identity: Path, url: str, host: str) -> None:
    """A key that works is kept. One that was revoked, or is for another server, is replaced."""
    path = file_of(identity, host)
    with Muse.load(identity, url) as muse:
        live = {key.key_id: key for key in Api(muse).list_keys(limit=100).items}
        member = identity_file.load(path).memberships.get(url) if path.exists() else None
        if member and member.console_key_id in live:
            with identity_file.editing(path) as key_file:
                key_file.own_instance = identity_file.load(identity).own_instance
                if lacks_counts(path, url):  # The secret stays, since it keys the notes of what the host has recalled.
                    ends = live[member.console_key_id].expires_at
                    seconds = max(1, int(datetime.fromisoformat(ends).timestamp() - time.time())) if ends else None
                    key_file.memberships[url] = muse.issue_key(
                        key_file.key, HOST_SCOPES, name=member.console_key_name, expires_in_seconds=seconds
                    )
            return
        name = _free_name(host, _names_in_use(muse))  # The same host on another machine may have the plain name.
    with suppress(Failure):  # The server that it was for may be gone for good.
        revoke(identity, host)
    path.unlink(missing_ok=True)
    joining.grant(identity, HOST_SCOPES, path, name=name, server=url)


def revoke(identity: Path, host: str) -> None:
    if not (path := file_of(identity, host)).exists():
        return
    for url, member in identity_file.load(path).memberships.items():
        with Muse.load(identity, url) as muse:
            if member.console_key_id in {key.key_id for key in Api(muse).list_keys(limit=100).items}:
                Api(muse).revoke_key(str(member.console_key_id))
    path.unlink()


def _names_in_use(muse: Muse) -> set[str | None]:
    return {key.name for key in Api(muse).list_keys(limit=100).items if key.kind == "console"}


def _free_name(name: str, in_use: set[str | None]) -> str:
    return next(
        one for one in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))) if one not in in_use
    )
