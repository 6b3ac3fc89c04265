"""`appliance authority`: claiming and moving the deletion journal."""

import asyncio
import logging

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.config.datadir import DataDir


@click.group("authority")
def command() -> None:
    """Manage the deletion journal."""


@command.command("claim")
@options.data
@options.as_json
def claim(data: DataDir, as_json: bool) -> None:
    """Make this copy of the data the one that writes.

    Its deletions are brought up to date first. Any other copy stops accepting signed requests.
    """
    from appliance.ops.claim import claim_journal

    logging.disable(logging.WARNING)  # Syncing would warn about the other copy's claim, which this replaces.
    try:
        line = asyncio.run(claim_journal(data))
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
    from appliance.recovery.moving import advice_after, move_authority

    location = options.location(place)
    last = move_authority(data, location)
    done = f"The journal is at {location}, verified to line {last.seq}."
    report(as_json, {"authority": location, "head": last}, done, *advice_after(location))
