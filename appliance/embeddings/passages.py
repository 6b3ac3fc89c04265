"""Cutting a text into passages, each short enough for a model to take in whole."""

import math

PASSAGE_BYTES = 1_000  # As UTF-8, which follows a model's count of tokens more closely than characters do.
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # The best place to cut comes first.


def passages_of(text: str) -> list[slice]:
    """Consecutive parts of about equal length, which cover the text. Stored vectors depend on where these cuts fall."""
    longest = PASSAGE_BYTES * len(text) // max(len(text.encode()), 1)
    parts, start = [], 0
    while (left := len(text) - start) > longest:
        even = left // math.ceil(left / longest)
        first, last = start + even * 3 // 4, start + min(even * 5 // 4, longest)
        cuts = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, first, last)) >= 0)
        parts.append(slice(start, start := next(cuts, start + even)))
    return [*parts, slice(start, len(text))]
