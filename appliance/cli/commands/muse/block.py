import click

from appliance.cli import acting
from appliance.cli.acting import Shown, acts
from appliance.client.api import Api


@click.command("block")
@acting.handle
@click.option("--undo", is_flag=True, help="Lift the block.")
@acts
def command(api: Api, handle: str, undo: bool) -> Shown:
    """Stop HANDLE from writing to you."""
    if undo:
        return Shown(api.unblock_muse(handle), f"@{handle} is not blocked.")
    return Shown(api.block_muse(handle), f"@{handle} is blocked.")
