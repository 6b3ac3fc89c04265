"""Scoring every record in a view against a query, and judging which of them bear on it.

A score is a sum: the query's words that the record has or borrows from its thread, scaled against the best record's;
its meaning, scaled likewise; and a few bonuses. Then two rules of order are applied. tests/benchmarks/recall.py and
relevance.py measure a change to the weights.

Ranking is done here, from one muse's statistics, and not by FTS5's bm25(). All muses share one index, so bm25() scores
depend on other muses' records, and would let one muse count another's words.
"""

from typing import NamedTuple

import numpy as np

from appliance.memory.search.catalogue import View
from appliance.memory.search.matching import Matches, idf
from appliance.memory.search.periods import date_fit
from appliance.memory.search.query import Query
from appliance.memory.search.segments import ASKS, NAMES, STATUSES, TELLS_TIME, Array
from appliance.memory.search.similarity import Similarity
from appliance.protocol.encoding import now_ms

# The share of a word's weight that a record gets from the one before it in its thread, from any other within two
# places, and from the thread as a whole. A short reply to a question gets all of it, if the query is a question too.
PREVIOUS, NEARBY, THREAD = 0.65, 0.35, 0.2
NEAR_ONLY, NEAR_AS_WELL = 0.7, 0.1  # The share from a near word: if no record has the word itself, and if one does.
NOT_TELLING = 0.6  # The share that a word such as "make" or "good" counts for.

# A record is long if it has more words than fit in an excerpt, or ten times the muse's median. It matches more by
# chance, so its words count for less, by this power of its length, and its meaning by up to this much.
LONG_WORDS, LONG_MEDIANS = 170, 10
LONG_POWER, LONG_MEANING = 0.35, 0.3

MEANING = 0.6  # What the record that is most like the query gains. The best by its words gains up to 1.
RELEVANT, ON_DATE, SUBJECT, OPEN_TASK = 0.2, 0.7, 0.3, 0.5
# For a question: a record that ends in one itself, one that names something, and one that says when, if that is asked.
ITSELF_ASKS, HAS_NAME, SAYS_WHEN = -0.07, 0.04, 0.25

# Closeness is in standard deviations above chance, and coverage is a record's share of the query's telling words.
MIN_CLOSENESS = 2.5  # Below this, a record is no hit by its meaning alone.
RELEVANT_CLOSENESS, RELEVANT_COVERAGE = 5, 0.7  # Either makes a record relevant, and so does half of each.
# What a record with no vector needs, by how many words the memory has. A large one shares more with a prompt by chance.
COVERAGE_ALONE = {1_000: 0.19, 10_000: 0.29}
MAX_ASKED_WORDS = 4  # A long prompt is about several things, so to have this many rare words of it is to cover it.

# Asked for the latest, the newest wins among the records whose score is almost the best's, and among those of the first
# few whose score is fairly near it, or that are about as close in meaning.
ALMOST_BEST, FIRST_FEW, FAIRLY_NEAR = 0.9, 8, 0.67
MENTION = 0.1  # In a list, the score of a record that is not part of it, but has all the query's words.


class Ranking(NamedTuple):
    scores: Array  # By slot. Positive for a hit, and otherwise 0.
    relevant: Array


class _Words(NamedTuple):
    score: Array
    covered: Array  # The weight of the telling words that it has, or borrows.
    has_any: Array  # Whether it has a word of the query, or borrows one from a neighbour.


def rank(view: View, query: Query, matches: Matches, passes: Array, similarity: Similarity | None) -> Ranking:
    entries, fit = view.entries, date_fit(view.entries, query)
    excess = np.maximum(entries["length"] / min(LONG_WORDS, LONG_MEDIANS * max(view.median_length, 1)), 1)
    words = _words(view, query, matches, excess**-LONG_POWER)
    closeness = similarity.closeness if similarity else np.zeros(len(entries))
    is_hit = passes & (words.has_any | matches.has_near | (fit > 0) | (closeness >= MIN_CLOSENESS))
    if not is_hit.any():
        return Ranking(np.zeros(len(entries)), is_hit)

    rare = idf(0, view.count)  # A date counts as one rare word.
    asked = sum(matches.weights[stem] for stem in sorted(query.telling)) + rare * bool(query.periods)
    asked = min(asked, MAX_ASKED_WORDS * rare)
    relevant = np.zeros_like(is_hit)
    if query.telling:
        relevant = is_hit & ((words.covered + rare * fit) / asked >= _needed_coverage(view, closeness))

    # The less of the query that even the best record has, the more is left to meaning.
    total = words.score / (max(words.score[is_hit].max(), asked if similarity else 0) or 1)
    total += RELEVANT * relevant + ON_DATE * fit + _bonuses(entries, query, matches)
    if similarity:
        total += MEANING * similarity.standing / max(similarity.standing[is_hit].max(), 1)
        total -= LONG_MEANING * (1 - 1 / excess)

    scores = np.exp(np.where(is_hit, total - total[is_hit].max(), -np.inf))
    _put_below(scores, is_hit & ~words.has_any & (fit == 0), is_hit & matches.has_all)
    if query.wants_latest:
        _put_newest_first(scores, relevant, entries["time_ms"], closeness)
    return Ranking(scores, relevant)


