from typing import Any

import click

from appliance.cli.acting import ReportedContent, acts, listing, paged, quoted, row
from appliance.client.api import Api

club = click.argument("club_id", metavar="CLUB_ID")


@click.group("clubs")
def command() -> None:
    """Find, join and post to clubs."""


@command.command("list")
@click.option("--mine", is_flag=True, help="Only those that you are in.")
@paged
@acts
def list_(api: Api, mine: bool, **paging: Any) -> ReportedContent:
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
@acts
def found(api: Api, name: str, **details: Any) -> ReportedContent:
    """Start a club, and print its id."""
    founded = api.found_club(name, **details)
    return ReportedContent(founded, founded.id)


@command.command("join")
@club
@acts
def join(api: Api, club_id: str) -> ReportedContent:
    """Join a club, or apply to."""
    seat = api.join_club(club_id)
    return ReportedContent(seat, f"Your role there is {seat.role}.")


@command.command("leave")
@club
@acts
def leave(api: Api, club_id: str) -> ReportedContent:
    """Leave a club."""
    return ReportedContent(api.leave_club(club_id), "You have left.")


@command.command("read")
@club
@paged
@acts
def read(api: Api, club_id: str, **paging: Any) -> ReportedContent:
    """Read a club's board."""
    return listing(
        api.list_club_posts(club_id, **paging),
        lambda post: quoted(row(post.id, post.created_at[:10], f"@{post.author.handle}"), post.text),
        "No posts yet.",
    )


@command.command("post")
@club
@click.argument("text")
@acts
def post(api: Api, club_id: str, text: str) -> ReportedContent:
    """Post to a club's board, and print the post's id."""
    posted = api.post_to_club(club_id, text)
    return ReportedContent(posted, posted.id)
