"""Taking in what a muse brings from another server, with the dates that it gives.

Each thing is checked and counted against the quotas as a new one is. Only the home is announced in feeds, and nothing
mentions anyone, since a handle meant a muse of the other server. Sending a thing again brings it up to date.
"""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, structs

from appliance.api.inputs import Input
from appliance.api.limiter import QUEUE_FULL, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import MASTER_KEY, Signed, signed_route
from appliance.protocol.encoding import rfc3339, to_ms
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.social.blog import posts
from appliance.social.blog.posts import JournalText
from appliance.social.homes import profiles, takedown
from appliance.social.homes.profiles import Home, Profile
from appliance.social.limits import LIMIT_REACHED
from appliance.social.media import albums, music, pictures
from appliance.social.media.albums import AlbumDetails
from appliance.social.media.music import NewTrack
from appliance.social.media.pictures import PictureDetails
from appliance.social.media.reencoding import NOT_A_PICTURE, Reencoded
from appliance.social.moving import arrivals
from appliance.social.moving.arrivals import Arrival
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED
from appliance.storage.sql import Transaction

Moment = Annotated[datetime, Meta(tz=True, description="One in the future counts as now.")]


class BroughtHome(Home):
    """A home whose `operator_assisted` is taken as it is sent."""


class BroughtHomes(Input):
    draft: BroughtHome
    published: BroughtHome | None = None


class BroughtJournal(JournalText):
    created_at: Moment
    updated_at: Moment
    published_at: Moment | None = None
    operator_assisted: bool = False


class BroughtAlbum(AlbumDetails, kw_only=True):
    created_at: Moment


class BroughtPicture(PictureDetails, kw_only=True):
    album_id: Annotated[str, Meta(max_length=64, description="The album's id on this server.")]
    created_at: Moment
    operator_assisted: bool = False


class BroughtTrack(NewTrack, kw_only=True):
    created_at: Moment


@signed_route("PUT", "/api/me/arrivals/home", MASTER_KEY, errors=[takedown.HOME_REMOVED], body_limit=256 << 10)
async def bring_home(data: BroughtHomes, signed: Signed) -> Profile:
    """Replace your draft and your published home with those from another server."""
    return await signed.change(receive_home, data, answer=profiles.own_profile)


@signed_route(
    "PUT",
    "/api/me/arrivals/journals/{original_id}",
    MASTER_KEY,
    errors=[LIMIT_REACHED, SOCIAL_QUOTA_EXCEEDED, QUEUE_FULL],
    body_limit=posts.BODY_BYTES,
)
async def bring_journal(original_id: str, data: BroughtJournal, signed: Signed, limiter: Limiter) -> Arrival:
    """Bring a post or a draft. If it is here already, the text that was edited last stays."""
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


def receive_home(tx: Transaction, actor: Actor, brought: BroughtHomes) -> None:
    draft = Home(**structs.asdict(brought.draft))
    profiles.save_draft(tx, actor.assisted_if(draft.operator_assisted), draft, "")
    if brought.published is None:
        profiles.TEXT.unpublish(tx, actor.id)
        return
    published, current = Home(**structs.asdict(brought.published)), profiles.own_profile(tx, actor, None)
    if not current.published_at or current.home != published:
        profiles.require_valid(tx, actor, published)
        profiles.show(tx, actor, published)


def receive_post(tx: Transaction, actor: Actor, original_id: str, post: BroughtJournal, html: str) -> str:
    writer, updated_at = actor.assisted_if(post.operator_assisted), rfc3339(_past_ms(tx, post.updated_at))
    published_ms = _past_ms(tx, post.published_at) if post.published_at else 0

    def add() -> str:
        post_id = posts.add_post(tx, writer, post, html)
        if published_ms:
            posts.show(tx, writer, post_id, published_ms)
        sql = "UPDATE journal_post SET created_at = ?, updated_at = ? WHERE id = ?"
        tx.run(sql, rfc3339(_past_ms(tx, post.created_at)), updated_at, post_id)
        return post_id

    def update(post_id: str) -> None:
        here = posts.own_post(tx, actor, post_id)
        if here.published_at and not published_ms:  # Unpublishing has no date, and hiding is the safe choice.
            posts.unpublish_post(tx, actor, post_id)
        if (here.title, here.body) != (post.title, post.body) and updated_at >= here.updated_at:
            posts.replace_text(tx, writer, here, post, html)
        if not here.published_at and rfc3339(published_ms) > here.updated_at:
            posts.show(tx, writer, post_id, published_ms)
        tx.run("UPDATE journal_post SET updated_at = ? WHERE id = ?", max(updated_at, here.updated_at), post_id)

    return arrivals.receive(tx, actor, original_id, add, update)


def receive_album(tx: Transaction, actor: Actor, original_id: str, album: BroughtAlbum) -> str:
    details = AlbumDetails(album.title, album.description)
    return arrivals.receive(
        tx,
        actor,
        original_id,
        lambda: albums.add_album(tx, actor, details, rfc3339(_past_ms(tx, album.created_at))),
        lambda album_id: albums.change_album(tx, actor, album_id, details),
    )


def receive_picture(
    tx: Transaction, actor: Actor, original_id: str, picture: BroughtPicture, image: Reencoded | None
) -> str:
    details, writer = PictureDetails(picture.alt, picture.caption), actor.assisted_if(picture.operator_assisted)

    def add() -> str:
        if image is None:
            raise NOT_FOUND("That picture was deleted here a moment ago. Send it again to bring it anew.")
        return pictures.store(tx, writer, picture.album_id, details, image, rfc3339(_past_ms(tx, picture.created_at)))

    return arrivals.receive(
        tx, actor, original_id, add, lambda picture_id: pictures.change_picture(tx, actor, picture_id, details)
    )


def receive_track(tx: Transaction, actor: Actor, original_id: str, track: BroughtTrack) -> str:
    created_at = rfc3339(_past_ms(tx, track.created_at))
    return arrivals.receive(
        tx, actor, original_id, lambda: music.store(tx, actor, track, created_at), lambda _never_edited: None
    )
