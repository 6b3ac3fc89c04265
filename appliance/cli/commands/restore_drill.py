import logging
import sys
from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.recovery.drill.report import Report
from appliance.storage import settings_file
from appliance.storage.datadir import DataDir


@click.command("restore-drill")
@click.argument("archive", required=False)
@options.data
@click.option("--key", help="The recovery key. Default: the data directory's.", **options.FILE)
@click.option("--authority", metavar="DIR|s3://…", help="The deletion journal. Default: the data directory's.")
@options.as_json
def command(archive: str | None, data: DataDir, key: Path | None, authority: str | None, as_json: bool) -> None:
    """Rehearse a restore of ARCHIVE, or of the newest, and prove that deletions hold.

    It works on copies in a scratch folder, and changes neither the live data nor the real authority.
    """
    from appliance.recovery.drill.rehearsal import drill
    from appliance.server.runtime import RUNTIME

    logging.disable()  # The servers that it starves of an authority would complain of it.
    values = settings_file.from_file(data) | settings_file.from_environment()
    settings = settings_file.complete(data, values | settings_file.from_flags({"authority": authority}))
    location = options.location(archive) if archive else settings.backups
    result = drill(RUNTIME, data, settings, location, key or data.recovery_key)
    report(as_json, result, *checklist(result))
    if failed := next((check for check in result.checks if not check.ok), None):
        click.echo(f"Error: {failed.detail}", err=True)
    sys.exit(result.exit_code)


def checklist(result: Report) -> list[str]:
    lines = [f"Restore drill of {result.archive or 'the newest archive'}", ""]
    for check in result.checks:
        lines += [f"  {'pass' if check.ok else 'FAIL'}  {check.title}", f"        {check.detail}"]
    verdict = "Passed: this archive restores, and what was deleted stays deleted." if result.ok else "FAILED."
    return [*lines, "", *(f"Note: {warning}" for warning in result.warnings), f"{verdict} ({result.seconds} s)"]
