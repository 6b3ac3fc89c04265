"""Validating a staged import, and choosing the records to copy.

Each record must have all its revisions, and citations must resolve within the export and form no cycle.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import msgspec

from appliance.memory.records.citations import CITATION_CYCLE, SOURCE_NOT_CURRENT, SOURCE_NOT_FOUND
from appliance.memory.space import EVENT_BYTES
from appliance.memory.transfer.imports import BAD_MANIFEST, Staged
from appliance.memory.transfer.staging import BAD_PART
from appliance.storage.sql import Reader

PROBLEMS = [BAD_MANIFEST, BAD_PART, SOURCE_NOT_FOUND, SOURCE_NOT_CURRENT, CITATION_CYCLE]

_decode_sources = msgspec.json.Decoder(list[tuple[str, int]]).decode


class _Revision(NamedTuple):
    marker: str
    id: str
    line: int
    revision: int
    replaced: bool
    forgotten: bool
    sources: str
    size: int
    is_stored: bool


class Selection(NamedTuple):
    skipped: list[int]  # The current revision's line, for each record that derives from one forgotten here.
    overlaps: bool  # Whether the muse has any of the staged records already.
    bytes_in_all: int  # What the records that are not skipped would add to an empty memory's use of its quota.
    bytes_of_new: int  # The same, less the records that the muse has already.


def select(db: Reader, staged: Staged) -> Selection:
    """Choose every staged record, except for those forgotten here and their derivatives."""
    sql = """SELECT lower(hex(marker)), id, line, revision, replaced, sealed IS NULL, sources, length(sealed),
                    EXISTS (SELECT 1 FROM memory_record WHERE marker = staged.marker)
             FROM memory_staged staged WHERE import = ? ORDER BY line"""
    revisions = [_Revision(*row) for row in db.rows(sql, staged.number)]
    current = _current_revisions(revisions)
    derivatives = _derivatives(revisions, current)
    if len(current) != staged.manifest.records:
        raise BAD_MANIFEST(f"The manifest says {staged.manifest.records} records, and the parts hold {len(current)}.")
    dropped = {revision.marker for revision in revisions if revision.forgotten}
    frontier = list(dropped)
    while frontier:
        fresh = derivatives[frontier.pop()] - dropped
        dropped |= fresh
        frontier += fresh
    chosen = [revision for revision in revisions if revision.marker not in dropped]
    return Selection(
        [current[marker].line for marker in dropped if not current[marker].forgotten],
        any(revision.is_stored for revision in revisions),
        sum(revision.size + EVENT_BYTES for revision in chosen),
        sum(revision.size + EVENT_BYTES for revision in chosen if not revision.is_stored),
    )


def _current_revisions(revisions: list[_Revision]) -> dict[str, _Revision]:
    latest: dict[str, _Revision] = {}
    for revision in revisions:
        before = latest.get(revision.marker)
        if revision.revision != (before.revision + 1 if before else 1) or (before and not before.replaced):
            raise BAD_PART(f"The revisions of {revision.id} are repeated or out of order.")
        latest[revision.marker] = revision
    for revision in latest.values():
        if revision.replaced:
            raise BAD_PART(f"The current revision of {revision.id} is missing.")
    return latest


def _derivatives(revisions: list[_Revision], current: dict[str, _Revision]) -> dict[str, set[str]]:
    """By marker, the records that cite each record directly. Raises for a bad citation or a cycle."""
    derivatives: dict[str, set[str]] = defaultdict(set)
    order: TopologicalSorter[str] = TopologicalSorter()
    for revision in revisions:
        for source, cited in _decode_sources(revision.sources):
            if source not in current:
                raise SOURCE_NOT_FOUND(f"{revision.id} cites a record that the export does not hold.")
            if cited > current[source].revision:
                raise SOURCE_NOT_CURRENT(f"{revision.id} cites a revision that {current[source].id} does not have.")
            derivatives[source].add(revision.marker)
            if not revision.replaced:
                order.add(revision.marker, source)
    try:
        order.prepare()
    except CycleError as error:
        raise CITATION_CYCLE(f"{current[error.args[1][0]].id} derives from itself.") from None
    return derivatives
