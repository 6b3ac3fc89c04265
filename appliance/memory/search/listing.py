"""Answering a query that asks only for a period's records, or only for the open tasks."""

from heapq import nlargest

from appliance.memory.search.catalogue import STATUSES, Catalogue
from appliance.memory.search.date_bonuses import ON_DATE
from appliance.memory.search.matching import Matches, SlotFilter
from appliance.memory.search.query import Query
from appliance.memory.search.ranking import Ranked

MENTION = 0.1  # The score of a record that is not in the list, but has all the query's words.


def listed(catalogue: Catalogue, query: Query, matches: Matches, keep: SlotFilter | None, count: int) -> Ranked:
    """Up to `count` (score, slot) pairs, newest first. After them come the records that mention a date."""
    scores = {slot: MENTION for slot in matches.slots if matches.term_masks[slot] == matches.every_term}
    if query.lists == "period":
        least = ON_DATE if query.exact_days else 0
        scores |= {slot: bonus / ON_DATE for slot, bonus in matches.date_bonuses.items() if bonus >= least}
    else:
        active = STATUSES["active"]
        tasks = {
            slot: 1 + matches.date_bonuses.get(slot, 0) for slot, its in enumerate(catalogue.status) if its == active
        }
        scores = tasks if query.is_question else scores | tasks
    best = nlargest(
        count, keep(scores) if keep else scores, key=lambda slot: (scores[slot], catalogue.time_ms[slot], slot)
    )
    return [(scores[slot], slot) for slot in best]
