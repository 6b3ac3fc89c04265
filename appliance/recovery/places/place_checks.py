"""What can be wrong with the places of the authority and the backups, in words for the operator."""

import math
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import apsw

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, now_ms
from appliance.protocol.errors import BadUsage, Failure
from appliance.recovery.archives import archive_store
from appliance.recovery.places import place_marks
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects import deadline, s3_environment
from appliance.storage.objects.places import STAT_SECONDS, Place, open_store, place_of
from appliance.storage.objects.store import S3_SCHEME, cause

Whereabouts = Place | Literal["not_mounted"]

RULE_DELAY_DAYS = 3  # A rule of one day counts from the next midnight, and a store runs its rules about once a day.

_VERSIONS_FIX = (
    "Add a lifecycle rule that removes noncurrent versions after one day; suspending versioning removes none."
    ' On Backblaze B2, choose "Keep only the last version of the file".'
)


class Trouble(NamedTuple):
    name: str
    level: Literal["problem", "warning"]
    detail: str
    fix: str


def missing_credentials(settings: Settings) -> Trouble | None:
    """It makes no request. A running server may have credentials that this process lacks."""
    buckets = [place for place in (settings.authority, settings.backups) if place.startswith(S3_SCHEME)]
    if not buckets or s3_environment.has_credentials():
        return None
    return Trouble(
        "no_credentials",
        "problem",
        f"This command has no credentials for {' or '.join(buckets)}, so nothing there was checked.",
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY as the server has them, and run it again.",
    )


def require_reachable(backups: str) -> None:
    """For a first run, before anything is created. A folder that is missing is no fault: the first backup makes it."""
    try:
        with suppress(FileNotFoundError):
            open_store(backups).list()
    except OSError as error:
        raise BadUsage(f"The backups cannot go to {backups}: {cause(error)}.") from None


def whereabouts_of_authority(data: DataDir, settings: Settings) -> Whereabouts:
    is_beside_data = settings.authority == f"{data.path}.authority"
    return "not_mounted" if not is_beside_data and _is_bare(settings.authority) else place_of(settings.authority, data)


def whereabouts_of_backups(data: DataDir, settings: Settings) -> Whereabouts:
    with suppress(Failure, apsw.Error):  # Other checks report a damaged database or history.
        if settings.backups in place_marks.known_places(data) and _is_bare(settings.backups):
            return "not_mounted"
    return place_of(settings.backups, data)


def _is_bare(location: str) -> bool:
    """Whether it is a folder that is missing or empty, as one is whose disk is not mounted."""

    def look() -> bool:
        with suppress(FileNotFoundError), os.scandir(location) as entries:
            return next(entries, None) is None
        return True

    with suppress(OSError):
        return not location.startswith(S3_SCHEME) and deadline.Call(f"disk of {location}", STAT_SECONDS, look).result()
    return False


def unrecognised(backups: str) -> Trouble:
    new_place = "run `appliance backup --new-place`."
    if backups.startswith(S3_SCHEME):
        detail = f"{backups} has been emptied, or is not the bucket that was backed up to, so nothing is backed up."
        fix = f"Check AWS_ENDPOINT_URL. If it is the right bucket, {new_place}"
    else:
        detail = f"{backups} is not mounted, or has been emptied, so nothing is backed up."
        fix = "Mount its disk. If it is mounted and this stays, restart the server."
        fix += f" For a new or emptied disk, {new_place}"
    return Trouble("backups_unrecognised", "problem", detail, fix)


class Retention(NamedTuple):
    """The archives that no listing of the backups' place shows. They too hold what was forgotten since."""

    troubles: list[Trouble]
    oldest_ms: int | None = None  # When the oldest of them was made.


def retention_of(data: DataDir, settings: Settings, key: RecoveryKey) -> Retention:
    former = {*place_marks.known_places(data), str(data.path / "backups")} - {settings.backups}
    found = [old_versions(settings, key), *(_left_in(place, settings, key) for place in sorted(former))]
    oldest_ms = min((one.oldest_ms for one in found if one.oldest_ms), default=None)
    return Retention([trouble for one in found for trouble in one.troubles], oldest_ms)


def _left_in(former: str, settings: Settings, key: RecoveryKey) -> Retention:
    """Nothing expires archives in a place that is no longer used. `offsite` leaves none, but a changed setting does."""
    try:
        made = [one.made_ms for one in archive_store.archives(open_store(former), key)]
    except (OSError, BadUsage):
        return Retention([])
    if not made or min(made) > now_ms() - (settings.backup_days + 1) * DAY_MS:
        return Retention([], min(made, default=None))
    detail = f"{former} is no longer used, and has archives older than the {settings.backup_days} days of the policy."
    folder, owner = shlex.quote(former), archive_store.owner_id(key)
    fix = f"Run `rm -f {folder}/musespace-*-{owner}.tar.age {folder}/changes/{owner}-*`."
    if former.startswith(S3_SCHEME):
        fix = f"Delete the objects there whose names hold {owner}, with your provider's tools."
    return Retention([Trouble("archives_left", "problem", detail, fix)], min(made))


def old_versions(settings: Settings, key: RecoveryKey) -> Retention:
    backups = settings.backups
    troubles: list[Trouble] = []
    if not backups.startswith(S3_SCHEME):
        return Retention([])
    from appliance.storage.objects import s3_retention  # httpx is slow to import.

    try:
        if not (versioning := s3_retention.versioning_of(backups)):
            return Retention([])
        troubles += _of_versioning(backups, *versioning, promised_days=settings.backup_days)
        names = s3_retention.names_with_versions(backups, "musespace-")
        oldest_ms = next(filter(None, (_made_ms(name, key) for name in names)), None)
    except OSError as error:
        detail = f"It is not known whether {backups} keeps expired archives as old versions: {cause(error)}."
        return Retention(
            troubles or [Trouble("bucket_versioning_unknown", "warning", detail, f"If it does: {_VERSIONS_FIX}")]
        )
    if (
        not troubles
        and oldest_ms
        and (days := (now_ms() - oldest_ms) // DAY_MS) > settings.backup_days + RULE_DELAY_DAYS
    ):
        detail = (
            f"{backups} still has a version of an archive from {days} days ago, beyond the memory policy's promise."
        )
        fix = "Lift any legal hold or lock on that version, and delete it with your provider's tools."
        troubles.append(Trouble("bucket_keeps_archives", "problem", detail, fix))
    return Retention(troubles, oldest_ms)


def _made_ms(name: str, key: RecoveryKey) -> int | None:
    match = re.fullmatch(rf"musespace-({archive_store.NAME_TIME})-{archive_store.owner_id(key)}\.tar\.age", name)
    return archive_store.parse_time(match[1]) if match else None


def _of_versioning(backups: str, days: float, locked_days: int, *, promised_days: int) -> Iterator[Trouble]:
    beyond = "beyond what the memory policy promises"
    if locked_days > promised_days:
        detail = f"Object Lock keeps each archive in {backups} for {locked_days} days, {beyond}."
        fix = (
            f"Shorten the bucket's default retention to {promised_days} days. Or promise as much: run"
            f" `appliance config set backup_days {locked_days}`, and restart the server."
        )
        yield Trouble("bucket_locked", "problem", detail, fix)
    if days > 1:  # No lifecycle rule can be shorter.
        how_long = "for ever" if math.isinf(days) else f"for {days} days"
        detail = f"{backups} keeps expired archives as old versions {how_long}, {beyond}."
        yield Trouble("bucket_versioned", "problem", detail, _VERSIONS_FIX)
