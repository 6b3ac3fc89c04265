"""Listing every record that mentions something exactly, so that a person or a topic can be forgotten.

Search will not do: it gives only its best few, matches stems and near words, and sees only what is current. This reads
every revision of every record, invalidated and superseded ones too.
"""

from contextlib import closing
from typing import Annotated, Literal

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page
from appliance.folding import fold
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, require_scope, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.collections import cursors, names
from appliance.memory.collections.wall import row_among
from appliance.memory.forgetting.topics import Match, NameParts, TopicWords, Wording
from appliance.memory.records import store
from appliance.memory.search.excerpts import excerpt
from appliance.memory.space import Space, space_for
from appliance.protocol.errors import invalid
from appliance.protocol.keys import Scope
from appliance.protocol.records import (
    NAMESPACE_TAG,
    Collections,
    Content,
    Label,
    MatchReason,
    Mention,
    Record,
    files_of,
    keep_surest,
    payload_text,
    time_of,
)
from appliance.storage.sql import Reader
from appliance.words.tokens import split, stems

EXCERPT_BYTES = 200
PAGE_MENTIONS = 500
PAGE_SCAN_BYTES = 1 << 20  # A page ends once this much has been decrypted, whether or not anything matched.

_REVISION_BITS = 32

# Every revision after a cursor's, in order of record and then of revision. Both halves come ordered from an index.
# Current revisions have labels, so those with another subject than ?4 need not be decrypted.
_REVISIONS = f"""
    SELECT old.row, old.revision, id, old.sealed, {store.IS_TRASHED}, collection
    FROM memory_revision AS old JOIN memory_record USING (row)
    WHERE (old.row, old.revision) > (?1, ?2) AND old.row <= ?3 AND {{is_shown}}
    UNION ALL
    SELECT row, revision, id, sealed, {store.IS_TRASHED}, collection
    FROM memory_record WHERE row BETWEEN ?1 AND ?3 AND (row, revision) > (?1, ?2)
        AND (?4 IS NULL OR row IN (SELECT row FROM memory_label WHERE token = ?4)) AND {{is_shown}}
    ORDER BY 1, 2
"""


class Topic(Input):
    """A revision must match all that is given."""

    text: (
        Annotated[str, Meta(description="It has each of these words, in any string, key or number.", max_length=1_000)]
        | None
    ) = None
    subject: Annotated[Label | None, Meta(description="It has this subject, in any case.")] = None
    tags: Annotated[list[Label], Meta(description="It has all of these.", max_length=32)] = []
    limit: Annotated[int, Meta(ge=1, le=PAGE_MENTIONS)] = PAGE_MENTIONS
    with_trashed: Annotated[bool, Meta(description="Look in the trash too. It needs the scope memory:forget.")] = False
    with_doubtful: Annotated[bool, Meta(description="Also list what only may match, each with its `doubt`.")] = False
    with_parts: Annotated[bool, Meta(description="Also list what has a part of the name in `text`.")] = False
    collections: Collections = []
    cursor: Annotated[str, cursors.or_sealed("[0-9]{0,19}")] = ""


@signed_route("POST", "/v1/me/memory/mentions", READ_BY_POST, uses_reserve=True)
async def list_mentions(data: Topic, signed: Signed, limiter: Limiter) -> Page[Mention]:
    """Every record with a revision that matches exactly, oldest first. Go on until next_cursor is null.

    A name that is also a common word, such as Will, matches only where it is used as a name.
    A page may be empty, and a record with many revisions may end one page and begin the next.
    """
    if data.text is None and not data.subject and not data.tags:
        raise invalid("text", "is needed, unless subject or tags is given")
    if data.text is not None and not split(fold(data.text)):
        raise invalid("text", "has no word in it")
    if data.with_trashed:
        require_scope(signed.actor, Scope.MEMORY_FORGET)
    page = await limiter.read(signed.actor.id, QUERY, _scan, signed.actor, data)
    page.items = await signed.read(
        lambda db, actor: store.surviving(db, space_for(db, actor), page.items, with_trashed=data.with_trashed)
    )
    return page


def _scan(db: Reader, actor: Actor, query: Topic) -> Page[Mention]:
    space = space_for(db, actor, query.collections)
    return cursors.sealed_page(space, "mentions", _page_of(db, space, cursors.opened(space, "mentions", query)))


def _page_of(db: Reader, space: Space, query: Topic) -> Page[Mention]:
    words = TopicWords(query.text or "")
    first, last = space.span
    serial, after = divmod(int(query.cursor or 0), 1 << _REVISION_BITS)
    weights = dict.fromkeys(stems(list(words.words)), 1.0)
    subject = space.keys.label("subject", query.subject) if query.subject else None
    name = " ".join(query.text.split()) if query.text and query.with_parts else ""
    sql = f"SELECT 1 FROM memory_label WHERE token = ? AND {row_among('memory_label', space.shown)} LIMIT 1"
    is_subject = db.value(sql, space.keys.label("subject", name))
    parts = NameParts(name, is_subject=bool(is_subject))
    found: dict[str, Mention] = {}
    scanned = 0
    with closing(
        db.connection.execute(_REVISIONS.format(is_shown=space.is_shown), (first + serial, after, last, subject))
    ) as revisions:
        for row, revision, record_id, sealed, trashed, token in revisions:
            if query.with_trashed or not trashed:
                record = store.revision_or_stand_in(space.keys, record_id, revision, sealed)
                why, match = _match(record, query, words, parts)
                doubt = None if match == "certain" else match
                if match and (query.with_doubtful or not doubt):
                    text = excerpt(record.damaged or payload_text(record.payload), weights, EXCERPT_BYTES)
                    facts = (record.kind, record.untrusted, time_of(record), record.subject, text)
                    keep_surest(
                        found,
                        Mention(
                            record_id, revision, *facts, bool(trashed), doubt, why, names.name_of(db, space, token)
                        ),
                    )
            scanned += len(sealed)
            if scanned >= PAGE_SCAN_BYTES or len(found) == query.limit:
                return Page(list(found.values()), str(((row - first) << _REVISION_BITS) + revision))
    return Page(list(found.values()), None)


def _as_compared(tag: str) -> str:
    """The namespaces acme and Acme may be two customers."""
    return tag if tag.startswith(f"{NAMESPACE_TAG}.") else tag.casefold()


def _match(
    record: Record, query: Topic, words: TopicWords, parts: NameParts
) -> tuple[MatchReason, Match | Literal["damaged"] | None]:
    if record.damaged:
        return "words", "damaged"
    if query.subject and query.subject.casefold() != (record.subject or "").casefold():
        return "subject", None
    if not set(map(_as_compared, query.tags)).issubset(map(_as_compared, record.tags)):
        return "words", None
    if not words.words:
        return "subject" if query.subject else "words", "certain"
    wording = Wording(record)
    whole = words.match(wording)
    if whole == "certain":
        return "subject" if words.words <= set(split(fold(record.subject or ""))) else "words", whole
    part = parts.match(wording)
    # A folder's name may be a person's, but is as often a word that has no bearing on the notes in it.
    if not (whole or part) and (files := files_of(record)):
        path = Content(kind=record.kind, assertion=record.assertion, payload={"text": files})
        return "words", "other_name" if words.match(Wording(path)) == "certain" else None
    return ("part", part) if part == "certain" or not whole else ("words", whole)
