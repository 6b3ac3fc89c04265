"""`appliance restore-drill`: rehearses a restore on copies."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from appliance.cli import options, progress
from appliance.cli.commands.status import describe_dead_disk
from appliance.cli.output import report
from appliance.config.datadir import DataDir
from appliance.protocol.errors import BadUsage

if TYPE_CHECKING:
    from appliance.monitoring.status import Status

if TYPE_CHECKING:
    from appliance.recovery.restores.plan import Wanted


@click.command("restore-drill")
@click.argument("archive", required=False)
@options.data
@click.option("--key", help="The recovery key. Default: the data directory's.", **options.FILE)
@click.option("--authority", metavar="DIR|s3://…", help="The deletion journal. Default: the data directory's.")
@options.how_far
@options.as_json
@click.option("--each-check", is_flag=True, hidden=True, help="For the server: a line of JSON as each check ends.")
def command(
    archive: str | None,
    data: DataDir,
    key: Path | None,
    authority: str | None,
    wanted: "Wanted",
    as_json: bool,
    each_check: bool,
) -> None:
    """Rehearse a restore, and prove that it keeps what was written and nothing that was taken away.

    It takes the newest sound archive, or the one that you name, and every change after it.

    It works on copies in a scratch folder, and changes neither the live data nor the real authority.
    """
    from appliance.recovery.drill.run import run_drill
    from appliance.server.runtime import RUNTIME

    progress.unwind_on_sigterm()
    drill = partial(run_drill, RUNTIME, data, archive, key, authority, progress.bar, wanted)
    if each_check:
        result = drill(on_check=lambda check: click.echo(msgspec.json.encode(check)))
    else:
        result = drill()
        status = _own_status(data) if not (key or authority) else None
        verdict = {"dead_disk": status.dead_disk if status else None}
        report(as_json, msgspec.structs.asdict(result) | verdict, *result.checklist(), *describe_dead_disk(status))
    result.raise_failure()


def _own_status(data: DataDir) -> "Status | None":
    """None if there is no instance here, or if its settings are wrong, which the drill has reported."""
    from appliance.monitoring.checks import status_of

    with suppress(BadUsage):
        return status_of(data)
    return None
