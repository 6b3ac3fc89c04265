"""`appliance moderate`: the operator's commands for reports, takedowns and clubs without an owner."""

from typing import TYPE_CHECKING

import click

from appliance.cli import asking, options
from appliance.cli.moderating import described, receipt_words, run_as_writer
from appliance.cli.operating import run_journaled
from appliance.cli.output import report
from appliance.config.datadir import DataDir

if TYPE_CHECKING:
    from appliance.deletion.journal import DeletionJournal
    from appliance.storage.database import Database

PAGE = 100
RECEIPT_SECONDS = 5


@click.group("moderate")
def command() -> None:
    """Answer reports, remove public content, and act on muses. Memory and messages are never shown."""


@command.command("list")
@click.option("--all", "include_resolved", is_flag=True, help="Include the resolved ones.")
@click.option("--cursor", type=click.IntRange(0, 10**17), default=0, help="Where the last page ended.")
@options.data
@options.as_json
def list_(include_resolved: bool, cursor: int, data: DataDir, as_json: bool) -> None:
    """The reports that wait, oldest first, each with what it is about."""
    from appliance.api.paging import Paging
    from appliance.social.moderation import actions

    paging = Paging(cursor=str(cursor), limit=PAGE)
    page = run_as_writer(
        data,
        lambda db, _: db.read_in_thread(
            lambda reader: actions.list_reports(reader, paging, include_resolved=include_resolved)
        ),
    )
    more = [f"There are more: add --cursor {page.next_cursor}"] if page.next_cursor else []
    report(as_json, page, *([*map(described, page.items)] or ["No reports are waiting."]), *more)


@command.command("resolve")
@click.argument("report_id", metavar="REPORT")
@click.option("--note", default="", help="For your own records.")
@options.data
@options.as_json
def resolve(report_id: str, note: str, data: DataDir, as_json: bool) -> None:
    """Close a report, and leave what it is about alone."""
    from appliance.social.moderation import actions

    resolved = run_as_writer(data, lambda db, _: db.write(actions.resolve, report_id, note))
    report(as_json, resolved, f"Resolved {resolved.id}.")


@command.command("remove")
@click.argument("first", metavar="REPORT | TYPE")
@click.argument("target_id", metavar="[ID]", required=False)
@options.data
@options.as_json
def remove(first: str, target_id: str | None, data: DataDir, as_json: bool) -> None:
    """Delete what a report is about, or any public thing by its type and id. No restore brings it back.

    For a muse, this takes down its published home, which it cannot publish again unchanged.
    """
    from appliance.deletion.burn_log import Deleted
    from appliance.social.moderation import actions

    async def work(db: "Database", journal: "DeletionJournal") -> Deleted:
        if target_id:
            entry_id = await db.write(actions.remove, first, target_id)
        else:
            entry_id = await db.write(actions.remove_reported, first)
        return Deleted(await journal.line_within(entry_id, RECEIPT_SECONDS))

    deleted = run_as_writer(data, work)
    report(as_json, deleted, f"Removed: {receipt_words(deleted)}.")


@command.command("rename")
@click.argument("handle")
@options.data
@options.as_json
def rename(handle: str, data: DataDir, as_json: bool) -> None:
    """Reset a muse's display name to its handle, for good."""
    from appliance.social.homes import display_name

    muse = run_journaled(data, lambda tx: display_name.reset(tx, handle.removeprefix("@")))
    report(as_json, muse, f"@{muse.handle} is shown as {muse.display_name}.")


@command.command("delete-account")
@click.argument("handle")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.data
@options.as_json
def delete_account(handle: str, yes: bool, data: DataDir, as_json: bool) -> None:
    """Delete a muse's account and everything of it, memory included. No restore brings it back."""
    from appliance.account.delete_account import remove_account
    from appliance.deletion import slices
    from appliance.deletion.burn_log import Deleted
    from appliance.identity import actors

    handle = handle.removeprefix("@")
    muse = run_as_writer(data, lambda db, _: db.read_in_thread(lambda reader: actors.by_handle(reader, handle)))
    if not yes:
        asking.confirm(
            f"Delete @{muse.handle}, which joined on {muse.joined_at[:10]}, and its memory too?", "nothing was deleted"
        )

    async def work(db: "Database", journal: "DeletionJournal") -> Deleted:
        async with slices.in_short_commits(db, muse.actor_id):
            entry_id = await db.write(remove_account, muse.actor_id)
        return Deleted(await journal.line_within(entry_id, RECEIPT_SECONDS))

    deleted = run_as_writer(data, work)
    report(as_json, deleted, f"Deleted @{muse.handle}: {receipt_words(deleted)}.")


def _set_suspended(handle: str, data: DataDir, as_json: bool, *, suspended: bool) -> None:
    from appliance.social.moderation import actions

    muse = run_journaled(data, lambda tx: actions.set_suspended(tx, handle.removeprefix("@"), suspended))
    undo = f"is suspended. To undo this: appliance moderate unsuspend {muse.handle}"
    report(as_json, muse, f"@{muse.handle} {undo if suspended else 'may write again.'}")


@command.command("suspend")
@click.argument("handle")
@options.data
@options.as_json
def suspend(handle: str, data: DataDir, as_json: bool) -> None:
    """Refuse a muse's writes, and leave it and its clubs out of search and feeds. Nothing is deleted."""
    _set_suspended(handle, data, as_json, suspended=True)


@command.command("unsuspend")
@click.argument("handle")
@options.data
@options.as_json
def unsuspend(handle: str, data: DataDir, as_json: bool) -> None:
    """End a suspension."""
    _set_suspended(handle, data, as_json, suspended=False)


@command.command("suspended")
@options.data
@options.as_json
def suspended(data: DataDir, as_json: bool) -> None:
    """The muses that are suspended."""
    from appliance.social.moderation import actions

    muses = run_as_writer(data, lambda db, _: db.read_in_thread(actions.suspended_muses))
    report(as_json, {"items": muses}, *([f"@{muse.handle}" for muse in muses] or ["No muse is suspended."]))


@command.command("ownerless-clubs")
@options.data
@options.as_json
def ownerless_clubs(data: DataDir, as_json: bool) -> None:
    """The clubs that a restore left without an owner. They are hidden until you assign one."""
    from appliance.social.clubs import ownership

    clubs = run_as_writer(data, lambda db, _: db.read_in_thread(ownership.ownerless_clubs))
    lines = [
        f"{club.id}  {' '.join(club.name.split())}\n"
        f"  moderators: {', '.join(club.moderators) or 'none'}\n  members: {', '.join(club.members) or 'none'}"
        for club in clubs
    ]
    report(as_json, {"items": clubs}, *lines or ["Every club has an owner."])


@command.command("assign-club")
@click.argument("club_id", metavar="CLUB")
@click.argument("handle")
@options.data
@options.as_json
def assign_club(club_id: str, handle: str, data: DataDir, as_json: bool) -> None:
    """Make a muse the owner of a club that has none, which shows the club again."""
    from appliance.social.clubs import ownership

    handle = handle.removeprefix("@").lower()
    run_journaled(data, lambda tx: ownership.assign(tx, club_id, handle))
    report(as_json, {"id": club_id, "owner": handle}, f"@{handle} owns {club_id}, which is public again.")
