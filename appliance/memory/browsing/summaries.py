"""Listing records by date, each in a few hundred bytes, and listing those that one record is linked to."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.api.paging import Page
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ, READ_BY_POST
from appliance.memory.browsing.selection import RELATED_ROWS, LinkedTo, Relation, Selection
from appliance.memory.collections import cursors
from appliance.memory.collections.wall import row_among
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.search.excerpts import excerpt
from appliance.memory.space import Space, space_for
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.records import GENERAL, Kind, Record, State, Status, text_of, time_of
from appliance.storage.sql import Reader, Value

EXCERPT_BYTES = 400
LINKS_LISTED = 8


class DatedPage(Selection, kw_only=True):
    cursor: Annotated[str, cursors.or_sealed("(-?[0-9]{1,16}:[0-9]{1,10})?")] = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    oldest_first: bool = False

    def rows(self, db: Reader, space: Space, sql: str, params: list[Value]) -> tuple[list[Any], str | None]:
        """This page of what `sql` selects, whose first columns are time_ms and row, and the next page's cursor."""
        first, _ = space.span
        beyond, order = (">", "ASC") if self.oldest_first else ("<", "DESC")
        sql = f"SELECT * FROM ({sql})"
        if cursor := cursors.opened(space, "by date", self).cursor:  # Its serial is per muse, so it tells of no other.
            time_ms, serial = map(int, cursor.split(":"))
            sql += f" WHERE (time_ms, row) {beyond} (?, ?)"
            params = [*params, time_ms, first + serial]
        # No index orders by date, since every write would pay for it. Scanning one muse's rows is quick enough.
        found = db.rows(f"{sql} ORDER BY time_ms {order}, row {order} LIMIT ?", *params, self.limit + 1)
        if len(found) <= self.limit:
            return found, None
        time_ms, row, *_ = found[self.limit - 1]
        return found[: self.limit], cursors.sealed(space, "by date", f"{time_ms}:{row - first}")


class Browse(DatedPage, kw_only=True):
    excerpt_bytes: Annotated[int, Meta(ge=100, le=2_000)] = EXCERPT_BYTES


class RecordSummary(Struct):
    id: str
    revision: int
    kind: Kind
    state: State
    status: Status | None
    pinned: bool
    untrusted: bool
    superseded_at: Timestamp | None
    at: Annotated[Timestamp, Meta(description="The record's occurred_at, or else its created_at.")]
    subject: str | None
    excerpt: str
    source_count: Annotated[int, Meta(description="How many records it cites.")]
    derived_count: Annotated[int, Meta(description="How many records cite it, in any revision.")]
    damaged: Annotated[bool, Meta(description="It cannot be decrypted. The excerpt says what to do.")] = False
    collection: str = GENERAL


class LinkedRecords(Struct):
    total: int
    items: Annotated[list[RecordSummary], Meta(description=f"The latest {LINKS_LISTED}. Browsing gives them all.")]


class RecordLinks(Struct):
    sources: LinkedRecords
    derived: LinkedRecords
    supersedes: LinkedRecords
    superseded_by: LinkedRecords


@signed_route(
    "POST", "/v1/me/memory/browse", READ_BY_POST, errors=[NOT_FOUND, store.FORGOTTEN, store.TRASHED], uses_reserve=True
)
async def browse_memory(data: Browse, signed: Signed, limiter: Limiter) -> Page[RecordSummary]:
    """Summaries of your records, the latest by date first. It is a POST so that labels stay out of URLs and logs."""
    page = await limiter.read(signed.actor.id, QUERY, page_of, signed.actor, data)
    await signed.read(_drop_forgotten, page)
    return page


@signed_route("GET", "/v1/me/memory/records/{id}/links", READ, errors=[store.FORGOTTEN, store.TRASHED])
async def read_record_links(id: str, signed: Signed, limiter: Limiter) -> RecordLinks:
    """The records that this one cites or supersedes, and those that cite or supersede it."""
    links = await limiter.read(signed.actor.id, QUERY, links_of, signed.actor, id)
    await signed.read(_drop_forgotten, links.sources, links.derived, links.supersedes, links.superseded_by)
    return links


def page_of(db: Reader, actor: Actor, query: Browse) -> Page[RecordSummary]:
    space = space_for(db, actor, query.collections)
    where, params = query.where(db, space)
    found, next_cursor = query.rows(db, space, f"SELECT time_ms, row FROM memory_record WHERE {where}", params)
    return Page([summary_of(db, space, row, query.excerpt_bytes) for _, row in found], next_cursor)


def links_of(db: Reader, actor: Actor, record_id: str) -> RecordLinks:
    space = space_for(db, actor)
    row = store.require(db, space, record_id).row

    def linked(relation: Relation) -> LinkedRecords:
        page = page_of(db, actor, Browse(linked_to=LinkedTo(record_id, relation), limit=LINKS_LISTED))
        return LinkedRecords(_count(db, space, relation, row), page.items)

    return RecordLinks(linked("sources"), linked("derived"), linked("supersedes"), linked("superseded_by"))


def _count(db: Reader, space: Space, relation: Relation, row: int) -> int:
    sql = f"WITH related (row) AS ({RELATED_ROWS[relation]}) SELECT count(*) FROM related WHERE {store.IN_VIEW}"
    return int(db.value(f"{sql} AND {row_among('related', space.wall.readable)}", row))


def opening_of(record: Record, size: int = EXCERPT_BYTES) -> str:
    """It is cut first, since choosing an excerpt reads all the text that it is given."""
    return record.damaged or excerpt(text_of(record)[: size + 1], {}, size)


def summary_of(db: Reader, space: Space, row: int, excerpt_bytes: int = EXCERPT_BYTES) -> RecordSummary:
    record = Stored.at(db, row).open(space.keys)
    return RecordSummary(
        id=record.id,
        revision=record.revision,
        kind=record.kind,
        state=record.state,
        status=record.status,
        pinned=record.pinned,
        untrusted=record.untrusted,
        superseded_at=record.superseded_at,
        at=time_of(record),
        subject=record.subject,
        excerpt=opening_of(record, excerpt_bytes),
        source_count=_count(db, space, "sources", row),
        derived_count=_count(db, space, "derived", row),
        damaged=bool(record.damaged),
        collection=record.collection,
    )


def _drop_forgotten(db: Reader, actor: Actor, *lists: Page[RecordSummary] | LinkedRecords) -> None:
    """Leave out any record that was forgotten or trashed while the lists were read in a thread."""
    space = space_for(db, actor)
    for listed in lists:
        listed.items = store.surviving(db, space, listed.items)
