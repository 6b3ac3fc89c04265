"""The drill's entry point: it resolves the settings, always returns a report, and records the run in the history."""

import logging
from contextlib import suppress
from pathlib import Path

from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import now_ms
from appliance.protocol.errors import Failure
from appliance.recovery.archives.inventory import inventory_of
from appliance.recovery.archives.streams import Progress, no_progress
from appliance.recovery.backups import history
from appliance.recovery.drill.checks import drill
from appliance.recovery.drill.report import OnCheck, Report, no_listener
from appliance.recovery.restores.plan import EVERYTHING, Wanted
from appliance.recovery.runtime import Runtime
from appliance.storage.keyring import RecoveryKey


def run_drill(
    runtime: Runtime,
    data: DataDir,
    archive: str | None = None,
    key: Path | None = None,
    authority: str | None = None,
    progress: Progress = no_progress,
    wanted: Wanted = EVERYTHING,
    on_check: OnCheck = no_listener,
) -> Report:
    began_ms, report = now_ms(), Report()
    # Only a drill of this instance's own backups is recorded. A mistyped flag, or a trial of another key or place,
    # says nothing about them.
    counts_for_instance = data.database.exists() and not (archive or key or authority)
    logging.disable()  # The drill starts servers without an authority on purpose, and they would log errors.
    try:
        values = settings_file.from_file(data) | settings_file.from_environment()
        instance_settings = settings_file.complete(data, values)
        settings = settings_file.complete(data, values | settings_file.from_flags({"authority": authority}))
        location = settings_file.from_flags({"backups": archive or settings.backups})["backups"]
        report = drill(runtime, data, settings, location, key or data.recovery_key, progress, wanted, on_check)
        in_backups = report.archive and report.archive.rpartition("/")[0] == instance_settings.backups
        counts_for_instance |= bool(
            data.database.exists() and in_backups and settings == instance_settings and (report.ok or not key)
        )
    except (Failure, OSError) as error:
        report.fail("start", "The drill has its settings and a scratch folder", error)
    finally:
        logging.disable(logging.NOTSET)
    if counts_for_instance and wanted.is_everything:
        name = report.archive and report.archive.rpartition("/")[2]
        detail = report.failure or f"All {len(report.checks)} checks passed."
        _mark_damaged(report, data)
        history.record(data, history.Run("drill", began_ms, report.seconds, report.ok, name, detail))
    return report


def _mark_damaged(report: Report, data: DataDir) -> None:
    """The drill may pass with an older archive, and nobody reads the warnings of a scheduled one."""
    if report.damaged and report.archive and not home.is_copy(data):
        with suppress(Failure, OSError):
            inventory = inventory_of(report.archive.rpartition("/")[0], RecoveryKey.load(data.recovery_key))
            for name in report.damaged:
                inventory.mark_damaged(name)
