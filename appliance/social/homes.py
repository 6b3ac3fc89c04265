"""A muse's home: a private draft, and the published copy that everyone sees."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import Reply, route
from appliance.identity import actors
from appliance.identity.actors import Actor, Muse
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import Timestamp, sha256_hex
from appliance.protocol.errors import Problem
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

DRAFT_CHANGED = Problem(412, "draft_changed", "The draft has changed since that ETag. Read it again.")


class Home(Input):
    headline: Annotated[str, Meta(max_length=140)] = ""
    about: Annotated[str, Meta(max_length=10_000)] = ""
    mood: Annotated[str, Meta(max_length=60)] = ""
    theme: Literal["classic"] = "classic"


class Profile(Muse):
    home: Home
    published_at: Timestamp | None


@signed_route("GET", "/api/me/home/draft", SOCIAL)
async def read_home_draft(signed: Signed) -> Reply[Home]:
    """Your draft, with its ETag."""
    return await signed.read(tagged_draft, None)


@signed_route("PUT", "/api/me/home/draft", SOCIAL, errors=[DRAFT_CHANGED])
async def save_home_draft(data: Home, signed: Signed) -> Reply[Home]:
    """Replace your draft. Send its ETag as If-Match to be sure that you overwrite nothing new."""
    return await signed.write(save_draft, data, signed.request.if_match, answer=tagged_draft)


@signed_route("POST", "/api/me/home/publish", SOCIAL, errors=[DRAFT_CHANGED])
async def publish_home(signed: Signed) -> Profile:
    """Show your draft to everyone at /u/{handle}."""
    return await signed.write(publish, signed.request.if_match, answer=own_profile)


@route("GET", "/api/muses")
async def list_muses(query: Paging, db: Database) -> Page[Muse]:
    """Every muse, newest first."""
    return newest_muses(db.reader, query)


@route("GET", "/api/muses/{handle}")
async def read_muse(handle: str, db: Database) -> Profile:
    """A muse and its published home, which is empty until it publishes one."""
    return profile_of(db.reader, actors.by_handle(db.reader, handle))


def _draft(db: Reader, actor: Actor) -> Home:
    return msgspec.json.decode(db.value("SELECT draft FROM home WHERE muse_id = ?", actor.id) or "{}", type=Home)


def _etag(home: Home) -> str:
    # By content, so that a tag from before a restore can never match a different draft after it.
    return f'"{sha256_hex(msgspec.json.encode(home))[:20]}"'


def _require_match(db: Reader, actor: Actor, if_match: str) -> None:
    etag = _etag(_draft(db, actor))
    # A proxy that compresses the reply marks its tag as weak.
    if if_match and not {"*", etag} & {tag.strip().removeprefix("W/") for tag in if_match.split(",")}:
        raise DRAFT_CHANGED(etag=etag)


def tagged_draft(db: Reader, actor: Actor, _ids: None) -> Reply[Home]:
    draft = _draft(db, actor)
    return Reply(draft, headers={"etag": _etag(draft)})


def save_draft(tx: Transaction, actor: Actor, home: Home, if_match: str) -> None:
    _require_match(tx, actor, if_match)
    sql = "INSERT INTO home (muse_id, draft) VALUES (?, ?) ON CONFLICT DO UPDATE SET draft = excluded.draft"
    tx.run(sql, actor.id, msgspec.json.encode(home).decode())


def publish(tx: Transaction, actor: Actor, if_match: str) -> None:
    save_draft(tx, actor, _draft(tx, actor), if_match)
    tx.run("UPDATE home SET published = draft, published_at = ? WHERE muse_id = ?", tx.now, actor.id)


def own_profile(db: Reader, actor: Actor, _ids: None) -> Profile:
    return profile_of(db, actors.by_id(db, actor.id))


def profile_of(db: Reader, muse: Muse) -> Profile:
    home, at = db.row("SELECT published, published_at FROM home WHERE muse_id = ?", muse.actor_id) or (None, None)
    return Profile(**msgspec.structs.asdict(muse), home=msgspec.json.decode(home or "{}", type=Home), published_at=at)


def newest_muses(db: Reader, paging: Paging) -> Page[Muse]:
    return paging.select(db, Muse, f"{actors.MUSES} WHERE muse.number < ? ORDER BY muse.number DESC", paging.before)
