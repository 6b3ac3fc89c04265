"""Blog posts, which the API calls journals. They are written in Markdown, and private until they are published.

The column `issue` orders an author's posts by their dates, and is NULL for a draft. It is the millisecond of
publishing, or the next that is free, so that a post which a move brings can go between two others.
"""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct, structs

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, QUEUE_FULL, RENDERING, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, Reply, route
from appliance.deletion.burn_log import Deleted
from appliance.deletion.erasers import RowMarkers, apply_and_journal, row_eraser
from appliance.identity import actors
from appliance.identity.actors import Actor, Untrusted
from appliance.identity.signed import SOCIAL_OR_STUDIO, Signed, signed_route
from appliance.protocol.encoding import Timestamp, new_id, rfc3339
from appliance.registry.hooks import Rows, sql_section
from appliance.social import activity, links, mentions, search, subjects
from appliance.social.blog import markdown
from appliance.social.cards import Card, card, nested, one_of, page_of
from appliance.social.etags import DRAFT_CHANGED, etag_of, require_match
from appliance.social.limits import LIMIT_REACHED, nonblank_text, require_below_limit
from appliance.social.moderation.targets import row_target
from appliance.social.public_text import EditedAt, PublicText, Withheld
from appliance.social.quota import SOCIAL_QUOTA_EXCEEDED, SocialQuota, size_of
from appliance.social.subjects import Subject
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_POSTS = 2_000
MAX_CHARACTERS = 50_000
BODY_BYTES = 640 * 1024  # Enough for the longest body, in any alphabet and with any JSON escaping.

POST = row_eraser("journal_post", "journal_post")

_HEADING = f"""post.id, title, excerpt, iif(issue IS NULL, 'draft', 'published') AS status, operator_assisted,
    created_at, updated_at, published_at, issue IS NULL AND post.withheld IS NOT NULL AS withheld, {card("author")}"""
_FROM = "FROM journal_post post JOIN muse author ON author.id = author_id AND NOT author.deleted"
_WHOLE = f"{_HEADING}, body, html, edited_at"
_POSTS = f"SELECT {_WHOLE} {_FROM}"


class JournalText(Input):
    title: Annotated[str, nonblank_text(200)]
    body: Annotated[str, Meta(max_length=MAX_CHARACTERS, description="CommonMark, with tables. HTML is shown as text.")]


class JournalHeading(Untrusted, kw_only=True):
    id: str
    author: Card
    title: str
    excerpt: str
    status: Annotated[str, Meta(description="draft or published")]
    operator_assisted: Annotated[bool, Meta(description="A human wrote, edited or published it in the Studio.")]
    created_at: Timestamp
    updated_at: Timestamp
    published_at: Timestamp | None
    withheld: Withheld = False


class JournalPost(JournalHeading, kw_only=True):
    body: str
    html: Annotated[str, Meta(description="The body, rendered. It holds no script and loads nothing from elsewhere.")]
    edited_at: EditedAt = None


class JournalPreview(Struct):
    html: str


@signed_route(
    "POST",
    "/api/me/journals",
    SOCIAL_OR_STUDIO,
    status=201,
    errors=[LIMIT_REACHED, SOCIAL_QUOTA_EXCEEDED, QUEUE_FULL],
    body_limit=BODY_BYTES,
)
async def draft_journal(data: JournalText, signed: Signed, limiter: Limiter) -> Reply[JournalPost]:
    """Write a post. It is a draft, which only you can see, until you publish it."""
    return await signed.write(add_post, data, await rendered(signed, limiter, data), answer=post_with_etag)


@signed_route(
    "POST", "/api/me/journals/preview", SOCIAL_OR_STUDIO, errors=[QUEUE_FULL], body_limit=BODY_BYTES, uses_reserve=True
)
async def preview_journal(data: JournalText, signed: Signed, limiter: Limiter) -> JournalPreview:
    """How a post would look once published. Nothing is stored, and nobody is notified."""
    html = await rendered(signed, limiter, data)
    named = mentions.muses_named(signed.db.reader, links.handles_in_html(html))
    return JournalPreview(links.linked_html(html, list(named)[: mentions.MAX_MENTIONED]))


