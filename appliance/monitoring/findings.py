"""What an operator should know about an instance. Each finding names its fix."""

import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import apsw
from msgspec import DecodeError, Struct

from appliance.config.certificate_files import Validity
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.encoding import HOUR_MS, now_ms, rfc3339
from appliance.protocol.errors import Failure
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.recovery.archives.listing import Archive
from appliance.recovery.backups import jobs, schedule
from appliance.recovery.backups.history import Job, Outcome
from appliance.recovery.places.place_checks import Whereabouts
from appliance.storage import outbox
from appliance.storage.disk_reserve import DiskReserve
from appliance.storage.objects import deadline
from appliance.storage.objects.places import STAT_SECONDS, nearest_existing
from appliance.storage.objects.store import S3_SCHEME

Level = Literal["problem", "warning"]

MAX_SPARE_BYTES = 100 << 20
LATE_SECONDS = 10
CHECK_ERRORS = (Failure, OSError, apsw.Error, UnicodeDecodeError, DecodeError)  # The last two from a flipped bit.


class Finding(Struct):
    """A problem puts data or service at risk now. A warning is a choice that the operator may have meant."""

    name: str
    level: Level
    detail: str
    fix: str


def of_failed_check(name: str, error: Exception, fix: str) -> Finding:
    detail = str(error) if isinstance(error, Failure) else f"The check of the {name} failed: {error}."
    return Finding(name, "problem", detail, fix)


def _set_and_restart(setting: str) -> str:
    return f"Run `appliance config set {setting}`, and restart the server."


def of_job(job: Job, outcome: Outcome, settings: Settings, since_ms: int) -> Iterator[Finding]:
    command, interval_ms = f"`appliance {jobs.COMMANDS[job]}`", schedule.intervals_ms(settings).get(job)
    last, success = outcome.last, outcome.last_success
    if last and not last.ok:
        yield Finding(
            f"{job}_failed", "problem", f"The last {job} failed. {last.detail}", f"Mend that, and run {command}."
        )
    elif not interval_ms:
        setting = "backup_hours 24" if job == "backup" else "drill_days 7"
        yield Finding(f"{job}_off", "warning", f"No {job} is scheduled.", _set_and_restart(setting))
    elif schedule.due_ms(last, interval_ms, since_ms) + HOUR_MS < now_ms():
        detail = f"The last {job} was at {rfc3339(success.started_ms)}." if success else f"There has been no {job}."
        yield Finding(f"{job}_overdue", "problem", detail, f"Run {command}; only a running server does so by itself.")


def of_change_log(state: outbox.State | None, unsaved_seconds: float | None, settings: Settings) -> Iterator[Finding]:
    if not settings.continuous_seconds:
        detail = "Continuous backup is off, so a dead disk would cost every write since the last archive."
        yield Finding("continuous_off", "warning", detail, _set_and_restart("continuous_seconds ''"))
    elif state and unsaved_seconds is not None:
        behind = f"Changes from the last {unsaved_seconds:,.0f} seconds are not backed up."
        if state.error:
            fix = "Make that place usable. The server then catches up, and nothing is lost while its disk lives."
            yield Finding("change_log_late", "problem", f"{state.error} {behind}", fix)
        elif unsaved_seconds > settings.continuous_seconds + LATE_SECONDS:
            fix = "Start the server if it is stopped. If it is making an archive, wait for that."
            yield Finding("change_log_late", "problem", behind, fix)


def of_archives(archives: list[Archive], backup: Outcome, settings: Settings) -> Iterator[Finding]:
    if backup.last_success and not archives:
        detail = f"A backup was made, but {settings.backups} holds no archive."
        yield Finding("archives_missing", "problem", detail, "Find out what removed them; run `appliance backup`.")
    if overdue := sum(archive.overdue for archive in archives):
        detail = f"Archives older than the {settings.backup_days} days that the policy promises: {overdue}."
        yield Finding("archives_overdue", "problem", detail, "Run `appliance backup`, which then removes them.")
    if ahead := [one.archive for one in archives if one.made_at > rfc3339(now_ms() + CLOCK_TOLERANCE_MS)]:
        detail = f"Archives dated in the future: {', '.join(ahead)}."
        yield Finding("archives_ahead", "warning", detail, "Check the clock. If it is right, they need nothing.")


def of_embeddings(problem: str | None) -> Iterator[Finding]:
    if problem:
        fix = "Mend that, and the server tries again by itself; or set `embeddings` to another folder or URL, or off."
        yield Finding("embeddings", "problem", f"Memory is searched by words alone. {problem}", fix)


def of_clock(refused_until_ms: int) -> Iterator[Finding]:
    if refused_until_ms > now_ms():
        detail = f"The clock has gone back, so signed requests are refused until {rfc3339(refused_until_ms)}."
        yield Finding("clock", "problem", detail, "Set it right. If it is right, back up and restore; see the runbook.")


