"""Choosing the excerpt of a record's text that a search hit shows."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

import msgspec

from appliance.words.tokens import words_of

ELLIPSIS = "…"
MIN_WORDS_SHARE = 0.5  # A place with less of the query than this gives way to the passage that is nearest in meaning.
NEARBY_PIECES = 2  # A piece's score includes the matches within this many pieces of it.

# Text is cut into pieces of up to 60 characters, at a space if possible, or else between words. As JSON, a piece is at
# most 360 bytes.
_PIECE = re.compile(r".{1,60}\Z|.{0,59}\s|.{20,59}[^\w\-.']|.{1,60}", re.DOTALL)


def json_size(text: str) -> int:
    return len(msgspec.json.encode(text)) - 2


def excerpt(text: str, weights: dict[str, float], max_bytes: int, nearest: slice | None = None) -> str:
    """All of `text` if it fits in `max_bytes` as JSON, and otherwise the part around its best match.

    `nearest` is the passage that is most like the query in meaning.
    """
    if json_size(text) <= max_bytes:
        return text
    pieces = _PIECE.findall(text)
    start, weight = _best_piece(pieces, weights)
    passage = range(len(pieces))
    if nearest and weight < MIN_WORDS_SHARE * sum(weights.values()):
        ends = list(accumulate(map(len, pieces)))
        passage = range(bisect_right(ends, nearest.start), bisect_left(ends, nearest.stop) + 1)
        start = passage.start + _best_piece(pieces[passage.start : passage.stop], weights)[0]
    end = start + 1
    max_bytes -= 2 * json_size(ELLIPSIS)
    while json_size(pieces[start]) > max_bytes and pieces[start]:
        pieces[start] = pieces[start][:-1]
    max_bytes -= json_size(pieces[start])
    for bounds in (passage, range(len(pieces))):
        growing = True
        while growing:
            growing = False
            if end < bounds.stop and (size := json_size(pieces[end])) <= max_bytes:
                end, max_bytes, growing = end + 1, max_bytes - size, True
            if start > bounds.start and (size := json_size(pieces[start - 1])) <= max_bytes:
                start, max_bytes, growing = start - 1, max_bytes - size, True
    return ELLIPSIS * (start > 0) + "".join(pieces[start:end]).strip() + ELLIPSIS * (end < len(pieces))


def _best_piece(pieces: list[str], weights: dict[str, float]) -> tuple[int, float]:
    """Its number, and the weight of the terms that are in it or near it."""
    # A piece that does not end at a space is matched with the start of the next, in case the cut split a word.
    texts = [
        piece if piece[-1].isspace() else piece + after[:8]
        for piece, after in zip(pieces, [*pieces[1:], ""], strict=True)
    ]
    terms = {text: weights.keys() & words_of(text) for text in set(texts)}
    found = [terms[text] for text in texts]

    def score(at: int) -> tuple[float, float]:
        nearby = set[str]().union(*found[max(at - NEARBY_PIECES, 0) : at + NEARBY_PIECES + 1])
        return sum(weights[term] for term in sorted(nearby)), sum(weights[term] for term in sorted(found[at]))

    best = max((at for at, here in enumerate(found) if here), key=score, default=0)
    return best, score(best)[0]
