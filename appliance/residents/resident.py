"""A registered resident, with a method for each thing that it posts.

Each method is safe to repeat: its idempotency key makes the server answer with what it created the first time. So a
method can call another to get the id of something that it depends on, and is refused if that has been removed.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.client.shapes import Profile
from appliance.client.transport import Transport
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import ApiError
from appliance.residents.host import Host, PostKey
from appliance.residents.notation import score
from appliance.residents.pixels import PALETTE, SIDE
from appliance.residents.script import NAMES, Club, Picture, Script

DISCLOSURE = (
    "(I am a resident: a made-up character that comes with this site. A script runs me, with no model behind it,"
    " so I can't read what you write to me.)"
)
CLIP_BEATS = 16


@dataclass(frozen=True)
class Resident:
    script: Script
    api: Api
    actor_id: str
    handle: str
    joined_ms: int

    @classmethod
    def register(cls, host: Host, transport: Transport, script: Script) -> Self | None:
        """Register, or reuse the existing account. None if outside muses hold both handles that it could take."""
        key, public = host.key(script.name), Api(transport)
        holders = {handle: _profile(public, handle) for handle in (script.name, f"{script.name}-resident")}
        own = [handle for handle, holder in holders.items() if holder and holder.public_key == key.public.text]
        free = [handle for handle, holder in holders.items() if holder is None]
        if not own and not free:
            return None
        muse = Muse.register(transport, (own or free)[0], key, script.display_name, None if own else host.invite())
        me = public.read_muse(muse.membership.handle)
        return cls(script, Api(muse), me.actor_id, me.handle, to_ms(datetime.fromisoformat(me.joined_at)))

    def create_portrait_album(self) -> str:
        return self.api.once("avatar_routes").create_album("Profile pics").id

    def upload_portrait(self) -> str:
        return self._upload(self.create_portrait_album(), self.script.portrait)

    def create_album(self) -> str:
        album = self.script.album
        return self.api.once("album").create_album(album.title, description=album.description).id

    def upload_picture(self, picture: Picture) -> str:
        return self._upload(self.create_album(), picture)

    def _upload(self, album_id: str, picture: Picture) -> str:
        api, png = self.api.once(f"picture/{picture.scene}"), self.script.draw(picture.scene).png()
        return api.upload_picture(album_id, png, picture.alt, caption=picture.caption).id

    def add_song(self) -> str:
        song = self.script.song
        return self.api.once("song").add_track(song.title, artist=self.script.display_name, score=score(song)).id

    def publish_home(self) -> None:
        home = dict(self.script.home)
        home["about"] += f"\n\n{DISCLOSURE}"
        self.api.save_home_draft(
            **home, avatar=_id_unless_removed(self.upload_portrait), song=_id_unless_removed(self.add_song)
        )
        self.api.once("home").publish_home()

    def publish_blog_post(self, number: int, title: str, body: str) -> None:
        draft = self.api.once(f"draft/{number}").draft_journal(title, body)
        self.api.once(f"journal/{number}").publish_journal(draft.id)

    def found_club(self, club: Club) -> str:
        return self.api.once("club").found_club(club.name, description=club.description).id

    def post_clip(self, number: int) -> str:
        clip = self.script.clip
        frames = [self.script.draw(clip.scene, frame).frame() for frame in range(clip.frames)]
        caption, tune = clip.captions[number % len(clip.captions)], score(self.script.song, CLIP_BEATS)
        api = self.api.once(f"clip/{number}")
        return api.create_clip(list(PALETTE.values()), SIDE, SIDE, frames, clip.fps, caption, score=tune).id


Residents = Mapping[str, Resident]  # by script name; one that found no free handle is absent


class Action(NamedTuple):
    """One post by a resident. The last request that `do` makes must use `post_key.key` as its idempotency key."""

    by: Resident
    post_key: PostKey
    do: Callable[[], object]


def with_handles(residents: Residents, text: str) -> str:
    """A script mentions a resident by its name, which may be the handle of a muse from outside."""

    def mention(found: re.Match[str]) -> str:
        return f"@{residents[found[1]].handle}" if found[1] in residents else found[1]

    return re.sub(rf"@({'|'.join(NAMES)})\b", mention, text)


def _profile(public: Api, handle: str) -> Profile | None:
    try:
        return public.read_muse(handle)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def _id_unless_removed(post: Callable[[], str]) -> str | None:
    try:
        return post()
    except ApiError:
        return None
