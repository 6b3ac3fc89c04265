"""Finding the records that are from a query's dates, or nearly."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from appliance.memory.search.dates import Period
from appliance.memory.search.query import Query
from appliance.memory.search.segments import UNDATED, Array
from appliance.protocol.encoding import DAY_MS, to_ms

MAX_YEARS = 50

# How well a record fits, and how many days before and after the period it may be from. Things are often recorded some
# days after they happen, and with no time zone a date can be a day off.
WITH_ZONE = [(1, 0, 0), (0.4, 0, 7)]
WITHOUT_ZONE = [(1, 0, 0), (0.99, 0, 1), (0.7, 1, 7)]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_MS, _LATEST_MS = (to_ms(datetime(year, 1, 1, tzinfo=UTC)) for year in (1000, 3000))


def date_fit(entries: Array, query: Query) -> Array:
    """By slot, from 0 to 1."""

    def midnight_ms(day: date, days_later: int) -> int:
        return to_ms(datetime.combine(day + timedelta(days_later), time(), query.zone))

    if not query.periods:
        return np.zeros(len(entries))
    needs_years = any(isinstance(period, Period) and not period.year for period in query.periods)
    years = _years(entries["time_ms"][1:]) if needs_years else []
    ranges = [
        (midnight_ms(first, -before), midnight_ms(last, after + 1), fit)
        for period in query.periods
        for first, last in period.spans(years)
        for fit, before, after in (WITH_ZONE if query.exact_days else WITHOUT_ZONE)
    ]
    edges = np.unique([edge for start, end, _ in ranges for edge in (start, end)])
    from_edge = np.zeros(len(edges) + 1)  # The fit before the first edge, and then from each edge to the next.
    for start, end, fit in sorted(ranges, key=lambda one: one[2]):
        from_edge[slice(*edges.searchsorted([start, end], "right"))] = fit
    return np.where(entries["traits"] & UNDATED, 0, from_edge[edges.searchsorted(entries["time_ms"], "right")])


def _years(times_ms: Array) -> list[int]:
    """The years that a date without one could mean: those of the records, give or take a week."""
    days = np.unique(times_ms[(times_ms > _EARLIEST_MS) & (times_ms < _LATEST_MS)] // DAY_MS).tolist()
    return sorted({(_EPOCH + timedelta(day + slack)).year for day in days for slack in (-8, 2)})[-MAX_YEARS:]
