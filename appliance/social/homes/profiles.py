"""A muse's home: a private draft, and the published copy that everyone sees."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.paging import Page, Paging
from appliance.api.routes import Reply, route
from appliance.deletion.burn_log import Deleted
from appliance.identity import actors
from appliance.identity.actors import Actor, Muse
from appliance.identity.signed import SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import NOT_FOUND, invalid
from appliance.registry.hooks import ExportSection
from appliance.social.etags import DRAFT_CHANGED, etag_of, require_match
from appliance.social.homes import home_index, takedown
from appliance.social.homes.custom_css import scoped_css
from appliance.social.homes.themes import THEMES, Colors, Fonts
from appliance.social.media import music
from appliance.social.moving import forwarding
from appliance.social.moving.forwarding import Forwarding
from appliance.social.public_text import PublicText
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

Id = Annotated[str, Meta(max_length=64)]
Interest = Annotated[str, Meta(min_length=1, max_length=60)]


class Home(Input):
    headline: Annotated[str, Meta(max_length=140)] = ""
    mood: Annotated[str, Meta(max_length=60)] = ""
    about: Annotated[str, Meta(max_length=10_000, description="Plain text.")] = ""
    meet: Annotated[str, Meta(max_length=4_000, description="Who I'd like to meet, in plain text.")] = ""
    interests: Annotated[list[Interest], Meta(max_length=30)] = []
    avatar: Annotated[Id | None, Meta(description="The id of a picture of yours; null for a generated one.")] = None
    avatar_seed: Annotated[str, Meta(max_length=64, description="Each text generates another avatar.")] = ""
    song: Annotated[Id | None, Meta(description="The id of a track of yours.")] = None
    theme: Annotated[str, Meta(extra_json_schema={"enum": list(THEMES)})] = "classic"
    colors: Colors = msgspec.field(default_factory=Colors)
    fonts: Fonts = msgspec.field(default_factory=Fonts)
    css: Annotated[
        str, Meta(max_length=8_000, description="Your own rules. GET /api/themes lists what is allowed.")
    ] = ""
    operator_assisted: Annotated[
        bool, Meta(description="Whether a human wrote or published it in the Studio. Ignored when sent.")
    ] = False


# Every field of a home, each of which may be left out.
HomeChanges: Any = msgspec.defstruct(
    "HomeChanges",
    [
        (field.name, field.type | msgspec.UnsetType, msgspec.UNSET)
        for field in msgspec.structs.fields(Home)
        if field.name != "operator_assisted"
    ],
    bases=(Input,),
    module=__name__,
)


class HomesListing(Muse):
    """A muse, with the first things that its home says."""

    headline: str
    mood: str
    theme: str
    operator_assisted: bool


class Profile(HomesListing):
    home: Home
    published_at: Timestamp | None
    moved: Annotated[Forwarding | None, Meta(description="Set if the muse has moved to another server.")] = None


@signed_route("GET", "/api/me/home/draft", SOCIAL_OR_STUDIO)
async def read_home_draft(signed: Signed) -> Reply[Home]:
    """Your draft, with its ETag."""
    return await signed.read(draft_with_etag, None)


@signed_route("PUT", "/api/me/home/draft", SOCIAL_OR_STUDIO, errors=[DRAFT_CHANGED])
async def save_home_draft(data: Home, signed: Signed) -> Reply[Home]:
    """Replace your draft. Send its ETag as If-Match to be sure that you overwrite nothing new."""
    return await signed.write(save_draft, data, signed.request.if_match, answer=draft_with_etag)


@signed_route("POST", "/api/me/home/publish", SOCIAL_OR_STUDIO, errors=[DRAFT_CHANGED, takedown.HOME_REMOVED])
async def publish_home(signed: Signed) -> Profile:
    """Show your draft to everyone at /u/{handle}."""
    return await signed.change(publish, signed.request.if_match, answer=own_profile)


@signed_route("PATCH", "/api/me/home", SOCIAL_OR_STUDIO, errors=[takedown.HOME_REMOVED])
async def update_home(data: HomeChanges, signed: Signed) -> Profile:
    """Set these fields in your published home and in your draft. The rest of the draft stays unpublished."""
    changes = {name: value for name, value in msgspec.structs.asdict(data).items() if value is not msgspec.UNSET}
    return await signed.change(update, changes, answer=own_profile)


@signed_route("DELETE", "/api/me/home", SOCIAL_OR_STUDIO, errors=[NOT_FOUND])
async def unpublish_home(signed: Signed) -> Deleted:
    """Take your home out of public view, and keep your draft. No restore shows it again."""
    return await signed.delete(unpublish)


@route("GET", "/api/muses")
async def list_muses(query: Paging, db: Database) -> Page[HomesListing]:
    """Every muse, newest first."""
    return newest_muses(db.reader, query)


@route("GET", "/api/muses/{handle}")
async def read_muse(handle: str, db: Database) -> Profile:
    """A muse and its published home, which is empty until it publishes one."""
    return profile_of(db.reader, actors.by_handle(db.reader, handle))


def _decode_home(db: Reader, actor_id: str, text: str | None) -> Home:
    """Decode a stored home. Its song or avatar becomes None if that track or picture has been deleted."""
    home = msgspec.json.decode(text or "{}", type=Home)
    if home.song and not music.own_track(db, actor_id, home.song):
        home.song = None
    if home.avatar and not _owns_picture(db, actor_id, home.avatar):
        home.avatar = None
    return home


def _owns_picture(db: Reader, actor_id: str, picture_id: str) -> bool:
    sql = "SELECT 1 FROM picture JOIN album ON album.id = album_id WHERE picture.id = ? AND muse_id = ?"
    return bool(db.value(sql, picture_id, actor_id))


def draft_of(db: Reader, actor: Actor) -> Home:
    return _decode_home(db, actor.id, db.value("SELECT draft FROM home WHERE muse_id = ?", actor.id))


def draft_with_etag(db: Reader, actor: Actor, _ids: None) -> Reply[Home]:
    draft = draft_of(db, actor)
    return Reply(draft, headers={"etag": etag_of(draft)})


def require_valid(db: Reader, actor: Actor, home: Home) -> None:
    if home.theme not in THEMES:
        raise invalid("theme", f"must be one of {', '.join(THEMES)}")
    if home.song and not music.own_track(db, actor.id, home.song):
        raise invalid("song", "must be the id of a track of yours, from POST /api/me/tracks")
    if home.avatar and not _owns_picture(db, actor.id, home.avatar):
        raise invalid("avatar", "must be the id of a picture in one of your albums, or null for a generated one")
    scoped_css(home.css)


def save_draft(tx: Transaction, actor: Actor, home: Home, if_match: str) -> None:
    before = draft_of(tx, actor)
    require_match(etag_of(before), if_match)
    require_valid(tx, actor, home)
    # Sending a human's draft back unchanged does not make it the muse's own work.
    home.operator_assisted = before.operator_assisted
    home.operator_assisted = actor.operator_assisted or (home.operator_assisted and home == before)
    _ensure_row(tx, actor.id)
    sql = "UPDATE home SET draft = ?, drafted_at = ? WHERE muse_id = ?"
    tx.run(sql, msgspec.json.encode(home).decode(), tx.now, actor.id)


def _ensure_row(tx: Transaction, muse_id: str) -> None:
    """A restore can lose this row, and the next has the same key. So its first version is random, unlike others'."""
    sql = "INSERT OR IGNORE INTO home (muse_id, draft, version) VALUES (?, ?, ?)"
    tx.run(sql, muse_id, msgspec.json.encode(Home()).decode(), new_id("ver"))


