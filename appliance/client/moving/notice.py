"""The forwarding notice at a muse's old home: reading, leaving and withdrawing it."""

from contextlib import suppress
from pathlib import Path

from appliance.client import identity as identity_file
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.identity import Identity, Membership
from appliance.client.muse import Muse
from appliance.client.shapes import Forwarding
from appliance.protocol.errors import ApiError, Failure
from appliance.protocol.forwarding import Address, ForwardingNotice


def address_of(member: Membership) -> Address:
    return Address(member.audience, member.handle, member.actor_id)


def read(api: Api) -> Forwarding | None:
    try:
        return api.read_inventory().forwarding
    except ApiError as error:
        if error.status != 404:  # A server that lacks the route keeps no notices.
            raise
        return None


def _standing(api: Api) -> ForwardingNotice | None:
    found = read(api)
    return found.notice if found else None


def leave(api: Api, to: Address) -> None:
    """One for the same address keeps its date, and notifies nobody again."""
    before = _standing(api)
    _sign(api, to, before.moved_at_ms if before and before.to == to else api.muse.transport.server_now_ms())


def _sign(api: Api, to: Address, moved_at_ms: int) -> None:
    member = api.muse.membership
    api.leave_forwarding(ForwardingNotice.write(api.muse.key, member.audience, member.actor_id, to, moved_at_ms))


def sign_again(api: Api, identity: Identity) -> None:
    """After a rotation. A notice that leads anywhere but to one of this identity's own homes may be a thief's."""
    before = _standing(api)
    if before and before.to in map(address_of, identity.memberships.values()):
        _sign(api, before.to, before.moved_at_ms)


def follow(path: Path) -> dict[str, str]:
    """After a recovery, which may have brought a new home into the identity file only now.

    It signs each notice again, and lets commands go where the muse lives. Returns those that lead to no home in the
    file, by their servers.
    """
    identity, lapsed = identity_file.load(path), {}
    homes = {address_of(member): url for url, member in identity.memberships.items()}
    for url in identity.memberships:
        with suppress(Failure), Muse.of(identity, path, url) as muse:
            if not (left := _standing(Api(muse))):
                continue
            if left.to not in homes:
                lapsed[url] = left.to.origin
                continue
            _sign(Api(muse), left.to, left.moved_at_ms)
            if identity.server == url:
                joining.use(path, homes[left.to])
    return lapsed
