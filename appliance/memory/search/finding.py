"""One search, from the query's text to the best records. Start reading here."""

from collections.abc import Iterator

import numpy as np

from appliance.embeddings.embedder import QueryVector
from appliance.identity.actors import Actor
from appliance.memory.records.store import Stored
from appliance.memory.search.cache import CatalogueCache
from appliance.memory.search.catalogue import Scope
from appliance.memory.search.matching import Matches, passing
from appliance.memory.search.query import parse
from appliance.memory.search.ranking import listing, rank
from appliance.memory.search.results import Asked, Found, FoundRecord
from appliance.memory.search.segments import Array
from appliance.memory.space import space_for
from appliance.protocol.encoding import DAY_MS
from appliance.storage.sql import Reader


def find(db: Reader, actor: Actor, asked: Asked, vector: QueryVector | None) -> Found:
    space = space_for(db, actor, asked.collections)
    if not space.records:
        return Found(space.keys, [], {}, more=False)
    query = parse(asked.text, asked.zone)
    if asked.as_of:
        query = query._replace(as_of=asked.as_of, wants_latest=True)
    with db.services[CatalogueCache].borrow(db, space) as catalogue:
        view = catalogue.view(db, space, Scope(asked.include_superseded, query.as_of))
        matches = Matches(db, space, view, catalogue.vocabulary, query)
        similarity = None
        if vector and not query.lists:
            catalogue.vectors.catch_up(db, space, vector.tag, view.entries[1:])
            similarity = catalogue.vectors.compare(vector, view.slot_of_posting, view.count + 1)
    passes, entries = passing(db, space, view, asked.filters, asked.exclude), view.entries
    scores, relevant = (
        listing(view, query, matches, passes) if query.lists else rank(view, query, matches, passes, similarity)
    )

    slots = np.flatnonzero(scores * relevant if asked.relevant_only else scores)
    if query.lists:
        slots = slots[np.argsort(entries["time_ms"][slots], kind="stable")]
    facts = slots if asked.include_copies else entries["fact"][slots]
    if query.periods and not asked.include_copies:  # Asked about days, the same words on another day are no copy.
        facts = facts ^ entries["time_ms"][slots] // DAY_MS
    best = list(_best(slots, scores[slots], facts, asked.limit + 1))
    records = [
        FoundRecord(
            Stored.at(db, space.span[0] + int(entries["row"][slot])),
            float(scores[slot]),
            bool(relevant[slot]),
            copies,
            int(similarity.passage[slot]) if similarity and similarity.closeness[slot] else None,
        )
        for slot, copies in best[: asked.limit]
    ]
    return Found(space.keys, records, matches.excerpt_weights, more=len(best) > asked.limit)


def _best(slots: Array, scores: Array, facts: Array, count: int) -> Iterator[tuple[int, int]]:
    """The best slot of each of the best facts, and how many other slots have that fact. Ties go to the last."""
    slots, scores, facts = slots[::-1], scores[::-1].copy(), facts[::-1].copy()
    for _ in range(min(count, len(slots))):
        if scores[at := scores.argmax()]:
            copies = facts == facts[at]
            scores[copies] = 0
            yield int(slots[at]), int(np.count_nonzero(copies)) - 1
