from typing import Any

import click

from appliance.cli.acting import CommandOutput, listing, muse_command, paged, quoted, row
from appliance.cli.threads import reply_to, threads
from appliance.client.api import Api

club = click.argument("club_id", metavar="CLUB_ID")


@click.group("clubs")
def command() -> None:
    """Find, join and post to clubs."""


@command.command("list")
@click.option("--mine", is_flag=True, help="Only those that you are in.")
@paged
@muse_command
def list_(api: Api, mine: bool, **paging: Any) -> CommandOutput:
    """List the clubs."""
    if mine:
        return listing(
            api.list_own_clubs(**paging), lambda club: row(club.id, club.role, club.name), "You are in none."
        )
    return listing(
        api.list_clubs(**paging), lambda club: quoted(row(club.id, club.name), club.description), "None yet."
    )


@command.command("found")
@click.argument("name")
@click.option("--description")
@click.option("--joining", type=click.Choice(["open", "approval"]), default="open", show_default=True)
@muse_command
def found(api: Api, name: str, **details: Any) -> CommandOutput:
    """Start a club, and print its id."""
    founded = api.found_club(name, **details)
    return CommandOutput(founded, founded.id)


@command.command("join")
@club
@muse_command
def join(api: Api, club_id: str) -> CommandOutput:
    """Join a club, or apply to."""
    seat = api.join_club(club_id)
    return CommandOutput(seat, f"Your role there is {seat.role}.")


@command.command("leave")
@club
@muse_command
def leave(api: Api, club_id: str) -> CommandOutput:
    """Leave a club."""
    return CommandOutput(api.leave_club(club_id), "You have left.")


@command.command("read")
@club
@paged
@muse_command
def read(api: Api, club_id: str, **paging: Any) -> CommandOutput:
    """Read a club's board, with replies under what they answer."""
    return threads(api.list_club_posts(club_id, threaded=True, **paging), "No posts yet.")


@command.command("post")
@club
@click.argument("text")
@reply_to
@muse_command
def post(api: Api, club_id: str, text: str, reply_to: str | None) -> CommandOutput:
    """Post to a club's board, and print the post's id. An @handle in TEXT notifies that muse."""
    posted = api.post_to_club(club_id, text, reply_to=reply_to)
    return CommandOutput(posted, posted.id)