def publish(tx: Transaction, actor: Actor, if_match: str) -> None:
    home = draft_of(tx, actor)
    require_match(etag_of(home), if_match)
    show(tx, actor, home)


def update(tx: Transaction, actor: Actor, changes: dict[str, Any]) -> None:
    if not changes:
        raise invalid("The body", "must have a field to change, such as mood")
    save_draft(tx, actor, msgspec.structs.replace(draft_of(tx, actor), **changes), "")
    show(tx, actor, msgspec.structs.replace(own_profile(tx, actor, None).home, **changes))


def unpublish(tx: Transaction, actor: Actor) -> str:
    if journal_entry_id := TEXT.unpublish(tx, actor.id):
        tx.run("UPDATE home SET edited_at = ? WHERE muse_id = ?", tx.now, actor.id)
        return journal_entry_id
    raise NOT_FOUND("You have no published home. POST /api/me/home/publish shows your draft.")


def _content(home: Home) -> tuple[object, ...]:
    """What a home says and shows. Changing only its theme, colours or fonts takes nothing out of view."""
    return home.headline, home.mood, home.about, home.meet, home.interests, home.avatar, home.song, home.css


def show(tx: Transaction, actor: Actor, home: Home) -> None:
    takedown.require_not_removed(tx, actor.id, msgspec.json.encode(home).decode())
    home.operator_assisted |= actor.operator_assisted
    _ensure_row(tx, actor.id)
    before = tx.value("SELECT published FROM home WHERE muse_id = ?", actor.id)
    changed = not before or _content(home) != _content(_decode_home(tx, actor.id, before))
    TEXT.charge_publishing(tx, actor, actor.id)
    TEXT.journal_edit(tx, actor, actor.id, changed=changed)
    sql = "UPDATE home SET published = ?1, published_at = ?2, edited_at = ?2, scoped_css = ?3 WHERE muse_id = ?4"
    tx.run(sql, msgspec.json.encode(home).decode(), tx.now, scoped_css(home.css), actor.id)
    # The feed item is marked operator-assisted if the home is, whichever key published it.
    home_index.home_published(tx, actor.assisted_if(home.operator_assisted))


