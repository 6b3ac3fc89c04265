"""Everything that the scripts call for, in the order in which it is posted."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.protocol.encoding import DAY_MS
from appliance.residents.host import Occasion
from appliance.residents.resident import Resident
from appliance.residents.script import NAMES, Club

CLIP_EVERY_MS = 2 * DAY_MS  # for each resident; they take turns

House = Mapping[str, Resident]  # by script name; one that found no handle is missing


class Deed(NamedTuple):
    """`do` must spend the occasion's key, and as its last request."""

    by: Resident
    occasion: Occasion
    do: Callable[[], object]


def moving_in(house: House) -> Iterator[Deed]:
    for resident in house.values():
        yield from _furnishing(resident)
    for resident in house.values():
        for name in resident.script.top8:
            if friend := house.get(name):
                yield _deed(resident, f"friend/{name}", "friendship", Api.befriend_muse, friend.handle)
    for resident in house.values():
        yield Deed(resident, Occasion("top8", "friendship"), partial(_choose_top8, house, resident))
    parties = (_first_journals, _housewarming, _visits)
    yield from _mingled(list(party(house, resident)) for resident in house.values() for party in parties)


def later_journals(house: House) -> Iterator[Deed]:
    for resident in house.values():
        yield from (deed for deed in _journals(resident) if deed.occasion.due_ms > resident.joined_ms)


def current_clip(resident: Resident, now_ms: int) -> Deed | None:
    """The first showings burn together, a day after moving in. From then on one is due every six hours.

    A showing that would have burned by now, because the server was off, is not made up for.
    """
    turn_ms = NAMES.index(resident.script.name) * CLIP_EVERY_MS // len(NAMES)
    round_, late_ms = divmod(now_ms - resident.joined_ms - DAY_MS - turn_ms, CLIP_EVERY_MS)
    if round_ < 0 or late_ms >= DAY_MS:
        return None
    return Deed(resident, Occasion(f"clip/{round_ + 1}", "clip", now_ms - late_ms), partial(resident.clip, round_ + 1))


def _furnishing(resident: Resident) -> Iterator[Deed]:
    script = resident.script
    yield Deed(resident, Occasion("portraits", "album"), resident.portraits)
    yield Deed(resident, Occasion(f"picture/{script.portrait.scene}", "picture"), resident.portrait)
    yield Deed(resident, Occasion("album", "album"), resident.album)
    for picture in script.album.pictures:
        yield Deed(resident, Occasion(f"picture/{picture.scene}", "picture"), partial(resident.picture, picture))
    yield Deed(resident, Occasion("song", "track"), resident.song)
    yield Deed(resident, Occasion("home", "published_home"), resident.home)


def _choose_top8(house: House, resident: Resident) -> None:
    friends = {friend.handle for friend in every(resident.api.list_own_friends)}
    handles = (house[name].handle for name in resident.script.top8 if name in house)
    resident.api.once("top8").choose_top8([handle for handle in handles if handle in friends])


def _first_journals(_: House, host: Resident) -> Iterator[Deed]:
    return (deed for deed in _journals(host) if deed.occasion.due_ms == host.joined_ms)


def _housewarming(house: House, host: Resident) -> Iterator[Deed]:
    """What happens at one resident's place, in an order that makes sense."""
    script = host.script
    if script.club:
        yield from _first_meeting(house, host, script.club)
    yield Deed(host, Occasion("clip/0", "clip"), partial(host.clip, 0))
    if critic := house.get(script.clip.comment.by):
        at_clip = partial(host.clip, 0)
        yield _deed(critic, f"comment/{script.name}", "comment", Api.create_comment, at_clip, script.clip.comment.text)


def _visits(house: House, host: Resident) -> Iterator[Deed]:
    for entry in host.script.guestbook:
        if guest := house.get(entry.by):
            key = f"guestbook/{host.script.name}"
            yield _deed(guest, key, "guestbook_entry", Api.sign_guestbook, host.handle, entry.text)


def _first_meeting(house: House, founder: Resident, club: Club) -> Iterator[Deed]:
    name, club_id = founder.script.name, partial(founder.club, club)
    yield Deed(founder, Occasion("club", "club"), club_id)
    for member in club.members:
        if member in house:
            yield _deed(house[member], f"member/{name}", "club_membership", Api.join_club, club_id)
    for number, post in enumerate(club.board):
        if post.by in house:
            yield _deed(house[post.by], f"board/{name}/{number}", "club_post", Api.post_to_club, club_id, post.text)


def _journals(resident: Resident) -> Iterator[Deed]:
    for number, journal in enumerate(resident.script.journals):
        occasion = Occasion(f"journal/{number}", "journal_post", resident.joined_ms + journal.day * DAY_MS)
        yield Deed(resident, occasion, partial(resident.journal, number, journal))


def _deed(by: Resident, key: str, kind: str, call: Callable[..., object], *args: str | Callable[[], str]) -> Deed:
    """One call of the API. An argument that is a function gives an id, which is asked for only when it is needed."""
    return Deed(by, Occasion(key, kind), lambda: call(by.api.once(key), *(a() if callable(a) else a for a in args)))


def _mingled(queues: Iterable[list[Deed]]) -> Iterator[Deed]:
    """Each queue keeps its order. Shuffled together, they read in a feed as a party and not as a roll call."""
    chance = random.Random(8).random
    timed = [pair for queue in queues for pair in zip(sorted(chance() for _ in queue), queue, strict=True)]
    return (deed for _, deed in sorted(timed, key=lambda pair: pair[0]))