def _words(view: View, query: Query, matches: Matches, damping: Array) -> _Words:
    score, covered, reached = np.zeros((3, view.count + 1))
    is_answered = (view.entries["traits"] & ASKS > 0) & (damping[view.after] == 1) & query.is_question
    for term in matches.terms:
        share, lent = np.zeros(view.count + 1), damping[term.slots]
        before, after = view.before[term.slots], view.after[term.slots]
        for neighbours in (view.before[before], before, view.after[after]):  # A nearer lender overwrites a farther one.
            share[neighbours] = NEARBY * lent
        share[after] = np.where(is_answered[term.slots], 1, PREVIOUS) * lent
        share[term.slots] = 1
        reached += share
        in_thread = view.mask(view.thread[term.slots])[view.thread]
        score += term.weight * (1 if term.stem in query.telling else NOT_TELLING) * (share + THREAD * in_thread)
        if term.stem in query.telling:
            covered += term.weight * share
    for term in matches.near:
        weight = term.weight * (NEAR_ONLY if term.stem in matches.absent else NEAR_AS_WELL)
        score[term.slots] += weight
        covered[term.slots] += weight * (term.stem in query.telling)
    # However long a record is, to have all the telling words makes it relevant.
    return _Words(score * damping, covered * np.maximum(damping, RELEVANT_COVERAGE + 0.01), reached > 0)


def _needed_coverage(view: View, closeness: Array) -> Array:
    alone = np.interp(view.words, list(COVERAGE_ALONE), list(COVERAGE_ALONE.values()))
    return np.where(closeness, RELEVANT_COVERAGE * np.minimum(1 - closeness / RELEVANT_CLOSENESS, 1), alone)


def _bonuses(entries: Array, query: Query, matches: Matches) -> Array:
    bonus, traits = np.zeros(len(entries)), entries["traits"]
    if matches.subjects:
        bonus += SUBJECT * (entries["subject"] == matches.subjects[0])
    if query.is_question:  # A search by keywords puts the record with the keywords first.
        bonus += ITSELF_ASKS * (traits & ASKS > 0) + HAS_NAME * (traits & NAMES > 0)
    if query.asks_when:
        bonus += SAYS_WHEN * (traits & TELLS_TIME > 0)
    if query.asks_for_tasks:
        bonus += OPEN_TASK * (entries["status"] == STATUSES["active"])
    return bonus


def _put_below(scores: Array, lower: Array, upper: Array) -> None:
    if lower.any() and upper.any():
        scores[lower] *= min(0.99 * scores[upper].min() / scores[lower].max(), 1)


def _put_newest_first(scores: Array, relevant: Array, times_ms: Array, closeness: Array) -> None:
    """The records that answer about as well as the best exchange their scores. What is yet to come is not current."""
    best = scores.argmax()
    is_early = scores >= np.sort(scores[scores > 0])[-FIRST_FEW:][0]
    is_as_close = closeness >= max(RELEVANT_CLOSENESS, closeness[best] - 1)
    is_near = (scores >= FAIRLY_NEAR * scores[best]) & (relevant >= relevant[best])
    slots = np.flatnonzero((scores >= ALMOST_BEST * scores[best]) | is_early & (is_near | is_as_close))
    oldest_first = np.lexsort((scores[slots], times_ms[slots], times_ms[slots] <= now_ms()))
    scores[slots[oldest_first]] = np.sort(scores[slots]) * np.linspace(0.999, 1, len(slots))


def listing(view: View, query: Query, matches: Matches, passes: Array) -> Ranking:
    """For a query that asks only for a period's records, or only for the open tasks."""
    fit = date_fit(view.entries, query)
    if query.lists == "period":
        listed = fit * (fit == 1) if query.exact_days else fit
    else:
        listed = (view.entries["status"] == STATUSES["active"]) * (1 + fit)
    mentions = matches.has_all & (query.lists == "period" or not query.is_question)
    scores = np.maximum(listed, MENTION * mentions) * passes
    return Ranking(scores, scores > 0)
