"""The part of a record that a hit shows."""

import re

import msgspec

from appliance.memory.search.words import words_of

ELLIPSIS = "…"
REACH = 2  # Matches this many pieces apart count as being together.

# Ends at a space if it can, or else between words. As JSON, the longest is 360 bytes.
_PIECE = re.compile(r".{1,60}\Z|.{0,59}\s|.{20,59}[^\w\-.']|.{1,60}", re.DOTALL)


def json_size(text: str) -> int:
    return len(msgspec.json.encode(text)) - 2


def excerpt(text: str, weights: dict[str, float], room: int) -> str:
    """All of `text` if that fits in `room` bytes of JSON, and otherwise what surrounds its best match."""
    if json_size(text) <= room:
        return text
    pieces = _PIECE.findall(text)
    start = _best_piece(pieces, weights)
    end = start + 1
    room -= 2 * json_size(ELLIPSIS)
    while json_size(pieces[start]) > room and pieces[start]:
        pieces[start] = pieces[start][:-1]
    room -= json_size(pieces[start])
    growing = True
    while growing:
        growing = False
        if end < len(pieces) and (size := json_size(pieces[end])) <= room:
            end, room, growing = end + 1, room - size, True
        if start and (size := json_size(pieces[start - 1])) <= room:
            start, room, growing = start - 1, room - size, True
    return ELLIPSIS * (start > 0) + "".join(pieces[start:end]).strip() + ELLIPSIS * (end < len(pieces))


def _best_piece(pieces: list[str], weights: dict[str, float]) -> int:
    # A piece that ends in mid-run is read with the start of the next, for the sake of the word that was cut.
    texts = [
        piece if piece[-1].isspace() else piece + after[:8]
        for piece, after in zip(pieces, [*pieces[1:], ""], strict=True)
    ]
    terms = {text: weights.keys() & words_of(text) for text in set(texts)}
    found = [terms[text] for text in texts]

    def worth(at: int) -> tuple[float, float]:
        together = set[str]().union(*found[max(at - REACH, 0) : at + REACH + 1])
        return sum(weights[term] for term in sorted(together)), sum(weights[term] for term in sorted(found[at]))

    return max((at for at, here in enumerate(found) if here), key=worth, default=0)
