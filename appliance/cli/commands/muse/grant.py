import sys
from pathlib import Path

import click

from appliance.cli import collection_options, durations, options
from appliance.cli.key_lines import key_line, limit_line
from appliance.cli.output import report, warn
from appliance.client import joining
from appliance.client.api import Api
from appliance.client.collection_names import case_notices
from appliance.client.muse import Muse
from appliance.client.shapes import Key
from appliance.protocol.keys import MEMORY_SCOPES, Scope
from appliance.protocol.records import Access


@click.command("grant")
@click.option("--memory", is_flag=True, help="Add the four memory scopes.")
@click.option("--scopes", multiple=True, help=f"Any of {', '.join(Scope)}. Default: social.")
@click.argument("more_scopes", nargs=-1, metavar="")
@click.option(
    "--collection",
    "collections",
    metavar="NAME[:read]",
    multiple=True,
    callback=collection_options.limit_from,
    help="Limit it to this collection of memory, with :read only to read. Repeat it for several. Default: all.",
)
@click.option("--name", help="Whose key it is, such as laptop. It replaces only the key of that name.")
@click.option("--expires-in", help="End it after this long: 90m, 12h or 30d.", **durations.SECONDS)
@click.option(
    "--out", help="Put a new key in this file, for an agent that must not hold the master key.", **options.FILE
)
@click.option("--yes", is_flag=True, help="At a terminal, replace a key that is in use without asking.")
@options.identity
@options.as_json
def command(
    memory: bool,
    scopes: tuple[str, ...],
    more_scopes: tuple[str, ...],
    collections: dict[str, Access] | None,
    name: str | None,
    expires_in: int | None,
    out: Path | None,
    yes: bool,
    identity: Path,
    as_json: bool,
) -> None:
    """Issue a console key. It replaces the key of the same name, or with no --name the nameless one."""
    named = " ".join(scopes + more_scopes).replace(",", " ").split() or [Scope.SOCIAL]
    if unknown := set(named) - set(Scope):
        raise click.BadParameter(
            f"{', '.join(sorted(unknown))}: the scopes are {', '.join(Scope)}.", param_hint="--scopes"
        )
    granted = [*map(Scope, named), *(MEMORY_SCOPES if memory else ())]
    if collections and not set(granted) & set(MEMORY_SCOPES):
        raise click.UsageError("--collection limits a key's memory, so add --memory, or a scope such as memory:read.")
    with Muse.load(identity) as muse:
        for notice in case_notices(Api(muse), list(collections or ())):
            warn(notice)
        before = [key for key in Api(muse).list_keys(limit=100).items if key.kind == "console"]
        for namesake in (key for key in before if key.name == name):
            _warn_of_replacing(namesake, is_own=namesake.key_id == muse.membership.console_key_id, out=out, yes=yes)
            if namesake.collections is not None and not collections:
                warn(f"It worked {limit_line(namesake.collections)}. With no --collection, the new key reaches all.")
    issued = joining.grant(identity, granted, out, name=name, expires_in_seconds=expires_in, collections=collections)
    others = [key for key in before if key.name != name]
    result = {"key_id": issued.console_key_id, "scopes": issued.scopes, "identity": str(out or identity)}
    report(
        as_json,
        result | {"name": name, "collections": collections, "others": others},
        f"The console key in {out or identity} has: {', '.join(issued.scopes)}.",
        *([f"It reaches memory {limit_line(collections)}."] if collections else []),
        *(["These still work:", *map(key_line, others)] if others else ["No other console key works now."]),
    )


def _warn_of_replacing(key: Key, *, is_own: bool, out: Path | None, yes: bool) -> None:
    """A script is warned and goes on. Changing the scopes of one's own key shuts nobody out, and needs no warning."""
    if is_own and not out:
        return
    loss = "this identity loses those scopes" if is_own else "whoever holds it is shut out"
    which = f"the key named {key.name}" if key.name else "the nameless key"
    warn(f"This replaces {which} ({', '.join(key.scopes)}), and {loss}. To keep it, give a new --name.")
    if not yes and sys.stdin.isatty():
        click.confirm("Replace it?", abort=True, err=True)
