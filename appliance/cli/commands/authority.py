"""`appliance authority`: claiming, moving and rebuilding the deletion journal."""

import logging

import click

from appliance.cli import asking, options, progress
from appliance.cli.output import report
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.errors import BadUsage, Failure


@click.group("authority")
def command() -> None:
    """Manage the deletion journal."""


@command.command("claim")
@click.option(
    "--as-is", is_flag=True, help="Keep these files as they are, and give up any later writes in the backups."
)
@options.data
@options.as_json
def claim(as_is: bool, data: DataDir, as_json: bool) -> None:
    """Make this copy of the data the one that writes.

    Any other copy stops accepting signed requests, and its deletions hold here. A copy of a data directory gets its
    original's later writes from the backups. A server that was superseded keeps its own data.
    """
    from appliance.ops.claim import claim_journal

    logging.disable(logging.WARNING)  # Syncing would warn about the other copy's claim, which this replaces.
    try:
        line = claim_journal(data, as_is=as_is)
    finally:
        logging.disable(logging.NOTSET)
    report(as_json, line, f"{data} holds the journal, from line {line.seq}.")


@command.command("move")
@click.argument("place", metavar="DIR|s3://…")
@options.data
@options.as_json
def move(place: str, data: DataDir, as_json: bool) -> None:
    """Move the journal to another folder or to object storage, and save the setting.

    The old copy is ended, so that no restore can take it for the current one. A running server follows. If the move is
    cut off, run it again.
    """
    from appliance.ops.setup import own_server
    from appliance.recovery.places.moving import advice_after, move_authority

    location = options.location(place)
    with own_server.moving(data, location):
        last = move_authority(data, location)
    done = f"The journal is at {location}, verified to line {last.seq}."
    report(as_json, {"authority": location, "head": last}, done, *advice_after(location))


@command.command("rebuild")
@click.argument("place", metavar="DIR|s3://…")
@click.option("--yes", is_flag=True, help="Confirm that no other copy of this server has run.")
@options.data
@options.as_json
def rebuild(place: str, yes: bool, data: DataDir, as_json: bool) -> None:
    """Write a lost journal again, in an empty place, and back up.

    The server must be running, with memory open: do not restart it. The burn log goes on, with a line that says it was
    rebuilt. If the old copy reappears, the server ends it. If the command is cut off, run it again.
    """
    from appliance.ops.rebuild import rebuild_authority, require_possible
    from appliance.recovery.backups.backup import back_up
    from appliance.recovery.places.moving import advice_after
    from appliance.server.features import REGISTRY

    location = options.location(place)
    require_possible(data, location)
    if not yes:
        _confirm_no_other_copy()
    progress.unwind_on_sigterm()
    line = rebuild_authority(data, location)
    done = f"The journal is rebuilt at {location}, as line {line.seq} of the burn log says."
    try:
        settings = settings_file.load(data, {"authority": location})
        archive = back_up(data, settings, REGISTRY.snapshot_trims, progress.bar).archive
    except Failure as failure:
        raise Failure(f"{done} {failure} Put that right, and run `appliance backup`.") from None
    result = {"authority": location, "line": line, "archive": archive}
    report(as_json, result, done, f"Wrote and verified {archive}.", *advice_after(location))


def _confirm_no_other_copy() -> None:
    click.echo("If another copy of this server has run, whatever only that copy deleted would be kept.", err=True)
    if not asking.agrees("Is it certain that no other copy, such as a restore, has run?"):
        raise BadUsage("Not confirmed, so nothing was rebuilt; --yes confirms that no other copy has run.")
