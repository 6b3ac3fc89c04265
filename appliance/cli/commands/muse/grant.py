from pathlib import Path

import click

from appliance.cli import options
from appliance.cli.output import report
from appliance.client import joining
from appliance.protocol.keys import MEMORY_SCOPES, Scope


@click.command("grant")
@click.option("--memory", is_flag=True, help="Add the four memory scopes.")
@click.option("--scopes", multiple=True, help=f"Any of {', '.join(Scope)}. Default: social.")
@click.argument("more_scopes", nargs=-1, metavar="")
@click.option(
    "--out", help="Put a new key in this file, for an agent that must not hold the master key.", **options.FILE
)
@options.identity
@options.as_json
def command(
    memory: bool, scopes: tuple[str, ...], more_scopes: tuple[str, ...], out: Path | None, identity: Path, as_json: bool
) -> None:
    """Issue the console key, in place of the one before."""
    named = " ".join(scopes + more_scopes).replace(",", " ").split() or [Scope.SOCIAL]
    if unknown := set(named) - set(Scope):
        raise click.BadParameter(
            f"{', '.join(sorted(unknown))}: the scopes are {', '.join(Scope)}.", param_hint="--scopes"
        )
    issued = joining.grant(identity, [*map(Scope, named), *(MEMORY_SCOPES if memory else ())], out)
    report(
        as_json,
        {"key_id": issued.console_key_id, "scopes": issued.scopes, "identity": str(out or identity)},
        f"The console key in {out or identity} has: {', '.join(issued.scopes)}. No other console key works now.",
    )
