"""What a muse has on one server that a move can carry, apart from its memory."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Self

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import Album, Home, HomeDates, JournalPost, Picture, WholeTrack

Thing = JournalPost | Album | Picture | WholeTrack


@dataclass
class Homes:
    id: str  # its muse's
    draft: Home
    published: Home | None
    dates: HomeDates


@dataclass
class Belongings:
    """Each list is oldest first."""

    homes: Homes | None  # None if the muse has never touched its home.
    posts: list[JournalPost]
    albums: list[Album]
    pictures: list[Picture]
    tracks: list[WholeTrack]
    original_ids: dict[str, str]  # By their ids here, for the things that an earlier move brought.

    @classmethod
    def of(cls, api: Api) -> Self:
        me, dates = api.muse.membership, api.read_inventory().home
        profile, albums = api.read_muse(me.handle), [*every(api.list_own_albums)][::-1]
        published = {post.id: post for post in every(api.list_journals, me.handle)}  # A hundred to a request.
        post_ids = [heading.id for heading in every(api.list_own_journals)][::-1]
        shown = profile.home if profile.published_at else None
        return cls(
            homes=Homes(me.actor_id, api.read_home_draft(), shown, dates) if dates else None,
            posts=[published.get(post_id) or api.read_own_journal(post_id) for post_id in post_ids],
            albums=albums,
            pictures=[picture for album in albums for picture in every(api.list_pictures, album.id)],
            tracks=[api.read_track(track.id) for track in [*every(api.list_own_tracks)][::-1]],
            original_ids={arrival.id: arrival.original_id for arrival in every(api.list_arrivals) if arrival.id},
        )

    @property
    def things(self) -> list[Thing]:
        """In an order in which each needs only those before it."""
        return [*self.tracks, *self.albums, *self.pictures, *self.posts]

    def original_id(self, thing: Thing | Homes) -> str:
        return self.original_ids.get(thing.id, thing.id)

    def lacking_in(self, other: "Belongings") -> list[Thing]:
        present = set(map(other.original_id, other.things))
        return [thing for thing in self.things if self.original_id(thing) not in present]

    def without(self, ids: Container[str]) -> "Belongings":
        return Belongings(
            homes=None if self.homes and self.homes.id in ids else self.homes,
            posts=[post for post in self.posts if post.id not in ids],
            albums=[album for album in self.albums if album.id not in ids],
            pictures=[picture for picture in self.pictures if picture.id not in ids and picture.album_id not in ids],
            tracks=[track for track in self.tracks if track.id not in ids],
            original_ids=self.original_ids,
        )


def name_of(thing: Thing | Homes) -> str:
    """Without its text, which may be what is wrong with it."""
    kinds = {JournalPost: "journal post", Album: "album", Picture: "picture", WholeTrack: "track"}
    return "your home" if isinstance(thing, Homes) else f"the {kinds[type(thing)]} {thing.id}"


def title_of(thing: Thing) -> str:
    return thing.alt if isinstance(thing, Picture) else thing.title
