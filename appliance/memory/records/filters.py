"""Filters for listing and searching records. Subjects, threads and tags are compared as keyed tokens."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

from appliance.memory.records.store import IN_VIEW
from appliance.memory.space import Space
from appliance.protocol.encoding import to_ms
from appliance.protocol.records import Kind, State, Status
from appliance.storage.sql import Value, json_list

_UNINDEXED_KINDS = ("episode", "claim")  # Must match the WHERE of the partial index memory_record_by_kind.


@dataclass(frozen=True, kw_only=True)
class Filters:
    kinds: list[Kind] = field(default_factory=list)  # any of them
    tags: list[str] = field(default_factory=list)  # all of them
    subject: str | None = None
    thread: str | None = None
    state: State | None = None
    status: Status | None = None
    since: datetime | None = None
    until: datetime | None = None
    pinned: bool | None = None
    superseded: bool | None = None
    finished: bool | None = None  # Whether it is an intention that is completed or abandoned.

    @classmethod
    def of(cls, request: object, **others: Any) -> Self:
        """From a request's fields that have a filter's name, and from `others`."""
        return cls(
            **{one.name: getattr(request, one.name) for one in fields(cls) if hasattr(request, one.name)} | others
        )

    def label_tokens(self, space: Space) -> list[bytes]:
        labels = [("subject", self.subject), ("thread", self.thread), *(("tag", tag) for tag in self.tags)]
        return [space.keys.label(name, label) for name, label in labels if label]

    def where(self, space: Space) -> tuple[str, list[Value]]:
        """SQL that selects the matching rows of memory_record outside the trash, and its parameters."""
        conditions = ["row BETWEEN ? AND ?", IN_VIEW, space.is_shown]
        params: list[Value] = [*space.span]

        def require(condition: str, value: Value) -> None:
            if value is not None:
                conditions.append(condition)
                params.append(value)

        for token in self.label_tokens(space):
            require("row IN (SELECT row FROM memory_label WHERE token = ?)", token)
        if len(self.kinds) == 1:
            require("kind = ?", self.kinds[0])
            if self.kinds[0] not in _UNINDEXED_KINDS:
                conditions.append(f"kind NOT IN {_UNINDEXED_KINDS}")  # Lets SQLite use the partial index.
        elif self.kinds:
            require("kind IN (SELECT value FROM json_each(?))", json_list(self.kinds))
        require("state = ?", self.state)
        require("status = ?", self.status)
        require("time_ms >= ?", to_ms(self.since) if self.since else None)
        require("time_ms <= ?", to_ms(self.until) if self.until else None)
        if self.pinned is not None:
            conditions.append("pinned" if self.pinned else "NOT pinned")  # As the partial index spells it.
        require("(superseded_ms IS NOT NULL) = ?", self.superseded)
        require("coalesce(status IN ('completed', 'abandoned'), FALSE) = ?", self.finished)
        return " AND ".join(conditions), params
