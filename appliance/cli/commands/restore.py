"""`appliance restore`: rebuilds a data directory from an archive and the deletion journal."""

import shlex
from pathlib import Path

import click

from appliance.cli import options, progress
from appliance.cli.output import report, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import rfc3339


@click.command("restore")
@click.argument("archive")
@click.option("--data", required=True, help="A new or empty folder to restore into.", **options.DATA)
@click.option("--key", required=True, help="The recovery key.", **options.FILE)
@click.option("--authority", required=True, metavar="DIR|s3://…", help="The current deletion journal.")
@click.option("--origin", metavar="URL", help="A new address for the restored server.")
@click.option("--backups", metavar="DIR|s3://…", help="A new place for its archives.")
@click.option("--discard-memory", is_flag=True, help="If the authority is lost for good: start a new journal there.")
@click.option("--quarantine-memory", is_flag=True, help="The same, but keep memory closed until each owner decides.")
@options.as_json
def command(
    archive: str,
    data: DataDir,
    key: Path,
    discard_memory: bool,
    quarantine_memory: bool,
    as_json: bool,
    **flags: object,
) -> None:
    """Rebuild an instance from ARCHIVE, or from the newest in that folder or prefix.

    Whatever has been deleted since the backup stays deleted. A server that still runs on the old data stops
    accepting signed requests.
    """
    from appliance.recovery.restore import restore
    from appliance.server.runtime import RUNTIME

    if discard_memory and quarantine_memory:
        raise click.UsageError("Give either --discard-memory or --quarantine-memory, not both.")
    progress.unwind_on_sigterm()
    location = options.location(archive)
    values = settings_file.from_flags(flags)
    done = restore(
        RUNTIME,
        location,
        data,
        key,
        values,
        discard_memory=discard_memory,
        quarantine_memory=quarantine_memory,
        progress=progress.bar,
    )
    if discard_memory or quarantine_memory:
        warn("Posts and accounts deleted since the backup have returned, because their journal is lost.")
        warn("A master key replaced since the backup works again, and its replacement does not. Tell every muse.")
        journal = [
            "All memory and all delegated keys are gone."
            if discard_memory
            else "All delegated keys are gone. Each muse's memory is closed until its owner reclaims or discards it.",
            "A new journal has begun, and its first line says so.",
            "No earlier archive restores with that journal, so run `appliance backup` next.",
        ]
    else:
        journal = [
            f"The journal ended at line {done.head.seq} ({rfc3339(done.head.at_ms)}), and all of it is applied.",
            "If the public burn log ever showed a later line, that authority is an old copy: do not serve this.",
        ]
    report(
        as_json,
        done,
        f"Restored {done.archive}, with data as of {done.data_as_of}.",
        *journal,
        f"Start it with: appliance serve --data {shlex.quote(done.data)}",
    )
