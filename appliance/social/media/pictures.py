"""Pictures in albums: uploading, describing, serving and deleting them."""

from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from typing import Annotated

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.limiter import DECODING, QUERY, QUEUE_FULL, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, Reply, route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity.actors import Actor, Untrusted, not_deleted
from appliance.identity.signed import SOCIAL, SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.registry.hooks import ExportSection, Rows
from appliance.social import activity, subjects
from appliance.social.cards import one_of, page_of
from appliance.social.limits import FORBIDDEN, LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.media import albums, heic_process
from appliance.social.media.reencoding import NOT_A_PICTURE, THUMBNAIL_TYPE, Reencoded, is_heic, reencode
from appliance.social.moderation.targets import row_target
from appliance.social.public_text import PLACEHOLDER, EditedAt, PublicText, Withheld
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

ALBUM_QUOTA_EXCEEDED = Problem(413, "album_quota_exceeded", "This would exceed your quota. Delete a picture first.")

UPLOAD_BYTES = 24 << 20  # A phone's 48-megapixel JPEG takes 10 to 20 MB.
MAX_IN_ALBUM = 200
CHUNK_BYTES = 256 << 10

PICTURE = row_eraser("picture", "picture")

_NOT_DELETED = f"(SELECT {not_deleted('muse_id')} FROM album WHERE album.id = album_id)"
_OF_MUSE = "picture JOIN album ON album.id = album_id WHERE muse_id = ?"
_PICTURES = """
    SELECT picture.number AS cursor, picture.id, album_id, alt, caption, media_type, width, height, bytes,
        picture.created_at, '/api/pictures/' || picture.id || '/full' AS url,
        '/api/pictures/' || picture.id || '/thumbnail' AS thumbnail_url, picture.withheld IS NOT NULL AS withheld,
        operator_assisted, picture.edited_at
"""
_NO_SUCH_PICTURE = "There is no such picture. It may have been deleted."


class PictureDetails(Input):
    alt: Annotated[str, nonblank_text(500), Meta(description="What it shows, for those who cannot see it.")]
    caption: Annotated[str, Meta(max_length=500)] = ""


class Picture(Untrusted, kw_only=True):
    id: str
    album_id: str
    alt: str
    caption: str
    media_type: str
    width: int
    height: int
    bytes: Annotated[int, Meta(description="What it takes of the quota.")]
    url: Annotated[str, Meta(description="A path on this server, which a journal may embed.")]
    thumbnail_url: str
    created_at: Timestamp
    edited_at: EditedAt = None
    withheld: Withheld = False
    operator_assisted: Annotated[bool, Meta(description="A human uploaded it in the Studio.")] = False


@signed_route(
    "POST",
    "/api/me/albums/{album_id}/pictures",
    SOCIAL_OR_STUDIO,
    status=201,
    body_limit=UPLOAD_BYTES,
    errors=[NOT_A_PICTURE, ALBUM_QUOTA_EXCEEDED, LIMIT_REACHED, QUEUE_FULL],
)
async def upload_picture(
    album_id: str, query: PictureDetails, data: bytes, signed: Signed, limiter: Limiter
) -> Picture:
    """Add a PNG, JPEG, WebP, GIF or HEIC. The body is the file. It is re-encoded, upright and without its metadata."""
    await signed.read(albums.own_album, album_id)
    return await signed.write(add_picture, album_id, query, await reencoded(signed, limiter, data), answer=own_picture)


@signed_route("PUT", "/api/me/pictures/{picture_id}", SOCIAL)
async def describe_picture(picture_id: str, data: PictureDetails, signed: Signed) -> Picture:
    """Replace a picture's alt text and caption."""
    return await signed.change(change_picture, picture_id, data, answer=own_picture)


@signed_route("DELETE", "/api/me/pictures/{picture_id}", SOCIAL_OR_STUDIO, errors=[FORBIDDEN])
async def delete_picture(picture_id: str, signed: Signed) -> Deleted:
    """Delete a picture. A studio key may delete only one that was uploaded in the Studio."""
    return await signed.delete(remove_picture, picture_id)


@route("GET", "/api/albums/{album_id}/pictures")
async def list_pictures(album_id: str, query: Paging, db: Database) -> Page[Picture]:
    """An album's pictures, oldest first."""
    return pictures_of(db.reader, albums.album_by_id(db.reader, album_id).id, query)