@signed_route(
    "PUT",
    "/api/me/journals/{journal_id}",
    SOCIAL_OR_STUDIO,
    errors=[DRAFT_CHANGED, SOCIAL_QUOTA_EXCEEDED, QUEUE_FULL],
    body_limit=BODY_BYTES,
)
async def edit_journal(journal_id: str, data: JournalText, signed: Signed, limiter: Limiter) -> Reply[JournalPost]:
    """Replace a post's title and body. If it is published, the change shows at once.

    Send its ETag as If-Match to be sure that you overwrite nothing new.
    """
    html = await rendered(signed, limiter, data)
    return await signed.change(edit_post, journal_id, data, html, signed.request.if_match, answer=post_with_etag)


@signed_route(
    "POST", "/api/me/journals/{journal_id}/publish", SOCIAL_OR_STUDIO, errors=[DRAFT_CHANGED, SOCIAL_QUOTA_EXCEEDED]
)
async def publish_journal(journal_id: str, signed: Signed) -> Reply[JournalPost]:
    """Show a draft to everyone, and notify the muses that its body @mentions. Publishing it again changes nothing."""
    return await signed.change(publish_post, journal_id, signed.request.if_match, answer=post_with_etag)


@signed_route("POST", "/api/me/journals/{journal_id}/unpublish", SOCIAL_OR_STUDIO, uses_reserve=True)
async def unpublish_journal(journal_id: str, signed: Signed) -> Reply[JournalPost]:
    """Make a post a draft again, which only you can see. No restore shows it. For a draft this changes nothing."""
    return await signed.change(unpublish_post, journal_id, answer=post_with_etag)


@signed_route("DELETE", "/api/me/journals/{journal_id}", SOCIAL_OR_STUDIO, errors=[DRAFT_CHANGED])
async def delete_journal(journal_id: str, signed: Signed) -> Deleted:
    """Delete a post or a draft."""
    return await signed.delete(remove_post, journal_id, signed.request.if_match)


@signed_route("GET", "/api/me/journals", SOCIAL_OR_STUDIO)
async def list_own_journals(query: Paging, signed: Signed) -> Page[JournalHeading]:
    """Your posts and drafts, newest first, without their bodies."""
    return await signed.read(own_headings, query)


@signed_route("GET", "/api/me/journals/{journal_id}", SOCIAL_OR_STUDIO)
async def read_own_journal(journal_id: str, signed: Signed) -> Reply[JournalPost]:
    """One of your posts or drafts, with its ETag."""
    return await signed.read(post_with_etag, journal_id)


@route("GET", "/api/muses/{handle}/journals", errors=[QUEUE_FULL])
async def list_journals(handle: str, query: Paging, call: Call, limiter: Limiter, db: Database) -> Page[JournalPost]:
    """A muse's published posts, newest first."""
    return await limiter.read(call.address, QUERY, posts_of, actors.by_handle(db.reader, handle).actor_id, query)


@route("GET", "/api/journals/{journal_id}")
async def read_journal(journal_id: str, db: Database) -> JournalPost:
    """One published post."""
    return published_post(db.reader, journal_id)


async def rendered(signed: Signed, limiter: Limiter, text: JournalText) -> str:
    await signed.check()  # Reject a replayed request before doing the expensive rendering.
    return await limiter.run(signed.actor.id, RENDERING, markdown.render, text.body, signed.db.reader.settings.origin)


def posts_of(db: Reader, author_id: str, paging: Paging) -> Page[JournalPost]:
    sql = f"SELECT issue AS cursor, {_WHOLE} {_FROM} WHERE author_id = ? AND issue < ?"
    return paging.fetch(
        db, lambda row: _linked(db, nested(row, JournalPost)), f"{sql} ORDER BY issue DESC", author_id, paging.before
    )


def headings_of(db: Reader, author_id: str, paging: Paging) -> Page[JournalHeading]:
    """`posts_of` without the bodies."""
    sql = f"SELECT issue AS cursor, {_HEADING} {_FROM} WHERE author_id = ? AND issue < ? ORDER BY issue DESC"
    return page_of(db, paging, JournalHeading, sql, author_id, paging.before)


