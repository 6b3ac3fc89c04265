"""`appliance setup`: gives the assistants on this machine a memory."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appliance.cli import asking, options
from appliance.cli.operating import run_journaled
from appliance.cli.output import printable, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.hosts.known import NAMES
from appliance.protocol.errors import BadUsage

if TYPE_CHECKING:
    from appliance.ops.setup.run import Setup


@click.command("setup")
@click.argument("hosts", metavar="[HOST]...", nargs=-1, type=click.Choice(NAMES, case_sensitive=False))
@click.option("--server", metavar="URL", help="Keep the memory on this server, and not in an instance of your own.")
@click.option("--capture/--no-capture", default=None, help="Store conversations. Default: only in your own instance.")
@click.option("--handle", help="The muse's handle, if it has yet to join. Default: your user name.")
@click.option("--invite", metavar="CODE", help="From the operator of --server, where joining takes one.")
@click.option("--kit", help="After a restore, become the instance's muse with this recovery kit.", **options.FILE)
@click.option("--undo", is_flag=True, help="Remove what this added to the hosts. The memory stays.")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@asking.yes
@options.identity
def command(
    hosts: tuple[str, ...],
    server: str | None,
    capture: bool | None,
    handle: str | None,
    invite: str | None,
    kit: Path | None,
    undo: bool,
    dry_run: bool,
    yes: bool,
    identity: Path,
) -> None:
    """Give the assistants on this machine a memory. It is safe to run again.

    HOST is claude-code, codex, gemini, cursor, vscode or claude-desktop. Without one, it takes those that it finds.
    """
    from appliance.ops.setup import keys
    from appliance.ops.setup.run import Setup

    if os.geteuid() == 0 and os.environ.get("SUDO_USER", "root") != "root":
        raise BadUsage("This sets up your own assistants, and needs no root; run it without sudo.")
    if undo:
        _undo(identity.absolute(), hosts, dry_run=dry_run, yes=yes)
        return
    setup, handle = Setup(identity.absolute(), hosts, server, kit), handle or keys.usual_handle()
    asks = capture is None and setup.undecided and not (yes or dry_run)
    setup.choose_capture(capture, _wants_capture(setup) if asks else bool(setup.own))
    if _agrees_to(setup.plan(handle), dry_run=dry_run, yes=yes):
        is_new = setup.data and not setup.data.owner.exists()
        setup.run(handle, invite, _say, warn)
        if setup.data and is_new:
            _close_registration(setup.data)
        _say("", *_what_next(setup))
    if setup.faults:
        raise BadUsage(" ".join(setup.faults))


def _undo(identity: Path, hosts: tuple[str, ...], *, dry_run: bool, yes: bool) -> None:
    from appliance.ops.setup.run import Undo

    undo = Undo(identity, hosts)
    if not undo.hosts:
        _say("No host is set up, so there is nothing to undo.")
    if (plan := undo.plan()) and _agrees_to(plan, dry_run=dry_run, yes=yes):
        undo.run()
        _say("Your memory is as it was, and the `appliance muse` commands still reach it.")
    if undo.faults:
        raise BadUsage(" ".join(undo.faults))


def _say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def _agrees_to(plan: list[str], *, dry_run: bool, yes: bool) -> bool:
    _say("This would:" if dry_run else "This will:", *(f"  {line}" for line in plan), "")
    if not dry_run:
        asking.confirm("Go ahead?", yes=yes)
    return not dry_run


def _wants_capture(setup: "Setup") -> bool:
    where = "on this machine" if setup.own else f"at {setup.url}, whose operator can read it"
    with suppress(click.Abort):
        question = f"Store what you and your assistants say, {where}? Credentials are masked."
        return click.confirm(printable(question), default=bool(setup.own), err=True)
    raise BadUsage("Not confirmed, so nothing was changed; --yes goes ahead without asking.")


def _close_registration(data: DataDir) -> None:
    """The machine's other users can reach the port too."""
    from appliance.identity import access_settings

    if "registration" not in settings_file.from_file(data):
        settings_file.save(data, {"registration": "closed"})
        run_journaled(data, lambda tx: access_settings.journal_saved(tx, "registration"))


def _what_next(setup: "Setup") -> list[str]:
    from appliance.hosts.entries import mcp_command

    if not setup.hosts:
        lines = [
            f"No host was found. Name one, as in `appliance setup {NAMES[0]}`, or give another host this MCP server:",
            f"  {shlex.join(mcp_command(setup.identity))}",
        ]
    elif any(setup.capture[host.name] and host.capture_events for host in setup.hosts):
        lines = ["Restart your assistants. Conversations are stored, apart from text between <private> and </private>."]
    else:
        lines = ["Restart your assistants. They store only what they choose to remember."]
    lines.append("To see and change what they remember: appliance muse open")
    if not setup.data:
        return [
            *lines,
            f"The backups are up to the operator of {setup.url}. To get a copy and a spare key off this disk:",
            "  appliance muse export --out FILE",
            "  appliance muse spare-key --out FILE",
        ]
    return [
        *lines,
        "Your instance starts by itself when it is needed. To get its backups off this disk:",
        "  appliance offsite DIR                    # a share, a USB disk or s3://bucket/prefix",
        "  appliance recovery-kit > recovery.key    # and keep that file away from this machine",
    ]
