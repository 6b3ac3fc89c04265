"""Parsing English dates that depend on the day of asking, such as "yesterday". A week begins on Monday."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from typing import NamedTuple

from appliance.memory.search.dates import MAX_DATES
from appliance.words.english import NUMBERS, WEEKDAYS

_NAMED_DAYS = {
    "day before yesterday": -2,
    "day after tomorrow": 2,
    **dict.fromkeys(("yesterday", "last night"), -1),
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
    "tomorrow": 1,
}
_STEPS = {"last": -1, "previous": -1, "this": 0, "next": 1}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}

_COUNT = rf"[1-9]\d?|{'|'.join(NUMBERS)}"
_UNIT = "|".join(_UNIT_DAYS)
_FORM = re.compile(
    rf"""\b(?P<since>since\ )?(?:
        (?P<named>{"|".join(map(re.escape, _NAMED_DAYS))})(?:\ (?:morning|afternoon|evening|night))?
      | (?:the\ last|past|last(?=\ (?:{_COUNT})\ )|(?P<ahead>next)(?=\ (?:{_COUNT})\ ))
        \ (?:(?P<length>{_COUNT})\ )?(?P<length_unit>{_UNIT})s?
      | (?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago
      | (?P<step>{"|".join(_STEPS)})\ (?P<unit>weekend|week|month|year)
      | (?P<which>last|this|next|on|(?<=since\ ))\ ?(?P<weekday>{"|".join(WEEKDAYS)})
    )(?:'s)?\b(?!\ of\b)""",
    re.VERBOSE,
)


class Days(NamedTuple):
    first: date
    last: date

    def spans(self, _years: Iterable[int]) -> Iterator[tuple[date, date]]:
        yield self.first, self.last


class RelativeDates(NamedTuple):
    periods: list[Days]
    rest: str  # The text without them.
    # Whether their words are worth searching for. "Dentist tomorrow" may be about the day that is asked for, and so may
    # "bins go out on Monday", but an older record's "yesterday" never is.
    words_matter: bool


def relative_dates_in(folded: str, today: date) -> RelativeDates:
    matches = list(islice(_FORM.finditer(folded), MAX_DATES))
    periods = [_period(match, today) for match in matches]
    words_matter = any(match["which"] == "on" for match in matches) or any(days.first > today for days in periods)
    return RelativeDates(periods, _FORM.sub(" ", folded) if matches else folded, words_matter)


def days_at_start(folded: str, today: date) -> tuple[list[Days], int]:
    """The period that a text begins with, if it does, and where that ends."""
    match = _FORM.match(folded)
    return ([_period(match, today)], match.end()) if match else ([], 0)


def _period(match: re.Match[str], today: date) -> Days:
    if match["named"]:
        days = _calendar_unit(today, "day", _NAMED_DAYS[match["named"]])
    elif unit := match["length_unit"]:
        length = timedelta(_number(match["length"] or "1") * _UNIT_DAYS[unit])
        days = Days(today, today + length) if match["ahead"] else Days(today - length, today)
    elif match["ago"]:
        days = _calendar_unit(today, match["ago_unit"], -_number(match["ago"]))
    elif match["step"]:
        days = _calendar_unit(today, match["unit"], _STEPS[match["step"]])
    else:
        ahead = WEEKDAYS.index(match["weekday"]) - today.weekday()
        offsets = {"this": ahead, "next": ahead % 7 or 7, "last": ahead % 7 - 7}
        days = _calendar_unit(today, "day", offsets.get(match["which"], -(-ahead % 7)))
    return Days(days.first, today) if match["since"] else days


def _number(text: str) -> int:
    return NUMBERS.get(text) or int(text)


def _calendar_unit(today: date, unit: str, steps: int) -> Days:
    """The whole day, weekend, week, month or year that is `steps` after the present one."""
    if unit == "day":
        return Days(today + timedelta(steps), today + timedelta(steps))
    if unit == "year":
        return Days(date(today.year + steps, 1, 1), date(today.year + steps, 12, 31))
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + steps, 12)
        return Days(date(year, month + 1, 1), date(year, month + 1, monthrange(year, month + 1)[1]))
    monday = today + timedelta(7 * steps - today.weekday())
    return Days(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))
