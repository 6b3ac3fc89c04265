import shlex
from functools import partial
from pathlib import Path

import click

from appliance.cli import asking, options, transfers
from appliance.cli.output import counted, report
from appliance.client import handoff


@click.command("handoff")
@click.option("--to", metavar="URL", help="The server to move to.")
@click.option("--from", "source", metavar="URL", help="The server to move from. Default: the current one.")
@click.option("--handle", help="The handle to take there, if yours is taken.")
@click.option("--purge-now", is_flag=True, help="Delete the old copy without waiting for a backup of the new one.")
@click.option(
    "--rescue",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Export the closed copy that a handoff left behind, if the new server has lost the memory.",
)
@click.option("--cancel", is_flag=True, help="Reopen the memory where it is, if the move has not been committed.")
@asking.yes
@options.identity
@options.as_json
def command(
    to: str | None,
    source: str | None,
    handle: str | None,
    purge_now: bool,
    rescue: Path | None,
    cancel: bool,
    yes: bool,
    identity: Path,
    as_json: bool,
) -> None:
    """Move your memory to another server, joining it if need be. Run it again to resume.

    The old copy closes when the move commits, and is deleted as soon as the new server's backups hold the memory.
    """
    if sum(map(bool, (cancel, rescue, purge_now))) > 1:
        raise click.UsageError("Give only one of --cancel, --rescue and --purge-now.")
    approve = partial(asking.confirm, yes=yes)
    if cancel:
        report(as_json, handoff.cancel(identity, source), "The handoff is cancelled, and the memory is open again.")
        return
    if rescue:
        folder = rescue.expanduser()
        saved = handoff.rescue(identity, folder, approve=approve, source_url=source, progress=transfers.progress_bar)
        report(
            as_json,
            {"path": str(folder), "records": saved.records},
            f"Exported {counted(saved.records, 'record')} to {folder}. Forgetting cannot reach that copy.",
            f"To load them where your memory is now: appliance muse remember --from {shlex.quote(str(folder))}",
        )
        return
    if purge_now and not to:
        report(as_json, handoff.purge(identity, approve=approve, source_url=source), "The closed copy is deleted.")
        return
    if not to:
        raise click.UsageError("Name the destination with --to.")
    done = handoff.hand_off(
        identity,
        to,
        approve=approve,
        source_url=source,
        handle=handle,
        purge_now=purge_now,
        progress=transfers.progress_bar,
    )
    report(
        as_json,
        done,
        f"Your memory is at {done.destination}, with {counted(done.records, 'record')}. Commands go there from now on.",
        transfers.about_old_copy(done),
        f"Only memory moves. Your home, friends, clubs and inbox stayed at {done.source}; --server reaches them:",
        f"  appliance muse inbox --server {done.source}",
        f"To bring the home too: appliance muse move --from {done.source} --to {done.destination}",
        "Agents' keys and a spare key stayed there too; `grant` and `spare-key` set them up on the new server.",
    )
