"""Laying out archives, the change log and drills along one axis of time. Positions are percentages of its width."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from appliance.protocol.encoding import DAY_MS, HOUR_MS, MINUTE_MS, now_ms, to_ms
from appliance.recovery.archives.listing import Archive
from appliance.recovery.backups.history import Run

# The axis is the shortest of these that reaches the oldest archive: (units, the length of one, its name).
_SPANS = [
    (60, MINUTE_MS, "minutes"),
    (24, HOUR_MS, "hours"),
    *((days, DAY_MS, "days") for days in (4, 8, 16, 28, 40, 60, 120, 400, 3_660)),
]


class Mark(NamedTuple):
    x: float
    at_ms: int
    ok: bool


class Timeline(NamedTuple):
    archives: list[Mark]  # A backup that failed is a mark that is not ok.
    drills: list[Mark]
    change_log: tuple[float, float] | None  # From its first archive to the last change that was saved.
    labels: list[str]  # For the start, the middle and the end.


def lay_out(archives: list[Archive], runs: list[Run], branch: str | None, unsaved_seconds: float) -> Timeline:
    now = now_ms()
    made = [(to_ms(datetime.fromisoformat(one.made_at)), one.branch) for one in archives]
    age_ms = now - min([at_ms for at_ms, _ in made] or [run.started_ms for run in runs] or [now])
    units, unit_ms, unit_name = next((span for span in _SPANS if span[0] * span[1] >= age_ms), _SPANS[-1])
    start_ms = now - units * unit_ms

    def x(at_ms: float) -> float:
        return round(min(100, max(0, (at_ms - start_ms) / (now - start_ms) * 100)), 1)

    def marks(events: Iterable[tuple[int, bool]]) -> list[Mark]:
        """One of each outcome for each hundredth of the axis. Later ones are drawn over earlier ones."""
        found = {(round(x(at_ms)), ok): Mark(x(at_ms), at_ms, ok) for at_ms, ok in sorted(events) if at_ms >= start_ms}
        return sorted(found.values())

    failed_backups = [(run.started_ms, False) for run in runs if run.job == "backup" and not run.ok]
    on_branch = [at_ms for at_ms, its_branch in made if branch and its_branch == branch]
    return Timeline(
        marks([*((at_ms, True) for at_ms, _ in made), *failed_backups]),
        marks((run.started_ms, run.ok) for run in runs if run.job == "drill"),
        (x(min(on_branch)), x(max(*on_branch, now - unsaved_seconds * 1000))) if on_branch else None,
        [f"{units:,} {unit_name} ago", f"{units // 2:,} {unit_name} ago", "now"],
    )
