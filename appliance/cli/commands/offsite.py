"""`appliance offsite`: moves the deletion journal and the archives off the data's disk."""

import os

import click

from appliance.cli import options, progress
from appliance.cli.commands.status import describe_dead_disk
from appliance.cli.output import report, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir


@click.command("offsite")
@click.argument("place", metavar="DIR|s3://…")
@options.data
@options.as_json
def command(place: str, data: DataDir, as_json: bool) -> None:
    """Move the journal and the archives off this disk, then back up and drill.

    They go to authority/ and backups/ under that place, and the settings are saved. It is safe while the server runs,
    and safe to run again.
    """
    from appliance.monitoring.checks import status_of
    from appliance.ops.setup import own_server
    from appliance.recovery.backups.backup import back_up
    from appliance.recovery.drill.run import run_drill
    from appliance.recovery.places import place_checks
    from appliance.recovery.places.moving import advice_after
    from appliance.recovery.places.offsite import move_offsite, server_ships_elsewhere
    from appliance.server.features import REGISTRY
    from appliance.server.runtime import RUNTIME
    from appliance.storage.keyring import Keyring
    from appliance.storage.objects.places import place_of

    progress.unwind_on_sigterm()
    location = options.location(place)
    with own_server.moving(data, location):
        move_offsite(data, location, progress.bar)
    for outdated in ("APPLIANCE_AUTHORITY", "APPLIANCE_BACKUPS"):
        os.environ.pop(outdated, None)
    settings = settings_file.load(data)
    backup = back_up(data, settings, REGISTRY.snapshot_trims, progress.bar)
    drill = run_drill(RUNTIME, data, progress=progress.bar)
    status = status_of(data)
    places = {"authority": settings.authority, "backups": settings.backups}
    report(
        as_json,
        places | {"archive": backup.archive, "drill": drill, "dead_disk": status.dead_disk},
        f"The journal is at {settings.authority}, and archives go to {settings.backups}.\n",
        *drill.checklist(),
        *describe_dead_disk(status),
        "",
        *advice_after(location),
    )
    if server_ships_elsewhere(data, settings.backups):
        warn("The running server has not followed, and still sends its changes to the old place. Restart it.")
    if place_of(location, data) == "same_disk":
        warn(f"{location} is on the data's disk. If a share or a USB disk belongs there, it is not mounted.")
    for trouble in place_checks.old_versions(settings, Keyring(data).recovery).troubles:
        warn(f"{trouble.detail} {trouble.fix}")
    drill.raise_failure()