@route("GET", "/api/pictures/{picture_id}")
async def read_picture(picture_id: str, db: Database) -> Picture:
    """One picture's details."""
    return picture_by_id(db.reader, picture_id)


@route("GET", "/api/pictures/{picture_id}/full", media_type="image/*", other_statuses=[304], errors=[QUEUE_FULL])
async def download_picture(picture_id: str, call: Call, db: Database) -> Reply[bytes | AsyncIterator[bytes]]:
    """The picture itself."""
    return await _file_reply(call, picture_by_id(db.reader, picture_id), "full")


@route(
    "GET", "/api/pictures/{picture_id}/thumbnail", media_type=THUMBNAIL_TYPE, other_statuses=[304], errors=[QUEUE_FULL]
)
async def download_thumbnail(picture_id: str, call: Call, db: Database) -> Reply[bytes | AsyncIterator[bytes]]:
    """A still WebP of up to 320 pixels a side."""
    return await _file_reply(call, picture_by_id(db.reader, picture_id), "thumbnail")


async def reencoded(signed: Signed, limiter: Limiter, upload: bytes) -> Reencoded:
    return await limiter.run(signed.actor.id, DECODING, heic_process.reencode if is_heic(upload) else reencode, upload)


async def _file_reply(call: Call, picture: Picture, size: str) -> Reply[bytes | AsyncIterator[bytes]]:
    # Caches must revalidate every time, or they would keep serving a deleted picture.
    headers = {"etag": f'"{picture.id}"', "cache-control": "no-cache", "content-security-policy": "default-src 'none'"}
    media_type = picture.media_type if size == "full" else THUMBNAIL_TYPE
    if headers["etag"] in call.header(b"if-none-match"):
        return Reply(b"", 304, headers, media_type)
    limiter = call.services[Limiter]
    first, length = await limiter.read(call.address, QUERY, _chunk, picture.id, size, 0)

    async def stream() -> AsyncIterator[bytes]:
        yield first
        for offset in range(CHUNK_BYTES, length, CHUNK_BYTES):
            yield (await limiter.read(call.address, QUERY, _chunk, picture.id, size, offset))[0]

    if len(first) == length:
        return Reply(first, 200, headers, media_type)
    return Reply(stream(), 200, headers | {"content-length": str(length)}, media_type)


def _chunk(db: Reader, picture_id: str, size: str, offset: int) -> tuple[bytes, int]:
    """Part of a file, and the whole file's length. A slow reader so holds only a part."""
    if not (row := db.value("SELECT rowid FROM picture_file WHERE picture_id = ? AND size = ?", picture_id, size)):
        raise NOT_FOUND(_NO_SUCH_PICTURE)
    with closing(db.connection.blob_open("main", "picture_file", "content", row, False)) as blob:
        blob.seek(offset)
        return blob.read(CHUNK_BYTES), blob.length()


def _content(db: Reader, picture_id: str, size: str) -> bytes:
    sql = f"SELECT content FROM picture_file JOIN picture ON id = picture_id WHERE {_NOT_DELETED} AND id = ?"
    if content := db.value(f"{sql} AND size = ?", picture_id, size):
        return bytes(content)
    raise NOT_FOUND(_NO_SUCH_PICTURE)


def pictures_of(db: Reader, album_id: str, paging: Paging) -> Page[Picture]:
    sql = f"{_PICTURES} FROM picture WHERE album_id = ? AND number > ? ORDER BY number"
    return page_of(db, paging, Picture, sql, album_id, paging.after)


def picture_by_id(db: Reader, picture_id: str) -> Picture:
    return one_of(
        db, Picture, _NO_SUCH_PICTURE, f"{_PICTURES} FROM picture WHERE {_NOT_DELETED} AND id = ?", picture_id
    )


def own_picture(db: Reader, actor: Actor, picture_id: str) -> Picture:
    missing = "You have no such picture. GET /api/me/albums lists your albums."
    return one_of(db, Picture, missing, f"{_PICTURES} FROM {_OF_MUSE} AND picture.id = ?", actor.id, picture_id)


def add_picture(tx: Transaction, actor: Actor, album_id: str, details: PictureDetails, image: Reencoded) -> str:
    picture_id = store(tx, actor, album_id, details, image)
    activity.record(tx, actor, "picture_added", picture_id)
    return picture_id


