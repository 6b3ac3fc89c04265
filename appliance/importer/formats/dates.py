"""Dates as exports, spreadsheets and people write them. One that could be two days is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time

from appliance.importer.raw_notes import DateOrder

_UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?|(?P<milliseconds>\d{12,13}(\.\d+)?)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?!\d)")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_NAMED_MONTH = re.compile(r"(?:[A-Z]+DAY,? )?(\d{1,2}[ -][A-Z]{3,9},?[ -]\d{2,4}|[A-Z]{3,9}\.? \d{1,2},? \d{4})")
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")


def moment(value: object, order: DateOrder | None = None) -> datetime | None:
    """Without a zone unless the value has one. None for an empty value, and ValueError for one that is no date."""
    written = " ".join(str("" if value is None else value).upper().split())
    if not written:
        return None
    if unix := _UNIX_TIME.fullmatch(written):
        return datetime.fromtimestamp(float(written) / (1000 if unix["milliseconds"] else 1), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(written)
    if numbers := _YEAR_LAST.match(written):
        order = order or _only_order(numbers)
        if not order:
            raise ValueError(f"{value!r} could have the day or the month first; give --date-order dmy or mdy")
    try:
        day, clock = _day(written, order)
        return datetime.combine(day, _clock(clock))
    except ValueError:
        reading = f" in the order {order}" if numbers else ""
        raise ValueError(f"{value!r} is not a date{reading}; write it as 2026-03-04 or 2026-03-04T14:05") from None


def utc_moment(value: object) -> datetime | None:
    """For a product that writes its times in UTC, and does not always say so."""
    found = moment(value)
    return found and found.replace(tzinfo=found.tzinfo or UTC)


def order_of(values: Iterable[str]) -> DateOrder | None:
    """The order that a column proves, by having a day after the 12th."""
    dates = filter(None, (_YEAR_LAST.match(value.strip()) for value in values))
    orders = {_only_order(numbers) for numbers in dates if int(numbers[1]) != int(numbers[3])} - {None}
    return orders.pop() if len(orders) == 1 else None


def _only_order(numbers: re.Match[str]) -> DateOrder | None:
    first, second = int(numbers[1]), int(numbers[3])
    if first > 12 or first == second or numbers[2] == ".":  # No country writes the month first with dots.
        return "dmy"
    return "mdy" if second > 12 else None


def _day(written: str, order: DateOrder | None) -> tuple[date, str]:
    """The date at the start, and what follows it."""
    if found := _YEAR_FIRST.match(written):
        return date(*map(int, found.groups())), written[found.end() :]
    if found := _YEAR_LAST.match(written):
        pattern = ("%d %m " if order == "dmy" else "%m %d ") + ("%Y" if len(found[4]) == 4 else "%y")
        return _first_that_fits(" ".join(found.group(1, 3, 4)), [pattern]).date(), written[found.end() :]
    if found := _NAMED_MONTH.match(written):
        words = " ".join(re.findall(r"\w+", found[1]))
        return _first_that_fits(words, _NAMED_MONTH_FORMATS).date(), written[found.end() :]
    raise ValueError(written)


def _clock(written: str) -> time:
    written = re.sub(r" ?(UTC|GMT)$", "Z", written.lstrip(" ,T")).replace(" +", "+").replace(" -", "-")
    with suppress(ValueError):
        return time.fromisoformat(written or "00:00")
    return _first_that_fits(written, _CLOCK_FORMATS).time()


def _first_that_fits(written: str, patterns: Iterable[str]) -> datetime:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(written, pattern)  # noqa: DTZ007 (The zone is added when it is stored.)
    raise ValueError(written)


def day_in(name: str) -> tuple[datetime | None, str]:
    """The date in a file's name or a heading, such as 2026-03-04 or 20260304, and the rest of the name."""
    if found := re.search(r"(?<![^\W_])((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?![^\W_])", name):
        with suppress(ValueError):
            day = datetime.fromisoformat("-".join(found.group(1, 3, 4)))
            return day, f"{name[: found.start()]} {name[found.end() :]}".strip(" -_.,:")
    return None, name
