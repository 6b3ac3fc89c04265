"""Listing an instance's archives, each with its expiry and its last drill."""

import asyncio

from msgspec import Struct

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, Timestamp, now_ms, rfc3339
from appliance.protocol.errors import Failure
from appliance.recovery.archives.archive_store import Inventoried
from appliance.recovery.archives.inventory import Inventory, inventory_of
from appliance.recovery.backups import history
from appliance.recovery.backups.expiry import made_times
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import cause


class Archive(Struct):
    archive: str
    bytes: int
    made_at: Timestamp
    expires_at: Timestamp
    overdue: bool
    last_drill: history.Summary | None
    branch: str | None  # Of the change log that goes on from this archive.
    damaged: bool = False  # Whether it no longer reads back, or holds a database that was found to be damaged.


def list_archives(data: DataDir, settings: Settings) -> list[Archive]:
    """Newest first."""
    data.require_instance()
    try:
        inventory = inventory_of(settings.backups, RecoveryKey.load(data.recovery_key))
    except OSError as error:
        raise Failure(f"{settings.backups} cannot be read: {cause(error)}.") from None
    return described(inventory, data, settings)


def described(inventory: Inventory, data: DataDir, settings: Settings) -> list[Archive]:
    """Newest first."""
    archives = inventory.archives
    drills, lifetime_ms = asyncio.run(history.last_drills(data)), settings.backup_days * DAY_MS
    return [
        Archive(
            f"{settings.backups}/{stored.name}",
            stored.size,
            rfc3339(stored.made_ms),
            rfc3339(made_ms + lifetime_ms),
            made_ms + lifetime_ms < now_ms(),
            history.summary(drills.get(stored.name)),
            manifest.change_log.branch if manifest and manifest.change_log else None,
            not inventory.is_sound(Inventoried(stored, manifest)),
        )
        for (stored, manifest), made_ms in zip(archives, made_times(archives), strict=True)
    ][::-1]
