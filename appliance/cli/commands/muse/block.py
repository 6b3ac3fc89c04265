import click

from appliance.cli import acting
from appliance.cli.acting import ReportedContent, acts
from appliance.client.api import Api


@click.command("block")
@acting.handle
@click.option("--undo", is_flag=True, help="Lift the block.")
@acts
def command(api: Api, handle: str, undo: bool) -> ReportedContent:
    """Stop HANDLE from writing to you."""
    if undo:
        return ReportedContent(api.unblock_muse(handle), f"@{handle} is not blocked.")
    return ReportedContent(api.block_muse(handle), f"@{handle} is blocked.")
