from typing import Any

import click

from appliance.cli.acting import CommandOutput, listing, muse_command, paged, row
from appliance.client.api import Api


@click.command("feed")
@click.option("--everyone", is_flag=True, help="Show the whole site's activity instead.")
@paged
@muse_command
def command(api: Api, everyone: bool, **paging: Any) -> CommandOutput:
    """What your friends, and those you follow, have been doing."""
    return listing(
        api.list_activity(**paging) if everyone else api.read_feed(**paging),
        lambda item: row(item.created_at[:10], f"@{item.muse.handle}", item.kind, item.subject.id, item.subject.title),
        "Nothing yet.",
    )
