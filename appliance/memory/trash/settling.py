"""Working out which records a change to the trash takes along.

One rule holds after every change: a record is in the trash if it has a reason of its own, or derives from one that has.
As in a forget, citations by replaced revisions count, because those revisions hold derived text too.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from appliance.memory.records import citations
from appliance.protocol.encoding import DAY_MS
from appliance.protocol.records import TrashReason
from appliance.storage.sql import Reader, json_list

KEPT_MS = 30 * DAY_MS


class Stay(NamedTuple):
    """Why a record is in the trash, and until when."""

    reason: TrashReason
    forgets_ms: int


Stays = Mapping[int, Stay | None]  # By row. None is out of the trash.

# Each query gives one JSON array, because a thread that fetches row by row retakes the GIL for each.
_STAYS = """SELECT json_group_array(json_array(row, reason, forgets_ms, expires_ms))
    FROM json_each(?) CROSS JOIN memory_trash ON row = value"""
_CITATIONS = """SELECT json_group_array(json_array(source, derived, forgets_ms))
    FROM json_each(?) CROSS JOIN memory_citation ON derived = value LEFT JOIN memory_trash ON row = source"""


def stays_of(db: Reader, rows: Iterable[int]) -> dict[int, Stay]:
    """Of those of `rows` that are in the trash."""
    found = msgspec.json.decode(db.value(_STAYS, json_list(rows)))
    return {row: Stay(reason, forgets_ms) for row, reason, forgets_ms, _ in found}


def settled(db: Reader, wanted: Stays, at_ms: int) -> dict[int, Stay | None]:
    """`wanted`, with the changes that it brings to the records that derive from those.

    A row that is wanted out of the trash gets the reason `derived` instead if one of its sources stays there.
    """
    family = citations.with_derivatives(db, wanted, through_old_revisions=True)
    listed = json_list(family)
    before: dict[int, Stay] = {}
    after: dict[int, Stay | None] = dict.fromkeys(family)
    for row, reason, forgets_ms, expires_ms in msgspec.json.decode(db.value(_STAYS, listed)):
        before[row] = Stay(reason, forgets_ms)
        if reason != "derived":
            after[row] = before[row]
        elif expires_ms is not None and expires_ms <= at_ms:
            after[row] = Stay("expired", forgets_ms)
    after.update(wanted)

    causes = [(stay.forgets_ms, row) for row, stay in after.items() if stay]
    derivatives: dict[int, list[int]] = defaultdict(list)
    for source, derived, source_forgets_ms in msgspec.json.decode(db.value(_CITATIONS, listed)):
        if source in after:
            derivatives[source].append(derived)
        elif source_forgets_ms is not None:
            causes.append((source_forgets_ms, derived))

    # The earliest deadline goes first, since a derivative is forgotten with the first of its sources.
    reached: set[int] = set()
    for forgets_ms, cause in sorted(causes):
        along, frontier = Stay("derived", forgets_ms), [cause]
        while frontier:
            if (row := frontier.pop()) not in reached:
                reached.add(row)
                after[row] = after[row] or along
                frontier += derivatives.get(row, ())
    return {row: stay for row, stay in after.items() if row in wanted or stay != before.get(row)}
