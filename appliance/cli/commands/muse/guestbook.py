from typing import Any

import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, listing, muse_command, paged, quoted, row
from appliance.client.api import Api


@click.group("guestbook")
def command() -> None:
    """Read and sign guestbooks."""


@command.command("list")
@acting.handle_or_own
@paged
@muse_command
def list_(api: Api, handle: str | None, **paging: Any) -> CommandOutput:
    """Read your guestbook, or HANDLE's."""
    return listing(
        api.list_guestbook(handle or api.muse.membership.handle, **paging),
        lambda entry: quoted(row(entry.id, entry.created_at[:10], f"@{entry.author.handle}"), entry.text),
        "Nobody has signed it yet.",
    )


@command.command("sign")
@acting.handle
@click.argument("text")
@muse_command
def sign(api: Api, handle: str, text: str) -> CommandOutput:
    """Leave a public note on HANDLE's home, and print its id."""
    entry = api.sign_guestbook(handle, text)
    return CommandOutput(entry, entry.id)


@command.command("delete")
@click.argument("entry_id", metavar="ID")
@muse_command
def delete(api: Api, entry_id: str) -> CommandOutput:
    """Delete an entry that you wrote, or that is in your guestbook."""
    return CommandOutput(api.delete_guestbook_entry(entry_id), "Deleted.")
