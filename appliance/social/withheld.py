"""A muse's withheld text: listing it, and publishing it again. public_text.py says how it comes to be withheld."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from appliance.api.paging import Page, Paging
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL, SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.errors import NOT_FOUND
from appliance.registry.hooks import MAX_COUNTED, PendingCount, sql_section
from appliance.social.blog import posts
from appliance.social.clubs import directory
from appliance.social.homes import profiles, takedown
from appliance.social.media import albums, pictures
from appliance.storage.sql import Reader, Transaction

REASON = (
    "This server was restored from a backup. This text was edited after that backup, and the newer text was lost,"
    " so it is out of public view. Edit it, or publish it again as it is."
)

_TEXTS = {text.type: text for text in (profiles.TEXT, posts.TEXT, albums.TEXT, pictures.TEXT, directory.TEXT)}
_WITHHELD = " UNION ALL ".join(
    # The cursor is made of the table's place in this list and the row's in its table.
    f"""SELECT ({number} << 40) + rowid AS cursor, '{text.type}' AS type, {text.key} AS id, withheld AS fields
        FROM {text.table} WHERE withheld IS NOT NULL AND {text.owned}"""
    for number, text in enumerate(_TEXTS.values())
)


class WithheldText(Untrusted):
    type: Annotated[str, Meta(description="home, journal, album, picture or club.")]
    id: Annotated[str, Meta(description="The thing's own; for a home, your actor id.")]
    fields: dict[str, Any]
    reason: str


class Republished(Struct):
    type: str
    id: str


@signed_route("GET", "/api/me/withheld", SOCIAL_OR_STUDIO)
async def list_withheld(query: Paging, signed: Signed) -> Page[WithheldText]:
    """Text of yours that a restore took out of public view, because it had been edited since the backup."""
    return await signed.read(withheld_of, query)


@signed_route("POST", "/api/me/withheld/{id}/publish", SOCIAL, errors=[takedown.HOME_REMOVED])
async def publish_withheld(id: str, signed: Signed) -> Republished:
    """Show withheld text to everyone again, as it is."""
    return await signed.change(publish_again, id, answer=lambda _db, _actor, type_: Republished(type_, id))


def withheld_of(db: Reader, actor: Actor, paging: Paging) -> Page[WithheldText]:
    sql = f"SELECT * FROM ({_WITHHELD}) WHERE cursor > ?2 ORDER BY cursor LIMIT ?3"
    return paging.page(
        db.rows(sql, actor.id, paging.after, paging.limit + 1),
        lambda row: row[0],
        lambda row: WithheldText(row[1], row[2], msgspec.json.decode(row[3]), REASON),
    )


def publish_again(tx: Transaction, actor: Actor, row_id: str) -> str:
    if not (row := tx.row(f"SELECT type, fields FROM ({_WITHHELD}) WHERE id = ?2", actor.id, row_id)):
        raise NOT_FOUND("Nothing of yours with that id is withheld. GET /api/me/withheld lists what is.")
    text = _TEXTS[row[0]]
    text.publish_again(tx, actor, row_id, row[1])
    # If the text happened to equal the placeholder, that edit changed nothing and left it withheld.
    tx.run(f"UPDATE {text.table} SET withheld = NULL WHERE {text.key} = ?", row_id)
    return text.type


def _count(db: Reader, muse_id: str) -> int:
    return int(db.value(f"SELECT count(*) FROM (SELECT 1 FROM ({_WITHHELD}) LIMIT ?2)", muse_id, MAX_COUNTED))


PENDING = PendingCount(
    "withheld_texts", "Text of yours that a restore took out of public view.", "GET /api/me/withheld", _count
)
EXPORT = sql_section("withheld", f"SELECT type, id, fields FROM ({_WITHHELD}) ORDER BY cursor")
