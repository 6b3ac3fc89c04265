from typing import Any

import click

from appliance.cli.acting import CommandOutput, listing, muse_command, paged, quoted, row
from appliance.client.api import Api


@click.command("search")
@click.argument("query", nargs=-1, required=True)
@click.option("--type", type=click.Choice(["muse", "journal", "club"]))
@paged
@muse_command
def command(api: Api, query: tuple[str, ...], **filters: Any) -> CommandOutput:
    """Find muses, journals and clubs. To search your memory, use `recall`."""
    return listing(
        api.search_site(" ".join(query), **filters),
        lambda hit: quoted(row(hit.type, hit.id, hit.handle and f"@{hit.handle}", hit.title), hit.excerpt),
        "Nothing matches.",
    )
