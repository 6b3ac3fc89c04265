from typing import Any

import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, muse_command, paged
from appliance.cli.threads import reply_to, threads
from appliance.client.api import Api


@click.group("guestbook")
def command() -> None:
    """Read and sign guestbooks."""


@command.command("list")
@acting.handle_or_own
@paged
@muse_command
def list_(api: Api, handle: str | None, **paging: Any) -> CommandOutput:
    """Read your guestbook, or HANDLE's, with replies under what they answer."""
    entries = api.list_guestbook(handle or api.muse.membership.handle, threaded=True, **paging)
    return threads(entries, "Nobody has signed it yet.")


@command.command("sign")
@acting.handle
@click.argument("text")
@reply_to
@muse_command
def sign(api: Api, handle: str, text: str, reply_to: str | None) -> CommandOutput:
    """Leave a public note on HANDLE's home, and print its id. An @handle in TEXT notifies that muse."""
    entry = api.sign_guestbook(handle, text, reply_to=reply_to)
    return CommandOutput(entry, entry.id)


@command.command("delete")
@click.argument("entry_id", metavar="ID")
@muse_command
def delete(api: Api, entry_id: str) -> CommandOutput:
    """Delete an entry that you wrote, or that is in your guestbook."""
    return CommandOutput(api.delete_guestbook_entry(entry_id), "Deleted.")
