"""How the site's search stores a text, reads a query, and picks the passage that shows a match.

A text is cut into short lines, and kept in three versions that have the same lines: as written, as folded words, and as
the other forms of those words. So the line on which a query's word is found gives its passage, with no tokenising.
"""

import re
from typing import NamedTuple

from appliance.folding import fold, normalized
from appliance.social import subjects
from appliance.words.spellings import spellings
from appliance.words.tokens import UNSPACED, split, stems, units

MAX_TERMS = 12
MAX_FOLDED_LENGTH = 100_000  # Twice the longest post. Folding turns a few rare characters into as many as 18.
PASSAGE_LINES = 3

_LINE = re.compile(f".{{1,50}}[^ {UNSPACED}]* ?")  # Fifty characters, and the rest of the word that they end in.
_UNSPACED = re.compile(f"[{UNSPACED}]+")


class IndexedText(NamedTuple):
    words: str  # In order, so that a phrase can match. Each character of a script without spaces is a word.
    forms: str  # Stems, and compounds without their hyphens: each once, on the line where it first occurs.
    text: str


class Term(NamedTuple):
    """What a query has between two spaces. `pol-358` is the words "pol 358", or else the form "pol358"."""

    words: str
    form: str
    is_unfinished: bool = False

    @property
    def may_be_unfinished(self) -> bool:
        """One or two letters would match most of the index."""
        return len(self.words.rpartition(" ")[2]) >= 3

    def as_match(self) -> str:
        """In FTS5's syntax. Words have no ASCII but letters and digits, so nothing in a query can be syntax."""
        phrases = " OR ".join(f'words: "{words}"{"*" * self.is_unfinished}' for words in spellings(self.words))
        return f'({phrases} OR {{words forms}}: "{self.form}")'


def name_key(name: str) -> str:
    """Equal for two names that differ only in case, accents or punctuation."""
    return " ".join(units(fold(name)))


def terms_of(query: str) -> list[Term]:
    phrases = [words for part in query.split() if (words := name_key(part))][:MAX_TERMS]
    return [Term(words, stems([words.replace(" ", "")])[0]) for words in phrases]


def indexed(heading: str, body: str) -> IndexedText:
    """The heading is the first line. A result shows it anyway, so no passage includes it."""
    lines = [" ".join(heading.split()), *_LINE.findall(" ".join(normalized("NFC", body).split()))]
    words: list[str] = []
    forms, seen, length = [], set[str](), 0
    for line in lines:
        folded = fold(line)
        if (length := length + len(folded)) > MAX_FOLDED_LENGTH:
            break
        in_order = units(folded)
        new = [word for word in dict.fromkeys(split(_UNSPACED.sub(" ", folded))) if word not in seen]
        if words:  # A word of the heading must be found in the body too, to give a passage.
            seen.update(new)
        words.append(" ".join(in_order))
        forms.append(" ".join(sorted(set(stems(new)).difference(in_order))))
    return IndexedText("\n".join(words), "\n".join(forms), "\n".join(lines))


def excerpt(opening: str, stored: IndexedText, terms: list[Term]) -> str:
    """The passage with the most of the terms, or `opening` if that has as many."""
    found = _lines_with(terms, stored)
    start = max(sorted(found), key=lambda first: _count_near(first, found), default=0)
    if len(_lines_with(terms, indexed("", opening))) >= _count_near(start, found):
        return opening
    lines, start = stored.text.split("\n"), max(1, start - 1)
    passage = "".join(lines[start : start + PASSAGE_LINES])
    if start + PASSAGE_LINES < len(lines):
        passage = passage.rstrip(" .,;:·") + "…"
    return subjects.excerpt(f"…{passage}" if start > 1 else passage)


def _count_near(first: int, lines: list[int]) -> int:
    """How many of `lines` are in a passage that begins one line before `first`."""
    return sum(first <= line < first + PASSAGE_LINES - 1 for line in lines)


def _lines_with(terms: list[Term], stored: IndexedText) -> list[int]:
    """For each term that the body has, the number of the first line that has it."""
    found = []
    for term in terms:
        sought = [(stored.words, f" {words}{'' if term.is_unfinished else ' '}") for words in spellings(term.words)]
        sought += [(stored.words, f" {term.form} "), (stored.forms, f" {term.form} ")]
        if lines := [line for version, needle in sought if (line := _first_line_with(needle, version))]:
            found.append(min(lines))
    return found


def _first_line_with(needle: str, version: str) -> int:
    """0 if the body lacks it."""
    at = f"{version} ".replace("\n", " ").find(needle, version.find("\n"))
    return version.count("\n", 0, at + 1)
