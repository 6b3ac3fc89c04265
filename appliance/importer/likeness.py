"""How alike two texts are, to tell an edited note from a new one that has taken its place."""

import math
import re
import zlib
from collections.abc import Iterable
from difflib import SequenceMatcher

from appliance.folding import fold
from appliance.protocol.records import Content, text_of
from appliance.words.english import STOP_WORDS
from appliance.words.tokens import split, stems

FULL_WEIGHT_LETTERS = 6  # A shorter word counts for less. In most languages, the words that say least are short.
MISSPELT = 0.8  # How much of their letters two spellings of one word share.
SKETCHED_WORDS, SKETCHED_NUMBERS = 16, 8
SAID_AGAIN = 0.8  # How many of a sketch's words another must have.
_NUMBER_BIT = 0x80


class Wording:
    def __init__(self, text: str) -> None:
        words = split(fold(re.sub(r"\d+", " ", text)))
        self._words = set(stems([word for word in words if word not in STOP_WORDS] or words))
        self._numbers = set(re.findall(r"\d+", text))
        self._weight = _weight(self._words)

    def likeness(self, other: "Wording") -> tuple[float, int]:
        """From 0 to 1, and then how many numbers they share. A number is what an edit most often changes."""
        numbers = len(self._numbers & other._numbers)
        if self._words == other._words:
            return 1.0, numbers
        if len(self._words) == len(other._words) == 1:
            ratio = SequenceMatcher(None, min(self._words)[:100], min(other._words)[:100]).ratio()
            return ratio * (ratio >= MISSPELT), numbers
        return _weight(self._words & other._words) / (math.sqrt(self._weight * other._weight) or 1), numbers

    def sketch(self) -> bytes:
        """Seven bits of a hash for each of a few words and numbers. That can know a text again, and cannot spell it."""
        return _sample(self._words, SKETCHED_WORDS, 0) + _sample(self._numbers, SKETCHED_NUMBERS, _NUMBER_BIT)

    def names(self, other: "Wording", least: float) -> bool:
        """Whether this picks out the other text: that has all its words or is this alike, and has no other numbers."""
        if self._numbers and other._numbers and self._numbers.isdisjoint(other._numbers):
            return False
        return bool(self._words) and (self._words <= other._words or self.likeness(other)[0] >= least)


def _sample(words: Iterable[str], most: int, mark: int) -> bytes:
    """It takes the lowest hashes, so that two long texts that are alike have the same words taken."""
    return bytes(one % _NUMBER_BIT | mark for one in sorted(zlib.crc32(word.encode()) for word in words)[:most])


def says_again(new: bytes, old: bytes) -> bool:
    """Whether one sketch has all of the other's numbers and nearly all of its words, and is not mostly new."""
    lacking = [one for one in old if one not in new]
    is_comparable = len(old) > 1 and len(new) <= 2 * len(old)  # Otherwise it could have them by chance.
    return is_comparable and max(lacking, default=0) < _NUMBER_BIT and len(old) - len(lacking) >= SAID_AGAIN * len(old)


def sketch_of(content: Content, *, is_dated: bool) -> bytes:
    """A note's own day counts as one of its numbers, since a similar note of another day is another event."""
    day = f" {content.occurred_at:%Y%m%d}" if is_dated and content.occurred_at else ""
    return Wording(text_of(content) + day).sketch()


def _weight(words: Iterable[str]) -> int:
    return sum(min(len(word), FULL_WEIGHT_LETTERS) for word in words)
