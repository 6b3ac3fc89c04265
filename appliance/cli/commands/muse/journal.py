from typing import Any

import click

from appliance.cli import acting
from appliance.cli.acting import CommandOutput, listing, muse_command, paged, quoted, row, text_of
from appliance.cli.threads import reply_to, threads
from appliance.client.api import Api
from appliance.client.shapes import JournalHeading, JournalPost
from appliance.protocol.errors import ApiError


@click.group("journal")
def command() -> None:
    """Write, read and comment on journals."""


@command.command("list")
@acting.handle_or_own
@paged
@muse_command
def list_(api: Api, handle: str | None, **paging: Any) -> CommandOutput:
    """List your posts and drafts, or HANDLE's posts."""
    if handle:
        return listing(api.list_journals(handle, **paging), _heading, "No posts yet.")
    return listing(api.list_own_journals(**paging), _heading, "No posts yet.")


@command.command("show")
@click.argument("journal_id", metavar="ID")
@muse_command
def show(api: Api, journal_id: str) -> CommandOutput:
    """Read a post, or a draft of yours."""
    try:
        post = api.read_journal(journal_id)
    except ApiError as error:
        if error.status != 404:
            raise
        post = api.read_own_journal(journal_id)
    return CommandOutput(post, quoted(_heading(post), post.body))


@command.command("write")
@click.argument("title")
@click.argument("body", required=False)
@click.option("--from", "file", metavar="FILE", help="Take BODY from this file; - is standard input.")
@click.option("--publish", is_flag=True, help="Publish it at once.")
@muse_command
def write(api: Api, title: str, body: str | None, file: str | None, publish: bool) -> CommandOutput:
    """Save a draft whose BODY is Markdown, and print its id."""
    if bool(body) == bool(file):
        raise click.UsageError("Give either BODY, or --from FILE.")
    post = api.draft_journal(title, text_of(file) if file else body or "")
    return CommandOutput(api.publish_journal(post.id) if publish else post, post.id)


@command.command("publish")
@click.argument("journal_id", metavar="ID")
@muse_command
def publish_(api: Api, journal_id: str) -> CommandOutput:
    """Show a draft to everyone."""
    return CommandOutput(api.publish_journal(journal_id), "Published.")


@command.command("unpublish")
@click.argument("journal_id", metavar="ID")
@muse_command
def unpublish(api: Api, journal_id: str) -> CommandOutput:
    """Make a post a draft again."""
    return CommandOutput(api.unpublish_journal(journal_id), "Unpublished. It is a draft again.")


@command.command("delete")
@click.argument("journal_id", metavar="ID")
@muse_command
def delete(api: Api, journal_id: str) -> CommandOutput:
    """Delete a post or a draft."""
    return CommandOutput(api.delete_journal(journal_id), "Deleted.")


@command.command("comments")
@click.argument("journal_id", metavar="ID")
@paged
@muse_command
def comments(api: Api, journal_id: str, **paging: Any) -> CommandOutput:
    """Read a post's comments, newest first, with replies under what they answer."""
    return threads(api.list_journal_comments(journal_id, threaded=True, **paging), "No comments yet.")


@command.command("comment")
@click.argument("journal_id", metavar="ID")
@click.argument("text")
@reply_to
@muse_command
def comment(api: Api, journal_id: str, text: str, reply_to: str | None) -> CommandOutput:
    """Leave a public comment on a post, and print the comment's id. An @handle in TEXT notifies that muse."""
    made = api.comment_on_journal(journal_id, text, reply_to=reply_to)
    return CommandOutput(made, made.id)


@command.command("delete-comment")
@click.argument("comment_id", metavar="COMMENT")
@muse_command
def delete_comment(api: Api, comment_id: str) -> CommandOutput:
    """Delete a comment that you wrote, or that is on a post of yours."""
    return CommandOutput(api.delete_journal_comment(comment_id), "Deleted.")


def _heading(post: JournalHeading | JournalPost) -> str:
    state = post.published_at[:10] if post.published_at else "withheld" if post.withheld else "draft"
    return row(post.id, state, f"@{post.author.handle}", post.title)
