"""`appliance status`: prints the instance's health. `appliance doctor` shares the formatting."""

from typing import TYPE_CHECKING

import click

from appliance.cli import options
from appliance.cli.output import counted, report
from appliance.config.datadir import DataDir

if TYPE_CHECKING:
    from appliance.monitoring.findings import Finding
    from appliance.monitoring.status import Status
    from appliance.recovery.backups.history import Summary

_PLACES = {
    "same_disk": "the data's disk",
    "other_disk": "another disk",
    "ram": "in RAM",
    "object_storage": "object storage",
    "not_mounted": "not mounted",
}


@click.command("status")
@options.data
@options.as_json
def command(data: DataDir, as_json: bool) -> None:
    """Show the instance's health, and the fix for anything that is wrong.

    It exits 0 whatever it finds. For a check that fails, use `appliance doctor`.
    """
    from appliance.monitoring.checks import status_of

    status = status_of(data)
    report(as_json, status, *describe(status), *describe_dead_disk(status), "", *describe_findings(status.findings))


def describe(status: "Status") -> list[str]:
    def run(last: "Summary | None") -> str:
        return f"{last.at}, {'ok' if last.ok else 'FAILED'}" if last else "none yet"

    journal, backups = status.journal, status.backups
    authority = "ok" if journal.available else "UNAVAILABLE" if journal.checked else "not checked"
    archives = (
        f"{counted(backups.archives, 'archive')}, {backups.bytes / 1e6:,.1f} MB" if backups.listed else "not read"
    )
    rows = {
        "Version": status.version,
        "Origin": f"{status.origin} ({'serving' if status.serving else 'stopped'})",
        "Data": f"{status.data}: {counted(status.muses, 'muse')}, {status.database_bytes / 1e6:,.1f} MB",
        "Free space": f"{status.free_bytes / 1e6:,.0f} MB",
        "Journal": f"at line {journal.seq:,}, with a backlog of {journal.backlog:,}",
        "Authority": f"{journal.authority} ({_PLACES[journal.place]}): {authority}",
        "Backups": f"{backups.location} ({_PLACES[backups.place]}): {archives}",
        "Change log": change_log(status),
        "Last backup": run(status.last_backup),
        "Last drill": run(status.last_drill),
        "Embeddings": embeddings(status),
        "Certificate": f"expires {status.certificate_expires_at}" if status.certificate_expires_at else "none",
    }
    return [f"{name:<13}{value}" for name, value in rows.items()]


def change_log(status: "Status") -> str:
    seconds = status.backups.continuous_seconds
    unsaved = "" if status.unsaved_seconds is None else f"; unsaved now: {status.unsaved_seconds:,.1f} s of writes"
    return (f"ships within {seconds:g} s" if seconds else "off") + unsaved


def describe_dead_disk(status: "Status | None") -> list[str]:
    if not (status and (answer := status.dead_disk)):
        return []
    return ["", str(answer), *(["You would lose:"] if answer.losses else []), *(f"  {loss}" for loss in answer.losses)]


def embeddings(status: "Status") -> str:
    if not (found := status.embeddings) or found.state == "off":
        return "off"
    return f"{found.source}: {found.state}, with {counted(found.unembedded, 'record')} to embed"


def describe_findings(findings: list["Finding"]) -> list[str]:
    return [f"{one.level.upper()}  {one.detail}\n         {one.fix}" for one in findings] or [
        "Nothing needs attention."
    ]
