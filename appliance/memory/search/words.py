"""Text as the index sees it. Records and queries go through the same functions."""

import re
import threading
import unicodedata
from functools import cache
from itertools import chain, groupby, pairwise

import Stemmer

from appliance.memory.search.english import BASE_FORMS

# Scripts that put no space between words, and Hangul, which attaches its particles to them.
UNSPACED_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
_UNSPACED = f"{UNSPACED_LETTERS}\u3005\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"

_IGNORED = re.compile(
    "[\u0300-\u036f"  # accents
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # the optional marks of Hebrew and Arabic
    "\u00ad\u200c-\u200f\u2060\ufeff"  # invisible inside a word
    "\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0000-\U000e01ef]"  # variants of one glyph or emoji
)
# What Unicode does not decompose, though people type one for the other.
_PLAIN = dict(zip("øłđħıæœ’ʼ‐", [*"oldhi", "ae", "oe", *"''-"], strict=True))
_ORNATE = re.compile(f"[{''.join(_PLAIN)}]")

_CLITIC = re.compile(r"'(?<=[a-z]')(?:s|m|d|re|ve|ll)\b")
_SPACED = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))
_MAY_JOIN = re.compile(r"[-_.'+#](?:[a-z0-9+]|(?<=#))")  # Far quicker to rule out than _JOINED.
_JOINED = r"[cf](?:\+\+|#)|{0}++(?:[-_.']{0}++)+"
_ASCII_JOINED = re.compile(f"(?<![a-z0-9])(?:{_JOINED.format('[a-z0-9]')})")
_JOINT = re.compile(r"(?<=\D)[-_.']|[-_.'](?=\D)")


class _Stemmers(threading.local):
    """A stemmer must not be shared between threads. Its cache is off, since it would keep forgotten words."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


def words_of(text: str) -> list[str]:
    return stems(split(fold(text)))


def fold(text: str) -> str:
    """Without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")).casefold())
    return unicodedata.normalize("NFC", _ORNATE.sub(lambda letter: _PLAIN[letter[0]], bare))


def split(folded: str) -> list[str]:
    """Something like `pol-358` or `20.04` gives its parts and also its whole, so that an exact match ranks first."""
    folded = _without_clitics(folded)
    if folded.isascii():
        words, joined = _ascii_words(folded), _ASCII_JOINED
        if not _MAY_JOIN.search(folded):
            return words
    else:
        word, character, joined = _unicode_patterns()
        words = []
        for run, other in word.findall(folded):
            if run:
                characters = character.findall(run)
                words += [*characters, *map("".join, pairwise(characters))]
            else:
                words.append(other)
    return words + [_JOINT.sub("", whole) for whole in joined.findall(folded)]


def units(folded: str) -> list[str]:
    """Words in their order, each character of an unspaced script counting as one. Names are compared as these."""
    folded = _without_clitics(folded)
    if folded.isascii():
        return _ascii_words(folded)
    return [unit for run, other in _unicode_patterns()[0].findall(folded) for unit in run or [other]]


def _ascii_words(folded: str) -> list[str]:
    return folded.encode().translate(_SPACED).decode().split()


def _without_clitics(folded: str) -> str:
    return _CLITIC.sub("", folded).replace("n't", "nt") if "'" in folded else folded


def stems(words: list[str]) -> list[str]:
    stemmed: list[str] = _stemmers.english.stemWords(list(map(BASE_FORMS.get, words, words)))
    return stemmed


@cache
def _unicode_patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """A word, a character with its marks, and joined words. Built on first use, since it takes a while."""
    ranges = {"M": "", "S": ""}
    for category, group in groupby(chain(range(0x80, 0x3400), range(0xA000, 0xAC00), range(0x10000, 0x12000)), _class):
        if category in ranges:
            first, *rest = map(chr, group)
            ranges[category] += f"{first}-{rest[-1]}" if rest else first
    mark = f"[{ranges['M']}]"  # `\w` leaves these out, which would cut a Hindi or Tamil word at every vowel.
    symbol = f"[\U0001f1e6-\U0001f1ff]{{2}}|[{ranges['S']}\U0001f000-\U0001faff]"  # A flag is two code points.
    letter = f"[^\\W_{_UNSPACED}]"
    word = f"([{_UNSPACED}]+)|({letter}+(?:{mark}+{letter}*)*|{symbol})"
    return re.compile(word), re.compile(f".{mark}*"), re.compile(f"(?<!{letter})(?:{_JOINED.format(letter)})")


def _class(code_point: int) -> str:
    category = unicodedata.category(chr(code_point))
    return "" if category == "Sk" else category[0]
