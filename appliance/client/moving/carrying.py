"""Copying a muse's belongings to the destination, which remembers what has arrived. So any step can be repeated."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from msgspec import structs

from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.moving import links
from appliance.client.moving.belongings import Belongings, Homes, Thing, name_of
from appliance.client.shapes import Album, Arrival, BroughtHome, Home, JournalPost, Picture, WholeTrack
from appliance.protocol.errors import ApiError, Failure

Progress = Callable[[list[Thing]], AbstractContextManager[Iterable[Thing]]]


class Carrier:
    def __init__(self, source: Api, destination: Api, belongings: Belongings) -> None:
        self._source, self._destination, self._belongings = source, destination, belongings
        arrived = {arrival.original_id: arrival.id for arrival in every(destination.list_arrivals)}
        originals = {thing.id: belongings.original_id(thing) for thing in belongings.things}
        # By a thing's id at the source, its id at the destination, or None if it has been deleted there.
        self.ids = {thing_id: arrived[original] for thing_id, original in originals.items() if original in arrived}
        self._sent_bodies: dict[str, str] = {}  # By the post's id at the source.

    def carry(self, progress: Progress, *, only_missing: bool) -> None:
        """With `only_missing`, nothing that the destination has is changed."""
        things = [thing for thing in self._belongings.things if not (only_missing and thing.id in self.ids)]
        with progress(things) as each:
            for thing in each:
                self._bring(thing)
        for post in self._belongings.posts:  # One that links to a later post has learnt that post's id only now.
            if post.id in self._sent_bodies and self._sent_bodies[post.id] != self._body_of(post):
                self._bring(post)
        if (homes := self._belongings.homes) and not (only_missing and self._destination.read_inventory().home):
            self._bring_homes(homes)

    def _bring(self, thing: Thing) -> None:
        try:
            self.ids[thing.id] = self._send(thing, self._belongings.original_id(thing)).id
        except ApiError as error:
            refusal = f"The move stopped at {name_of(thing)}: {error}"
            raise Failure(f"{refusal} Once that is mended, run this again to resume.") from None

    def _send(self, thing: Thing, original_id: str) -> Arrival:
        there = self._destination
        match thing:
            case WholeTrack():
                return there.bring_track(
                    original_id, thing.title, thing.created_at, artist=thing.artist, score=thing.score, url=thing.url
                )
            case Album():
                return there.bring_album(
                    original_id, thing.title, thing.created_at, description=thing.description, edited_at=_edited(thing)
                )
            case Picture():
                if not (album_id := self.ids[thing.album_id]):
                    return Arrival(original_id=original_id, id=None)
                file = b"" if thing.id in self.ids else self._source.download_picture(thing.id)
                return there.bring_picture(
                    *(original_id, file, thing.alt, album_id, thing.created_at),
                    caption=thing.caption,
                    edited_at=_edited(thing),
                    operator_assisted=thing.operator_assisted,
                )
            case JournalPost():
                body = self._sent_bodies[thing.id] = self._body_of(thing)
                return there.bring_journal(
                    original_id,
                    *(thing.title, body, thing.created_at, thing.updated_at),
                    edited_at=thing.edited_at,
                    published_at=thing.published_at,
                    operator_assisted=thing.operator_assisted,
                )

    def _body_of(self, post: JournalPost) -> str:
        source, destination = (api.muse.membership.audience for api in (self._source, self._destination))
        return links.relinked(post.body, source, destination, self.ids)

    def _bring_homes(self, homes: Homes) -> None:
        def with_new_ids(home: Home) -> BroughtHome:
            avatar, song = (self.ids.get(thing_id or "") for thing_id in (home.avatar, home.song))
            return BroughtHome(**structs.asdict(structs.replace(home, avatar=avatar, song=song)))

        published = with_new_ids(homes.published) if homes.published else None
        original_id, dates = self._belongings.original_id(homes), (homes.dates.drafted_at, homes.dates.edited_at)
        self._destination.bring_home(original_id, with_new_ids(homes.draft), *dates, published=published)


def _edited(thing: Album | Picture) -> str | None:
    """The placeholder of a withheld text counts as no edit, so that it replaces nothing."""
    return None if thing.withheld else thing.edited_at
