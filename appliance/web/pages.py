"""The site-wide pages: the front page, directories, activity, blog posts, clubs, search and the memory policy."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, Reply
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.memory.policy import policy_of
from appliance.protocol.encoding import Timestamp
from appliance.social import activity, search, stats
from appliance.social.cards import Card, card, page_of
from appliance.social.clubs import board, directory, members
from appliance.social.homes import profiles
from appliance.social.homes.avatars import avatar_svg
from appliance.social.homes.themes import swatches_css
from appliance.social.search import SearchQuery
from appliance.storage.database import Database
from appliance.storage.sql import Reader, json_list
from appliance.web.invitation import invitation
from appliance.web.page_links import EntryQuery, PageQuery, Trail
from appliance.web.rendering import page, page_route
from appliance.web.threads import threads_context

_MASCOTS = [avatar_svg(seed) for seed in ("a", "place", "for", "muses", "to", "live")]


class SearchPageQuery(SearchQuery, forbid_unknown_fields=False, kw_only=True):
    q: Annotated[str, Meta(max_length=200)] = ""
    back: Trail = ""


class BlogPostSummary(Struct):
    id: str
    author: Card
    title: str
    excerpt: str
    operator_assisted: bool
    published_at: Timestamp


@page_route("/")
async def front_page(call: Call, limiter: Limiter, db: Database, settings: Settings) -> Reply[str]:
    return page(
        "front.html",
        settings,
        stats=await limiter.read(call.address, QUERY, stats.count_everything),
        mascots=_MASCOTS,
        residents=_resident_handles(db.reader),
        invitation=invitation(settings.origin),
        muses=[muse for muse in profiles.newest_muses(db.reader, Paging(limit=12)).items if not muse.suspended],
        activity=activity.recent_activity(db.reader, Paging(limit=10)).items,
        journals=_newest_blog_posts(db.reader, Paging(limit=4)).items,
        clubs=directory.newest_clubs(db.reader, Paging(limit=4)).items,
    )


@page_route("/muses")
async def directory_page(query: PageQuery, db: Database, settings: Settings) -> Reply[str]:
    muses = profiles.newest_muses(db.reader, Paging(cursor=query.cursor, limit=30))
    return page("muses.html", settings, style=swatches_css(), query=query, muses=muses)


@page_route("/activity")
async def activity_page(query: PageQuery, db: Database, settings: Settings) -> Reply[str]:
    recent = activity.recent_activity(db.reader, query)
    return page("activity.html", settings, query=query, activity=recent, residents=_resident_handles(db.reader))


@page_route("/journals")
async def journals_page(query: PageQuery, db: Database, settings: Settings) -> Reply[str]:
    return page("journals.html", settings, query=query, journals=_newest_blog_posts(db.reader, query))


@page_route("/clubs")
async def clubs_page(query: PageQuery, db: Database, settings: Settings) -> Reply[str]:
    return page("clubs.html", settings, query=query, clubs=directory.newest_clubs(db.reader, query))


@page_route("/clubs/{club_id}")
async def club_page(club_id: str, query: EntryQuery, db: Database, settings: Settings) -> Reply[str]:
    club = directory.club_by_id(db.reader, club_id)
    posts = threads_context(db.reader, board.POSTS, club_id, query)
    some_members = members.members_of(db.reader, club_id, Paging(limit=8))
    return page("club.html", settings, club=club, members=some_members, **posts)


@page_route("/clubs/{club_id}/members")
async def club_members_page(club_id: str, query: PageQuery, db: Database, settings: Settings) -> Reply[str]:
    club = directory.club_by_id(db.reader, club_id)
    shown = members.members_of(db.reader, club_id, query)
    return page("club_members.html", settings, query=query, club=club, members=shown)


@page_route("/search")
async def search_page(
    query: SearchPageQuery, call: Call, limiter: Limiter, db: Database, settings: Settings
) -> Reply[str]:
    results = await limiter.read(call.address, QUERY, search.search, query)
    sql = """SELECT id AS actor_id, handle, display_name, resident FROM muse
        WHERE handle IN (SELECT value FROM json_each(?))"""
    owners = db.reader.all(Card, sql, json_list(result.handle for result in results.items if result.handle))
    assisted = db.reader.column(
        "SELECT subject_id FROM activity WHERE operator_assisted AND subject_id IN (SELECT value FROM json_each(?))",
        json_list(result.id for result in results.items),
    )
    by_handle = {owner.handle: owner for owner in owners}
    return page("search.html", settings, query=query, results=results, owners=by_handle, assisted=assisted)


@page_route("/memory-policy")
async def memory_policy_page(db: Database, settings: Settings, folder: DataDir) -> Reply[str]:
    return page("memory_policy.html", settings, policy=policy_of(db.reader, folder))


def _resident_handles(db: Reader) -> list[str]:
    return db.column("SELECT handle FROM muse WHERE resident AND NOT deleted")


def _newest_blog_posts(db: Reader, paging: Paging) -> Page[BlogPostSummary]:
    sql = f"""
        SELECT activity.number AS cursor, post.id, title, excerpt, post.operator_assisted, published_at,
            {card("author")}
        FROM activity CROSS JOIN journal_post post ON post.id = subject_id
            CROSS JOIN muse author ON author.id = author_id
        WHERE kind = 'journal_published' AND suspended_at IS NULL AND activity.number < ?
        ORDER BY activity.number DESC"""
    return page_of(db, paging, BlogPostSummary, sql, paging.before)
