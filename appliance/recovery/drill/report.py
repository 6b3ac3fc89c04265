"""The drill's checklist."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import ApiError, Failure


class CheckFailed(Failure):
    pass


class Check(Struct):
    name: str
    ok: bool
    detail: str
    title: str


class Report(Struct, kw_only=True):
    ok: bool = True
    exit_code: int = 0
    archive: str | None = None
    data_as_of: Timestamp | None = None
    checks: list[Check] = []
    warnings: list[str] = []
    seconds: float = 0


class Step(Struct):
    """`run` returns what it saw, or raises. If a step that is `needed` fails, the rest cannot run."""

    name: str
    title: str
    run: Callable[[], str]
    needed: bool = False


def work_through(steps: Sequence[Step], report: Report) -> None:
    blocked_by = None
    for step in steps:
        try:
            if blocked_by:
                raise CheckFailed(f"Not run, because the {blocked_by} check failed.")
            report.checks.append(Check(step.name, True, step.run(), step.title))
        except Exception as error:  # Whatever goes wrong in a rehearsal is a finding.
            report.checks.append(Check(step.name, False, _explain(error), step.title))
            report.ok = False
            report.exit_code = report.exit_code or (error.exit_code if isinstance(error, Failure) else 1)
            blocked_by = blocked_by or (step.name if step.needed else None)


def _explain(error: Exception) -> str:
    if isinstance(error, ApiError):
        return f"The restored server answered {error.status} {error.code}: {error}"
    return str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
