"""`appliance config`: shows and saves settings."""

from pathlib import Path

import click
import msgspec

from appliance.cli import options
from appliance.cli.operating import run_journaled
from appliance.cli.output import prints_secret, report, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.errors import Failure


@click.group("config")
def command() -> None:
    """Read and save settings."""


@command.command("show")
@prints_secret
@options.data
@options.as_json
def show(data: DataDir, as_json: bool) -> None:
    """Print every setting, with its meaning and where its value comes from."""
    settings = settings_file.load(data)
    sources = dict.fromkeys(settings_file.from_file(data), data.settings.name)
    sources |= settings_file.variables()
    lines = []
    for name, field in settings_file.FIELDS.items():
        value = msgspec.json.encode(getattr(settings, name)).decode()
        lines += [
            f"# {field.type.__metadata__[0].description}",
            f"{name} = {value}  # {sources.get(name, 'default')}",
            "",
        ]
    report(as_json, settings, *lines[:-1])


@command.command("set")
@click.argument("name")
@click.argument("value")
@options.data
def set_(name: str, value: str, data: DataDir) -> None:
    """Save a setting in appliance.toml. An empty VALUE brings back the default."""
    from appliance.identity import access_settings

    values = settings_file.checked({name: value}, "the command line", Path.cwd())
    settings_file.save(data, values)
    (name,) = values
    if name not in access_settings.NARROWER or not data.database.exists():
        click.echo(f"Saved in {data.settings}. A running server takes it up when it is restarted.")
        return
    click.echo(f"Saved in {data.settings}. A running server takes it up now, unless a flag or a variable overrides it.")
    try:
        run_journaled(data, lambda tx: access_settings.journal_saved(tx, name))
    except Failure as failure:
        warn(f"A restore could undo this until the server has journaled it: {failure}")
