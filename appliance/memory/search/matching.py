"""Finding which records in a view contain a query's terms, and which pass its filters."""

import math
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple

import numpy as np

from appliance.memory.records.filters import Filters
from appliance.memory.search import index
from appliance.memory.search.catalogue import View
from appliance.memory.search.query import Query
from appliance.memory.search.segments import KINDS, STATUSES, Array, number_of
from appliance.memory.search.terms import name_token
from appliance.memory.search.vocabulary import Vocabulary
from appliance.memory.space import Space
from appliance.protocol.encoding import to_ms
from appliance.storage.sql import Reader
from appliance.words.english import STOP_WORDS
from appliance.words.spellings import spellings
from appliance.words.tokens import stems

MAX_TERMS = 30  # Only a query's rarest terms count.
MAX_NEAR_WORDS, MAX_NEAR_TERMS = 12, 24  # How many of a query's words get near terms, and how many each.
MAX_NEAR_POSTINGS = 5_000  # A word that is in this many records, with its near terms, gets no more.
MIN_RECORDS = 100  # A smaller memory counts as this large, or a word in its only record would seem common.
MAX_RESPELLED = 64  # How many of a query's words are looked for in their other spellings too.


class Term(NamedTuple):
    """A stem of the query, or the words that are near one."""

    stem: str
    slots: Array  # Of the records that contain it.
    weight: float  # The rarer it is in the view, the more.


class Matches:
    """What one query matches in one view."""

    def __init__(self, db: Reader, space: Space, view: View, vocabulary: Vocabulary, query: Query) -> None:
        self._db, self._space, self._view = db, space, view
        found = dict(zip(query.terms, self._containing(query.terms), strict=True))
        self._shown = {stem: stem for stem in found}  # For each stem that an excerpt should show, the query's own.
        for stem in islice((stem for stem in found if not stem.isascii()), MAX_RESPELLED):
            if others := spellings(stem)[1:]:
                found[stem] = np.unique(np.concatenate([found[stem], *self._containing(others)]))
                self._shown |= dict.fromkeys(others, stem)
        self.weights = {stem: idf(len(slots), view.count) for stem, slots in found.items()}
        present = (Term(stem, slots, self.weights[stem]) for stem, slots in found.items() if len(slots))
        self.terms = nsmallest(MAX_TERMS, present, key=lambda term: len(term.slots))
        self.absent = {stem for stem, slots in found.items() if not len(slots)}
        self.near = [
            self._near(vocabulary, query, stem, found[stem])
            for stem, word in islice(query.terms.items(), MAX_NEAR_WORDS)
            if word not in STOP_WORDS and not query.lists
        ]
        held, self.has_near = np.zeros(view.count + 1, np.uint8), np.zeros(view.count + 1, bool)  # By slot.
        for term in self.terms:
            held[term.slots] += 1
        for term in self.near:
            self.has_near[term.slots] = True
        self.has_all = held == max(len(found), 1)
        tokens = (number_of(name_token(space.keys, name)) for name in query.names if view.subjects)
        self.subjects = [token for token in tokens if token in view.subjects]  # In the order that it names them.

    @property
    def excerpt_weights(self) -> dict[str, float]:
        return {shown: self.weights[stem] for shown, stem in self._shown.items()}

    def _containing(self, terms: Iterable[str]) -> Iterator[Array]:
        return self._view.slots_containing(self._db, self._space, terms)

    def _near(self, vocabulary: Vocabulary, query: Query, stem: str, exact: Array) -> Term:
        """The records that lack a word but have one near it, or all its parts."""
        word, reached = query.terms[stem], self._view.mask(exact)
        near = stems(vocabulary.near(word, may_be_typo=not len(exact)))
        terms = [term for term in dict.fromkeys(near) if term not in query.terms][:MAX_NEAR_TERMS]
        if parts := stems(query.parts.get(word, [])):
            reached |= np.logical_and.reduce([self._view.mask(slots) for slots in self._containing(parts)])
        found = self._containing(terms)
        for _ in terms:
            if np.count_nonzero(reached) < MAX_NEAR_POSTINGS:
                reached[next(found)] = True
        self._shown = dict.fromkeys(terms + parts, stem) | self._shown
        weight = idf(int(np.count_nonzero(reached)), self._view.count)
        reached[exact] = False
        return Term(stem, np.flatnonzero(reached), weight)


def idf(matching: int, records: int) -> float:
    return math.log(1 + (max(records, MIN_RECORDS) - matching + 0.5) / (matching + 0.5))


def passing(db: Reader, space: Space, view: View, filters: Filters, exclude: Iterable[str]) -> Array:
    """By slot, whether a record may be a hit."""
    entries = view.entries
    passes = np.isin(entries["kind"], [KINDS[kind] for kind in filters.kinds or KINDS])
    if filters.status:
        passes &= entries["status"] == STATUSES[filters.status]
    if filters.since:
        passes &= entries["time_ms"] >= to_ms(filters.since)
    if filters.until:
        passes &= entries["time_ms"] <= to_ms(filters.until)
    for token in filters.label_tokens(space):
        sql = "SELECT json_group_array(row - ?2) FROM memory_label WHERE token = ?1 AND row BETWEEN ?2 AND ?3"
        passes &= np.isin(entries["row"], index.decode_serials(db.value(sql, token, *space.span)))
    if markers := [number_of(space.keys.id_marker(record_id)) for record_id in exclude]:
        passes &= ~np.isin(entries["marker"], markers)
    return passes
