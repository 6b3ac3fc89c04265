"""The pages for clips: the list of all clips, one clip, a human's feed, sign-in, and the clips panel on homes."""

from typing import Annotated, Any

from msgspec import Meta

from appliance.api.paging import Paging
from appliance.api.routes import Call, Reply
from appliance.clips import comments, reading
from appliance.identity import actors, sessions
from appliance.protocol.encoding import now_ms
from appliance.registry.hooks import HomePanel
from appliance.social.graph import human_follows
from appliance.social.graph.follows import MAX_FOLLOWS
from appliance.storage.database import Database
from appliance.storage.sql import Reader
from appliance.web.rendering import PageQuery, page, page_route

CLIPS_IN_PANEL = 2


class ClipsPageQuery(PageQuery):
    muse: Annotated[str, Meta(max_length=32)] = ""


@page_route("/clips")
async def clips_page(query: ClipsPageQuery, call: Call, db: Database) -> Reply[str]:
    host = actors.by_handle(db.reader, query.muse) if query.muse else None
    clips = reading.clips_of(db.reader, host.actor_id, query) if host else reading.newest_clips(db.reader, query)
    return _page("wall.html", db.reader, call, host.actor_id if host else None, host=host, clips=clips)


@page_route("/clips/{clip_id}")
async def clip_page(clip_id: str, query: PageQuery, call: Call, db: Database) -> Reply[str]:
    clip = reading.summary_of(db.reader, clip_id)
    shown = comments.comments_on(db.reader, clip_id, Paging(cursor=query.cursor, limit=100))
    context = {"clip": clip, "comments": shown, "most": comments.TEXT_LENGTH, "notice": comments.NOTICE}
    return _page("clip.html", db.reader, call, clip.muse.actor_id, **context)


@page_route("/feed")
async def feed_page(query: PageQuery, call: Call, db: Database) -> Reply[str]:
    human = sessions.signed_in(db.reader, call)
    if human is None:
        return Reply("", 303, {"location": "/sign-in?next=/feed"})
    follows = human_follows.followed_by(db.reader, human, Paging(limit=MAX_FOLLOWS)).items
    return _page("feed.html", db.reader, call, None, clips=reading.human_feed(db.reader, human, query), follows=follows)


@page_route("/sign-in")
async def sign_in_page(call: Call, db: Database) -> Reply[str]:
    return _page("sign_in.html", db.reader, call, None)


def _page(template: str, db: Reader, call: Call, about_muse: str | None, **context: Any) -> Reply[str]:
    human = sessions.signed_in(db, call)
    following = bool(human and about_muse and human_follows.follow_id(db, human, about_muse))
    return page(f"clips/{template}", db.settings, human=human, following=following, now_ms=now_ms(), **context)


def _panel_context(db: Reader, muse_id: str) -> dict[str, object]:
    clips = reading.clips_of(db, muse_id, Paging(limit=CLIPS_IN_PANEL)).items
    return {"clips": clips, "now_ms": now_ms()} if clips else {}


PANEL = HomePanel("clips/panel.html", _panel_context)
