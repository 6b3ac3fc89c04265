"""`appliance restore`: rebuilds a data directory from an archive and the deletion journal."""

import asyncio
import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from appliance.cli import asking, options, progress
from appliance.cli.output import counted, report, warn
from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import DirectoryInUse, Failure

if TYPE_CHECKING:
    from appliance.recovery.restores.lost_authority import MemoryChoice
    from appliance.recovery.restores.plan import Wanted
    from appliance.recovery.restores.restore import DryRun, Restored


_SERVER = {
    "running": "A server holds the claim and is running, in {}. A restore would replace it only with --take-over.",
    "stopped": "The server that holds the claim, in {}, is not running.",
    "silent": "The server that holds the claim, in {}, does not answer. If it is only cut off, a restore replaces it.",
    "unknown": "No running server is known to hold the claim.",
}


@click.command("restore")
@click.argument("archive", required=False)
@options.data_to_restore
@click.option("--key", help="The recovery key.", **options.FILE)
@click.option("--authority", metavar="DIR|s3://…", help="The current deletion journal.")
@options.how_far
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@click.option("--take-over", is_flag=True, help="Replace this instance's server even though it is running.")
@click.option("--in-place", is_flag=True, help="Replace a stopped instance's database, from its own backups.")
@click.option("--origin", metavar="URL", help="A new address for the restored server.")
@click.option("--backups", metavar="DIR|s3://…", help="A new place for its archives.")
@click.option("--discard-memory", is_flag=True, help="If the authority is lost for good: start a new journal there.")
@click.option("--quarantine-memory", is_flag=True, help="The same, but keep memory closed until each owner decides.")
@options.as_json
def command(
    archive: str | None,
    data: DataDir,
    key: Path | None,
    wanted: "Wanted",
    dry_run: bool,
    take_over: bool,
    in_place: bool,
    discard_memory: bool,
    quarantine_memory: bool,
    as_json: bool,
    **flags: object,
) -> None:
    """Rebuild an instance from the backups in a folder or prefix, to the last change.

    It starts from the newest sound archive there, or from the one ARCHIVE that you name. Whatever has been deleted or
    taken away stays so, even with --at. It needs ARCHIVE, --key and --authority, unless it is --in-place.
    """
    from appliance.recovery.restores import restore
    from appliance.server.runtime import RUNTIME

    if discard_memory and quarantine_memory:
        raise click.UsageError("Give either --discard-memory or --quarantine-memory, not both.")
    if in_place:
        if not data.settings.exists():
            data.require_instance()
        own = settings_file.load(data)
        archive, key = archive or own.backups, key or data.recovery_key
        flags["authority"] = flags["authority"] or own.authority
    if not (archive and key and flags["authority"]):
        missing = "argument 'ARCHIVE'" if not archive else "option '--key'" if not key else "option '--authority'"
        raise click.UsageError(f"Missing {missing}.")
    choice: MemoryChoice | None = "discard" if discard_memory else "quarantine" if quarantine_memory else None
    progress.unwind_on_sigterm()
    values = settings_file.from_flags(flags)
    request = restore.Request(options.location(archive), key, values, wanted, choice, progress.bar)
    if dry_run:
        is_named = click.get_current_context().get_parameter_source("data") is ParameterSource.COMMANDLINE
        _report_dry_run(restore.dry_run(RUNTIME, request, data if is_named and not in_place else None), as_json)
        return
    if in_place:
        _save_what_is_left(data)
    may_take_over = (lambda _where: True) if take_over else _ask_to_take_over
    done = restore.restore(RUNTIME, request, data, may_take_over=may_take_over, in_place=in_place)
    if in_place and not own.continuous_seconds:  # With a change log, the start makes this archive.
        _back_up(data)
    _report(done, data, as_json)


def _back_up(data: DataDir) -> None:
    """A failure must not stop a restore, and `status` shows it."""
    from appliance.recovery.backups.backup import back_up
    from appliance.recovery.backups.snapshot import Depth
    from appliance.server.features import REGISTRY

    with suppress(Failure):
        depth, settings = Depth(REGISTRY.unlogged), settings_file.load(data)
        back_up(data, settings, REGISTRY.snapshot_trims, progress.bar, depth=depth, thorough=True)


def _save_what_is_left(data: DataDir) -> None:
    """Get the database's last changes into the backups, as far as its damage allows."""
    from appliance.recovery.rot.damage import UNREADABLE
    from appliance.server.instance import opened_for_command

    async def ship() -> None:
        async with opened_for_command(data):  # It ships what waits as it closes.
            pass

    home.require_original(data)
    if data.is_locked():
        raise DirectoryInUse(f"{data} is being served; stop its server, and run this again.")
    logging.disable()  # The restore itself reports whatever is missing in the end.
    try:
        with suppress(Failure, *UNREADABLE):
            asyncio.run(ship())
        _back_up(data)
    finally:
        logging.disable(logging.NOTSET)


def _ask_to_take_over(where: str) -> bool:
    question = f"This instance's server is running, in {where}. It would stop taking requests. Replace it?"
    return sys.stdin.isatty() and asking.agrees(question)


def _report_dry_run(found: "DryRun", as_json: bool) -> None:
    for warning in found.warnings:
        warn(warning)
    changes = counted(found.changes_applied, "later change")
    report(
        as_json,
        found,
        f"It would restore {found.archive} and {changes}: data as of {found.data_as_of}.",
        f"The journal verifies, to line {found.head.seq}." if found.head else "A new journal would begin.",
        _SERVER[found.server].format(found.server_at),
        "Nothing was changed.",
    )


def _report(done: "Restored", data: DataDir, as_json: bool) -> None:
    from appliance.ops import service
    from appliance.recovery.restores.staging import UNWITNESSED_HEAD

    for warning in done.warnings:
        warn(warning)
    if done.memory_discarded or done.memory_quarantined:
        warn("Posts and accounts deleted since the backup have returned, because their journal is lost.")
        warn("A master key replaced since the backup works again, and its replacement does not. Tell every muse.")
        journal = [
            "All memory and all delegated keys are gone."
            if done.memory_discarded
            else "All delegated keys are gone. Each muse's memory is closed until its owner reclaims or discards it.",
            "A new journal has begun, and its first line says so.",
            "No earlier archive restores with that journal, so start the server or run `appliance backup` next.",
        ]
    else:
        journal = [
            f"The journal ended at line {done.head.seq} ({rfc3339(done.head.at_ms)}), and all of it is applied.",
            "The old server witnessed that, and has handed over." if done.head_witnessed else UNWITNESSED_HEAD,
        ]
    report(
        as_json,
        done,
        f"Restored {done.archive} and {counted(done.changes_applied, 'later change')}: data as of {done.data_as_of}.",
        *journal,
        *([f"The database that it replaces is kept in {data.replaced}."] if data.replaced.exists() else []),
        f"Its backups will go to {done.backups}.",
        f"Start it with: {service.start_command(data)}",
    )
