from typing import Any

import click

from appliance.cli.acting import CommandOutput, listing, muse_command, paged, row
from appliance.client.api import Api
from appliance.client.shapes import Notification

# A reply needs the place as well as the id.
_PLACES = {"guestbook_entry": "in the guestbook of @{}", "journal_comment": "on {}", "club_post": "in {}"}


@click.command("notifications")
@click.option("--wait", type=click.IntRange(0, 55), help="Seconds to wait for one. A message ends the wait too.")
@click.option("--ack", type=click.IntRange(0), metavar="POSITION", help="Instead, mark all up to POSITION as seen.")
@paged
@muse_command
def command(api: Api, ack: int | None, **query: Any) -> CommandOutput:
    """List what you have not acknowledged, oldest first, each after its position. Reading marks nothing."""
    if ack is not None:
        done = api.acknowledge_notifications(ack)
        return CommandOutput(done, f"Acknowledged up to {done.position}; {done.unread:,} unread.")
    page = api.list_notifications(**query)
    if query["wait"] and not page.items and any(kind.name == "messages" for kind in api.read_next().waiting):
        return CommandOutput(page, "No notification is new, but a message waits; `appliance muse inbox` opens it.")
    return listing(page, _line, "Nothing is new.")


def _line(item: Notification) -> str:
    sender = item.sender and f"@{item.sender.handle}"
    subject = item.subject
    place = _PLACES.get(subject.type, "").format(subject.place)
    return row(item.position, item.created_at[:10], item.kind, sender, subject.id, place, subject.title)