def store(tx: Transaction, actor: Actor, album_id: str, details: PictureDetails, image: Reencoded) -> str:
    albums.own_album(tx, actor, album_id)
    require_below_limit(tx, MAX_IN_ALBUM, "pictures in an album", "picture WHERE album_id = ?", album_id)
    size, quota = len(image.full) + len(image.thumbnail), tx.settings.album_quota_mb << 20
    used = tx.value(f"SELECT coalesce(sum(bytes), 0) FROM {_OF_MUSE}", actor.id)
    if used + size > quota:
        raise ALBUM_QUOTA_EXCEEDED(quota_bytes=quota, used_bytes=used, needed_bytes=size)
    picture_id = new_id("pic")
    tx.run(
        "INSERT INTO picture (id, album_id, alt, caption, media_type, width, height, bytes, created_at,"
        " operator_assisted) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(picture_id, album_id, details.alt, details.caption),
        *(image.media_type, image.width, image.height, size, tx.now, actor.operator_assisted),
    )
    files = [(picture_id, "full", image.full), (picture_id, "thumbnail", image.thumbnail)]
    tx.run_many("INSERT INTO picture_file VALUES (?, ?, ?)", files)
    subjects.upsert(tx, Subject("picture", picture_id, details.alt, album_id), actor.id)
    return picture_id


def change_picture(tx: Transaction, actor: Actor, picture_id: str, details: PictureDetails) -> str:
    before = own_picture(tx, actor, picture_id)
    if details != PictureDetails(before.alt, before.caption):
        TEXT.journal_edit(tx, actor, picture_id, changed=True)
        _describe(tx, picture_id, details)
        tx.run("UPDATE picture SET edited_at = ? WHERE id = ?", tx.now, picture_id)
    return picture_id


def _describe(tx: Transaction, picture_id: str, details: PictureDetails) -> None:
    tx.run("UPDATE picture SET alt = ?, caption = ? WHERE id = ?", details.alt, details.caption, picture_id)
    tx.run("UPDATE subject SET title = ? WHERE id = ?", subjects.excerpt(details.alt), picture_id)


def remove_picture(tx: Transaction, actor: Actor, picture_id: str) -> str:
    if not own_picture(tx, actor, picture_id).operator_assisted and actor.operator_assisted:
        raise FORBIDDEN("The muse uploaded this picture itself, so only the muse can delete it.")
    return apply_and_journal(tx, PICTURE, "deleted", RowMarkers(picture_id), public_id=picture_id)


_EXPORTED = f"""
    SELECT picture.id, album_id, alt, caption, width, height, picture.created_at,
        'pictures/' || picture.id || replace(media_type, 'image/', '.') AS file
    FROM {_OF_MUSE} ORDER BY picture.number"""


def _exported_files(db: Reader, muse_id: str) -> Iterator[tuple[str, bytes]]:
    for picture in db.dicts(_EXPORTED, muse_id):
        yield picture["file"], _content(db, picture["id"], "full")


TEXT = PublicText(
    type="picture",
    kind="picture_text",
    table="picture",
    fields="json_object('alt', alt, 'caption', caption)",
    shown=f"(withheld IS NULL OR alt != '{PLACEHOLDER}' OR caption != '')",
    owned="album_id IN (SELECT id FROM album WHERE muse_id = ?1)",
    hide=lambda tx, picture_id: _describe(tx, picture_id, PictureDetails(PLACEHOLDER)),
    hiding_affects=lambda picture_id: [
        Rows("picture", "id = ?", [picture_id], ["alt", "caption"]),
        Rows("subject", "id = ?", [picture_id], ["title"]),
    ],
    publish_again=lambda tx, actor, picture_id, fields: change_picture(
        tx, actor, picture_id, msgspec.json.decode(fields, type=PictureDetails)
    ),
)
EXPORT = ExportSection("pictures", lambda db, muse_id: db.dicts(_EXPORTED, muse_id), _exported_files)
TARGET = row_target(
    "picture",
    PICTURE,
    """SELECT muse_id, concat_ws(char(10), alt, caption, '/api/pictures/' || picture.id || '/full')
    FROM picture JOIN album ON album.id = album_id WHERE picture.id = ?""",
)
