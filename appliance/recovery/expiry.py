"""Removing archives that have outlived `backup_days`, and the pieces of the change log that build on them."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from appliance.config.settings import Settings
from appliance.protocol.encoding import DAY_MS, HOUR_MS, now_ms, to_ms
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.recovery import archive_store
from appliance.recovery.archive_store import Catalogued
from appliance.recovery.change_log.pieces import PieceStore
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store

SETTLED_MS = HOUR_MS  # How long a clock that has jumped must stay where it is, before anything expires by it.


class ClockWatch:
    """Tells whether the wall clock has kept pace with the monotonic one for SETTLED_MS. Ask it every minute or so."""

    def __init__(self) -> None:
        self._offset_ms = self._steady_since_ms = 0.0

    def has_settled(self) -> bool:
        monotonic_ms = time.monotonic() * 1000
        offset_ms = now_ms() - monotonic_ms
        if abs(offset_ms - self._offset_ms) > CLOCK_TOLERANCE_MS:
            self._steady_since_ms = monotonic_ms
        self._offset_ms = offset_ms
        return monotonic_ms - self._steady_since_ms >= SETTLED_MS


def expire(settings: Settings, key: RecoveryKey, verified: str | None, *, clock_has_settled: bool = False) -> list[str]:
    """Delete the archives that are too old, if they come before the archive `verified`. Returns their names.

    Nothing is deleted if `verified` is not in the store, or while the clock may have jumped. A server that has
    watched the clock for SETTLED_MS says so with `clock_has_settled`.
    """
    store, pieces = open_store(settings.backups), PieceStore(settings.backups, key)
    objects, listed = pieces.objects(), pieces.list()  # First, since a branch's archive is written before its pieces.
    archives = archive_store.in_order(store, key)
    names = [one.stored.name for one in archives]
    if verified not in names or not (clock_has_settled or _archives_vouch_for_clock(archives, settings)):
        return []

    cutoff_ms, older = now_ms() - settings.backup_days * DAY_MS, names[: names.index(verified)]
    expired = [name for name, made_ms in zip(older, made_times(archives), strict=False) if made_ms < cutoff_ms]
    for name in expired:
        store.delete(name)

    kept = [one.manifest for one in archives if one.stored.name not in expired]
    if all(kept):  # Any piece may build on an archive that cannot be read.
        starts = [manifest.change_log for manifest in kept if manifest and manifest.change_log]
        needed = {pieces.ending_name(start.branch) for start in starts}
        useless = {
            one.name for one in listed if not any(s.branch == one.branch and s.position < one.last for s in starts)
        }
        for name in useless | {name for name, _ in objects if name.endswith(".end") and name not in needed}:
            pieces.store.delete(name)
    return expired


def made_times(archives: Sequence[Catalogued]) -> Iterator[int]:
    """When each was made. One that is dated in the future counts as made with the one before it, or else after it."""
    latest_ms = now_ms() + CLOCK_TOLERANCE_MS
    believed_ms = next((one.stored.made_ms for one in archives if one.stored.made_ms <= latest_ms), latest_ms)
    for one in archives:
        believed_ms = one.stored.made_ms if one.stored.made_ms <= latest_ms else believed_ms
        yield believed_ms


def _archives_vouch_for_clock(archives: Sequence[Catalogued], settings: Settings) -> bool:
    """False if the newest archive that is not brand new seems much older than the schedule would leave it.

    A machine that was off for weeks looks the same as a clock that has jumped, so it too waits for SETTLED_MS.
    """
    ages_ms = [now_ms() - to_ms(datetime.fromisoformat(one.manifest.data_as_of)) for one in archives if one.manifest]
    youngest_ms = min((age_ms for age_ms in ages_ms if age_ms >= SETTLED_MS), default=0)
    return youngest_ms <= max(settings.backup_hours * HOUR_MS, DAY_MS) + 2 * SETTLED_MS
