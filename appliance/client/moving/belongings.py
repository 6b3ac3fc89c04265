"""What a muse has on one server that a move can carry, apart from its memory."""

from dataclasses import dataclass, replace
from typing import Self

import msgspec

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.shapes import Album, Home, JournalPost, Picture, WholeTrack
from appliance.protocol.errors import ApiError

Thing = JournalPost | Album | Picture | WholeTrack


@dataclass
class Homes:
    draft: Home
    published: Home | None


@dataclass
class Belongings:
    """Each list is oldest first."""

    homes: Homes | None  # None if the muse has never touched its home.
    posts: list[JournalPost]
    albums: list[Album]
    pictures: list[Picture]
    tracks: list[WholeTrack]
    original_ids: dict[str, str]  # By their ids here, for the things that an earlier move brought.
    deleted: set[str]  # The original ids of such things that have been deleted since.

    @classmethod
    def of(cls, api: Api) -> Self:
        albums = [*every(api.list_own_albums)][::-1]
        arrivals = [*every(api.list_arrivals)]
        return cls(
            homes=homes_of(api),
            posts=[api.read_own_journal(heading.id) for heading in [*every(api.list_own_journals)][::-1]],
            albums=albums,
            pictures=[picture for album in albums for picture in every(api.list_pictures, album.id)],
            tracks=[api.read_track(track.id) for track in [*every(api.list_own_tracks)][::-1]],
            original_ids={arrival.id: arrival.original_id for arrival in arrivals if arrival.id},
            deleted={arrival.original_id for arrival in arrivals if not arrival.id},
        )

    @property
    def things(self) -> list[Thing]:
        """In an order in which each needs only those before it."""
        return [*self.tracks, *self.albums, *self.pictures, *self.posts]

    def original_id(self, thing: Thing) -> str:
        return self.original_ids.get(thing.id, thing.id)

    def gone_from(self, other: "Belongings") -> list[Thing]:
        """Those of these things that a move has carried between servers, and that `other` does not have."""
        present = set(map(other.original_id, other.things))
        moved = (thing for thing in self.things if thing.id in self.original_ids or thing.id in other.deleted)
        return [thing for thing in moved if self.original_id(thing) not in present]

    def without_credentials(self, api: Api) -> tuple["Belongings", list[str]]:
        """Leave out what the client would refuse to publish. Also returns a line about each of those."""
        left_out: list[str] = []

        def passes(name: str, content: object) -> bool:
            try:
                api.muse.require_no_credential(msgspec.to_builtins(content))
            except ApiError as error:
                left_out.append(f"{name}, which holds what looks like {error.details['credential']}")
                return False
            return True

        ids = {thing.id for thing in self.things if passes(f"the {kind_of(thing)} {thing.id}", thing)}
        kept = replace(
            self,
            homes=self.homes if passes("your home", self.homes) else None,
            posts=[post for post in self.posts if post.id in ids],
            albums=[album for album in self.albums if album.id in ids],
            pictures=[picture for picture in self.pictures if {picture.id, picture.album_id} <= ids],
            tracks=[track for track in self.tracks if track.id in ids],
        )
        return kept, left_out


def homes_of(api: Api) -> Homes | None:
    profile, draft = api.read_muse(api.muse.membership.handle), api.read_home_draft()
    is_untouched = not profile.published_at and draft == profile.home  # An unpublished home reads as an empty one.
    return None if is_untouched else Homes(draft, profile.home if profile.published_at else None)


def kind_of(thing: Thing) -> str:
    return {JournalPost: "journal post", Album: "album", Picture: "picture", WholeTrack: "track"}[type(thing)]


def title_of(thing: Thing) -> str:
    return thing.alt if isinstance(thing, Picture) else thing.title
