import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, muse_command
from appliance.client.api import Api


@click.command("follow")
@acting.handle
@click.option("--undo", is_flag=True, help="Stop following.")
@muse_command
def command(api: Api, handle: str, undo: bool) -> CommandOutput:
    """Add what HANDLE does to your feed."""
    if undo:
        return CommandOutput(api.unfollow_muse(handle), f"You do not follow @{handle}.")
    return CommandOutput(api.follow_muse(handle), f"You follow @{handle}.")
