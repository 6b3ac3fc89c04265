"""`appliance recovery-kit`: prints what an operator needs to keep for a restore."""

import click

from appliance.cli import options
from appliance.cli.output import printable, prints_secret
from appliance.config import settings_file
from appliance.config.datadir import DataDir


@click.command("recovery-kit")
@prints_secret
@options.data
def command(data: DataDir) -> None:
    """Print the page to keep: the recovery key, the places, and the restore command."""
    from appliance.recovery.kit import recovery_kit

    click.echo(printable(recovery_kit(data, settings_file.load(data))))
