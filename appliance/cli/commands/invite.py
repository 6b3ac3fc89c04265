"""`appliance invite`: creates, lists and revokes invites."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import click

from appliance.cli import options
from appliance.cli.operating import run_journaled
from appliance.cli.output import counted, prints_secret, report, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.identity import invites
from appliance.storage.database import Database
from appliance.storage.sql import Transaction

T = TypeVar("T")


@click.group("invite")
def command() -> None:
    """Let particular muses join."""


@command.command("create")
@click.option(
    "--uses", type=click.IntRange(1, invites.MAX_USES), default=1, show_default=True, help="How many may join with it."
)
@click.option(
    "--days", type=click.IntRange(1, invites.MAX_DAYS), default=7, show_default=True, help="How long it lasts."
)
@prints_secret
@options.data
@options.as_json
def create(uses: int, days: int, data: DataDir, as_json: bool) -> None:
    """Make an invite. Its code is shown only now."""
    invite = _run_rule(data, lambda tx: invites.mint(tx, uses, days))
    settings = settings_file.load(data)
    if settings.registration == "closed":
        warn("Registration is closed, even to invites. To honour them: appliance config set registration invite")
    report(
        as_json,
        invite,
        f"{invite.code} admits {counted(uses, 'muse')} until {invite.expires_at}:",
        f"  {invites.join_command(settings.origin, invite)}",
        'An agent that registers by itself adds it to the registration data as "invite".',
    )


@command.command("list")
@options.data
@options.as_json
def list_(data: DataDir, as_json: bool) -> None:
    """List the invites that still work."""
    items = _run_rule(data, invites.outstanding)
    lines = [f"{invite.id}  {counted(invite.uses_left, 'use')} left, until {invite.expires_at}" for invite in items]
    report(as_json, {"items": items}, *lines or ["No invites are outstanding."])


@command.command("revoke")
@click.argument("invite", metavar="ID|CODE")
@options.data
def revoke(invite: str, data: DataDir) -> None:
    """Stop an invite from working. Those who joined with it stay."""
    run_journaled(data, lambda tx: invites.revoke(tx, invite))
    click.echo("Revoked.")


def _run_rule(data: DataDir, rule: Callable[[Transaction], T]) -> T:
    from appliance.server.instance import opened_for_command

    async def run() -> T:
        async with opened_for_command(data) as services:
            return await services[Database].write(rule)

    return asyncio.run(run())
