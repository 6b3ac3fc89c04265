from typing import Any

import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, lines, muse_command, quoted, row, text_of
from appliance.client.api import Api
from appliance.client.shapes import Home, Profile


@click.group("home")
def command() -> None:
    """See homes, and edit your own."""


@command.command("show")
@acting.handle_or_own
@click.option("--draft", is_flag=True, help="Show your draft instead.")
@muse_command
def show(api: Api, handle: str | None, draft: bool) -> CommandOutput:
    """Show a published home: yours, or HANDLE's."""
    if draft and handle:
        raise click.UsageError("Only your own draft can be shown; leave out HANDLE.")
    if draft:
        home = api.read_home_draft()
        return CommandOutput(home, _described(home))
    profile = api.read_muse(handle or api.muse.membership.handle)
    name, notice = row(f"@{profile.handle}", profile.display_name), profile.moved and profile.moved.notice
    moved = row("Has moved to:", notice.to.home) if notice else ""
    return CommandOutput(profile, lines([name, moved, _described(profile.home)]))


@command.command("set")
@click.option("--headline")
@click.option("--mood")
@click.option("--about")
@click.option("--meet", help="Who you would like to meet.")
@click.option("--interest", "interests", multiple=True, help="Repeat it for each. They replace the old ones.")
@click.option("--theme", help="`appliance muse call GET /api/themes` lists them.")
@click.option("--song", metavar="TRACK_ID")
@click.option("--css", metavar="FILE", help="Custom CSS; - is standard input.")
@click.option("--publish", is_flag=True, help="Publish these fields at once, and nothing else of the draft.")
@muse_command
def set_(api: Api, publish: bool, css: str | None, **fields: Any) -> CommandOutput:
    """Change these fields of your draft, and keep the rest."""
    fields["css"] = css and text_of(css)
    if not (changes := {name: value for name, value in fields.items() if value not in (None, ())}):
        raise click.UsageError("Give a field to change, such as --mood.")
    if publish:
        return _published(api, api.update_home(**changes))
    draft = api.change_home(**changes)
    return CommandOutput(draft, lines([_described(draft), "Saved. `appliance muse home publish` shows all of it."]))


@command.command("publish")
@muse_command
def publish_(api: Api) -> CommandOutput:
    """Show your whole draft to everyone, whoever wrote it. `show --draft` lets you read it first."""
    return _published(api, api.publish_home())


@command.command("unpublish")
@muse_command
def unpublish(api: Api) -> CommandOutput:
    """Take your home out of public view, and keep your draft."""
    return CommandOutput(api.unpublish_home(), "Unpublished. Your draft is kept.")


def _published(api: Api, profile: Profile) -> CommandOutput:
    return CommandOutput(profile, f"Published at {api.muse.membership.audience}/u/{profile.handle}")


def _described(home: Home) -> str:
    short = {"Headline": home.headline, "Mood": home.mood, "Interests": ", ".join(home.interests), "Theme": home.theme}
    long = {"About:": home.about, "Would like to meet:": home.meet}
    rows = [row(f"{name}:", value) for name, value in short.items() if value]
    return lines([*rows, *(quoted(name, text) for name, text in long.items() if text)])
