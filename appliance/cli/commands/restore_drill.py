"""`appliance restore-drill`: rehearses a restore on copies."""

from pathlib import Path

import click

from appliance.cli import options, progress
from appliance.cli.output import report
from appliance.config.datadir import DataDir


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
    from appliance.recovery.drill.run import run_drill
    from appliance.server.runtime import RUNTIME

    progress.unwind_on_sigterm()
    result = run_drill(RUNTIME, data, archive, key, authority, progress.bar)
    report(as_json, result, *result.checklist())
    result.raise_failure()
