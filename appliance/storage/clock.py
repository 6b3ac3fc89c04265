"""The time that expiry goes by. Expiry is permanent, so it does not follow a wall clock that has jumped ahead.

A jump is a change of the wall clock that no time accounts for. A server cannot measure the time for which it was
stopped, so that counts as a jump too. Each jump is believed once the server has run for a day without its being undone.
Until then expiry goes on at the real pace from where it was. Reads go by the wall clock, and so hide what is due.
"""

import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, now_ms, to_ms
from appliance.protocol.signing import CLOCK_TOLERANCE_MS
from appliance.services import Services
from appliance.storage.sql import Reader, connect

DOUBT_MS = DAY_MS
SAVE_SECONDS = 120  # Well within the tolerance, so that neither a quick restart nor a command sees a jump.

# Linux's monotonic clock stands still while the machine sleeps. That of macOS does not.
_COUNTS_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def elapsed_seconds() -> float:
    """A clock that nobody sets, and that counts the time for which the machine slept."""
    return time.clock_gettime(_COUNTS_SLEEP)


class Jump(Struct, frozen=True):
    ms: int  # Negative if the clock went back.
    doubted_for_ms: int


class Reading(Struct, frozen=True):
    version: Literal[1]
    wall_ms: int
    jumps: list[Jump]


class Clock:
    def __init__(self, data: DataDir) -> None:
        self._path = data.clock
        self._last = _saved(data.clock) or Reading(1, _latest_time_in(data.database), [])
        self._read_at_ms = int(elapsed_seconds() * 1000)

    def trusted_ms(self) -> int:
        """The wall clock's time, less what it has gained in jumps that are still in doubt."""
        reading = self.read()
        return reading.wall_ms - max(0, sum(jump.ms for jump in reading.jumps))

    def read(self) -> Reading:
        wall_ms, at_ms = now_ms(), int(elapsed_seconds() * 1000)
        passed_ms = at_ms - self._read_at_ms
        jumps = [Jump(one.ms, left) for one in self._last.jumps if (left := one.doubted_for_ms - passed_ms) > 0]
        if abs(jumped_ms := wall_ms - self._last.wall_ms - passed_ms) > CLOCK_TOLERANCE_MS:
            jumps.append(Jump(jumped_ms, DOUBT_MS))
            if abs(sum(jump.ms for jump in jumps)) <= CLOCK_TOLERANCE_MS:  # The clock has been set right again.
                jumps = []
        self._last, self._read_at_ms = Reading(1, wall_ms, jumps), at_ms
        return self._last

    def save(self, reading: Reading) -> None:
        with suppress(OSError):  # As on a full disk. The next start then doubts the clock for longer than it need.
            files.write(self._path, msgspec.json.encode(reading), replace=True)


def trusted_ms(data: DataDir) -> int:
    """For a command, which goes by what the server last saved."""
    return Clock(data).trusted_ms()


def _saved(path: Path) -> Reading | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Reading)
    except (OSError, ValueError):
        return None


def _latest_time_in(database: Path) -> int:
    """After a restore or an upgrade, the data itself says when it was last in use. A restore's claim does not count."""
    with closing(connect(database)) as connection:
        db = Reader(connection, Services())
        began = db.value("SELECT coalesce(data_as_of, created_at) FROM instance")
        deleted_ms = db.value("SELECT at_ms FROM journal_entry WHERE kind != 'journal' ORDER BY queued DESC LIMIT 1")
    return max(to_ms(datetime.fromisoformat(began)), int(deleted_ms or 0))
