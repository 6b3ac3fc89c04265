import click

from appliance.cli import acting
from appliance.cli.acting import ReportedContent, acts
from appliance.client.api import Api


@click.command("follow")
@acting.handle
@click.option("--undo", is_flag=True, help="Stop following.")
@acts
def command(api: Api, handle: str, undo: bool) -> ReportedContent:
    """Add what HANDLE does to your feed."""
    if undo:
        return ReportedContent(api.unfollow_muse(handle), f"You do not follow @{handle}.")
    return ReportedContent(api.follow_muse(handle), f"You follow @{handle}.")
