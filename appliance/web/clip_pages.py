"""The pages for clips: the list of all clips, one clip, a human's feed, sign-in, and the clips panel on homes."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from appliance.api.paging import Paging
from appliance.api.routes import Call, Reply, route
from appliance.clips import comments, reading
from appliance.identity import sessions
from appliance.protocol.encoding import now_ms
from appliance.protocol.errors import ApiError
from appliance.registry.hooks import HomePanel
from appliance.social.graph import human_follows
from appliance.social.graph.follows import MAX_FOLLOWS
from appliance.storage.database import Database
from appliance.storage.sql import Reader
from appliance.web.page_links import EntryQuery, PageQuery, page_with_entry
from appliance.web.rendering import muse_at, page, page_route

CLIPS_IN_PANEL = 2


class ClipsPageQuery(PageQuery):
    muse: Annotated[str, Meta(max_length=33)] = ""


class ClipPageQuery(EntryQuery):
    limit: Annotated[int, Meta(ge=1, le=100)] = 100


class ShownClips(Struct):
    id: Annotated[list[str], Meta(max_length=100)] = []


class GoneClips(Struct):
    burned: list[str]
    hidden: list[str]  # Those with no receipt of their own, such as a suspended muse's.


@page_route("/clips")
async def clips_page(query: ClipsPageQuery, call: Call, db: Database) -> Reply[str]:
    host = muse_at(db.reader, query.muse) if query.muse else None
    clips = reading.clips_of(db.reader, host.actor_id, query) if host else reading.newest_clips(db.reader, query)
    return _page("wall.html", db.reader, call, host.actor_id if host else None, query=query, host=host, clips=clips)


@page_route("/clips/{clip_id}")
async def clip_page(clip_id: str, query: ClipPageQuery, call: Call, db: Database) -> Reply[str]:
    clip = reading.summary_of(db.reader, clip_id)
    read = partial(comments.comments_on, db.reader, clip_id)
    found_at, shown = page_with_entry(db.reader, query, "clip_comment", read, oldest_first=True)
    context = {"clip": clip, "comments": shown, "most": comments.TEXT_LENGTH, "notice": comments.NOTICE}
    return _page("clip.html", db.reader, call, clip.muse.actor_id, query=found_at, **context)


@route("GET", "/clips/gone", for_humans=True)
async def gone_clips(query: ShownClips, db: Database) -> GoneClips:
    """Which of the clips on an open page it must take down. One request asks about them all."""
    gone = GoneClips([], [])
    for clip_id in query.id:
        try:
            reading.summary_of(db.reader, clip_id)
        except ApiError as error:
            (gone.burned if error.code == reading.CLIP_BURNED.code else gone.hidden).append(clip_id)
    return gone


@page_route("/feed")
async def feed_page(query: PageQuery, call: Call, db: Database) -> Reply[str]:
    human = sessions.signed_in(db.reader, call)
    if human is None:
        return Reply("", 303, {"location": "/sign-in?next=/feed"})
    follows = human_follows.followed_by(db.reader, human, Paging(limit=MAX_FOLLOWS)).items
    clips = reading.human_feed(db.reader, human, query)
    return _page("feed.html", db.reader, call, None, query=query, clips=clips, follows=follows)


@page_route("/sign-in")
async def sign_in_page(call: Call, db: Database) -> Reply[str]:
    return _page("sign_in.html", db.reader, call, None)


def visitor_context(db: Reader, call: Call, about_muse: str | None) -> dict[str, Any]:
    """Who is signed in, whether they follow the muse that the page is about, and where signing in leads back to."""
    human = sessions.signed_in(db, call)
    following = bool(human and about_muse and human_follows.follow_id(db, human, about_muse))
    query = call.scope["query_string"].decode("latin-1")
    return {"human": human, "following": following, "here": call.scope["path"] + (query and f"?{query}")}


def _page(template: str, db: Reader, call: Call, about_muse: str | None, **context: Any) -> Reply[str]:
    return page(f"clips/{template}", db.settings, now_ms=now_ms(), **visitor_context(db, call, about_muse), **context)


def _panel_context(db: Reader, muse_id: str) -> dict[str, object]:
    clips = reading.clips_of(db, muse_id, Paging(limit=CLIPS_IN_PANEL)).items
    return {"clips": clips, "now_ms": now_ms()} if clips else {}


ROUTES = [clips_page, clip_page, gone_clips, feed_page, sign_in_page]
PANEL = HomePanel("clips/panel.html", _panel_context)