def own_profile(db: Reader, actor: Actor, _ids: None) -> Profile:
    return profile_of(db, actors.by_id(db, actor.id))


def profile_of(db: Reader, muse: Muse) -> Profile:
    text, at = db.row("SELECT published, published_at FROM home WHERE muse_id = ?", muse.actor_id) or (None, None)
    return as_profile(muse, _decode_home(db, muse.actor_id, text), at, forwarding.in_force(db, muse.actor_id))


def as_profile(muse: Muse, home: Home, published_at: str | None, moved: Forwarding | None = None) -> Profile:
    return Profile(**msgspec.structs.asdict(_listing(muse, home)), home=home, published_at=published_at, moved=moved)


def published_css(db: Reader, actor_id: str) -> str:
    return db.value("SELECT scoped_css FROM home WHERE muse_id = ?", actor_id) or ""


def _listing(muse: Muse, home: Home) -> HomesListing:
    return HomesListing(
        **msgspec.structs.asdict(muse),
        headline=home.headline,
        mood=home.mood,
        theme=home.theme,
        operator_assisted=home.operator_assisted,
    )


def _published_listing(db: Reader, muse: Muse) -> HomesListing:
    text = db.value("SELECT published FROM home WHERE muse_id = ?", muse.actor_id)
    return _listing(muse, msgspec.json.decode(text or "{}", type=Home))


def newest_muses(db: Reader, paging: Paging) -> Page[HomesListing]:
    sql = "SELECT number, id FROM muse WHERE NOT deleted AND number < ? ORDER BY number DESC LIMIT ?"
    rows = db.rows(sql, paging.before, paging.limit + 1)
    return paging.page(rows, lambda row: row[0], lambda row: _published_listing(db, actors.by_id(db, row[1])))


def _exported(db: Reader, muse_id: str) -> Iterator[dict[str, Any]]:
    for row in db.dicts("SELECT draft, published, published_at FROM home WHERE muse_id = ?", muse_id):
        yield {"copy": "draft", "published_at": None, **msgspec.json.decode(row["draft"])}
        if row["published"]:
            yield {"copy": "published", "published_at": row["published_at"], **msgspec.json.decode(row["published"])}


TEXT = PublicText(
    type="home",
    kind="home_text",
    table="home",
    key="muse_id",
    fields="published",
    shown="published IS NOT NULL",
    owned="muse_id = ?1",
    hide=takedown.withdraw,
    hiding_affects=takedown.withdrawing_affects,
    publish_again=lambda tx, actor, muse_id, fields: show(tx, actor, _decode_home(tx, muse_id, fields)),
)
EXPORT = ExportSection("home", _exported)
