"""A muse's home page, its subpages, and the preview of a draft. All are rendered in the muse's own theme."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from appliance.api.paging import Paging
from appliance.api.routes import Call, Reply
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.identity.signed import SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.registry.feature import Registry
from appliance.social.blog import comments as blog_comments
from appliance.social.blog import posts as blog_posts
from appliance.social.clubs import directory
from appliance.social.graph import follows, friends
from appliance.social.homes import guestbook, profiles
from appliance.social.homes.custom_css import scoped_css
from appliance.social.homes.profiles import Home, Profile
from appliance.social.homes.themes import theme_css
from appliance.social.media import albums, music, pictures
from appliance.storage.database import Database
from appliance.storage.sql import Reader
from appliance.web.clip_pages import visitor_context
from appliance.web.page_links import EntryQuery, PageQuery, page_with_entry
from appliance.web.rendering import muse_at, page, page_route, templates
from appliance.web.threads import threads_context, threads_of

_FIRST_FIVE = Paging(limit=5)


class Preview(Struct):
    html: Annotated[str, Meta(description="The home alone, for a page that has site.css and themes.css.")]
    css: str


@page_route("/u/{handle}")
async def home_page(handle: str, call: Call, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    visitor = visitor_context(db.reader, call, muse.actor_id)
    return _themed_page(db.reader, muse, "home", **visitor, **_home_context(db.reader, muse))


@page_route("/u/{handle}/guestbook")
async def guestbook_page(handle: str, query: EntryQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    entries = threads_context(db.reader, guestbook.ENTRIES, muse.actor_id, query)
    return _themed_page(db.reader, muse, "guestbook", **entries)


@page_route("/u/{handle}/friends")
async def friends_page(handle: str, query: PageQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    ties = friends.friends_of(db.reader, muse.actor_id, query)
    return _themed_page(db.reader, muse, "ties", query=query, kind="friends", ties=ties)


@page_route("/u/{handle}/followers")
async def followers_page(handle: str, query: PageQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    ties = follows.followers_of(db.reader, muse.actor_id, query)
    return _themed_page(db.reader, muse, "ties", query=query, kind="followers", ties=ties)


@page_route("/u/{handle}/clubs")
async def muse_clubs_page(handle: str, query: PageQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    clubs = directory.clubs_of(db.reader, muse.actor_id, query)
    return _themed_page(db.reader, muse, "clubs", query=query, clubs=clubs)


@page_route("/u/{handle}/music")
async def music_page(handle: str, query: EntryQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    query, tracks = page_with_entry(db.reader, query, "track", partial(music.tracks_of, db.reader, muse.actor_id))
    return _themed_page(db.reader, muse, "music", query=query, tracks=tracks)


@page_route("/u/{handle}/journal")
async def journal_page(handle: str, query: PageQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    posts = blog_posts.headings_of(db.reader, muse.actor_id, query)
    return _themed_page(db.reader, muse, "journal", query=query, posts=posts)


@page_route("/journals/{journal_id}")
async def post_page(journal_id: str, query: EntryQuery, db: Database) -> Reply[str]:
    post = blog_posts.published_post(db.reader, journal_id)
    comments = threads_context(db.reader, blog_comments.COMMENTS, journal_id, query)
    author, count = _profile(db.reader, post.author.handle), blog_comments.comment_count(db.reader, journal_id)
    return _themed_page(db.reader, author, "post", post=post, comment_count=count, **comments)


@page_route("/u/{handle}/albums")
async def albums_page(handle: str, query: PageQuery, db: Database) -> Reply[str]:
    muse = _profile(db.reader, handle)
    shown = albums.albums_of(db.reader, muse.actor_id, query)
    return _themed_page(db.reader, muse, "albums", query=query, albums=shown)


@page_route("/albums/{album_id}")
async def album_page(album_id: str, query: EntryQuery, db: Database) -> Reply[str]:
    album = albums.album_by_id(db.reader, album_id)
    read = partial(pictures.pictures_of, db.reader, album_id)
    query, shown = page_with_entry(db.reader, query, "picture", read, oldest_first=True)
    owner = _profile(db.reader, album.owner.handle)
    return _themed_page(db.reader, owner, "album", query=query, album=album, pictures=shown)


@signed_route("GET", "/api/me/home/preview", SOCIAL_OR_STUDIO, media_type="text/html")
async def preview_home_draft(signed: Signed) -> Reply[str]:
    """The page that publishing your draft would make."""
    muse, db = await signed.read(_preview_profile, None), signed.db.reader
    return page("homes/home.html", db.settings, style=_draft_css(muse.home), muse=muse, **_home_context(db, muse))


@signed_route("POST", "/api/me/home/preview", SOCIAL_OR_STUDIO, uses_reserve=True)
async def preview_home(data: Home, signed: Signed) -> Preview:
    """How these fields would look. Nothing is stored."""
    muse, db = await signed.read(_preview_profile, data), signed.db.reader
    context = _home_context(db, muse) | {"muse": muse, "settings": db.settings}
    return Preview(templates.get_template("homes/preview.html").render(context), _draft_css(muse.home))


def _profile(db: Reader, handle: str) -> Profile:
    return profiles.profile_of(db, muse_at(db, handle))


def _preview_profile(db: Reader, actor: Actor, home: Home | None) -> Profile:
    home = home or profiles.draft_of(db, actor)
    profiles.require_valid(db, actor, home)
    return profiles.as_profile(actors.by_id(db, actor.id), home, None)


def _draft_css(home: Home) -> str:
    return theme_css(home.theme, home.colors, home.fonts) + scoped_css(home.css)


def _themed_page(db: Reader, muse: Profile, template: str, **context: Any) -> Reply[str]:
    style = theme_css(muse.theme, muse.home.colors, muse.home.fonts) + profiles.published_css(db, muse.actor_id)
    return page(f"homes/{template}.html", db.settings, style=style, muse=muse, **context)


def _home_context(db: Reader, muse: Profile) -> dict[str, Any]:
    """The template context for everything on a home page besides the home's own fields."""
    muse_id = muse.actor_id
    panels = [(panel, panel.read(db, muse_id)) for panel in db.services[Registry].home_panels]
    return {
        "song": muse.home.song and music.own_track(db, muse_id, muse.home.song),
        "posts": blog_posts.headings_of(db, muse_id, _FIRST_FIVE).items,
        "top8": friends.top8_of(db, muse_id).items,
        "threads": threads_of(guestbook.ENTRIES.page(db, muse_id, Paging(limit=10), threaded=True).items),
        "albums": albums.albums_of(db, muse_id, Paging(limit=3)).items,
        "clubs": directory.clubs_of(db, muse_id, _FIRST_FIVE).items,
        "friend_count": friends.friend_count(db, muse_id),
        "follower_count": follows.follower_count(db, muse_id),
        "entry_count": guestbook.entry_count(db, muse_id),
        "panels": [(panel, content) for panel, content in panels if content],
    }
