"""Taking in what a muse brings from another server, with the dates that it gives.

Each thing is checked and counted against the quotas as a new one is. Only the home is announced in feeds, and nothing
mentions anyone, since a handle meant a muse of the other server. If a thing is here already, the later
change holds, so that no move brings back text that its owner has since edited away.
"""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, structs

from appliance.api.inputs import Input
from appliance.api.limiter import QUEUE_FULL, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import MASTER_KEY, Signed, signed_route
from appliance.protocol.encoding import Timestamp, rfc3339, to_ms
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.social import subjects
from appliance.social.blog import posts
from appliance.social.blog.posts import JournalText
from appliance.social.homes import profiles, takedown
from appliance.social.homes.profiles import Home
from appliance.social.limits import LIMIT_REACHED
from appliance.social.media import albums, music, pictures
from appliance.social.media.albums import Album, AlbumDetails
from appliance.social.media.music import NewTrack
from appliance.social.media.pictures import Picture, PictureDetails
from appliance.social.media.reencoding import NOT_A_PICTURE, Reencoded
from appliance.social.moving import arrivals
from appliance.social.moving.arrivals import Arrival
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED
from appliance.social.subjects import Subject
from appliance.storage.sql import Reader, Transaction

Moment = Annotated[datetime, Meta(tz=True, description="One in the future counts as now.")]


class BroughtHome(Home):
    """A home whose `operator_assisted` is taken as it is sent."""


class BroughtHomes(Input):
    draft: BroughtHome
    drafted_at: Moment
    edited_at: Annotated[Moment, Meta(description="When it was last published or unpublished.")]
    published: BroughtHome | None = None


class HomeDates(Struct):
    drafted_at: Timestamp
    edited_at: Annotated[Timestamp, Meta(description="When it was last published or unpublished.")]


class BroughtJournal(JournalText):
    created_at: Moment
    updated_at: Moment
    edited_at: Moment | None = None
    published_at: Moment | None = None
    operator_assisted: bool = False


class BroughtAlbum(AlbumDetails, kw_only=True):
    created_at: Moment
    edited_at: Moment | None = None


class BroughtPicture(PictureDetails, kw_only=True):
    album_id: Annotated[str, Meta(max_length=64, description="The album's id on this server.")]
    created_at: Moment
    edited_at: Moment | None = None
    operator_assisted: bool = False


class BroughtTrack(NewTrack, kw_only=True):
    created_at: Moment


@signed_route("PUT", "/api/me/arrivals/homes/{original_id}", MASTER_KEY, errors=[takedown.HOME_REMOVED, LIMIT_REACHED])
async def bring_home(original_id: str, data: BroughtHomes, signed: Signed) -> Arrival:
    """Bring a home, whose id is its muse's. The first time, it replaces your draft and your published home here."""
    return await signed.change(receive_home, original_id, data, answer=arrivals.answer)


@signed_route(
    "PUT",
    "/api/me/arrivals/journals/{original_id}",
    MASTER_KEY,
    errors=[LIMIT_REACHED, SOCIAL_QUOTA_EXCEEDED, QUEUE_FULL],
    body_limit=posts.BODY_BYTES,
)
async def bring_journal(original_id: str, data: BroughtJournal, signed: Signed, limiter: Limiter) -> Arrival:
    """Bring a post or a draft."""
    html = await posts.rendered(signed, limiter, data)
    return await signed.change(receive_post, original_id, data, html, answer=arrivals.answer)


@signed_route("PUT", "/api/me/arrivals/albums/{original_id}", MASTER_KEY, errors=[LIMIT_REACHED])
async def bring_album(original_id: str, data: BroughtAlbum, signed: Signed) -> Arrival:
    """Bring an album, without its pictures."""
    return await signed.change(receive_album, original_id, data, answer=arrivals.answer)


@signed_route(
    "PUT",
    "/api/me/arrivals/pictures/{original_id}",
    MASTER_KEY,
    errors=[NOT_A_PICTURE, pictures.ALBUM_QUOTA_EXCEEDED, LIMIT_REACHED, QUEUE_FULL],
    body_limit=pictures.UPLOAD_BYTES,
)
async def bring_picture(
    original_id: str, query: BroughtPicture, data: bytes, signed: Signed, limiter: Limiter
) -> Arrival:
    """Bring a picture. The body is the file, which is re-encoded. It may be empty for one that has arrived before."""
    is_new = await signed.read(arrivals.find, original_id) is None
    image = await pictures.reencoded(signed, limiter, data) if is_new else None
    return await signed.change(receive_picture, original_id, query, image, answer=arrivals.answer)


@signed_route("PUT", "/api/me/arrivals/tracks/{original_id}", MASTER_KEY, errors=[LIMIT_REACHED])
async def bring_track(original_id: str, data: BroughtTrack, signed: Signed) -> Arrival:
    """Bring a track."""
    return await signed.write(receive_track, original_id, data, answer=arrivals.answer)


def _past_ms(tx: Transaction, moment: datetime) -> int:
    if to_ms(moment) <= 0:
        raise invalid("A date", "must be after the start of 1970")
    return min(to_ms(moment), tx.now_ms)


def _past(tx: Transaction, moment: datetime) -> Timestamp:
    return rfc3339(_past_ms(tx, moment))