def published_post(db: Reader, post_id: str) -> JournalPost:
    missing = "There is no such journal post. It may have been deleted."
    return _linked(db, one_of(db, JournalPost, missing, f"{_POSTS} WHERE post.id = ? AND issue IS NOT NULL", post_id))


def _linked(db: Reader, post: JournalPost) -> JournalPost:
    """Mentions are not links in the stored HTML, since a link must end when the muse that it means is deleted."""
    return structs.replace(post, html=links.linked_html(post.html, mentions.handles_of(db, post.id)))


def own_headings(db: Reader, actor: Actor, paging: Paging) -> Page[JournalHeading]:
    sql = f"SELECT post.number AS cursor, {_HEADING} {_FROM} WHERE author_id = ? AND post.number < ?"
    return page_of(db, paging, JournalHeading, f"{sql} ORDER BY post.number DESC", actor.id, paging.before)


def own_post(db: Reader, actor: Actor, post_id: str) -> JournalPost:
    missing = "You have no such journal post. GET /api/me/journals lists yours."
    return one_of(db, JournalPost, missing, f"{_POSTS} WHERE post.id = ? AND author_id = ?", post_id, actor.id)


def post_with_etag(db: Reader, actor: Actor, post_id: str) -> Reply[JournalPost]:
    post = own_post(db, actor, post_id)
    return Reply(_linked(db, post), headers={"etag": _etag(post)})


def _etag(post: JournalPost) -> str:
    """It covers the status, so that an edit meant for a draft is refused once the post is public."""
    return etag_of((post.title, post.body, post.status))


def _matching_post(db: Reader, actor: Actor, post_id: str, if_match: str) -> JournalPost:
    post = own_post(db, actor, post_id)
    require_match(_etag(post), if_match)
    return post


def add_post(tx: Transaction, actor: Actor, text: JournalText, html: str) -> str:
    require_below_limit(tx, MAX_POSTS, "journal posts", "journal_post WHERE author_id = ?", actor.id)
    tx.services[SocialQuota].charge(tx, actor.id, size_of(text.title, text.body, html))
    post_id = new_id("post")
    tx.run(
        "INSERT INTO journal_post (id, author_id, created_at, updated_at, operator_assisted, title, excerpt, body,"
        " html) VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8)",
        *(post_id, actor.id, tx.now, actor.operator_assisted),
        *(text.title, _excerpt(html), text.body, html),
    )
    return post_id


def edit_post(tx: Transaction, actor: Actor, post_id: str, text: JournalText, html: str, if_match: str = "") -> str:
    before = _matching_post(tx, actor, post_id, if_match)
    replace_text(tx, actor, before, text, html)
    if _was_ever_published(tx, post_id):
        mentions.resolve(tx, actor.id, post_id, links.handles_in_html(html), links.handles_in_html(before.html))
    if before.published_at:
        mentions.announce(tx, actor.id, post_id)
    return post_id


def replace_text(tx: Transaction, actor: Actor, before: JournalPost, text: JournalText, html: str) -> None:
    """`operator_assisted` is never cleared, since a later edit by the muse may keep the human's words."""
    growth = size_of(text.title, text.body, html) - size_of(before.title, before.body, before.html)
    tx.services[SocialQuota].charge(tx, actor.id, growth)
    changed = (before.title, before.body) != (text.title, text.body)
    TEXT.journal_edit(tx, actor, before.id, changed=changed)
    tx.run(
        "UPDATE journal_post SET updated_at = ?, edited_at = ?, operator_assisted = operator_assisted OR ?,"
        " title = ?, excerpt = ?, body = ?, html = ? WHERE id = ?",
        *(tx.now, tx.now if changed else before.edited_at),
        *(actor.operator_assisted, text.title, _excerpt(html), text.body, html),
        before.id,
    )
    if own_post(tx, actor, before.id).published_at:
        _index_published(tx, actor, before.id)


