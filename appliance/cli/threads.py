"""What the commands for guestbooks, comments and clubs' boards share: answering, and showing a page in threads."""

import textwrap
from typing import TypeVar

import click

from appliance.cli.acting import CommandOutput, listing, quoted, row
from appliance.client.calling import Page
from appliance.client.shapes import ClubPost, GuestbookEntry, JournalComment

N = TypeVar("N", GuestbookEntry, JournalComment, ClubPost)

reply_to = click.option("--reply-to", metavar="ID", help="Answer the one with this id, and notify its author.")


def threads(page: Page[N], if_empty: str) -> CommandOutput:
    """`page` was asked for with `threaded`."""
    begun = set()

    def entry(note: N) -> str:
        heading = row(note.id, note.created_at[:10], f"@{note.author.handle}")
        is_new_thread = note.thread not in begun
        begun.add(note.thread)
        if not note.reply_to:
            return quoted(heading, note.text)
        answered = f"@{note.reply_to_author.handle}" if note.reply_to_author else "something that was deleted"
        reply = textwrap.indent(quoted(row(heading, f"in reply to {answered}"), note.text), "    ")
        return f"(The start of this thread is deleted, or on an earlier page.)\n{reply}" if is_new_thread else reply

    return listing(page, entry, if_empty)
