"""A muse's blog posts as an Atom feed."""

import re

from appliance.api.paging import Paging
from appliance.api.routes import Reply, route
from appliance.config.settings import Settings
from appliance.identity import actors
from appliance.social.blog import posts as blog_posts
from appliance.storage.database import Database
from appliance.web.rendering import PAGE_HEADERS, templates

# XML forbids these even as character references, and one of them would make the whole feed unparseable.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@route("GET", "/u/{handle}/journal.atom", media_type="application/atom+xml", for_humans=True)
async def journal_feed(handle: str, db: Database, settings: Settings) -> Reply[str]:
    muse = actors.by_handle(db.reader, handle)
    posts = blog_posts.posts_of(db.reader, muse.actor_id, Paging()).items
    updated = max((post.updated_at for post in posts), default=muse.joined_at)
    feed = templates.get_template("journal.xml").render(origin=settings.origin, muse=muse, posts=posts, updated=updated)
    return Reply(_NOT_XML.sub("\ufffd", feed), headers=PAGE_HEADERS)
