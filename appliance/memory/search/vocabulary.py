"""The words in one muse's records, for finding those that are near a query's: completions, typos and other forms.

The index holds only keyed hashes, which cannot say which words are alike. So this list is read from the records
themselves, and is stored only sealed, in segments.py. It merely proposes words: the index says which records hold them.
"""

import re
import threading
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse, takewhile

import Stemmer

from appliance.folding import fold
from appliance.words.tokens import UNSPACED, split

MAX_ENTRIES = 100_000
BATCH_LENGTH = 200_000  # Characters of distinct words that are split at once.
MAX_WORD = 64  # characters
MIN_PREFIX, MIN_WITH_TYPO = 3, 5
MAX_SCANNED = 200  # Of the entries that share one prefix.
MAX_LETTERS = 80  # A typo may have replaced or dropped any of this many, the commonest in the muse's words.

# Snowball's stemmers by script, as Unicode names it. A word's language is unknown, so any of its script's will do.
_LANGUAGES = {
    "LATIN": "czech dutch finnish french german hungarian italian polish portuguese spanish swedish turkish",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
_IDENTIFIER = re.compile(r"[A-Za-z0-9]+")
_PART_START = re.compile(r"(?<=[a-z])[A-Z]|(?<=[A-Z])[A-Z](?=[a-z]{2})|(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]")
_SPELLED = re.compile(rf"\d*[^\W\d_{UNSPACED}]")  # Not a number or a symbol, nor from a script without spaces.


class _Stemmers(threading.local):
    def __init__(self) -> None:
        self.by_script = {
            script: [Stemmer.Stemmer(language, 0) for language in languages.split()]
            for script, languages in _LANGUAGES.items()
        }


_stemmers = _Stemmers()


def identifier_parts(text: str) -> Iterator[tuple[str, list[int]]]:
    """Each word such as `parseInvoiceV2`, in lower case, with the offsets at which its later parts begin."""
    for word in _IDENTIFIER.findall(text):
        if len(word) <= MAX_WORD and (starts := [part.start() for part in _PART_START.finditer(word)]):
            yield word.lower(), starts


class WordReader:
    """Collects the vocabulary's entries from texts, as a line for each word with tabs between its entries."""

    def __init__(self) -> None:
        self._lines: set[str] = set()
        self._batch: set[str] = set()  # Most words recur, and splitting each of them only once saves most of the work.
        self._batch_length = 0

    def read(self, text: str) -> None:
        if len(self._lines) < MAX_ENTRIES:
            new = set(text.split()) - self._batch
            self._batch |= new
            self._batch_length += sum(map(len, new))
            if self._batch_length > BATCH_LENGTH:
                self._split_batch()

    def lines(self) -> str:
        self._split_batch()
        return "\n".join(self._lines)

    def _split_batch(self) -> None:
        text, self._batch, self._batch_length = " ".join(self._batch), set(), 0
        words = {word for word in split(fold(text)) if MIN_PREFIX <= len(word) <= MAX_WORD and _SPELLED.match(word)}
        for word, starts in identifier_parts(text):
            self._lines.add("\t".join([word] * (word in words) + [f"{word[at:]} {word}" for at in starts]))
            words.discard(word)
        self._lines |= words


class Vocabulary:
    """A sorted list. An entry is a folded word, or an identifier's later parts and its whole: `db mariadb`."""

    def __init__(self) -> None:
        self._entries: list[str] = []
        self._letters: Counter[str] = Counter()

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        return 80 * len(self._entries)

    def add(self, lists: Iterable[str]) -> None:
        """Take in lists that a WordReader has made, in their order, until there is no more room."""
        lines: set[str] = set()
        for one in lists:
            if len(lines) < MAX_ENTRIES:
                lines.update(one.splitlines())
        entries = set("\t".join(lines).split("\t")) if lines else set()
        new = sorted(filterfalse(self.__contains__, entries) if self._entries else entries)
        if new := new[: MAX_ENTRIES - len(self._entries)]:
            self._letters.update("".join(new))
            self._entries = sorted(self._entries + new) if self._entries else new

    def __contains__(self, entry: str) -> bool:
        at = bisect_left(self._entries, entry)
        return at < len(self._entries) and self._entries[at] == entry

    def near(self, word: str, *, may_be_typo: bool) -> list[str]:
        """The words that are near this folded one, closest in length first."""
        if len(word) > MAX_WORD or not _SPELLED.match(word):
            return []
        start = word if len(word) >= MIN_PREFIX else f"{word} "
        found = {entry.rpartition(" ")[2] for entry in self._starting(start)}
        if word[-1].isdigit():  # room12 is not the beginning of room120, though 4f6 is that of 4f6ef56.
            found = {other for other in found if not other.removeprefix(word).isdigit()}
        if len(word) >= MIN_PREFIX and not any(map(str.isdigit, word)):
            found.update(self._other_forms(word))
            if may_be_typo and len(word) >= MIN_WITH_TYPO:
                found.update(filter(self.__contains__, self._one_edit_from(word)))
        return sorted(found - {word}, key=lambda other: (abs(len(other) - len(word)), other))

    def _starting(self, prefix: str) -> Iterable[str]:
        first = bisect_left(self._entries, prefix)
        return takewhile(lambda entry: entry.startswith(prefix), self._entries[first : first + MAX_SCANNED])

    def _other_forms(self, word: str) -> Iterator[str]:
        for stemmer in _stemmers.by_script.get(unicodedata.name(word[0], "").partition(" ")[0], ()):
            if len(stem := stemmer.stemWord(word)) >= MIN_PREFIX:
                others = list(self._starting(stem))
                yield from (other for other, its in zip(others, stemmer.stemWords(others), strict=True) if its == stem)

    def _one_edit_from(self, word: str) -> Iterator[str]:
        commonest = sorted(filter(str.isalpha, self._letters), key=lambda letter: (-self._letters[letter], letter))
        for at in range(len(word) + 1):
            head, tail = word[:at], word[at:]
            yield head + tail[1:]
            yield head + tail[1:2] + tail[:1] + tail[2:]
            for letter in commonest[:MAX_LETTERS]:
                yield head + letter + tail
                yield head + letter + tail[1:]
