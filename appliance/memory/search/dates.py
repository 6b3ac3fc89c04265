"""Parsing the calendar dates in a search query."""

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import NamedTuple

from appliance.words.english import MONTHS

MAX_DATES = 4

_MONTH_NUMBERS = {name: number for number, month in enumerate(MONTHS, 1) for name in (month, month[:3])} | {"sept": 9}
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>[12]\d{3})(?!\d)"
_LEADING_WORD = r"(?:in|during|of|since|from|last|this|early|mid|late|around)[ -]"

# The most specific forms come first, and text that one matches is removed before the next is tried. A month or a year
# on its own needs a leading word such as "in", and a numeric date needs a year, because "may", "2048" and "20.04" are
# usually not dates.
_FORMS = [
    re.compile(rf"(?<![a-z\d])(?<![a-z\d][-./]){form}")
    for form in (
        rf"{_YEAR}(?P<joint>[-./])(?P<month>\d\d?)(?P=joint)(?P<day>\d\d?)(?!\d)",
        rf"{_YEAR} ?[年년](?: ?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日号일])?)?",
        r"(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日号일]",
        rf"(?P<day>\d\d?)(?P<either_order>[-./])(?P<month>\d\d?)(?P=either_order){_YEAR}",
        rf"{_DAY}(?: of |[ -]){_MONTH_NAME}(?:(?:, ?|[ -]){_YEAR})?",
        rf"{_MONTH_NAME} (?:the )?{_DAY}(?:(?:, ?| ){_YEAR})?",
        rf"{_MONTH_NAME}(?:, ?| of | ){_YEAR}",
        rf"{_YEAR}[-/](?P<month>\d\d)\b",
        rf"(?P<month>\d\d?)/{_YEAR}",
        rf"{_LEADING_WORD}{_MONTH_NAME}",
        rf"(?:{_LEADING_WORD}|(?:spring|summer|autumn|fall|winter) ){_YEAR}",
    )
]
_MAY_HAVE_DATE = re.compile(rf"\d|\b{_MONTH_NAME}")


class Period(NamedTuple):
    """A day, a month or a year. What the query left out is 0."""

    year: int
    month: int
    day: int

    def spans(self, years: Iterable[int]) -> Iterator[tuple[date, date]]:
        """The period's first and last day. If it has no year, one span for each of `years`."""
        for year in [self.year] if self.year else years:
            with suppress(ValueError):  # There is no such date.
                month = self.month or 12
                first = date(year, self.month or 1, self.day or 1)
                last = date(year, month, self.day or monthrange(year, month)[1])
                yield first, last


def periods_in(folded: str) -> tuple[list[Period], str]:
    """The dates, and the rest of the text."""
    periods = []
    for form in _FORMS if _MAY_HAVE_DATE.search(folded) else ():
        for match in islice(form.finditer(folded), MAX_DATES):
            periods += _periods(match)
        folded = form.sub(" ", folded)
    return periods[:MAX_DATES], folded


def periods_at_start(folded: str) -> tuple[list[Period], int]:
    """What the date that a text begins with may mean, and where it ends. The caller has seen a leading word."""
    matches = (form.match(f"of {folded}", start) for form in _FORMS for start in (0, len("of ")))
    match = next(filter(None, matches), None)
    return (_periods(match), match.end() - len("of ")) if match else ([], 0)


def _periods(match: re.Match[str]) -> list[Period]:
    parts = match.groupdict()
    texts = (parts.get(name) or "0" for name in Period._fields)
    year, month, day = (_MONTH_NUMBERS.get(text) or int(text) for text in texts)
    return [Period(year, month, day), *[Period(year, day, month)] * ("either_order" in parts)]
