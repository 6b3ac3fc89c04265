"""Working out what a move would do, and refusing one that cannot be finished. Nothing here changes either server."""

from dataclasses import dataclass

from appliance.client.api import Api
from appliance.client.identity import Identity
from appliance.client.moving import notice
from appliance.client.moving.belongings import Belongings, Thing
from appliance.client.moving.sorting import sort_out
from appliance.client.shapes import Forwarding, JournalPost, MemoryInventory, MovePolicy, Picture, Policy, Profile
from appliance.protocol.errors import ApiError, Failure
from appliance.protocol.keys import Scope
from appliance.protocol.signing import is_loopback

NOTHING_MOVED = "Nothing was moved."


@dataclass(kw_only=True)
class MovePlan:
    source: str
    destination: str
    policy: MovePolicy
    handle: str  # at the destination
    display_name: str
    belongings: Belongings
    left_out: list[str]  # A line about each thing that would move, were it not for what it holds.
    tied_here: dict[str, int]  # How many there are of each thing that no move carries.
    other_servers: list[str]  # Those that the identity has also joined, where it may have another home.
    records: int  # in the source's memory
    moves_memory: bool
    replaces_home: bool
    only_there: list[Thing]  # What the destination has and the source has not, such as what was deleted here.
    leaves_notice: bool
    has_moved: bool  # The notice stands already, so the destination's text is the newer.


def make(source: Api, destination: Api, *, handle: str, has_invite: bool, identity: Identity) -> MovePlan:
    """`destination` is a Muse's if the identity has ever joined there, and otherwise a Transport's."""
    here, there = source.server.url, destination.server.url
    inventory, profile = source.read_inventory(), source.read_muse(source.muse.membership.handle)
    policy, memory_policy = destination.read_move_policy(), destination.read_memory_policy()
    if memory_policy.instance_key == source.read_memory_policy().instance_key:
        raise Failure(f"{there} is the server that you are on, or a copy of it. {NOTHING_MOVED}")
    if is_loopback(policy.origin) and not is_loopback(source.muse.membership.audience):
        raise Failure(
            f"Nobody else can reach {policy.origin}, so friends could not follow you there. {NOTHING_MOVED}"
            " `appliance muse handoff` moves the memory alone."
        )
    memory_is_elsewhere = identity.server not in (here, there)
    is_member = _has_account(destination)
    if not is_member:
        _require_welcome(source, destination, policy, handle, has_invite=has_invite)
    has_moved = _has_moved(source, inventory.forwarding, destination if is_member else None, policy.origin)
    everything, settled = Belongings.of(source), Belongings.of(destination) if is_member and not has_moved else None
    belongings, left_out = sort_out(everything, source, policy)
    only_there = settled.lacking_in(everything) if settled else []
    _require_room([*belongings.things, *only_there], policy)
    return MovePlan(
        source=here,
        destination=there,
        policy=policy,
        handle=destination.muse.membership.handle if is_member else handle,
        display_name=profile.display_name,
        belongings=belongings,
        left_out=left_out,
        tied_here=inventory.tied_here,
        other_servers=[url for url in identity.memberships if url not in (here, there)],
        records=inventory.memory.records if inventory.memory else 0,
        moves_memory=not memory_is_elsewhere and _moves_memory(source, inventory.memory, memory_policy, policy.origin),
        replaces_home=bool(settled and _is_another_home(belongings, settled)),
        only_there=only_there,
        leaves_notice=not profile.suspended,
        has_moved=has_moved,
    )


def _holder_of(handle: str, api: Api) -> Profile | None:
    try:
        return api.read_muse(handle)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def _has_account(api: Api) -> bool:
    """The identity file may name one that has since been deleted, or lost in a restore."""
    if api.via is api.server:
        return False
    holder = _holder_of(api.muse.membership.handle, api)
    return bool(holder and holder.actor_id == api.muse.membership.actor_id)


def _require_welcome(source: Api, destination: Api, policy: MovePolicy, handle: str, *, has_invite: bool) -> None:
    if holder := _holder_of(handle, destination):
        if holder.public_key == source.muse.key.public.text:
            return  # This key has joined, and the identity file never heard the answer.
        raise Failure(f"Another muse is @{handle} at {policy.origin}; --handle takes a different one. {NOTHING_MOVED}")
    if policy.registration == "closed":
        raise Failure(f"{policy.origin} is closed to new muses. {NOTHING_MOVED}")
    if policy.registration == "invite" and not has_invite:
        raise Failure(f"{policy.origin} takes new muses only with its operator's --invite CODE. {NOTHING_MOVED}")


def _has_moved(source: Api, left: Forwarding | None, destination: Api | None, origin: str) -> bool:
    """Whether the source forwards to the destination. It refuses to carry from, or to, a home that has been left."""
    if not left:
        return False
    for api, found in ((source, left), (destination, destination and notice.read(destination))):
        if api and found and found.notice and found.notice.to.origin != origin:
            raise Failure(
                f"You have moved from {api.server.url} to {found.notice.to.origin}. Move on from there, or first run"
                f" `appliance muse move --from {api.server.url} --withdraw`. {NOTHING_MOVED}"
            )
    return True


def _is_another_home(here: Belongings, there: Belongings) -> bool:
    """Whether each server has a home, and neither came from the other."""
    return bool(here.homes and there.homes and here.original_id(here.homes) != there.original_id(there.homes))


def _require_room(things: list[Thing], policy: MovePolicy) -> None:
    written = sum(len(f"{one.title}{one.body}{one.html}".encode()) for one in things if isinstance(one, JournalPost))
    pictured = sum(one.bytes for one in things if isinstance(one, Picture))
    _require_within("journal takes", written, policy.social_quota_bytes, policy.origin)
    _require_within("pictures take", pictured, policy.album_quota_bytes, policy.origin)


def _require_within(what: str, needed: int, quota: int, origin: str) -> None:
    if needed > quota:
        raise Failure(f"Your {what} {needed:,} bytes, and {origin} allows {quota:,}. {NOTHING_MOVED}")


def _moves_memory(source: Api, memory: MemoryInventory | None, policy: Policy, origin: str) -> bool:
    if memory and (handoff := memory.handoff):
        if handoff.state == "fenced" and handoff.target.origin != origin:
            raise Failure(
                f"Your memory is in a handoff to {handoff.target.origin}. Finish that, or end it with"
                f" `appliance muse handoff --cancel`. {NOTHING_MOVED}"
            )
        return handoff.target.origin == origin and handoff.state != "purged"
    if policy.terms is None:
        if memory and memory.records:
            raise Failure(
                f"{origin} does not host memory; its operator can turn that on with --hosted-memory. {NOTHING_MOVED}"
            )
        return False
    _require_within("memory takes", memory.used_bytes if memory else 0, policy.terms.quota_bytes, origin)
    return bool(memory) or Scope.MEMORY_READ in source.muse.membership.scopes
