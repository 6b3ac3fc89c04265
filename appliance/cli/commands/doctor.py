"""`appliance doctor`: prints the result of the checks in ops/doctor.py."""

import sys

import click

from appliance.cli import options
from appliance.cli.commands.status import describe, describe_dead_disk, describe_findings
from appliance.cli.output import report
from appliance.config.datadir import DataDir


@click.command("doctor")
@click.option("--test-alert", is_flag=True, help="Also send a test to alert_url.")
@options.data
@options.as_json
def command(test_alert: bool, data: DataDir, as_json: bool) -> None:
    """Check everything that `status` does, more thoroughly, and every bundled library.

    It reads the whole database, the journal and the backups that a restore would use, and tries a write in each store.
    It exits 1 if it finds a problem.
    """
    from appliance.ops.doctor import diagnose

    found = diagnose(data, test_alert=test_alert)
    lines = describe(found.status) if found.status else [f"{'Version':<13}{found.version}"]
    working = f"{'Libraries':<13}{sum(one.ok for one in found.libraries)} of {len(found.libraries)} work"
    sent = [f"{'Test alert':<13}sent"] if found.alert_sent else []
    report(
        as_json,
        found,
        *lines,
        working,
        *sent,
        *describe_dead_disk(found.status),
        "",
        *describe_findings(found.findings),
    )
    sys.exit(0 if found.ok else 1)
