"""Whether a revision is about a topic: it has each of the topic's words, anywhere in what the muse wrote.

A forget by topic is permanent, so a match is either certain or comes with a doubt, and only the first kind goes unread.
A person is also called by a part of their name, and `NameParts` finds that.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

from appliance.folding import fold
from appliance.protocol.records import Content
from appliance.words.names import COMMON_WORDS_THAT_ARE_NAMES, FOLLOW_A_VERB, NOT_A_NAME_ALONE
from appliance.words.tokens import split, units

Match = Literal["certain", "common_word", "other_form", "other_name"]

# A sign of somebody else outweighs a part that stands alone in the same record.
_BY_WEIGHT: tuple[Match, ...] = ("other_name", "certain", "other_form", "common_word")

MIN_STEM_LETTERS, MAX_ENDING_LETTERS = 3, 3
MAX_NAME_PARTS = 6

# Hebrew and Arabic write "and", "to", "in" and the like as the first letters of the next word.
_HEBREW_PARTICLES = "ו?(?:כש|ש)?[בכלמ]?ה?"
_ARABIC_PARTICLES = "[وف]?(?:[بك]?ال|لل|[بكل])?"
_ARABIC_ARTICLE = "ال"

_PART_OF_KEY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SIDE_BY_SIDE = re.compile(r"(?<![^\W_])(?=([^\W\d_]{2,}) ([^\W\d_]{2,}))")
_HAN_NAME = re.compile("[\u4e00-\u9fff]{3,4}")  # It has no space between the family name and the given one.
_TOKEN = re.compile(r"[^\W_]+|[.!?\n@]")


class Wording:
    """All that the muse wrote in a revision, split into words once for everything that is looked for in it."""

    def __init__(self, record: Content) -> None:
        self.texts = list(_texts(record))
        self.folded = fold("\n".join(self.texts))
        self.words = set(split(self.folded))


class TopicWords:
    def __init__(self, text: str) -> None:
        self.words = set(split(fold(text)))
        self._phrase = f" {' '.join(units(fold(text)))} "
        capitalised = {fold(token) for token in _TOKEN.findall(text) if token.istitle()}
        self._names = capitalised & COMMON_WORDS_THAT_ARE_NAMES
        self._with_particles = {word: pattern for word in self.words if (pattern := _with_particles(word))}

    def match(self, wording: Wording) -> Match | None:
        matches = {self._match_word(word, wording.words) for word in self.words}
        if None in matches:
            return None
        if "other_form" in matches:
            return "other_form"
        if self._names and not (len(self.words) > 1 and self._phrase in f" {' '.join(units(wording.folded))} "):
            named = {name for text in wording.texts for name in _used_as_names(text)}
            if not self._names <= named:
                return "common_word"
        return "certain"

    def _match_word(self, word: str, found: set[str]) -> Match | None:
        if word in found:
            return "certain"
        if (pattern := self._with_particles.get(word)) and any(map(pattern.fullmatch, found)):
            # With one letter before it, a word of two is as likely to be another word of three.
            return "certain" if len(word) >= MIN_STEM_LETTERS else "other_form"
        if len(word) >= MIN_STEM_LETTERS and word.isalpha():
            longest = len(word) + MAX_ENDING_LETTERS
            if any(other.startswith(word) and len(other) <= longest for other in found):
                return "other_form"
        return None


class NameParts:
    """The parts of a name, such as Ana and López. `is_subject` says that records are filed under the whole."""

    def __init__(self, name: str, *, is_subject: bool) -> None:
        typed = [name[:2], name[-2:]] if _HAN_NAME.fullmatch(name) else name.replace(",", " ").split()
        typed = typed if 1 < len(typed) <= MAX_NAME_PARTS else []
        parts = [part for part in typed if len(part.strip(".")) > 1 and fold(part).strip(".") not in NOT_A_NAME_ALONE]
        self._parts = [(part, words) for part in parts if (words := TopicWords(part.title())).words]
        self._own = {*split(fold(name)), *NOT_A_NAME_ALONE}
        self._is_name = is_subject or all(part[0].isupper() for part in parts)

    def match(self, wording: Wording) -> Match | None:
        """It is certain only of a part that is used as a name, and not within somebody else's."""
        matches = {self._match_part(number, wording) for number in range(len(self._parts))}
        return next((match for match in _BY_WEIGHT if match in matches), None)

    def _match_part(self, number: int, wording: Wording) -> Match | None:
        (part, words), texts = self._parts[number], wording.texts
        if not (match := words.match(wording)):
            return None
        has_capitals = part.lower() != part.upper()
        if has_capitals and not any(
            name.startswith(word) for text in texts for name in _used_as_names(text) for word in words.words
        ):
            return "common_word" if self._is_name and match == "certain" else None
        if match != "certain":
            return match
        return "certain" if self._is_name and not self._is_in_another_name(number, texts) else "other_name"

    def _is_in_another_name(self, number: int, texts: list[str]) -> bool:
        """Whether a capitalised word follows the part, as in Ana Silva, or comes before a later one: Carlos López."""
        words = self._parts[number][1].words
        for first, second in (pair for text in texts for pair in _SIDE_BY_SIDE.findall(text)):
            neighbour = second if fold(first) in words else first if number and fold(second) in words else ""
            if neighbour.istitle() and fold(neighbour) not in self._own:
                return True
        return False


def _with_particles(word: str) -> re.Pattern[str] | None:
    if "\u05d0" <= word[0] <= "\u05ea":
        return re.compile(_HEBREW_PARTICLES + re.escape(word))
    if "\u0621" <= word[0] <= "\u06d3":
        bare = re.escape(word.removeprefix(_ARABIC_ARTICLE))
        return re.compile(f"{_ARABIC_PARTICLES}{re.escape(word)}|[وف]?لل{bare}")
    return None


def _texts(record: Content) -> Iterator[str]:
    """Every string and number that the muse wrote. The key `text` is the convention's word, and not the muse's."""
    yield from _texts_in(record.payload.get("text"))
    yield from _texts_in({key: value for key, value in record.payload.items() if key != "text"})
    yield from filter(None, [record.subject, record.thread, *record.tags])
    yield from (source.id for source in record.external_sources if not source.is_file)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from dict.fromkeys([key, _PART_OF_KEY.sub(" ", key)])
            yield from _texts_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def _used_as_names(text: str) -> Iterator[str]:
    """The words that a reader would take for names: capitalised, alone, or in an address or an identifier."""
    tokens = _TOKEN.findall(text)
    if len(text.split()) == 1:
        yield from map(fold, tokens)
    for (before, token), (_, after) in pairwise(pairwise([".", *tokens, "."])):
        opens_a_request = before in ".!?\n" and after.lower() in FOLLOW_A_VERB
        stands_out = token.istitle() or (token.isupper() and not text.isupper())
        if (stands_out and not opens_a_request) or "@" in (before, after):
            yield fold(token)
