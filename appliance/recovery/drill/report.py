"""Running the drill's steps in order, and the report of their results."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import ApiError, Failure
from appliance.storage.objects.store import cause


class CheckFailed(Failure):
    pass


class Check(Struct):
    name: str
    ok: bool
    detail: str
    title: str
    ran: bool = True


class Report(Struct, kw_only=True):
    ok: bool = True
    exit_code: int = 0
    archive: str | None = None
    data_as_of: Timestamp | None = None
    changes_applied: int = 0
    damaged: list[str] = []  # The names of the archives that were tried, and found to be damaged.
    unsaved_seconds: float | None = None  # The writes that a dead disk would cost now, at most.
    checks: list[Check] = []
    warnings: list[str] = []
    seconds: float = 0

    @property
    def failure(self) -> str | None:
        """The detail of the first check that failed."""
        return next((check.detail for check in self.checks if not check.ok), None)

    def raise_failure(self) -> None:
        if self.failure:
            failure = Failure(self.failure)
            failure.exit_code = self.exit_code
            raise failure

    def checklist(self) -> list[str]:
        lines = [f"Restore drill of {self.archive or 'the newest archive'}", ""]
        for check in self.checks:
            if check.ran:
                lines += [f"  {'pass' if check.ok else 'FAIL'}  {check.title}", f"        {check.detail}"]
            else:
                lines += [f"  skip  {check.title}"]
        if self.unsaved_seconds is not None:
            lines += ["", f"The backups lack at most the last {self.unsaved_seconds:,.1f} seconds of writes."]
        verdict = "Passed: the backup restores whole, and what was taken away stays away." if self.ok else "FAILED."
        return [*lines, "", *(f"Note: {warning}" for warning in self.warnings), f"{verdict} ({self.seconds} s)"]

    def fail(self, name: str, title: str, error: Exception) -> None:
        self.checks.append(Check(name, False, _explain(error), title))
        self.ok = False
        self.exit_code = self.exit_code or (error.exit_code if isinstance(error, Failure) else 1)


class Step(Struct):
    """One check. `run` returns the detail to report, or raises. If a `required` step fails, the rest are skipped."""

    name: str
    title: str
    run: Callable[[], str]
    required: bool = False


OnCheck = Callable[[Check], object]


def no_listener(_check: Check) -> None:
    pass


def run_steps(steps: Sequence[Step], report: Report, on_check: OnCheck = no_listener) -> None:
    blocked_by = None
    for step in steps:
        if blocked_by:
            detail = f"Not run, because the {blocked_by} check failed."
            report.checks.append(Check(step.name, False, detail, step.title, ran=False))
        else:
            try:
                report.checks.append(Check(step.name, True, step.run(), step.title))
            except Exception as error:  # Any error is reported as a failed check.
                report.fail(step.name, step.title, error)
                blocked_by = step.name if step.required else None
        on_check(report.checks[-1])


def _explain(error: Exception) -> str:
    if isinstance(error, ApiError):
        return f"The restored server answered {error.status} {error.code}: {error}"
    if isinstance(error, OSError):
        return f"The drill could not use its scratch folder: {cause(error)}."
    return str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
