"""Parsing a search query. Any text is a valid query, and nothing in it is an operator."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, tzinfo
from typing import Literal, NamedTuple

from appliance.folding import fold
from appliance.memory.search.dates import Period, periods_at_start, periods_in
from appliance.memory.search.relative_dates import Days, days_at_start, relative_dates_in
from appliance.memory.search.vocabulary import identifier_parts
from appliance.protocol.encoding import now_ms
from appliance.words.english import EVERYDAY_WORDS, REQUEST_WORDS, STOP_WORDS, TASK_REQUEST_WORDS, TASK_WORDS
from appliance.words.tokens import UNSPACED_LETTERS, split, stems, units

MAX_NAME_WORDS = 6
NAME_SEARCH_WORDS = 200  # Subjects' names are looked for in this many words at the start of the query.
SHORT_QUERY_WORDS = 8  # In a longer text that asks nothing, "now" is rarely about which record is wanted.

_EVERYDAY_STEMS = frozenset(stems(list(EVERYDAY_WORDS)))
_AS_OF = re.compile(r"\bas (?:of|at) (?:the (?:end of )?)?")
_LATEST = re.compile(
    r"\b(?:current(?:ly)?(?! accounts?\b)|latest|newest|most recent(?:ly)?|nowadays|these days|at present|at the moment"
    r"|(?<=[a-z] )(?:right )?now)\b"
)
_GREETING = re.compile(r"\bhow (?:are (?:you|things)|is it going|do you do)\b|\bhow's it going\b")
_FILLER = re.compile(r"\b(?:kind|type|sort)s? of\b")
# Capitalised as names, "Will" and "US" are not stop words.
_PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]+|\b[A-Z]{2,}(?= [a-z])")
_QUESTION = re.compile(r"\W*(?:who|whom|whose|what|when|where|which|why|how)\b|.*[?؟]\W{0,4}$", re.DOTALL)
_WHEN = re.compile(r"\bwhen (?:did|does|do|is|was|were|are|will|has|have)\b|^when\b|\bhow long\b")
_WHICH_TIME = re.compile(r"\b(?:what|which) (?:year|month|week|day|date)\b")
_TASKS = re.compile(r"\b(?:(?:need|have|left|got|still) to do|to-dos?|to do list|still open|open (?:task|item)s?)\b")
_LETTER_PAIR = re.compile(f"[{UNSPACED_LETTERS}]{{2,}}")


class Query(NamedTuple):
    terms: dict[str, str]  # Each stem, with the word that it came from.
    telling: set[str]  # The stems that say what it is about. Small talk has none.
    parts: dict[str, list[str]]  # For a word such as `parseInvoice`, its parts.
    names: list[list[str]]  # Every run of words that might be a subject, from left to right.
    periods: Sequence[Period | Days]
    zone: tzinfo
    exact_days: bool  # False for a calendar date with no time zone, which may be a day off.
    as_of: datetime | None
    wants_latest: bool
    lists: Literal["period", "tasks"] | None  # Set if the query asks for nothing but these.
    asks_for_tasks: bool
    is_question: bool
    asks_when: bool


def parse(text: str, zone: tzinfo | None = None) -> Query:
    folded = fold(text)
    is_question = bool(_QUESTION.match(folded))
    today = datetime.fromtimestamp(now_ms() / 1000, zone or UTC).date()
    last_day, folded = _as_of(folded, today)
    wants_latest = bool(_LATEST.search(folded)) and (is_question or len(folded.split()) <= SHORT_QUERY_WORDS)
    if wants_latest and set(units(without := _LATEST.sub(" ", folded))) - STOP_WORDS:
        folded = without  # An old record that says "current" is no better an answer for that.
    periods: Sequence[Period | Days]
    periods, rest = periods_in(folded)
    searched, exact_days = folded, zone is not None
    if not periods:  # Beside a date, as in "last Friday before 3 May", such words are not relative to today.
        periods, rest, words_matter = relative_dates_in(folded, today)
        exact_days = True
        if not words_matter and (is_question or split(rest)):
            searched = rest
    words = list(dict.fromkeys(split(_FILLER.sub("of", searched))))
    proper_nouns = set(map(str.lower, _PROPER_NOUN.findall(text)))
    ignored = (STOP_WORDS - proper_nouns) | _lone_letters(words)
    words = [word for word in words if word not in ignored] or words
    others = set(units(rest))
    asks_for_tasks = bool(_TASKS.search(folded) or others & (TASK_WORDS - {"open", "left", "plate"}))
    lists: Literal["period", "tasks"] | None = None
    if periods and others <= REQUEST_WORDS - proper_nouns and not _GREETING.search(folded):
        lists, words = "period", [word for word in words if word not in others]
    elif len(others) > 1 and (asks_for_tasks or others & TASK_WORDS) and others <= TASK_REQUEST_WORDS - proper_nouns:
        lists = "tasks"
    start = units(folded)[:NAME_SEARCH_WORDS]
    terms, undated = dict(zip(stems(words), words, strict=True)), set(split(rest))
    return Query(
        terms=terms,
        telling={
            stem
            for stem, word in terms.items()
            if word in undated and (word in proper_nouns or not (word in STOP_WORDS or stem in _EVERYDAY_STEMS))
        },
        parts={
            word: [word[at:end] for at, end in zip([0, *starts], [*starts, None], strict=True)]
            for word, starts in identifier_parts(text)
        },
        names=[
            start[at:end] for at in range(len(start)) for end in range(min(at + MAX_NAME_WORDS, len(start)), at, -1)
        ],
        periods=periods,
        zone=zone or UTC,
        exact_days=exact_days,
        as_of=datetime.combine(last_day, time.max, zone or UTC) if last_day else None,
        wants_latest=wants_latest or bool(last_day),
        lists=lists,
        asks_for_tasks=asks_for_tasks,
        is_question=is_question,
        asks_when=bool(_WHEN.search(folded) or _WHICH_TIME.search(folded)),
    )


def _as_of(folded: str, today: date) -> tuple[date | None, str]:
    """The last day of the period in "as of March", and the rest of the text. With no year, it is the latest March."""
    if found := _AS_OF.search(folded):
        after = folded[found.end() :]
        for periods, length in (periods_at_start(after), days_at_start(after, today)):
            for period in periods:
                if spans := list(period.spans((today.year, today.year - 1))):
                    _, last = next((span for span in spans if span[0] <= today), spans[0])
                    return last, f"{folded[: found.start()]} {after[length:]}"
    return None, folded


def _lone_letters(words: list[str]) -> set[str]:
    """The single letters to ignore in a query, because it also has them in a pair.

    One Chinese character may be a word, but one letter of a Thai word or one kana would match almost every record.
    """
    runs = {word for word in words if _LETTER_PAIR.fullmatch(word)}
    halves = ((run[:cut], run[cut:]) for run in runs for cut in range(1, min(len(run), 8)))
    present = set(words)
    return {half for pair in halves if present.issuperset(pair) for half in pair}
