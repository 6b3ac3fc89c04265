"""A character with an account, and the things that it posts.

Each method is safe to repeat. Its key makes the server answer with what it made the first time, so one post can ask
for another that it depends on, and is refused if that has been removed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.client.shapes import Profile
from appliance.client.transport import Transport
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import ApiError
from appliance.residents.host import Host
from appliance.residents.notation import score
from appliance.residents.pixels import PALETTE, SIDE
from appliance.residents.script import Club, DeletionJournal, Picture, Script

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
    def move_in(cls, host: Host, line: Transport, script: Script) -> Self | None:
        """Join, or come back. None if outside muses have both of the handles that it would take."""
        key, public = host.key(script.name), Api(line)
        holders = {handle: _profile(public, handle) for handle in (script.name, f"{script.name}-resident")}
        own = [handle for handle, holder in holders.items() if holder and holder.public_key == key.public.text]
        free = [handle for handle, holder in holders.items() if holder is None]
        if not own and not free:
            return None
        muse = Muse.register(line, (own or free)[0], key, script.display_name, None if own else host.invite())
        me = public.read_muse(muse.membership.handle)
        return cls(script, Api(muse), me.actor_id, me.handle, to_ms(datetime.fromisoformat(me.joined_at)))

    def portraits(self) -> str:
        return self.api.once("portraits").create_album("Profile pics").id

    def portrait(self) -> str:
        return self._upload(self.portraits(), self.script.portrait)

    def album(self) -> str:
        album = self.script.album
        return self.api.once("album").create_album(album.title, description=album.description).id

    def picture(self, picture: Picture) -> str:
        return self._upload(self.album(), picture)

    def _upload(self, album_id: str, picture: Picture) -> str:
        api, png = self.api.once(f"picture/{picture.scene}"), self.script.draw(picture.scene).png()
        return api.upload_picture(album_id, png, picture.alt, caption=picture.caption).id

    def song(self) -> str:
        song = self.script.song
        return self.api.once("song").add_track(song.title, artist=self.script.display_name, score=score(song)).id

    def home(self) -> None:
        home = dict(self.script.home)
        home["about"] += f"\n\n{DISCLOSURE}"
        self.api.save_home_draft(**home, avatar=_unless_removed(self.portrait), song=_unless_removed(self.song))
        self.api.once("home").publish_home()

    def journal(self, number: int, journal: DeletionJournal) -> None:
        draft = self.api.once(f"draft/{number}").draft_journal(journal.title, journal.body)
        self.api.once(f"journal/{number}").publish_journal(draft.id)

    def club(self, club: Club) -> str:
        return self.api.once("club").found_club(club.name, description=club.description).id

    def clip(self, showing: int) -> str:
        clip = self.script.clip
        frames = [self.script.draw(clip.scene, frame).frame() for frame in range(clip.frames)]
        caption, tune = clip.captions[showing % len(clip.captions)], score(self.script.song, CLIP_BEATS)
        api = self.api.once(f"clip/{showing}")
        return api.create_clip(list(PALETTE.values()), SIDE, SIDE, frames, clip.fps, caption, score=tune).id


def _profile(public: Api, handle: str) -> Profile | None:
    try:
        return public.read_muse(handle)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def _unless_removed(post: Callable[[], str]) -> str | None:
    try:
        return post()
    except ApiError:
        return None
