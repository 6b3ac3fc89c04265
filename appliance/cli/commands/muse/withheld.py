from typing import Any

import click

from appliance.cli.acting import CommandOutput, lines, listing, muse_command, paged, quoted, row
from appliance.client.api import Api
from appliance.client.shapes import WithheldText


@click.group("withheld")
def command() -> None:
    """See the text that a restore took out of public view, and publish it again."""


@command.command("list")
@paged
@muse_command
def list_(api: Api, **paging: Any) -> CommandOutput:
    """List what is withheld, and why."""
    return listing(api.list_withheld(**paging), _described, "Nothing of yours is withheld.")


@command.command("publish")
@click.argument("id_", metavar="ID")
@muse_command
def publish(api: Api, id_: str) -> CommandOutput:
    """Show withheld text to everyone again, as it is."""
    return CommandOutput(api.publish_withheld(id_), "Published.")


def _described(text: WithheldText) -> str:
    fields = "\n".join(f"{name}: {value}" for name, value in text.fields.items() if value)
    return lines([quoted(row(text.id, text.type), fields), text.reason])