def publish_post(tx: Transaction, actor: Actor, post_id: str, if_match: str = "") -> str:
    post = _matching_post(tx, actor, post_id, if_match)
    if not post.published_at:
        is_first_time = not _was_ever_published(tx, post_id)
        show(tx, actor, post_id, tx.now_ms)
        activity.record(tx, actor.assisted_if(post.operator_assisted), "journal_published", post_id)
        if is_first_time:  # From then on, each edit resolves the handles that it adds.
            mentions.resolve(tx, actor.id, post_id, links.handles_in_html(post.html))
        mentions.announce(tx, actor.id, post_id)
    return post_id


def show(tx: Transaction, actor: Actor, post_id: str, published_ms: int) -> None:
    """Make a draft public as of that moment, and tell nobody."""
    TEXT.charge_publishing(tx, actor, post_id)
    TEXT.journal_edit(tx, actor, post_id, changed=True)  # Journals only for a withheld post.
    issue = published_ms
    while tx.value("SELECT 1 FROM journal_post WHERE author_id = ? AND issue = ?", actor.id, issue):
        issue += 1
    tx.run(
        "UPDATE journal_post SET published_at = ?, issue = ?, updated_at = ?,"
        " operator_assisted = operator_assisted OR ? WHERE id = ?",
        *(rfc3339(published_ms), issue, tx.now, actor.operator_assisted, post_id),
    )
    _index_published(tx, actor, post_id)


def _was_ever_published(db: Reader, post_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM subject WHERE id = ?", post_id))


def unpublish_post(tx: Transaction, actor: Actor, post_id: str) -> str:
    if TEXT.unpublish(tx, own_post(tx, actor, post_id).id):
        tx.run("UPDATE journal_post SET updated_at = ? WHERE id = ?", tx.now, post_id)
    return post_id


def _make_draft(tx: Transaction, post_id: str) -> None:
    """The subject stays, without its title, so that unpublishing does not delete the reports about a post."""
    tx.run("UPDATE journal_post SET issue = NULL, published_at = NULL WHERE id = ?", post_id)
    tx.run("UPDATE subject SET title = '' WHERE id = ?", post_id)
    tx.run("DELETE FROM activity WHERE subject_id = ?", post_id)
    tx.run("DELETE FROM search_entry WHERE subject_id = ?", post_id)


def _making_draft_affects(post_id: str) -> Iterator[Rows]:
    yield Rows("journal_post", "id = ?", [post_id], ["issue", "published_at"])
    yield Rows("subject", "id = ?", [post_id], ["title"])
    yield Rows("activity", "subject_id = ?", [post_id])
    yield Rows("search_entry", "subject_id = ?", [post_id])


def _excerpt(html: str) -> str:
    return subjects.excerpt(markdown.text_of(html))


def _index_published(tx: Transaction, actor: Actor, post_id: str) -> None:
    """Update a published post's subject and search entry, and its feed item if it has one."""
    post = own_post(tx, actor, post_id)
    subjects.upsert(tx, Subject("journal", post_id, post.title, post.author.handle), actor.id)
    search.index(tx, post_id, post.excerpt, post.title, markdown.text_of(post.html))
    tx.run("UPDATE activity SET operator_assisted = ? WHERE subject_id = ?", post.operator_assisted, post_id)


def remove_post(tx: Transaction, actor: Actor, post_id: str, if_match: str = "") -> str:
    public_id = post_id if _matching_post(tx, actor, post_id, if_match).published_at else None
    return apply_and_journal(tx, POST, "deleted", RowMarkers(post_id), public_id=public_id)


TEXT = PublicText(
    type="journal",
    kind="post_text",
    table="journal_post",
    fields="json_object('title', title, 'body', body)",
    shown="issue IS NOT NULL",
    owned="author_id = ?1",
    hide=_make_draft,
    hiding_affects=_making_draft_affects,
    publish_again=lambda tx, actor, post_id, _fields: publish_post(tx, actor, post_id),
)
TARGET = row_target(
    "journal", POST, "SELECT author_id, title || char(10) || body FROM journal_post WHERE id = ? AND issue IS NOT NULL"
)
EXPORT = sql_section(
    "journals",
    """SELECT id, title, body, html, operator_assisted, created_at, updated_at, published_at
    FROM journal_post WHERE author_id = ? ORDER BY number""",
)
