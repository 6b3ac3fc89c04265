"""An instance's health, as `status` prints it and /admin shows it. checks.py fills it in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from appliance import __version__
from appliance.monitoring.findings import CHECK_ERRORS, Finding, of_failed_check
from appliance.protocol.encoding import Timestamp
from appliance.recovery.backups import history
from appliance.recovery.places.place_checks import Whereabouts

Survives = Literal["yes", "partly", "unsure", "no"]

_ANSWERS: dict[Survives, str] = {"yes": "Yes.", "partly": "Only partly.", "unsure": "Not certain.", "no": "No."}


class JournalStatus(Struct):
    authority: str
    place: Whereabouts
    available: bool = False
    checked: bool = True  # False if this process has no credentials for it.
    seq: int = 0
    backlog: int = 0
    superseded: bool = False


class BackupsStatus(Struct):
    location: str
    place: Whereabouts
    continuous_seconds: float
    listed: bool = False  # Whether the place could be read, and so the next two are known.
    archives: int = 0
    bytes: int = 0


class EmbeddingsStatus(Struct):
    source: str
    state: Literal["off", "stopped", "loading", "working", "failing"]
    problem: str | None = None
    unembedded: int = 0


class DeadDisk(Struct):
    """Whether the instance would survive the death of its data's disk now, and what it would lose."""

    survives: Survives
    summary: str
    losses: list[str]
    # Whether a restore from these places would give back all that was shipped, on whichever disks they are.
    restorable: bool | None = None
    checked_at: Timestamp | None = None  # The older of the last looks at the backups and at the authority.
    evidence: str = "Nothing has been checked yet."

    @property
    def answer(self) -> str:
        return _ANSWERS[self.survives]

    def __str__(self) -> str:
        return f"Would you survive a dead disk? {self.answer} {self.summary} {self.evidence}"


class Status(Struct, kw_only=True):
    ok: bool = True
    version: str = __version__
    data: str
    origin: str
    serving: bool
    muses: int = 0
    database_bytes: int
    free_bytes: int
    journal: JournalStatus
    backups: BackupsStatus
    # The age of the oldest change that is not in the backups' place. With the change log off, an upper bound.
    unsaved_seconds: float | None = None
    last_backup: history.Summary | None = None
    last_drill: history.Summary | None = None
    embeddings: EmbeddingsStatus | None = None
    certificate_expires_at: Timestamp | None = None
    dead_disk: DeadDisk | None = None
    findings: list[Finding] = []

    def has(self, *names: str) -> bool:
        return any(finding.name in names for finding in self.findings)

    def add_findings(self, *found: Finding) -> None:
        self.findings = sorted([*self.findings, *found], key=lambda finding: finding.level)
        self.ok = all(finding.level != "problem" for finding in self.findings)

    @contextmanager
    def checking(self, name: str, fix: str) -> Iterator[None]:
        """Turn a failure inside the block into a finding, so that the other checks still run."""
        try:
            yield
        except CHECK_ERRORS as error:
            self.add_findings(of_failed_check(name, error, fix))
