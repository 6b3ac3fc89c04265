"""Parsing a search query. Any text is a valid query, and nothing in it is an operator."""

import re
from typing import NamedTuple

from appliance.memory.search.dates import Period, periods_in
from appliance.memory.search.english import STOP_WORDS
from appliance.memory.search.words import UNSPACED_LETTERS, fold, split, stems, units

MAX_NAME_WORDS = 6
NAME_SEARCH_WORDS = 200  # Subjects' names are looked for in this many words at the start of the query.

_FILLER = re.compile(r"\b(?:kind|type|sort)s? of\b")
# Capitalised as names, "Will" and "US" are not stop words.
_PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]+|\b[A-Z]{2,}(?= [a-z])")
_QUESTION = re.compile(r"\W*(?:who|whom|whose|what|when|where|which|why|how)\b|.*[?؟]\W{0,4}$", re.DOTALL)
_WHEN = re.compile(r"\bwhen (?:did|does|do|is|was|were|are|will|has|have)\b|^when\b|\bhow long\b")
_WHICH_TIME = re.compile(r"\b(?:what|which) (?:year|month|week|day|date)\b")
_LETTER_PAIR = re.compile(f"[{UNSPACED_LETTERS}]{{2,}}")


class Query(NamedTuple):
    terms: list[str]
    names: list[list[str]]  # Every run of words that might be a subject, from left to right.
    periods: list[Period]
    is_question: bool
    asks_when: bool


def parse(text: str) -> Query:
    folded = fold(text)
    words = list(dict.fromkeys(split(_FILLER.sub("of", folded))))
    ignored = (STOP_WORDS - set(map(str.lower, _PROPER_NOUN.findall(text)))) | _lone_letters(words)
    start = units(folded)[:NAME_SEARCH_WORDS]
    return Query(
        terms=list(dict.fromkeys(stems([word for word in words if word not in ignored] or split(folded)))),
        names=[
            start[at:end] for at in range(len(start)) for end in range(min(at + MAX_NAME_WORDS, len(start)), at, -1)
        ],
        periods=periods_in(folded),
        is_question=bool(_QUESTION.match(folded)),
        asks_when=bool(_WHEN.search(folded) or _WHICH_TIME.search(folded)),
    )


def _lone_letters(words: list[str]) -> set[str]:
    """The single letters to ignore in a query, because it also has them in a pair.

    One Chinese character may be a word, but one letter of a Thai word or one kana would match almost every record.
    """
    runs = {word for word in words if _LETTER_PAIR.fullmatch(word)}
    halves = ((run[:cut], run[cut:]) for run in runs for cut in range(1, min(len(run), 8)))
    present = set(words)
    return {half for pair in halves if present.issuperset(pair) for half in pair}
