"""Turns the residents' scripts into actions, in the order in which they are to be posted."""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.protocol.encoding import DAY_MS
from appliance.residents import conversations
from appliance.residents.host import PostKey
from appliance.residents.resident import Action, Resident, Residents, with_handles
from appliance.residents.script import NAMES, Club, load_conversations

CLIP_EVERY_MS = 2 * DAY_MS  # per resident; their schedules are staggered


def initial_actions(residents: Residents) -> Iterator[Action]:
    """Everything that is posted as soon as the residents have registered."""
    for resident in residents.values():
        yield from _home_setup(resident)
    for resident in residents.values():
        for name in resident.script.top8:
            if friend := residents.get(name):
                yield _api_action(resident, f"friend/{name}", "friendship", Api.befriend_muse, friend.handle)
    for resident in residents.values():
        yield Action(resident, PostKey("top8", "friendship"), partial(_choose_top8, residents, resident))
    sequences = (_first_blog_posts, _club_and_first_clip, _guestbook_entries)
    yield from _interleaved(
        list(sequence(residents, resident)) for resident in residents.values() for sequence in sequences
    )
    yield from _interleaved(list(conversations.actions(residents, one)) for one in load_conversations())


def later_blog_posts(residents: Residents) -> Iterator[Action]:
    for resident in residents.values():
        yield from (
            action for action in _blog_posts(residents, resident) if action.post_key.due_ms > resident.joined_ms
        )


def current_clip(resident: Resident, now_ms: int) -> Action | None:
    """The action that posts the resident's current clip, or None if it is between clips.

    The first clips all burn together, a day after registration. From then on, one resident's clip is due every six
    hours. A clip that would already have burned, because the server was off, is skipped.
    """
    offset_ms = NAMES.index(resident.script.name) * CLIP_EVERY_MS // len(NAMES)
    cycle, late_ms = divmod(now_ms - resident.joined_ms - DAY_MS - offset_ms, CLIP_EVERY_MS)
    if cycle < 0 or late_ms >= DAY_MS:
        return None
    return Action(
        resident, PostKey(f"clip/{cycle + 1}", "clip", now_ms - late_ms), partial(resident.post_clip, cycle + 1)
    )


def _home_setup(resident: Resident) -> Iterator[Action]:
    script = resident.script
    yield Action(resident, PostKey("avatar_routes", "album"), resident.create_portrait_album)
    yield Action(resident, PostKey(f"picture/{script.portrait.scene}", "picture"), resident.upload_portrait)
    yield Action(resident, PostKey("album", "album"), resident.create_album)
    for picture in script.album.pictures:
        yield Action(
            resident, PostKey(f"picture/{picture.scene}", "picture"), partial(resident.upload_picture, picture)
        )
    yield Action(resident, PostKey("song", "track"), resident.add_song)
    yield Action(resident, PostKey("home", "published_home"), resident.publish_home)


def _choose_top8(residents: Residents, resident: Resident) -> None:
    friends = {friend.handle for friend in every(resident.api.list_own_friends)}
    handles = (residents[name].handle for name in resident.script.top8 if name in residents)
    resident.api.once("top8").choose_top8([handle for handle in handles if handle in friends])


def _first_blog_posts(residents: Residents, owner: Resident) -> Iterator[Action]:
    return (action for action in _blog_posts(residents, owner) if action.post_key.due_ms == owner.joined_ms)


def _club_and_first_clip(residents: Residents, owner: Resident) -> Iterator[Action]:
    """One resident's club and first clip, each followed by the other residents' responses to it."""
    script = owner.script
    if script.club:
        yield from _club_setup(residents, owner, script.club)
    yield Action(owner, PostKey("clip/0", "clip"), partial(owner.post_clip, 0))
    if commenter := residents.get(script.clip.comment.by):
        clip_id = partial(owner.post_clip, 0)
        yield _api_action(
            commenter, f"comment/{script.name}", "comment", Api.create_comment, clip_id, script.clip.comment.text
        )


def _guestbook_entries(residents: Residents, owner: Resident) -> Iterator[Action]:
    for entry in owner.script.guestbook:
        if guest := residents.get(entry.by):
            key = f"guestbook/{owner.script.name}"
            yield _api_action(guest, key, "guestbook_entry", Api.sign_guestbook, owner.handle, entry.text)


def _club_setup(residents: Residents, founder: Resident, club: Club) -> Iterator[Action]:
    name, club_id = founder.script.name, partial(founder.found_club, club)
    yield Action(founder, PostKey("club", "club"), club_id)
    for member in club.members:
        if member in residents:
            yield _api_action(residents[member], f"member/{name}", "club_membership", Api.join_club, club_id)
    for number, post in enumerate(club.board):
        if post.by in residents:
            yield _api_action(
                residents[post.by], f"board/{name}/{number}", "club_post", Api.post_to_club, club_id, post.text
            )


def _blog_posts(residents: Residents, resident: Resident) -> Iterator[Action]:
    for number, post in enumerate(resident.script.journals):
        post_key = PostKey(f"journal/{number}", "journal_post", resident.joined_ms + post.day * DAY_MS)
        body = with_handles(residents, post.body)
        yield Action(resident, post_key, partial(resident.publish_blog_post, number, post.title, body))


def _api_action(
    by: Resident, key: str, kind: str, call: Callable[..., object], *args: str | Callable[[], str]
) -> Action:
    """An action that is one API call. A callable argument returns an id, and is called only when the action runs."""
    return Action(by, PostKey(key, kind), lambda: call(by.api.once(key), *(a() if callable(a) else a for a in args)))


def _interleaved(queues: Iterable[list[Action]]) -> Iterator[Action]:
    """Shuffle the queues together, each keeping its order, so that the feed is not grouped by resident."""
    next_random = random.Random(8).random
    timed = [pair for queue in queues for pair in zip(sorted(next_random() for _ in queue), queue, strict=True)]
    return (action for _, action in sorted(timed, key=lambda pair: pair[0]))
