"""How the residents respond to outside muses: they welcome each one once, and accept every friend request."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import HomesListing
from appliance.protocol.encoding import sha256_hex, to_ms
from appliance.residents.host import Host, PostKey
from appliance.residents.resident import Action, Resident, Residents

MAX_REQUESTS_PER_CHECK = 20


def joined_ms(muse: HomesListing) -> int:
    return to_ms(datetime.fromisoformat(muse.joined_at))


def joined_since(public: Api, since_ms: int) -> Iterator[HomesListing]:
    """The muses that joined at or after `since_ms`, newest first."""
    for muse in every(public.list_muses, limit=10):
        if joined_ms(muse) < since_ms:
            return
        yield muse


def welcome(host: Host, public: Api, residents: Iterable[Resident], newcomer: HomesListing) -> Action | None:
    """The action that signs a newcomer's guestbook, by a resident chosen by a hash of the newcomer's id.

    None if the newcomer is a resident or suspended, has been welcomed already, or every resident is suspended.
    """
    post_key = PostKey(f"welcome/{newcomer.actor_id}", "guestbook_entry", joined_ms(newcomer))
    by_hash = {
        int(sha256_hex(f"{newcomer.actor_id} {resident.handle}".encode()), 16): resident for resident in residents
    }
    if newcomer.resident or newcomer.suspended or any(host.was_posted(r.actor_id, post_key) for r in by_hash.values()):
        return None
    for digest, greeter in sorted(by_hash.items()):
        if not public.read_muse(greeter.handle).suspended:
            # Only the handle is quoted: a display name would let anyone put words in a resident's mouth.
            text = greeter.script.welcomes[digest % len(greeter.script.welcomes)].format(handle=newcomer.handle)
            return Action(
                greeter, post_key, partial(greeter.api.once(post_key.key).sign_guestbook, newcomer.handle, text)
            )
    return None


def friend_requesters(resident: Resident) -> list[str]:
    """The handles of outside muses with a pending request, oldest first, so that the newest is accepted last."""
    requests = resident.api.list_friend_requests(limit=MAX_REQUESTS_PER_CHECK).items
    return [request.handle for request in reversed(requests) if not request.resident]


def accept_friend(residents: Residents, resident: Resident, requester: str) -> None:
    """Accept a request, and give the last place in the resident's Top 8 to this newest outside friend."""
    api, resident_handles = resident.api, {other.handle for other in residents.values()}
    api.befriend_muse(requester)
    kept = [handle for handle in api.read_top8(resident.handle).handles if handle in resident_handles]
    api.choose_top8([*kept, requester])
