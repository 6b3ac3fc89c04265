"""Recognising servers and copies of releases before 0.3.0, which kept neither a note nor `writer.home`."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import apsw
import msgspec

from appliance import files
from appliance.config import home, installed
from appliance.config.datadir import DataDir
from appliance.protocol.encoding import HOUR_MS, to_ms
from appliance.services import Services
from appliance.storage.sql import Reader, connect

COPYING_MS = HOUR_MS  # The longest that a copy is taken to need, from `writer.id` to the database.
MOVING_IN_MS = 10_000  # A restore notes its time, and then moves `writer.id` into place.

COPIED_WHILE_OPEN = home.Home(1, machine="", path="/", changed_ns=0, turn=0)


def usual_folders(places: Iterable[str]) -> list[Path]:
    """Where on this machine such a data directory may be, given the places of its authority, backups or key."""
    paths = [Path(place.removesuffix(".authority")).absolute() for place in places]
    paths += [*(parent for path in paths for parent in path.parents), installed.DATA, Path("musespace")]
    return [path for path in paths if not os.access(DataDir(path).home, os.F_OK)]


def running_in(folders: Iterable[Path], writer_id: str, own: DataDir | None) -> DataDir | None:
    """The first that has this writer id and is locked. `own` is a data directory whose lock the caller holds."""
    for path in folders:
        with suppress(OSError):
            other = DataDir(path)
            is_own = own and path.samefile(own.path)
            if writer_id and other.writer_id() == writer_id and not is_own and other.is_locked():
                return other
    return None


def note_if_copied_while_open(data: DataDir) -> None:
    """A copy of a running server has a WAL. Call this before the database is opened, since closing it removes that."""
    wal = Path(f"{data.database}-wal")
    with suppress(OSError, apsw.Error, ValueError):
        if not data.home.exists() and wal.exists() and not data.is_locked() and was_copied(data, wal):
            files.write(data.home, msgspec.json.encode(COPIED_WHILE_OPEN), replace=True)


def was_copied(data: DataDir, file: Path) -> bool:
    """Whether that file of the database came here with `writer.id`, and no server has written to it since.

    It may still be the younger of the two, if the original wrote during the copy or the copy kept no times. Then it
    shows by a `writer.id` that came here later than the database says that it was made.
    """
    written_ns, came_ns = file.stat().st_mtime_ns, data.writer.stat().st_ctime_ns
    if written_ns < came_ns:
        return True
    return (written_ns - came_ns) // 1_000_000 < COPYING_MS and came_ns // 1_000_000 > _writer_made_by_ms(data)


def _writer_made_by_ms(data: DataDir) -> int:
    with closing(connect(data.database)) as connection:
        db = Reader(connection, Services())
        claimed_ms = db.value("SELECT max(at_ms) FROM journal_entry WHERE kind = 'journal'") or 0
        restored_at = db.value("SELECT restored_at FROM instance")
    return max(claimed_ms, to_ms(datetime.fromisoformat(restored_at)) + MOVING_IN_MS if restored_at else 0)
