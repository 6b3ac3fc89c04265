import asyncio

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.storage.datadir import DataDir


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
    from appliance.server.claiming import claim_journal

    line = asyncio.run(claim_journal(data))
    report(as_json, line, f"{data} holds the journal, from line {line.seq}.")
