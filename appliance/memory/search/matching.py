"""Which of a muse's records hold a query's words, fall on its dates, and pass its filters."""

import math
from collections.abc import Callable, Iterable
from datetime import date
from heapq import nsmallest
from itertools import compress

from appliance.memory import index
from appliance.memory.filters import Filters
from appliance.memory.search.catalogue import KINDS, Catalogue
from appliance.memory.search.dates import EPOCH, Period
from appliance.memory.search.query import Query
from appliance.memory.search.terms import name_token
from appliance.memory.space import Space
from appliance.protocol.encoding import to_ms
from appliance.storage.sql import Reader

MAX_TERMS = 30  # A longer query counts by its rarest. A set of this many fits one digit of a Python int.
MAX_YEARS = 50
DAY_MS = 86_400_000

# Things are often recorded some days after they happen, and a time zone can put them a day early.
DAYS_BEFORE, DAYS_AFTER = 1, 7
NEAR_DATE, ON_DATE = 0.5, 0.7

Sieve = Callable[[Iterable[int]], list[int]]


class Weights(dict[int, float]):
    """The summed IDF of any set of the query's terms. A set is a bit mask."""

    def __init__(self, by_term: dict[str, float]) -> None:
        self.by_term = by_term

    def __missing__(self, mask: int) -> float:
        self[mask] = sum(weight for bit, weight in enumerate(self.by_term.values()) if mask >> bit & 1)
        return self[mask]


class Matches:
    def __init__(self, db: Reader, space: Space, catalogue: Catalogue, query: Query) -> None:
        found = zip(query.terms, catalogue.holders(db, space, query.terms), strict=True)
        rarest = nsmallest(MAX_TERMS, (pair for pair in found if pair[1]), key=lambda pair: len(pair[1]))
        self.weights = Weights({term: _idf(len(slots), catalogue.active) for term, slots in rarest})
        self.held = held = [0] * len(catalogue.row)  # By slot, the terms that the record holds,
        self.own = own = [0.0] * len(held)  # and their weight.
        self._threads: list[set[int]] = []  # By term, the threads that hold it.
        for number, (term, slots) in enumerate(rarest):
            bit, weight = 1 << number, self.weights.by_term[term]
            for slot in slots:
                held[slot] |= bit
                own[slot] += weight
            self._threads.append(set(map(catalogue.thread.__getitem__, slots)))
        self.holders = list(compress(range(len(held)), held))
        self.dated = _dated(catalogue, query.periods) if query.periods else {}
        self.subjects = _named(space, catalogue, query) if catalogue.subjects else []

    def in_threads(self, threads: set[int]) -> dict[int, int]:
        """The terms that each of these threads holds."""
        held = dict.fromkeys(threads, 0)
        for number, holding in enumerate(self._threads):
            for thread in threads & holding:
                held[thread] |= 1 << number
        return held


def _idf(holders: int, records: int) -> float:
    return math.log(1 + (records - holders + 0.5) / (holders + 0.5))


def _named(space: Space, catalogue: Catalogue, query: Query) -> list[int]:
    tokens = (int.from_bytes(name_token(space.keys, name)) for name in query.names)
    return [token for token in tokens if token in catalogue.subjects]


def _dated(catalogue: Catalogue, periods: list[Period]) -> dict[int, float]:
    """By slot, what its date adds to its score."""
    days = [time_ms // DAY_MS for time_ms in catalogue.time_ms]
    years: list[int] = []
    if not all(period.year for period in periods):
        known = {day for day, kind in zip(days, catalogue.kind, strict=True) if kind}
        years = sorted({date.fromordinal(max(day + EPOCH - back, 1)).year for day in known for back in (0, DAYS_AFTER)})
    spans = [span for period in periods for span in period.spans(years[-MAX_YEARS:])]
    bonus = {day: NEAR_DATE for first, last in spans for day in range(first - DAYS_BEFORE, last + DAYS_AFTER + 1)}
    bonus |= {day: ON_DATE for first, last in spans for day in range(first, last + 2)}
    return {slot: bonus[day] for slot, day in enumerate(days) if day in bonus and catalogue.kind[slot]}


def sieve(db: Reader, space: Space, catalogue: Catalogue, filters: Filters) -> Sieve | None:
    """Keeps the slots that pass the filters, with no scan of the records. None if there is nothing to filter by."""
    if filters == Filters():
        return None
    kinds = {KINDS[kind] for kind in filters.kinds or KINDS}
    since = to_ms(filters.since) if filters.since else -(2**63)
    until = to_ms(filters.until) if filters.until else 2**63
    labelled: set[int] | None = None
    for field, label in [("subject", filters.subject), *(("tag", tag) for tag in filters.tags)]:
        if label:
            sql = "SELECT json_group_array(row - ?2) FROM memory_label WHERE token = ?1 AND row BETWEEN ?2 AND ?3"
            rows = index.decode_serials(db.value(sql, space.keys.label(field, label), *space.span))
            labelled = set(rows) if labelled is None else labelled.intersection(rows)
    row, kind, time_ms = catalogue.row, catalogue.kind, catalogue.time_ms

    def keep(slots: Iterable[int]) -> list[int]:
        if labelled is not None:
            slots = [slot for slot in slots if row[slot] in labelled]
        return [slot for slot in slots if kind[slot] in kinds and since <= time_ms[slot] <= until]

    return keep
