"""Full-text search over public content: muses and their homes, published blog posts, and clubs."""

from collections.abc import Generator
from contextlib import closing
from typing import Annotated, Any, Literal

from msgspec import Meta

from appliance.api.limiter import QUERY, QUEUE_FULL, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, route
from appliance.deletion import slices
from appliance.identity.actors import Untrusted
from appliance.registry.hooks import Sweep, Unlogged
from appliance.social import search_text, subjects
from appliance.social.search_text import IndexedText, Term
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction, Value

MAX_BYTES_DELETED_AT_ONCE = 20_000  # of indexed text, in the transaction that deletes an account

_NUMBERS_PER_GROUP = 1 << 48  # A cursor is made of a result's group, and its entry's number within that.

_OF_HANDLE = "SELECT entry.number FROM muse JOIN search_entry entry ON subject_id = muse.id WHERE handle = ?2"
# The groups of results, from the last to the first. Each selects the numbers of its entries, and no entry is in two.
# ?1 is the query for FTS5, ?2 the query as a handle, and ?3 as a name.
_GROUPS = [
    f"""SELECT rowid AS number FROM search_index WHERE search_index MATCH ?1
        AND +rowid NOT IN ({_OF_HANDLE} UNION ALL SELECT number FROM search_entry WHERE name = ?3)""",
    *(
        f"SELECT number FROM search_entry WHERE name = ?3 AND type = '{type_}' AND number NOT IN ({_OF_HANDLE})"
        for type_ in ("journal", "club", "muse")
    ),
    _OF_HANDLE,
]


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
    """Find muses, journals and clubs: those with exactly that name, then the newest. Words may be unfinished."""
    return await limiter.read(call.address, QUERY, search, query)


def index(tx: Transaction, subject_id: str, excerpt: str, heading: str, *texts: str) -> None:
    """Index a subject under its title, `heading` and `texts`, replacing its previous entry."""
    type_, title = tx.row("SELECT type, title FROM subject WHERE id = ?", subject_id)
    tx.run("DELETE FROM search_entry WHERE subject_id = ?", subject_id)
    tx.run(
        "INSERT INTO search_entry (subject_id, excerpt, type, name, words, forms, text) VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(subject_id, subjects.excerpt(excerpt), type_, search_text.name_key(title)),
        *search_text.indexed(heading, " · ".join(filter(None, texts))),
    )


def detach_some(tx: Transaction, owner_id: str) -> bool:
    """Detach one slice of a deleted account's entries from their subjects. Returns False once few enough are left.

    A detached entry appears in no results, and the DELETE_DETACHED sweep deletes it later. Securely deleting all of a
    prolific muse's index entries at once would hold up every request for seconds or minutes.
    """
    sql = "SELECT number, octet_length(words) FROM subject JOIN search_entry ON subject_id = id WHERE owner_id = ?"
    sized = tx.rows(sql, owner_id)
    if sum(size for _, size in sized) <= MAX_BYTES_DELETED_AT_ONCE:
        return False
    tx.run_many("UPDATE search_entry SET subject_id = NULL WHERE number = ?", [(n,) for n in slices.one_slice(sized)])
    return True


def _delete_one_detached(tx: Transaction) -> bool:
    if not tx.run("DELETE FROM search_entry WHERE number = (SELECT number FROM search_entry WHERE subject_id IS NULL)"):
        return False
    tx.after_commit(tx.services[Database].scrub_soon)
    return True


def search(db: Reader, query: SearchQuery) -> Page[SearchResult]:
    if not (terms := _marked_unfinished(db, search_text.terms_of(query.q))):
        return Page([], None)
    with closing(_found(db, query, terms)) as rows:
        return query.page(rows, lambda row: row["cursor"], lambda row: _result(db, row, terms))


def _marked_unfinished(db: Reader, terms: list[Term]) -> list[Term]:
    """The last term may be the start of a word, and so may any other that is nowhere a whole one."""
    sql = "SELECT 1 FROM search_index WHERE search_index MATCH ? LIMIT 1"
    return [
        term._replace(is_unfinished=True)
        if term.may_be_unfinished and (term is terms[-1] or not db.value(sql, term.as_match()))
        else term
        for term in terms
    ]


def _found(db: Reader, query: SearchQuery, terms: list[Term]) -> Generator[dict[str, Any], None, None]:
    match = " AND ".join([*map(Term.as_match, terms), *([] if query.type == "all" else [f"type: {query.type}"])])
    params: list[Value] = [match, query.q.strip().removeprefix("@").lower(), search_text.name_key(query.q), query.type]
    for group, numbers in reversed(list(enumerate(_GROUPS))):
        first_cursor = group * _NUMBERS_PER_GROUP
        sql = f"""
            SELECT found.number + {first_cursor} AS cursor, subject.type, subject.id, title, excerpt, handle
            FROM ({numbers}) found CROSS JOIN search_entry ON search_entry.number = found.number
                CROSS JOIN subject ON subject.id = subject_id LEFT JOIN muse ON muse.id = owner_id
            WHERE ?4 IN ('all', subject.type) AND found.number < ?5 AND suspended_at IS NULL AND {subjects.NOT_HIDDEN}
            ORDER BY found.number DESC"""
        yield from db.stream(sql, *params, query.before - first_cursor)


def _result(db: Reader, row: dict[str, Any], terms: list[Term]) -> SearchResult:
    stored = IndexedText(*db.row("SELECT words, forms, text FROM search_entry WHERE subject_id = ?", row["id"]))
    excerpt = search_text.excerpt(row["excerpt"], stored, terms)
    return SearchResult(row["type"], row["id"], row["title"], excerpt, row["handle"])


DELETE_DETACHED = Sweep(_delete_one_detached, seconds=5, at_start=False)
UNLOGGED = Unlogged(["search_index"], lambda tx: tx.run("INSERT INTO search_index (search_index) VALUES ('rebuild')"))