def of_places(authority: Whereabouts, backups: Whereabouts) -> Iterator[Finding]:
    """A place that is not mounted is reported by the check that tried to read it."""
    elsewhere = "where PLACE is a folder on another disk, or s3://BUCKET/PREFIX."
    offsite = f"Run `appliance offsite PLACE`, {elsewhere}"
    move = offsite if backups in ("same_disk", "ram") else f"Run `appliance authority move PLACE`, {elsewhere}"
    if authority == "ram":
        yield Finding(
            "authority_in_ram", "problem", "The authority is in RAM, so a restart would lose all memory.", move
        )
    elif authority == "same_disk":
        detail = "The authority is on the data's disk, so a dead disk would lose all memory"
        if backups in ("other_disk", "object_storage"):
            yield Finding("authority_same_disk", "problem", f"{detail}, though the backups survive.", move)
        else:
            yield Finding("authority_same_disk", "warning", f"{detail}.", move)
    if backups == "ram":
        yield Finding("backups_in_ram", "problem", "The backups are in RAM, so a restart would lose them.", offsite)
    elif backups == "same_disk":
        detail = "The backups are on the data's disk. They survive a bad upgrade, but not a dead disk."
        yield Finding("backups_same_disk", "warning", detail, offsite)


def of_moved_backups(in_use: str | None, saved: str) -> Iterator[Finding]:
    if in_use not in (None, saved):
        detail = f"The saved place for backups is {saved}, but the running server still uses {in_use}."
        yield Finding("backups_moved", "problem", detail, "Restart the server.")


def of_files(data: DataDir) -> Iterator[Finding]:
    keys = sorted(data.keys.glob("*.key"))
    if exposed := [str(path) for path in keys if stat.S_IMODE(path.stat().st_mode) & 0o077]:
        detail = f"Other users may read or change {', '.join(exposed)}."
        yield Finding("key_permissions", "problem", detail, f"Run `{shlex.join(['chmod', '600', *exposed])}`.")
    owner = data.path.stat().st_uid
    ours = (data.database, data.settings, data.operations, data.scratch, data.path / "backups", *keys)
    if foreign := [path.name for path in ours if path.exists() and path.stat().st_uid != owner and owner != 0]:
        detail = f"The owner of {data} does not own {', '.join(foreign)}, as happens when a command is run as root."
        yield Finding("file_owner", "problem", detail, f"Run `sudo chown -R {owner} {shlex.quote(str(data))}`.")


def of_space(data: DataDir, settings: Settings, database_bytes: int) -> Iterator[Finding]:
    """A backup needs a snapshot beside the data, and an archive of the same size where archives are kept.

    The data's disk also has its reserve, so that the operator hears of it before new content is refused.
    """
    own = _disk_of(data.path)
    needs = {own: DiskReserve(data.database).reserve_bytes * 5 // 4 + database_bytes}
    if not settings.backups.startswith(S3_SCHEME):
        with suppress(OSError):  # As from a share that does not answer, which the check of the backups reports.
            measure = partial(_disk_of, Path(settings.backups))
            disk = deadline.Call(f"disk of {settings.backups}", STAT_SECONDS, measure).result()
            disk = own if disk.device == own.device else disk
            needs[disk] = needs.get(disk, disk.spare) + database_bytes
    for (folder, _, free, _), needed in needs.items():
        if free < needed:
            detail = (
                f"{folder} has {free / 1e6:,.0f} MB free, and a backup with room to spare needs {needed / 1e6:,.0f}."
            )
            yield Finding("free_space", "problem", detail, "Free some space, lower backup_days, or go off-site.")


class _Disk(NamedTuple):
    folder: Path
    device: int
    free: int
    spare: int  # What should be left over.


def _disk_of(folder: Path) -> _Disk:
    existing = nearest_existing(folder)
    usage = shutil.disk_usage(existing)
    return _Disk(existing, existing.stat().st_dev, usage.free, min(MAX_SPARE_BYTES, usage.total // 20))


def of_alerts(error: str | None, settings: Settings) -> Iterator[Finding]:
    if error and settings.alert_url:
        fix = "Correct alert_url if it is wrong. Then run `appliance doctor --test-alert`, which also sends what waits."
        yield Finding("alerts_failing", "warning", f"An alert could not be sent: {error}.", fix)


def of_certificate(validity: Validity | None, settings: Settings) -> Iterator[Finding]:
    fix = "Renew the files that tls_certificate and tls_key name."
    if settings.uses_acme:
        fix = f"Check that {settings.domain} leads to this server, and read its log for the issuer's answer."
        fix += " A restart tries again at once."
        if validity is None:
            yield Finding("certificate", "problem", "There is no certificate yet.", fix)
    if validity and (now := datetime.now(UTC)) >= validity.warning_from:
        verb = "expired" if now > validity.end else "expires"
        detail = f"The certificate {verb} on {validity.end:%Y-%m-%d at %H:%M} UTC."
        yield Finding("certificate", "problem" if now >= validity.problem_from else "warning", detail, fix)
