"""Finding the records that are from a query's dates, or nearly."""

from bisect import bisect_right
from datetime import UTC, date, datetime, time, timedelta

from appliance.memory.search.catalogue import Catalogue
from appliance.memory.search.dates import Period
from appliance.memory.search.query import Query
from appliance.protocol.encoding import DAY_MS, to_ms

MAX_YEARS = 50

# What a record's score gains, and how many days before and after the period it may be from. Things are often recorded
# some days after they happen, and with no time zone a date can be a day off.
ON_DATE = 0.7
WITH_ZONE = [(ON_DATE, 0, 0), (0.3, 0, 7)]
WITHOUT_ZONE = [(ON_DATE, 0, 0), (0.69, 0, 1), (0.5, 1, 7)]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST_MS, _LATEST_MS = (to_ms(datetime(year, 1, 1, tzinfo=UTC)) for year in (1000, 3000))


def date_bonuses(catalogue: Catalogue, query: Query) -> dict[int, float]:
    """By slot, the score bonus of each active record that has one."""

    def midnight_ms(day: date, days_later: int) -> int:
        return to_ms(datetime.combine(day + timedelta(days_later), time(), query.zone))

    needs_years = any(isinstance(period, Period) and not period.year for period in query.periods)
    years = _years(catalogue) if needs_years else []
    ranges = [
        (midnight_ms(first, -before), midnight_ms(last, after + 1), bonus)
        for period in query.periods
        for first, last in period.spans(years)
        for bonus, before, after in (WITH_ZONE if query.exact_days else WITHOUT_ZONE)
    ]
    edges = sorted({edge for start, end, _ in ranges for edge in (start, end)})
    from_edge = [0.0] * (len(edges) + 1)  # The bonus before the first edge, and then from each edge to the next.
    for start, end, bonus in ranges:
        for at in range(bisect_right(edges, start), bisect_right(edges, end)):
            from_edge[at] = max(from_edge[at], bonus)
    kind = catalogue.kind
    return {
        slot: bonus
        for slot, time_ms in enumerate(catalogue.time_ms)
        if (bonus := from_edge[bisect_right(edges, time_ms)]) and kind[slot]
    }


def _years(catalogue: Catalogue) -> list[int]:
    """The years that a date without one could mean: those of the records, give or take a week."""
    days = {time_ms // DAY_MS for time_ms in catalogue.time_ms if _EARLIEST_MS < time_ms < _LATEST_MS}
    return sorted({(_EPOCH + timedelta(day + slack)).year for day in days for slack in (-8, 2)})[-MAX_YEARS:]