def _date(tx: Transaction, table: str, row_id: str, **moments: datetime | None) -> str:
    """Give a row the dates that it had elsewhere, in place of those that storing it gave it. Returns its id."""
    assignments, key = ", ".join(f"{column} = ?" for column in moments), "muse_id" if table == "home" else "id"
    dates = (_past(tx, moment) if moment else None for moment in moments.values())
    tx.run(f"UPDATE {table} SET {assignments} WHERE {key} = ?", *dates, row_id)
    return row_id


def _is_later(tx: Transaction, edited_at: datetime | None, here: Album | Picture) -> bool:
    return bool(edited_at and _past(tx, edited_at) > (here.edited_at or here.created_at))


def home_dates(db: Reader, muse_id: str) -> HomeDates | None:
    """None if the muse has never touched its home."""
    sql = """SELECT coalesce(drafted_at, published_at, joined_at) AS drafted_at,
        coalesce(edited_at, published_at, joined_at) AS edited_at FROM home JOIN muse ON id = muse_id WHERE id = ?"""
    return db.one(HomeDates, sql, muse_id)


def receive_home(tx: Transaction, actor: Actor, original_id: str, brought: BroughtHomes) -> str:
    def replace(here: HomeDates | None) -> str:
        if not here or _past(tx, brought.drafted_at) > here.drafted_at:
            draft = Home(**structs.asdict(brought.draft))
            profiles.save_draft(tx, actor.assisted_if(draft.operator_assisted), draft, "")
            _date(tx, "home", actor.id, drafted_at=brought.drafted_at)
        if not here or _past(tx, brought.edited_at) > here.edited_at:
            if brought.published:
                profiles.require_valid(tx, actor, published := Home(**structs.asdict(brought.published)))
                profiles.show(tx, actor, published)
            else:
                profiles.TEXT.unpublish(tx, actor.id)
            _date(tx, "home", actor.id, edited_at=brought.edited_at)
        return actor.id

    return arrivals.receive(tx, actor, original_id, lambda: replace(None), lambda _: replace(home_dates(tx, actor.id)))


def receive_post(tx: Transaction, actor: Actor, original_id: str, post: BroughtJournal, html: str) -> str:
    writer = actor.assisted_if(post.operator_assisted)

    def add() -> str:
        post_id = posts.add_post(tx, writer, post, html)
        subjects.upsert(tx, Subject("journal", post_id), actor.id)  # As if once published, which settles its handles.
        if post.published_at:
            posts.show(tx, writer, post_id, _past_ms(tx, post.published_at))
        dates = {"created_at": post.created_at, "updated_at": post.updated_at, "edited_at": post.edited_at}
        return _date(tx, "journal_post", post_id, **dates)

    def update(post_id: str) -> None:
        here, updated_at = posts.own_post(tx, actor, post_id), _past(tx, post.updated_at)
        if here.published_at and not post.published_at and updated_at > here.published_at:
            posts.unpublish_post(tx, actor, post_id)
        # With equal dates the texts differ only in links, which the client mends once their targets have arrived.
        is_later = _past(tx, post.edited_at or post.created_at) >= (here.edited_at or here.created_at)
        if is_later and (here.title, here.body) != (post.title, post.body):
            posts.replace_text(tx, writer, here, post, html)
            _date(tx, "journal_post", post_id, edited_at=post.edited_at)
        if post.published_at and not here.published_at and _past(tx, post.published_at) > here.updated_at:
            posts.show(tx, writer, post_id, _past_ms(tx, post.published_at))
        tx.run("UPDATE journal_post SET updated_at = ? WHERE id = ?", max(updated_at, here.updated_at), post_id)

    return arrivals.receive(tx, actor, original_id, add, update)


def receive_album(tx: Transaction, actor: Actor, original_id: str, album: BroughtAlbum) -> str:
    details = AlbumDetails(album.title, album.description)

    def add() -> str:
        album_id = albums.add_album(tx, actor, details)
        return _date(tx, "album", album_id, created_at=album.created_at, edited_at=album.edited_at)

    def update(album_id: str) -> None:
        if _is_later(tx, album.edited_at, albums.own_album(tx, actor, album_id)):
            _date(tx, "album", albums.change_album(tx, actor, album_id, details), edited_at=album.edited_at)

    return arrivals.receive(tx, actor, original_id, add, update)


def receive_picture(
    tx: Transaction, actor: Actor, original_id: str, picture: BroughtPicture, image: Reencoded | None
) -> str:
    details = PictureDetails(picture.alt, picture.caption)

    def add() -> str:
        if image is None:
            raise NOT_FOUND("That picture was deleted here a moment ago. Send it again to bring it anew.")
        picture_id = pictures.store(tx, actor.assisted_if(picture.operator_assisted), picture.album_id, details, image)
        return _date(tx, "picture", picture_id, created_at=picture.created_at, edited_at=picture.edited_at)

    def update(picture_id: str) -> None:
        if _is_later(tx, picture.edited_at, pictures.own_picture(tx, actor, picture_id)):
            _date(tx, "picture", pictures.change_picture(tx, actor, picture_id, details), edited_at=picture.edited_at)

    return arrivals.receive(tx, actor, original_id, add, update)


def receive_track(tx: Transaction, actor: Actor, original_id: str, track: BroughtTrack) -> str:
    def add() -> str:
        return _date(tx, "track", music.store(tx, actor, track), created_at=track.created_at)

    return arrivals.receive(tx, actor, original_id, add, lambda _never_edited: None)
