"""Finding which of a muse's records contain a query's terms, fall on its dates, and pass its filters."""

import math
from collections.abc import Callable, Iterable
from datetime import date
from heapq import nsmallest
from itertools import compress

from appliance.memory import index
from appliance.memory.filters import Filters
from appliance.memory.search.catalogue import KINDS, STATUSES, Catalogue
from appliance.memory.search.dates import EPOCH, Period
from appliance.memory.search.query import Query
from appliance.memory.search.terms import name_token
from appliance.memory.space import Space
from appliance.protocol.encoding import to_ms
from appliance.storage.sql import Reader

MAX_TERMS = 30  # Only a query's rarest terms count. A mask of this many bits fits one digit of a Python int.
MAX_YEARS = 50
DAY_MS = 86_400_000

# Things are often recorded some days after they happen, and a time zone can put them a day early.
DAYS_BEFORE, DAYS_AFTER = 1, 7
NEAR_DATE, ON_DATE = 0.5, 0.7  # Added to a record's score.

SlotFilter = Callable[[Iterable[int]], list[int]]


class Weights(dict[int, float]):
    """Maps a bit mask of the query's terms to their summed IDF, computed on first use."""

    def __init__(self, by_term: dict[str, float]) -> None:
        self.by_term = by_term

    def __missing__(self, mask: int) -> float:
        self[mask] = sum(weight for bit, weight in enumerate(self.by_term.values()) if mask >> bit & 1)
        return self[mask]


class Matches:
    """What one query matches in one catalogue. `slots` lists the records that contain at least one term."""

    def __init__(self, db: Reader, space: Space, catalogue: Catalogue, query: Query) -> None:
        found = zip(query.terms, catalogue.slots_containing(db, space, query.terms), strict=True)
        rarest = nsmallest(MAX_TERMS, (pair for pair in found if pair[1]), key=lambda pair: len(pair[1]))
        self.weights = Weights({term: _idf(len(slots), catalogue.active) for term, slots in rarest})
        self.term_masks = term_masks = [0] * len(catalogue.row)  # By slot, a bit mask of the record's terms.
        self.own_weights = own_weights = [0.0] * len(term_masks)  # By slot, the total weight of those terms.
        self._threads: list[set[int]] = []  # By term, the threads that contain it.
        for number, (term, slots) in enumerate(rarest):
            bit, weight = 1 << number, self.weights.by_term[term]
            for slot in slots:
                term_masks[slot] |= bit
                own_weights[slot] += weight
            self._threads.append(set(map(catalogue.thread.__getitem__, slots)))
        self.slots = list(compress(range(len(term_masks)), term_masks))
        self.date_bonuses = _date_bonuses(catalogue, query.periods) if query.periods else {}
        self.subjects = _subjects_in_query(space, catalogue, query) if catalogue.subjects else []

    def thread_term_masks(self, threads: set[int]) -> dict[int, int]:
        """For each of these threads, a bit mask of the query's terms that occur anywhere in it."""
        term_masks = dict.fromkeys(threads, 0)
        for number, containing in enumerate(self._threads):
            for thread in threads & containing:
                term_masks[thread] |= 1 << number
        return term_masks


def _idf(matching: int, records: int) -> float:
    return math.log(1 + (records - matching + 0.5) / (matching + 0.5))


def _subjects_in_query(space: Space, catalogue: Catalogue, query: Query) -> list[int]:
    """The tokens of the known subjects that the query names, in the order that it names them."""
    tokens = (int.from_bytes(name_token(space.keys, name)) for name in query.names)
    return [token for token in tokens if token in catalogue.subjects]


def _date_bonuses(catalogue: Catalogue, periods: list[Period]) -> dict[int, float]:
    """By slot, the score bonus of each record that is on or near one of the query's dates."""
    days = [time_ms // DAY_MS for time_ms in catalogue.time_ms]
    years: list[int] = []
    if not all(period.year for period in periods):
        known = {day for day, kind in zip(days, catalogue.kind, strict=True) if kind}
        years = sorted({date.fromordinal(max(day + EPOCH - back, 1)).year for day in known for back in (0, DAYS_AFTER)})
    spans = [span for period in periods for span in period.spans(years[-MAX_YEARS:])]
    bonus = {day: NEAR_DATE for first, last in spans for day in range(first - DAYS_BEFORE, last + DAYS_AFTER + 1)}
    bonus |= {day: ON_DATE for first, last in spans for day in range(first, last + 2)}
    return {slot: bonus[day] for slot, day in enumerate(days) if day in bonus and catalogue.kind[slot]}


def slot_filter(db: Reader, space: Space, catalogue: Catalogue, filters: Filters) -> SlotFilter | None:
    """A function that keeps the slots that pass `filters` without scanning the records, or None for no filters."""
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
        if filters.status:
            slots = [slot for slot in slots if catalogue.status[slot] == STATUSES[filters.status]]
        return [slot for slot in slots if kind[slot] in kinds and since <= time_ms[slot] <= until]

    return keep
