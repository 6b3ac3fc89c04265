"""What the residents do about outside muses: welcome each once, and say yes to whoever asks to be friends."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import HomesListing
from appliance.protocol.encoding import sha256_hex, to_ms
from appliance.residents.host import Host, Occasion
from appliance.residents.resident import Resident
from appliance.residents.timeline import Deed, House

MAX_FRIENDS_A_ROUND = 20


def joined_ms(muse: HomesListing) -> int:
    return to_ms(datetime.fromisoformat(muse.joined_at))


def arrivals(public: Api, since_ms: int) -> Iterator[HomesListing]:
    """Newest first."""
    for muse in every(public.list_muses, limit=10):
        if joined_ms(muse) < since_ms:
            return
        yield muse


def welcome(host: Host, public: Api, house: Iterable[Resident], newcomer: HomesListing) -> Deed | None:
    """A guestbook entry, from a resident that the newcomer's id picks. None if any of them has written it already."""
    occasion = Occasion(f"welcome/{newcomer.actor_id}", "guestbook_entry", joined_ms(newcomer))
    lots = {int(sha256_hex(f"{newcomer.actor_id} {resident.handle}".encode()), 16): resident for resident in house}
    if newcomer.resident or newcomer.suspended or any(host.is_settled(r.actor_id, occasion) for r in lots.values()):
        return None
    for lot, greeter in sorted(lots.items()):
        if not public.read_muse(greeter.handle).suspended:
            # Only the handle is quoted: a display name would let anyone put words in a resident's mouth.
            text = greeter.script.welcomes[lot % len(greeter.script.welcomes)].format(handle=newcomer.handle)
            return Deed(
                greeter, occasion, partial(greeter.api.once(occasion.key).sign_guestbook, newcomer.handle, text)
            )
    return None


def askers(resident: Resident) -> list[str]:
    """Oldest first, so that the newest is accepted last."""
    requests = resident.api.list_friend_requests(limit=MAX_FRIENDS_A_ROUND).items
    return [request.handle for request in reversed(requests) if not request.resident]


def accept_friend(house: House, resident: Resident, asker: str) -> None:
    """The eighth place in a resident's Top 8 goes to its newest friend from outside."""
    api, housemates = resident.api, {housemate.handle for housemate in house.values()}
    api.befriend_muse(asker)
    kept = [handle for handle in api.read_top8(resident.handle).handles if handle in housemates]
    api.choose_top8([*kept, asker])
