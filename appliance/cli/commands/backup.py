"""`appliance backup`: writes one archive."""

import asyncio

import click

from appliance.cli import options, progress
from appliance.cli.output import report, warn
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.errors import Failure


@click.command("backup")
@click.option("--new-place", is_flag=True, help="Accept a new or emptied disk or bucket where the backups were.")
@click.option("--thorough", is_flag=True, help="Make every check now, and read back all the earlier backups too.")
@click.option("--accept-changes", is_flag=True, help="Keep what you changed in the database with another program.")
@click.option("--upkeep-only", is_flag=True, hidden=True, help="For the server: only see to the earlier archives.")
@options.data
@options.as_json
def command(
    new_place: bool, thorough: bool, accept_changes: bool, upkeep_only: bool, data: DataDir, as_json: bool
) -> None:
    """Check the database and write one encrypted archive, whether or not the server runs.

    It exits 1 if the database is damaged, and says how to mend it.
    """
    from appliance.monitoring.fixes import as_typed
    from appliance.recovery.backups.backup import back_up, is_superseded
    from appliance.recovery.backups.expiry import Removed
    from appliance.recovery.backups.snapshot import Depth, TooDamaged
    from appliance.recovery.places import place_marks
    from appliance.server.features import REGISTRY

    progress.unwind_on_sigterm()
    settings = settings_file.load(data)
    if upkeep_only:
        _keep_up(data, settings)
        return
    if new_place:
        place_marks.forget(data, settings.backups)
    depth = Depth(REGISTRY.unlogged, accept_changes)
    try:
        backup = back_up(data, settings, REGISTRY.snapshot_trims, progress.bar, depth=depth, thorough=thorough)
    except TooDamaged as error:
        raise Failure(as_typed(str(error), data)) from None
    backup.warnings = [as_typed(warning, data) for warning in backup.warnings]
    if backup.verified and is_superseded(data):
        warn("Another copy holds the journal, so a restore takes this archive only if you name it. Back that copy up.")
    for warning in backup.warnings[bool(backup.damage) :]:  # The first is then the error.
        warn(warning)
    archive = f"{backup.archive} ({backup.bytes / 1e6:,.1f} MB)"
    report(
        as_json,
        backup,
        f"Wrote and verified {archive}." if backup.verified else f"Wrote {archive}, which is not verified.",
        *Removed(backup.expired, backup.thinned, backup.given_up).sentences(),
        *(["`appliance restore-drill` rehearses restoring it."] if backup.verified else []),
    )
    if backup.damage:
        raise Failure(backup.warnings[0])


def _keep_up(data: DataDir, settings: Settings) -> None:
    from appliance.recovery.archives.inventory import inventory_of
    from appliance.recovery.backups import history, schedule
    from appliance.recovery.backups.backup import keep_up
    from appliance.server.features import REGISTRY
    from appliance.storage.keyring import Keyring

    verified = schedule.last_archive(asyncio.run(history.outcomes(data))["backup"])
    inventory = inventory_of(settings.backups, Keyring(data).recovery)
    _, warnings = keep_up(inventory, data, settings, verified, REGISTRY.snapshot_trims, REGISTRY.unlogged)
    if warnings:
        raise Failure(warnings[0])
