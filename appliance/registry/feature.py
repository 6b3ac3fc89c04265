"""A Feature is what one package adds to the server. The Registry is all the installed features together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from appliance.api.routes import Route
from appliance.registry.hooks import (
    Eraser,
    ExportSection,
    HomePanel,
    OnJoin,
    PendingCount,
    ReportTarget,
    Service,
    SlicedChange,
    SnapshotTrim,
    Sweep,
    Unlogged,
    Worker,
)


class DuplicateDeclaration(Exception):
    """Two declarations have the same route, name or job, so one would hide the other or the job would run twice."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    """A package declares one, as FEATURE in its feature.py, and server/features.py lists it."""

    routes: Sequence[Route] = ()
    erasers: Sequence[Eraser[Any]] = ()  # Those of one kind run in the order in which they are listed.
    services: Sequence[Service] = ()
    sweeps: Sequence[Sweep] = ()
    sliced_changes: Sequence[SlicedChange[Any]] = ()
    workers: Sequence[Worker] = ()
    snapshot_trims: Sequence[SnapshotTrim] = ()
    unlogged: Sequence[Unlogged] = ()
    on_join: Sequence[OnJoin] = ()
    pending_counts: Sequence[PendingCount] = ()
    report_targets: Sequence[ReportTarget] = ()
    export_sections: Sequence[ExportSection] = ()
    home_panels: Sequence[HomePanel] = ()


class Registry(Feature):
    """Each list of every installed feature, joined in order. A lower layer reads it as `services[Registry]`."""

    @classmethod
    def of(cls, *features: Feature) -> Self:
        lists = {
            field.name: [declaration for feature in features for declaration in getattr(feature, field.name)]
            for field in fields(Feature)
        }
        registry = cls(**lists)
        seen: set[str] = set()
        for key in registry._unique_keys():
            if key in seen:
                raise DuplicateDeclaration(f"The {key} is declared twice; see appliance/server/features.py.")
            seen.add(key)
        return registry

    @property
    def unlogged_tables(self) -> list[str]:
        return [table for unlogged in self.unlogged for table in unlogged.tables]

    def _unique_keys(self) -> Iterator[str]:
        """The keys that no two declarations may share, worded for the error message."""
        for route in self.routes:
            yield f"route {route.method} {re.sub(r'{[^}]*}', '{}', route.path)}"
            yield f"operation {route.name}"
        yield from (f"export section {section.name}" for section in self.export_sections)
        yield from (f"report target {target.type}" for target in self.report_targets)
        yield from (f"pending count {count.name}" for count in self.pending_counts)
        yield from (f"home panel {panel.template}" for panel in self.home_panels)
        yield from (f"sliced change {change.name}" for change in self.sliced_changes)
        yield from (f"snapshot trim of {trim.table}" for trim in self.snapshot_trims)
        yield from (f"unlogged table {table}" for table in self.unlogged_tables)
        yield from (f"eraser of {eraser.kind} by {eraser.purge}" for eraser in self.erasers)
        yield from (f"hook {hook}" for hook in (*self.services, *self.sweeps, *self.workers, *self.on_join))
