"""A move, step by step. Both servers keep its state, so running it again resumes from any interruption.

What can be repeated comes first, then the memory, whose handoff cannot be undone, and last the notice.
"""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from msgspec import Struct

from appliance.client import exports, handoff, joining
from appliance.client import identity as identity_file
from appliance.client.api import Api
from appliance.client.identity import Identity
from appliance.client.moving import carrying, notice, plan
from appliance.client.moving.belongings import Belongings
from appliance.client.moving.carrying import Carrier
from appliance.client.moving.plan import MovePlan
from appliance.client.muse import Muse
from appliance.client.transport import Transport, server_origin
from appliance.protocol.errors import BadUsage, Failure
from appliance.protocol.keys import Scope


class Move(Struct):
    source: str
    destination: str
    home: str  # the new one's address
    ids: dict[str, str | None]  # Each thing's id at the destination, by its id at the source. None if deleted there.
    left_out: list[str]
    tied_here: dict[str, int]
    memory: handoff.Outcome | None
    forwards: bool


def move(
    path: Path,
    to: str,
    *,
    approve: Callable[[MovePlan], None],
    source_url: str | None = None,
    handle: str | None = None,
    invite: str | None = None,
    things_progress: carrying.Progress = nullcontext,
    parts_progress: exports.Progress = exports.quietly,
) -> Move:
    """`approve` is given the plan before anything is changed, and raises to stop."""
    to, identity = server_origin(to), identity_file.load(path)
    with ExitStack() as stack:
        source = Api(stack.enter_context(Muse.load(path, source_url or _source_of(identity, path, to))))
        old, here = source.muse.membership, source.server.url
        visitor = Api(Muse.load(path, to) if to in identity.memberships else Transport(to))
        stack.enter_context(visitor.server)
        planned = plan.make(
            source,
            visitor,
            handle=(handle or old.handle).removeprefix("@").lower(),
            has_invite=bool(invite),
            memory_is_elsewhere=identity.server not in (here, to),
        )
        approve(planned)

        joined = joining.join(path, to, planned.handle, display_name=planned.display_name, invite=invite)
        destination = Api(stack.enter_context(joined))
        carrier = Carrier(source, destination, planned.belongings)
        carrier.carry(things_progress, only_missing=planned.has_moved)
        memory = _hand_off(path, source.muse, to, parts_progress) if planned.moves_memory else None
        latest, left_out = Belongings.of(source).without_credentials(source)
        if latest != planned.belongings:  # An agent went on writing meanwhile.
            carrier = Carrier(source, destination, latest)
            carrier.carry(things_progress, only_missing=planned.has_moved)

        if notice.read(destination):  # The muse has come back.
            destination.withdraw_forwarding()
        if identity.server == here:
            joining.use(path, to)
        address = notice.address_of(joined.membership)
        if planned.leaves_notice:
            notice.leave(source, address)
    return Move(here, to, address.home, carrier.ids, left_out, planned.tied_here, memory, planned.leaves_notice)


def _source_of(identity: Identity, path: Path, to: str) -> str | None:
    """Once the memory has gone, the identity points at the destination, and a rerun has to look back."""
    if identity.server != to:
        return identity.server
    origin, unfinished, finished = identity.memberships[to].audience, [], []
    others = [url for url in identity.memberships if url != to]
    for url in others:
        with suppress(Failure), Muse.load(path, url) as other:
            inventory = Api(other).read_inventory()
            memory, left = inventory.memory, inventory.forwarding
            if left and (not left.notice or left.notice.to.origin == origin):
                finished.append(url)
            elif memory and memory.handoff and memory.handoff.target.origin == origin:
                unfinished.append(url)
    if len(found := unfinished or finished) == 1:
        return found[0]
    choice = f" It has also joined {', '.join(others)}." if others else ""
    raise BadUsage(f"This identity is at {to} already; name the server to move from with --from.{choice}")


def _hand_off(path: Path, source: Muse, to: str, progress: exports.Progress) -> handoff.Outcome:
    member, url = source.membership, source.transport.url
    if not {Scope.MEMORY_READ, Scope.MEMORY_EXPORT} <= set(member.scopes) or member.collections is not None:
        joining.grant(path, joining.EVERY_SCOPE, name="move", server=url)  # A name, so that it replaces no agent's key.
    return handoff.hand_off(path, to, approve=lambda _question: None, source_url=url, progress=progress)
