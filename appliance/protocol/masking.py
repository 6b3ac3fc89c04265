"""Finding credentials in text, and hiding them. credentials.py has the rules."""

import re
from collections.abc import Iterator
from functools import cache

from appliance.protocol import credentials

MASK = "[masked]"
LOOK_AHEAD = 5_000  # No rule needs more characters than this to know a credential by its start.


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [
        (rule.finds, re.compile(rule.pattern, re.ASCII | (re.IGNORECASE if rule.ignores_case else 0)))
        for rule in credentials.RULES
    ]


def _found(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    for finds, pattern in _patterns() if re.search(credentials.HINT, text, re.ASCII) else ():
        for match in pattern.finditer(text):
            if not re.search(credentials.PLACEHOLDER, match[0], re.IGNORECASE):
                yield finds, match.span(match.lastindex or 0)


def credential_in(text: str) -> str | None:
    """What kind it is, as in "an API key"."""
    return next((finds for finds, _ in _found(text)), None)


def masked(text: str) -> str:
    pieces, position = [], 0
    for start, end in sorted(span for _, span in _found(text)):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def masked_start(text: str, length: int) -> str:
    """For a text of which at most `length` characters will be shown. It spares a search of all the rest."""
    if len(text) <= length + LOOK_AHEAD:
        return masked(text)
    start = masked(text[: length + LOOK_AHEAD])
    return start if len(start) > length + LOOK_AHEAD // 2 else masked(text)
