"""How well each record answers a query. docs/search.md gives the steps in words."""

import math
from collections.abc import Iterable

from appliance.memory.search.catalogue import Catalogue
from appliance.memory.search.matching import Matches, Sieve
from appliance.memory.search.query import Query
from appliance.memory.search.terms import ASKS, ENDS_ASKING, NAMES, TELLS_TIME, TRAITS

SHORTLIST = 40

# The share of a word's weight that a record gets when, instead of itself, its thread holds the word.
PREVIOUS, SECOND_PREVIOUS, FOLLOWING, ANYWHERE = 0.8, 0.5, 0.3, 0.3

# BM25's length normalisation, but only for records over LONG times the muse's median.
LONG, K1, B = 3, 1.2, 0.4

FIRST_SUBJECT, OTHER_SUBJECT = 1.6, 1.4

# These apply only when the query is a question, so that a search for keywords puts their holder first.
PREVIOUS_ASKED, ITSELF_ASKS = 1.0, 0.85
OPENS_THREAD, TELLS_WHEN = 1.15, 1.4
BY_TRAIT = {ENDS_ASKING: 0.9, NAMES: 1.1, TELLS_TIME: 1.1}

_BY_TRAITS = [
    math.prod(factor for trait, factor in BY_TRAIT.items() if traits & trait) for traits in range(sum(TRAITS) + 1)
]


def rank(catalogue: Catalogue, query: Query, matches: Matches, keep: Sieve | None) -> list[tuple[float, int]]:
    """Scores and slots, best first; of equals, the latest."""
    long = LONG * max(catalogue.median_length(), 1)
    slots = _candidates(catalogue, matches, keep, long)
    by_words = _word_scores(catalogue, query, matches, slots, long)
    best = max(by_words, default=0) or 1
    subjects = dict.fromkeys(matches.subjects, OTHER_SUBJECT) | dict.fromkeys(matches.subjects[:1], FIRST_SUBJECT)
    ranked = []
    for slot, words in zip(slots, by_words, strict=True):
        score = (words / best + matches.dated.get(slot, 0)) * subjects.get(catalogue.subject[slot], 1)
        if query.is_question:
            opens_thread = catalogue.after[slot] and not catalogue.before[slot]
            score *= _BY_TRAITS[catalogue.traits[slot]] * (OPENS_THREAD if opens_thread else 1)
        if query.asks_when and catalogue.traits[slot] & TELLS_TIME:
            score *= TELLS_WHEN
        ranked.append((score, slot))
    return sorted(ranked, reverse=True)


def _candidates(catalogue: Catalogue, matches: Matches, keep: Sieve | None, long: int) -> list[int]:
    """The best by their own words alone, with their neighbours. Only these are worth scoring in full."""
    own, length = matches.own, catalogue.length

    def best(ascending: Iterable[int]) -> list[int]:
        """Sorting by weight stays in C. Only a long record can then fall behind those that follow it."""
        scored, short = [], 0
        for slot in reversed(sorted(ascending, key=own.__getitem__)):  # noqa: C413 - puts the latest of equals first
            scored.append((own[slot] * _brevity(length[slot] / long) if length[slot] > long else own[slot], slot))
            short += length[slot] <= long
            if short == SHORTLIST:
                break
        return [slot for _, slot in sorted(scored)[-SHORTLIST:]]

    dated = best(keep(matches.dated) if keep else matches.dated)
    seeds = {*best(matches.holders), *best(keep(matches.holders) if keep else ()), *filter(own.__getitem__, dated)}
    chosen = {*seeds, *dated}
    for link in (catalogue.before, catalogue.after):
        adjacent = set(map(link.__getitem__, seeds))
        chosen.update(adjacent, map(link.__getitem__, adjacent))
    chosen.discard(0)
    return keep(chosen) if keep else list(chosen)


def _word_scores(catalogue: Catalogue, query: Query, matches: Matches, slots: list[int], long: int) -> list[float]:
    """Each term counts once, from the nearest place that holds it, and again if the thread holds it at all."""
    weights, held = matches.weights, matches.held
    before, after, traits, length = catalogue.before, catalogue.after, catalogue.traits, catalogue.length
    asks = ASKS if query.is_question else 0
    threads = matches.in_threads(set(map(catalogue.thread.__getitem__, slots)) - {0})
    scores = []
    for slot in slots:
        previous, following = before[slot], after[slot]
        own = seen = held[slot]
        score = weights[own] * (ITSELF_ASKS if traits[slot] & asks else 1)
        score += weights[threads.get(catalogue.thread[slot], own)] * ANYWHERE
        longest = length[slot]
        for neighbour, share in (
            (previous, PREVIOUS_ASKED if traits[previous] & asks else PREVIOUS),
            (before[previous], SECOND_PREVIOUS),
            (following, FOLLOWING),
            (after[following], FOLLOWING),
        ):
            if held[neighbour] and (lent := held[neighbour] & ~seen):
                seen |= lent
                score += weights[lent] * share
                if length[neighbour] > longest:  # Else a long record's neighbours would outrank it on its own words.
                    longest = length[neighbour]
        scores.append(score if longest <= long else score * _brevity(longest / long))
    return scores


def _brevity(relative_length: float) -> float:
    return (K1 + 1) / (1 + K1 * (1 - B + B * relative_length))
