"""How alike two texts are, to tell an edited note from a new one that has taken its place."""

import math
import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from appliance.folding import fold
from appliance.words.english import STOP_WORDS
from appliance.words.tokens import split, stems

FULL_WEIGHT_LETTERS = 6  # A shorter word counts for less. In most languages, the words that say least are short.
MISSPELT = 0.8  # How much of their letters two spellings of one word share.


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

    def names(self, other: "Wording", least: float) -> bool:
        """Whether this picks out the other text: that has all its words or is this alike, and has no other numbers."""
        if self._numbers and other._numbers and self._numbers.isdisjoint(other._numbers):
            return False
        return bool(self._words) and (self._words <= other._words or self.likeness(other)[0] >= least)


def _weight(words: Iterable[str]) -> int:
    return sum(min(len(word), FULL_WEIGHT_LETTERS) for word in words)
