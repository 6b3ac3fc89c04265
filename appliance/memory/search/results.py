"""What a search is asked and what it finds, and building its reply within the size limit."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

import msgspec

from appliance.embeddings.passages import passages_of
from appliance.memory.records.filters import Filters
from appliance.memory.records.store import Stored
from appliance.memory.search.excerpts import excerpt, json_size
from appliance.memory.space import MuseKeys
from appliance.protocol.records import Hit, Hits, Record, files_of, text_of, time_of

REPLY_BYTES = 16_384
EXCERPT_BYTES = 1_000
MIN_EXCERPT_BYTES = 100


class Asked(NamedTuple):
    text: str
    limit: int
    zone: tzinfo | None
    filters: Filters = Filters()
    exclude: Sequence[str] = ()
    as_of: datetime | None = None
    include_superseded: bool = False
    include_copies: bool = False
    relevant_only: bool = False
    collections: Sequence[str] = ()


class FoundRecord(NamedTuple):
    stored: Stored  # Still encrypted.
    score: float
    relevant: bool
    copies: int
    passage: int | None  # The number of the one that is nearest in meaning, if it has vectors.

    def nearest_part(self, text: str) -> slice | None:
        """`text` is the record's `text_of`."""
        return None if self.passage is None else passages_of(text)[: self.passage + 1][-1]


class Found(NamedTuple):
    keys: MuseKeys
    records: list[FoundRecord]
    weights: dict[str, float]  # Of the stems that an excerpt should show.
    more: bool


def hits_of(found: Found) -> Hits:
    """Decrypt the records and make their excerpts. The whole reply, as JSON, is at most REPLY_BYTES."""
    hits, texts = Hits([], truncated=False), []
    for one in found.records:
        if not (record := one.stored.open(found.keys)).damaged:
            hits.items.append(_hit(record, one))
            texts.append((text := text_of(record), one.nearest_part(text)))
    while len(msgspec.json.encode(hits)) + MIN_EXCERPT_BYTES * len(texts) > REPLY_BYTES:  # Subjects can be long.
        del hits.items[-1], texts[-1]
        hits.truncated = True
    bytes_left = REPLY_BYTES - len(msgspec.json.encode(hits))
    # Shortest first, so that the bytes that short texts do not need go to the longer ones.
    by_length = sorted(zip(hits.items, texts, strict=True), key=lambda pair: json_size(pair[1][0]))
    for done, (hit, (text, nearest)) in enumerate(by_length):
        share = min(bytes_left // (len(texts) - done), EXCERPT_BYTES)
        hit.excerpt = excerpt(text, found.weights, share, nearest)
        bytes_left -= json_size(hit.excerpt)
        hits.truncated |= share < EXCERPT_BYTES and hit.excerpt != text
    hits.truncated |= found.more
    return hits


def _hit(record: Record, found: FoundRecord) -> Hit:
    """A hit with no excerpt yet."""
    return Hit(
        record.id,
        record.revision,
        record.kind,
        record.assertion,
        record.untrusted,
        excerpt="",
        score=float(f"{found.score:.5g}"),
        relevant=found.relevant,
        copies=found.copies,
        at=time_of(record),
        subject=record.subject,
        status=record.status,
        superseded_at=record.superseded_at,
        collection=record.collection,
        file=next(iter(files_of(record)), msgspec.UNSET),
    )
