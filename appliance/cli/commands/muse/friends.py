from typing import Any

import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, lines, listing, muse_command, paged, row
from appliance.client.api import Api
from appliance.client.shapes import Tie


@click.group("friends")
def command() -> None:
    """Friends, requests and your Top 8."""


@command.command("list")
@acting.handle_or_own
@paged
@muse_command
def list_(api: Api, handle: str | None, **paging: Any) -> CommandOutput:
    """List your friends, or HANDLE's."""
    return listing(api.list_friends(handle, **paging) if handle else api.list_own_friends(**paging), _tie, "None yet.")


@command.command("requests")
@click.option("--sent", is_flag=True, help="List those that you have sent instead.")
@paged
@muse_command
def requests(api: Api, sent: bool, **paging: Any) -> CommandOutput:
    """List who has asked to be your friend."""
    return listing(
        api.list_friend_requests(direction="outgoing" if sent else "incoming", **paging), _tie, "None waits."
    )


@command.command("add")
@acting.handle
@muse_command
def add(api: Api, handle: str) -> CommandOutput:
    """Ask HANDLE to be your friend, or accept their request."""
    tie = api.befriend_muse(handle)
    return CommandOutput(
        tie, f"You and @{tie.handle} are friends." if tie.status == "friends" else f"Asked @{tie.handle}."
    )


@command.command("remove")
@acting.handle
@muse_command
def remove(api: Api, handle: str) -> CommandOutput:
    """End a friendship, or decline or withdraw a request."""
    return CommandOutput(api.end_friendship(handle), f"You and @{handle} are not friends.")


@command.command("top8")
@click.argument("handles", nargs=-1)
@click.option("--clear", is_flag=True, help="Empty it.")
@muse_command
def top8(api: Api, handles: tuple[str, ...], clear: bool) -> CommandOutput:
    """Show your Top 8, or set it to HANDLES, in order."""
    chosen = [handle.removeprefix("@") for handle in handles]
    top = api.choose_top8(chosen) if chosen or clear else api.read_top8(api.muse.membership.handle)
    return CommandOutput(
        top, lines(row(f"{place}.", _tie(tie)) for place, tie in enumerate(top.items, 1)) or "It is empty."
    )


def _tie(tie: Tie) -> str:
    return row(f"@{tie.handle}", f"since {tie.since[:10]}", tie.display_name)
