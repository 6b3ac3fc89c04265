"""Running a search, and building its reply within the size limit."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from appliance.embeddings.embedder import QueryVector
from appliance.memory import store
from appliance.memory.filters import Filters
from appliance.memory.search.cache import CatalogueCache
from appliance.memory.search.catalogue import Catalogue
from appliance.memory.search.excerpts import excerpt, json_size
from appliance.memory.search.listing import listed
from appliance.memory.search.matching import Matches, slot_filter
from appliance.memory.search.query import parse
from appliance.memory.search.ranking import rank
from appliance.memory.space import MuseKeys, space_of
from appliance.memory.store import Stored
from appliance.protocol.records import Hit, Hits, Record, text_of, time_of
from appliance.storage.sql import Reader, json_list

if TYPE_CHECKING:
    from appliance.memory.search.similarity import VectorTable

REPLY_BYTES = 16_384
EXCERPT_BYTES = 1_000
MIN_EXCERPT_BYTES = 100


class Found(NamedTuple):
    """The best records with their scores, still encrypted."""

    keys: MuseKeys
    records: list[tuple[Stored, float]]
    weights: dict[str, float]
    more: bool


def find(
    db: Reader,
    muse_id: str,
    text: str,
    filters: Filters,
    limit: int,
    zone: tzinfo | None = None,
    vector: QueryVector | None = None,
    include_superseded: bool = False,
    exclude: Sequence[str] = (),
) -> Found:
    space = space_of(db, muse_id)
    if not space.records:
        return Found(space.keys, [], {}, more=False)
    query = parse(text, zone)
    with db.services[CatalogueCache].borrow(db, space) as catalogue:
        hidden = catalogue.slots_of(exclude).union(() if include_superseded else catalogue.superseded)
        matches, keep = Matches(db, space, catalogue, query, hidden), slot_filter(db, space, catalogue, filters, hidden)
        if query.lists:
            ranked = listed(catalogue, query, matches, keep, limit + 1)
        else:
            similarity = None
            if vector:
                similarity = _vectors(catalogue, vector).compare(db, space, catalogue, vector, hidden, matches.subjects)
            ranked = rank(catalogue, query, matches, keep, similarity)
        scores = {space.span[0] + catalogue.row[slot]: score for score, slot in ranked[:limit]}
    sql = f"SELECT {store.COLUMNS} FROM memory_record WHERE row IN (SELECT value FROM json_each(?))"
    stored = {row[0]: Stored(*row) for row in db.rows(sql, json_list(scores))}
    records = [(stored[row], score) for row, score in scores.items()]
    return Found(space.keys, records, matches.excerpt_weights, more=len(ranked) > limit)


def _vectors(catalogue: Catalogue, query: QueryVector) -> "VectorTable":
    from appliance.memory.search.similarity import VectorTable

    catalogue.vectors = catalogue.vectors or VectorTable(query)  # A server has one model for as long as it runs.
    return catalogue.vectors


def hits_of(found: Found) -> Hits:
    """Decrypt the records and make their excerpts. The whole reply, as JSON, is at most REPLY_BYTES."""
    hits, texts = Hits([], truncated=False), []
    for stored, score in found.records:
        if not (record := stored.open(found.keys)).damaged:
            hits.items.append(_hit(record, score))
            texts.append(text_of(record))
    while len(msgspec.json.encode(hits)) + MIN_EXCERPT_BYTES * len(texts) > REPLY_BYTES:  # Subjects can be long.
        del hits.items[-1], texts[-1]
        hits.truncated = True
    bytes_left = REPLY_BYTES - len(msgspec.json.encode(hits))
    # Shortest first, so that the bytes that short texts do not need go to the longer ones.
    by_length = sorted(zip(hits.items, texts, strict=True), key=lambda pair: json_size(pair[1]))
    for done, (hit, text) in enumerate(by_length):
        share = min(bytes_left // (len(texts) - done), EXCERPT_BYTES)
        hit.excerpt = excerpt(text, found.weights, share)
        bytes_left -= json_size(hit.excerpt)
        hits.truncated |= share < EXCERPT_BYTES and hit.excerpt != text
    hits.truncated |= found.more
    return hits


def _hit(record: Record, score: float) -> Hit:
    """A hit with no excerpt yet."""
    return Hit(
        record.id,
        record.revision,
        record.kind,
        record.assertion,
        record.untrusted,
        excerpt="",
        score=float(f"{score:.5g}"),
        at=time_of(record),
        subject=record.subject,
        status=record.status,
        superseded_at=record.superseded_at,
    )
