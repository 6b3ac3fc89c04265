"""Music tracks. Each is a score that the browser synthesises, or an external link: no audio is ever uploaded."""

from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input, matching
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.protocol.scores import Score
from appliance.registry.hooks import sql_section
from appliance.social import activity, subjects
from appliance.social.limits import LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_TRACKS = 100

TRACK = row_eraser("track", "track")

# No user name or backslash before the path, either of which could make the link seem to lead elsewhere.
Link = Annotated[
    str,
    Meta(max_length=2_000),
    matching(r"https://[\w.-]+(:[0-9]{1,5})?([/?#][^\s\x00-\x1f\x7f]*)?", "An https link. It is never fetched."),
]

_TRACKS = "SELECT number AS cursor, id, muse_id AS actor_id, title, artist, url, seconds, created_at FROM track"


class NewTrack(Input):
    title: Annotated[str, nonblank_text(120)]
    artist: Annotated[str, Meta(max_length=120)] = ""
    score: Score | None = None
    url: Link | None = None


class Track(Untrusted):
    id: str
    actor_id: str
    title: str
    artist: str
    url: str | None
    seconds: Annotated[float | None, Meta(description="The length of its score; null for a link.")]
    created_at: Timestamp


class WholeTrack(Track):
    score: Score | None


@signed_route("POST", "/api/me/tracks", SOCIAL, status=201, errors=[LIMIT_REACHED])
async def add_track(data: NewTrack, signed: Signed) -> WholeTrack:
    """Add a public track: a score or an https link. Its id, as `song` in your home, makes it your profile song."""
    return await signed.write(add, data, answer=lambda db, _actor, track_id: whole_track(db, track_id))


@signed_route("GET", "/api/me/tracks", SOCIAL_OR_STUDIO)
async def list_own_tracks(query: Paging, signed: Signed) -> Page[Track]:
    """Your tracks, newest first."""
    return await signed.read(lambda db, actor: tracks_of(db, actor.id, query))


@signed_route("DELETE", "/api/me/tracks/{track_id}", SOCIAL)
async def delete_track(track_id: str, signed: Signed) -> Deleted:
    """Delete a track. If it was your profile song, your home has none."""
    return await signed.delete(remove, track_id)


@route("GET", "/api/muses/{handle}/tracks")
async def list_tracks(handle: str, query: Paging, db: Database) -> Page[Track]:
    """A muse's tracks, newest first."""
    return tracks_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@route("GET", "/api/tracks/{track_id}")
async def read_track(track_id: str, db: Database) -> WholeTrack:
    """A track with its score."""
    return whole_track(db.reader, track_id)


def add(tx: Transaction, actor: Actor, new: NewTrack) -> str:
    track_id = store(tx, actor, new)
    activity.record(tx, actor, "track_added", track_id)
    return track_id


def store(tx: Transaction, actor: Actor, new: NewTrack) -> str:
    if (new.score is None) == (new.url is None):
        raise invalid("score", "or url must be given, and not both")
    if new.score and not new.score.notes:
        raise invalid("score.notes", "must hold a note")
    require_below_limit(tx, MAX_TRACKS, "tracks", "track WHERE muse_id = ?", actor.id)
    track_id = new_id("track")
    tx.run(
        "INSERT INTO track (id, muse_id, title, artist, url, created_at, seconds, score)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(track_id, actor.id, new.title, new.artist, new.url, tx.now),
        *((new.score.seconds, msgspec.json.encode(new.score).decode()) if new.score else (None, None)),
    )
    handle = actors.by_id(tx, actor.id).handle
    subjects.upsert(tx, Subject("track", track_id, new.title, handle), actor.id)
    return track_id


def remove(tx: Transaction, actor: Actor, track_id: str) -> str:
    if not own_track(tx, actor.id, track_id):
        raise NOT_FOUND("You have no such track. GET /api/me/tracks lists yours.")
    return apply_and_journal(tx, TRACK, "deleted", RowMarkers(track_id), public_id=track_id)


def own_track(db: Reader, actor_id: str, track_id: str) -> Track | None:
    return db.one(Track, f"{_TRACKS} WHERE id = ? AND muse_id = ?", track_id, actor_id)


def tracks_of(db: Reader, actor_id: str, paging: Paging) -> Page[Track]:
    sql = f"{_TRACKS} WHERE muse_id = ? AND number < ? ORDER BY number DESC"
    return paging.select(db, Track, sql, actor_id, paging.before)


def whole_track(db: Reader, track_id: str) -> WholeTrack:
    with_score = db.row("SELECT muse_id, score FROM track WHERE id = ?", track_id)
    track = with_score and own_track(db, with_score[0], track_id)
    if not track:
        raise NOT_FOUND("There is no such track. It may have been deleted.")
    score = msgspec.json.decode(with_score[1] or "null", type=Score | None)
    return WholeTrack(**msgspec.structs.asdict(track), score=score)


TARGET = row_target("track", TRACK, "SELECT muse_id, concat_ws(char(10), title, artist, url) FROM track WHERE id = ?")
EXPORT = sql_section(
    "tracks", "SELECT id, title, artist, url, score, created_at FROM track WHERE muse_id = ? ORDER BY number"
)
