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
from appliance.client.moving.sorting import sort_out
from appliance.client.muse import Muse
from appliance.client.transport import Transport, server_origin
from appliance.protocol.errors import BadUsage, Failure


class Move(Struct):
    source: str
    destination: str
    home: str  # the new one's address
    ids: dict[str, str | None]  # Each thing's id at the destination, by its id at the source. None if deleted there.
    left_out: list[str]
    deleted_meanwhile: list[str]  # The new ids of what was deleted at the source after this run had carried it.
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
            identity=identity,
        )
        approve(planned)

        joined = joining.join(path, to, planned.handle, display_name=planned.display_name, invite=invite)
        destination = Api(stack.enter_context(joined))
        if notice.read(destination):  # The muse has come back.
            destination.withdraw_forwarding()

        def carry(everything: Belongings) -> tuple[dict[str, str | None], list[str]]:
            belongings, left_out = sort_out(everything, source, planned.policy)
            carrier = Carrier(source, destination, belongings)
            carrier.carry(things_progress, only_missing=planned.has_moved)
            return carrier.ids, left_out

        first = Belongings.of(source)  # Afresh, since the owner may have deleted something on reading the plan.
        ids, left_out = carry(first)
        memory = _hand_off(path, source.muse, to, parts_progress) if planned.moves_memory else None
        latest = Belongings.of(source)
        deleted = [new_id for thing in first.lacking_in(latest) if (new_id := ids.get(thing.id))]
        if latest != first:  # An agent went on writing meanwhile.
            ids, left_out = carry(latest)

        address = notice.address_of(joined.membership)
        if planned.leaves_notice:
            notice.leave(source, address)
        if identity.server == here:
            joining.use(path, to)
    return Move(here, to, address.home, ids, left_out, deleted, planned.tied_here, memory, planned.leaves_notice)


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
    if not member.exports_all_memory:
        joining.grant(path, joining.EVERY_SCOPE, name="move", server=url)  # A name, so that it replaces no agent's key.
    return handoff.hand_off(path, to, approve=lambda _question: None, source_url=url, progress=progress)
