from functools import partial
from pathlib import Path

import click

from appliance.cli import asking, move_lines, options, transfers
from appliance.cli.output import printable, report
from appliance.client.api import Api
from appliance.client.moving import run
from appliance.client.moving.plan import MovePlan
from appliance.client.muse import Muse


@click.command("move")
@click.option("--to", metavar="URL", help="The server to move to.")
@click.option("--from", "source", metavar="URL", help="The server to move from. Default: the current one.")
@click.option("--handle", help="The handle to take there, if yours is taken.")
@click.option("--invite", metavar="CODE", help="From the operator there, where joining takes one.")
@click.option("--withdraw", is_flag=True, help="Instead, take down the forwarding notice on the server in --from.")
@asking.yes
@options.identity
@options.as_json
def command(
    to: str | None,
    source: str | None,
    handle: str | None,
    invite: str | None,
    withdraw: bool,
    yes: bool,
    identity: Path,
    as_json: bool,
) -> None:
    """Move your home, journal, albums, tracks and memory to another server. Run it again to resume.

    It first lists what cannot move, and asks. The old home keeps all that is public, and gets a forwarding notice.
    """
    if withdraw:
        if to or not source:
            raise click.UsageError("--withdraw takes the old home's server in --from, and no --to.")
        with Muse.load(identity, source) as muse:
            report(
                as_json, Api(muse).withdraw_forwarding(), f"{muse.transport.url} no longer says that you have moved."
            )
        return
    if not to:
        raise click.UsageError("Name the destination with --to.")

    def approve(plan: MovePlan) -> None:
        click.echo(printable("\n".join(move_lines.before(plan))), err=True)
        asking.confirm("Move?", "nothing was moved", yes=yes)

    moved = run.move(
        identity,
        to,
        approve=approve,
        source_url=source,
        handle=handle,
        invite=invite,
        things_progress=partial(transfers.progress_bar, label="Belongings"),
        parts_progress=partial(transfers.progress_bar, label="Memory"),
    )
    report(as_json, moved, *move_lines.after(moved))
