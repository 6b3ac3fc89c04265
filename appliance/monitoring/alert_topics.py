"""What alerts say. Every line is written here in full, so none can carry a muse's text, a path or an error's words."""

from typing import NamedTuple

from appliance.monitoring.findings import Finding


class Topic(NamedTuple):
    """Findings with one cause, which are announced together.

    `steady_seconds` is how long it must have been so before its beginning or its end is announced.
    """

    findings: tuple[str, ...]
    began: str
    ended: str
    steady_seconds: float = 0


TOPICS = {
    "backup": Topic(("backup_failed",), "A backup failed.", "Backups work again."),
    "database": Topic(("database_damaged",), "The database is damaged.", "The database is sound again."),
    "drill": Topic(("drill_failed",), "A restore drill failed.", "The restore drill passes again."),
    "restore": Topic(
        ("backups", "backups_unrecognised", "archives_missing", "archive_damaged", "backups_broken", "backups_damaged"),
        "The backups are missing, damaged or out of reach.",
        "The backups are in order again.",
        steady_seconds=5,
    ),
    "change_log": Topic(
        ("change_log_late",),
        "The change log is late, so recent changes are not backed up.",
        "The change log has caught up.",
        steady_seconds=5,
    ),
    "authority": Topic(
        ("authority", "backlog"),
        "The deletion authority is lost or cannot be reached.",
        "The deletion authority is back.",
        steady_seconds=5,
    ),
    "superseded": Topic(
        ("superseded",), "Another copy has taken over from this server.", "This server is in charge again."
    ),
    "disk": Topic(("free_space",), "Disk space is low.", "There is enough disk space again.", steady_seconds=5),
    "certificate": Topic(
        ("certificate",),
        "The HTTPS certificate is missing, expiring or expired.",
        "The HTTPS certificate is in order again.",
        steady_seconds=5,
    ),
    # Some of these pass by themselves, as an overdue backup does once a server that was off has started.
    "other": Topic((), "A problem has lasted an hour.", "The lasting problem has ended.", steady_seconds=3600),
}
VERDICT_STEADY_SECONDS = 20  # Longer than any cause that has a line of its own, which then carries the answer.
_TOPIC_OF = {finding: name for name, topic in TOPICS.items() for finding in topic.findings}


def topics_of(findings: list[Finding]) -> set[str]:
    """Warnings are left out, as choices that the operator may have meant. Nobody means a certificate to expire."""
    urgent = (one for one in findings if one.level == "problem" or one.name == "certificate")
    return {_TOPIC_OF.get(one.name, "other") for one in urgent}


def new_reports(count: int) -> str:
    return "A new report waits for you." if count == 1 else f"{count:,} new reports wait for you."
