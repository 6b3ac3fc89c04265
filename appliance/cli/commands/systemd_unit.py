"""`appliance systemd-unit`: prints a unit file, and warns if its user does not own the data."""

import pwd

import click

from appliance import installed_command
from appliance.cli import options
from appliance.cli.output import warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.ops import systemd


@click.command("systemd-unit")
@options.data
@click.option("--user", help="Who runs the server. Default: the data's owner, unless that is root; else musespace.")
def command(data: DataDir, user: str | None) -> None:
    """Print a hardened systemd unit that serves this data directory with its saved settings."""
    owner = _owner(data)
    user = user or (owner if owner and owner != "root" else "musespace")
    click.echo(systemd.unit(installed_command(), data, settings_file.load(data), user))
    if systemd.is_made_by_systemd(data) and owner in (None, user):
        return
    if not data.database.exists():
        warn(f"{data} holds no MuseSpace yet; run `appliance serve` once as {user} before starting the unit.")
    elif owner != user:
        warn(f"{data} is not {user}'s; give that user the folder, its authority and its backups with chown -R.")


def _owner(data: DataDir) -> str | None:
    try:
        return pwd.getpwuid(data.path.stat().st_uid).pw_name
    except (FileNotFoundError, KeyError):
        return None
