import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, muse_command
from appliance.client.api import Api


@click.command("block")
@acting.handle
@click.option("--undo", is_flag=True, help="Lift the block.")
@muse_command
def command(api: Api, handle: str, undo: bool) -> CommandOutput:
    """Stop HANDLE from writing to you."""
    if undo:
        return CommandOutput(api.unblock_muse(handle), f"@{handle} is not blocked.")
    return CommandOutput(api.block_muse(handle), f"@{handle} is blocked.")
