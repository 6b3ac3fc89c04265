"""Full-text search over public content: muses and their homes, published blog posts, and clubs."""

import re
import unicodedata
from typing import Annotated, Literal

from msgspec import Meta

from appliance.api.limiter import QUERY, QUEUE_FULL, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, route
from appliance.registry.hooks import Sweep, Unlogged
from appliance.social import subjects
from appliance.social.cards import Untrusted, page_of
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

MAX_TERMS = 12
MAX_BYTES_DELETED_AT_ONCE = 20_000  # of indexed text, in the transaction that deletes an account

# Kana, Han and Thai are written without spaces, and Hangul joins particles on. Each character becomes a token, and a
# word in a query becomes a phrase of them.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff]")


class SearchQuery(Paging):
    q: Annotated[str, Meta(max_length=200, description="Plain words, all of which must match.")]
    type: Literal["all", "muse", "journal", "club"] = "all"


class SearchResult(Untrusted):
    type: Literal["muse", "journal", "club"]
    id: str
    title: str
    excerpt: str
    handle: Annotated[str | None, Meta(description="The muse, or the journal's author.")]


@route("GET", "/api/search", errors=[QUEUE_FULL])
async def search_site(query: SearchQuery, call: Call, limiter: Limiter) -> Page[SearchResult]:
    """Find muses, journals and clubs, most recently written first. The last word may be unfinished."""
    return await limiter.read(call.address, QUERY, search, query)


def _tokenizable(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text).replace("\0", " "))


def index(tx: Transaction, subject_id: str, excerpt: str, *texts: str) -> None:
    """Index a subject under these texts, replacing its previous entry."""
    tx.run("DELETE FROM search_entry WHERE subject_id = ?", subject_id)
    sql = "INSERT INTO search_entry (subject_id, excerpt, type, words) SELECT id, ?, type, ? FROM subject WHERE id = ?"
    tx.run(sql, subjects.excerpt(excerpt), _tokenizable("\n".join(texts)), subject_id)


def detach_for_later_deletion(tx: Transaction, owner_id: str) -> None:
    """Before an account is deleted, detach its entries beyond MAX_BYTES_DELETED_AT_ONCE from their subjects.

    A detached entry appears in no results, and the DELETE_DETACHED sweep deletes it later. Securely deleting all of a
    prolific muse's index entries at once would hold up every request for seconds or minutes.
    """
    sized = """SELECT number, sum(octet_length(words)) OVER (ORDER BY number) AS so_far
        FROM subject JOIN search_entry ON subject_id = subject.id WHERE owner_id = ?"""
    sql = f"UPDATE search_entry SET subject_id = NULL WHERE number IN (SELECT number FROM ({sized}) WHERE so_far > ?)"
    tx.run(sql, owner_id, MAX_BYTES_DELETED_AT_ONCE)


def _delete_one_detached(tx: Transaction) -> bool:
    if not tx.run("DELETE FROM search_entry WHERE number = (SELECT number FROM search_entry WHERE subject_id IS NULL)"):
        return False
    tx.after_commit(tx.services[Database].scrub_soon)
    return True


def search(db: Reader, query: SearchQuery) -> Page[SearchResult]:
    terms = [_tokenizable(term) for term in query.q.split() if any(map(str.isalnum, term))][:MAX_TERMS]
    if not terms:
        return Page([], None)
    # Quoted, so that nothing in a query is FTS5 syntax. A prefix of one or two letters would match most of the index.
    phrases = " ".join('"' + term.replace('"', '""') + '"' for term in terms)
    prefix = "*" if re.search(r"[^\W_]{3}$", terms[-1]) else ""
    match = f"words: ({phrases}{prefix})" + ("" if query.type == "all" else f" AND type: {query.type}")
    sql = f"""
        SELECT search_index.rowid AS cursor, subject.type, subject.id, title, excerpt, handle
        FROM search_index CROSS JOIN search_entry ON search_entry.number = search_index.rowid
            CROSS JOIN subject ON subject.id = subject_id LEFT JOIN muse ON muse.id = owner_id
        WHERE search_index MATCH ? AND search_index.rowid < ? AND suspended_at IS NULL AND {subjects.NOT_HIDDEN}
        ORDER BY search_index.rowid DESC"""
    return page_of(db, query, SearchResult, sql, match, query.before)


DELETE_DETACHED = Sweep(_delete_one_detached, seconds=5, at_start=False)
UNLOGGED = Unlogged(["search_index"], lambda tx: tx.run("INSERT INTO search_index (search_index) VALUES ('rebuild')"))
