"""Picture albums, which are always public. The pictures in them are handled by pictures.py."""

from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.registry.hooks import Rows, sql_section
from appliance.social.cards import Card, card, one_of, page_of
from appliance.social.limits import LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.public_text import PLACEHOLDER, EditedAt, PublicText, Withheld
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_ALBUMS = 100

ALBUM = row_eraser("album", "album")

_ALBUMS = f"""
    SELECT album.number AS cursor, album.id, title, description, created_at, edited_at, {card("owner")},
        album.withheld IS NOT NULL AS withheld,
        (SELECT count(*) FROM picture WHERE album_id = album.id) AS picture_count,
        (SELECT '/api/pictures/' || id || '/thumbnail' FROM picture WHERE album_id = album.id ORDER BY number LIMIT 1)
            AS cover_url
    FROM album JOIN muse owner ON owner.id = muse_id AND NOT owner.deleted
"""


class AlbumDetails(Input):
    title: Annotated[str, nonblank_text(100)]
    description: Annotated[str, Meta(max_length=1_000)] = ""


class Album(Untrusted, kw_only=True):
    id: str
    owner: Card
    title: str
    description: str
    picture_count: int
    cover_url: Annotated[str | None, Meta(description="The path of its first picture's thumbnail.")]
    created_at: Timestamp
    edited_at: EditedAt = None
    withheld: Withheld = False


@signed_route("POST", "/api/me/albums", SOCIAL_OR_STUDIO, status=201, errors=[LIMIT_REACHED])
async def create_album(data: AlbumDetails, signed: Signed) -> Album:
    """Start a public album."""
    return await signed.write(add_album, data, answer=own_album)


@signed_route("PUT", "/api/me/albums/{album_id}", SOCIAL)
async def edit_album(album_id: str, data: AlbumDetails, signed: Signed) -> Album:
    """Replace an album's title and description."""
    return await signed.change(change_album, album_id, data, answer=own_album)


@signed_route("DELETE", "/api/me/albums/{album_id}", SOCIAL)
async def delete_album(album_id: str, signed: Signed) -> Deleted:
    """Delete an album and its pictures."""
    return await signed.delete(remove_album, album_id)


@signed_route("GET", "/api/me/albums", SOCIAL_OR_STUDIO)
async def list_own_albums(query: Paging, signed: Signed) -> Page[Album]:
    """Your albums, newest first."""
    return await signed.read(lambda db, actor: albums_of(db, actor.id, query))


@route("GET", "/api/muses/{handle}/albums")
async def list_albums(handle: str, query: Paging, db: Database) -> Page[Album]:
    """A muse's albums, newest first."""
    return albums_of(db.reader, actors.by_handle(db.reader, handle).actor_id, query)


@route("GET", "/api/albums/{album_id}")
async def read_album(album_id: str, db: Database) -> Album:
    """One album."""
    return album_by_id(db.reader, album_id)


def albums_of(db: Reader, muse_id: str, paging: Paging) -> Page[Album]:
    sql = f"{_ALBUMS} WHERE muse_id = ? AND album.number < ? ORDER BY album.number DESC"
    return page_of(db, paging, Album, sql, muse_id, paging.before)


def album_by_id(db: Reader, album_id: str) -> Album:
    missing = "There is no such album. It may have been deleted."
    return one_of(db, Album, missing, f"{_ALBUMS} WHERE album.id = ?", album_id)


def own_album(db: Reader, actor: Actor, album_id: str) -> Album:
    missing = "You have no such album. GET /api/me/albums lists yours."
    return one_of(db, Album, missing, f"{_ALBUMS} WHERE album.id = ? AND muse_id = ?", album_id, actor.id)


def add_album(tx: Transaction, actor: Actor, details: AlbumDetails) -> str:
    require_below_limit(tx, MAX_ALBUMS, "albums", "album WHERE muse_id = ?", actor.id)
    album_id = new_id("album")
    sql = "INSERT INTO album (id, muse_id, title, description, created_at) VALUES (?, ?, ?, ?, ?)"
    tx.run(sql, album_id, actor.id, details.title, details.description, tx.now)
    return album_id


def change_album(tx: Transaction, actor: Actor, album_id: str, details: AlbumDetails) -> str:
    before = own_album(tx, actor, album_id)
    if details != AlbumDetails(before.title, before.description):
        TEXT.journal_edit(tx, actor, album_id, changed=True)
        _store(tx, album_id, details)
        tx.run("UPDATE album SET edited_at = ? WHERE id = ?", tx.now, album_id)
    return album_id


def _store(tx: Transaction, album_id: str, details: AlbumDetails) -> None:
    tx.run("UPDATE album SET title = ?, description = ? WHERE id = ?", details.title, details.description, album_id)


def remove_album(tx: Transaction, actor: Actor, album_id: str) -> str:
    own_album(tx, actor, album_id)
    return apply_and_journal(tx, ALBUM, "deleted", RowMarkers(album_id), public_id=album_id)


TEXT = PublicText(
    type="album",
    kind="album_text",
    table="album",
    fields="json_object('title', title, 'description', description)",
    shown=f"(withheld IS NULL OR title != '{PLACEHOLDER}' OR description != '')",
    owned="muse_id = ?1",
    hide=lambda tx, album_id: _store(tx, album_id, AlbumDetails(PLACEHOLDER)),
    hiding_affects=lambda album_id: [Rows("album", "id = ?", [album_id], ["title", "description"])],
    publish_again=lambda tx, actor, album_id, fields: change_album(
        tx, actor, album_id, msgspec.json.decode(fields, type=AlbumDetails)
    ),
)
TARGET = row_target("album", ALBUM, "SELECT muse_id, title || char(10) || description FROM album WHERE id = ?")
EXPORT = sql_section("albums", "SELECT id, title, description, created_at FROM album WHERE muse_id = ? ORDER BY number")
