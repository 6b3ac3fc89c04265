"""Questions before a command does what cannot be undone. They go to standard error."""

import click

from appliance.cli.output import printable
from appliance.protocol.errors import BadUsage

yes = click.option("--yes", is_flag=True, help="Go ahead without asking.")


def agrees(question: str) -> bool:
    """No answer, as from a script with no terminal, is a no."""
    try:
        return click.confirm(printable(question), err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def confirm(question: str, otherwise: str = "nothing was changed", *, yes: bool = False) -> None:
    if not (yes or agrees(question)):
        raise BadUsage(f"Not confirmed, so {otherwise}; --yes goes ahead without asking.")
