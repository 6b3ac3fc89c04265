"""Which records a list or a timeline covers."""

from typing import Annotated, Literal

from msgspec import Meta

from appliance.api.inputs import Input
from appliance.memory.records import store
from appliance.memory.records.filters import Filters
from appliance.memory.space import Space
from appliance.protocol.records import Collections, Kind, Label, Moment, RecordId, State, Status
from appliance.storage.sql import Reader, Value

MAX_IDS = 100

Relation = Literal["sources", "derived", "supersedes", "superseded_by"]

# The rows that have each relation to a given row. A citation by a replaced revision still makes its record derived,
# because forgetting follows it.
RELATED_ROWS: dict[Relation, str] = {
    "sources": "SELECT source FROM memory_citation WHERE derived = ? AND current",
    "derived": "SELECT derived FROM memory_citation WHERE source = ?",
    "supersedes": "SELECT older FROM memory_supersession WHERE newer = ?",
    "superseded_by": "SELECT newer FROM memory_supersession WHERE older = ?",
}


class LinkedTo(Input):
    id: RecordId
    relation: Relation


class Selection(Input, kw_only=True):
    """A record must match all that is given."""

    kinds: Annotated[list[Kind], Meta(description="Any of these.", max_length=7)] = []
    tags: Annotated[list[Label], Meta(description="All of these.", max_length=32)] = []
    subject: Label | None = None
    thread: Label | None = None
    state: State | None = None
    status: Status | None = None
    since: Annotated[Moment | None, Meta(description="By occurred_at, or else created_at. Inclusive.")] = None
    until: Annotated[Moment | None, Meta(description="Inclusive.")] = None
    pinned: bool | None = None
    superseded: bool | None = None
    collections: Collections = []
    ids: Annotated[list[RecordId], Meta(description="Any of these.", max_length=MAX_IDS)] | None = None
    linked_to: Annotated[LinkedTo | None, Meta(description="Only the records that its links list there.")] = None

    def where(self, db: Reader, space: Space) -> tuple[str, list[Value]]:
        """SQL that selects the matching rows of memory_record, and its parameters."""
        where, params = Filters.of(self).where(space)
        if self.ids is not None:
            where += f" AND row IN (SELECT row FROM memory_record WHERE marker IN ({', '.join('?' * len(self.ids))}))"
            params += map(space.keys.id_marker, self.ids)
        if self.linked_to:
            where += f" AND row IN ({RELATED_ROWS[self.linked_to.relation]})"
            params.append(store.require(db, space, self.linked_to.id).row)
        return where, params
