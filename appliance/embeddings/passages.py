"""Cutting a text into passages, each short enough for a model to take in whole."""

import math

# As UTF-8, which follows a model's count of tokens more closely than characters do. A short text is about one thing and
# stays whole. A long one is cut finer, since a sentence is lost in the vector of a long passage about something else.
WHOLE_BYTES, PASSAGE_BYTES = 1_000, 500
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # The best place to cut comes first.


def passages_of(text: str) -> list[slice]:
    """Consecutive parts of about equal length, which cover the text. Stored vectors depend on where these cuts fall."""
    size = len(text.encode())
    longest = len(text) if size <= WHOLE_BYTES else PASSAGE_BYTES * len(text) // size
    parts, start = [], 0
    while (left := len(text) - start) > longest:
        even = left // math.ceil(left / longest)
        first, last = start + even * 3 // 4, start + min(even * 5 // 4, longest)
        cuts = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, first, last)) >= 0)
        parts.append(slice(start, start := next(cuts, start + even)))
    return [*parts, slice(start, len(text))]
