"""Copying the live database into a scratch folder, and examining the copy. A backup and `doctor` both begin so."""

import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from appliance import __version__, files
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.protocol.errors import Failure
from appliance.recovery.archives import archive
from appliance.recovery.archives.archive import LogPosition, Manifest
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.archives.streams import Progress
from appliance.recovery.rot import comparing, damage
from appliance.recovery.rot.troubles import MEND_DATABASE, say_damaged
from appliance.registry.hooks import SnapshotTrim, Unlogged
from appliance.services import Services
from appliance.storage import migrations, outbox
from appliance.storage.keyring import ARCHIVED_FILES, Keyring
from appliance.storage.sql import Reader, connect, connect_without_cascades


class TooDamaged(Failure):
    """The database cannot even be copied, or cannot say where it stands in the journal and the change log."""

    def __init__(self, error: Exception) -> None:
        self.fault = damage.explain(error)
        super().__init__(f"{say_damaged([self.fault])} {MEND_DATABASE}")


@contextmanager
def blaming_the_database() -> Iterator[None]:
    try:
        yield
    except damage.NOT_DAMAGE:
        raise
    except damage.UNREADABLE as error:
        raise TooDamaged(error) from None


class Depth(NamedTuple):
    """Asks for the slower checks too: of the live file's pages, of the search indexes, and against the change log."""

    unlogged: Sequence[Unlogged]
    accepts_changes: bool = False  # The operator says that whatever differs from the change log is meant.


def take(
    live: DataDir,
    copy: DataDir,
    inventory: Inventory,
    trims: Sequence[SnapshotTrim],
    depth: Depth | None,
    progress: Progress,
) -> Manifest:
    """Fill `copy` with an archive's files. The manifest says what is wrong with them, and has no checksums yet."""
    made_ms, keyring = now_ms(), Keyring(live)
    with blaming_the_database():
        faults = damage.page_faults(live.database) if depth else []
        vacuum_into(live.database, copy.database, progress)
        files.make_folder(copy.keys)
        for name in ARCHIVED_FILES:
            shutil.copy(live.keys / name, copy.keys)
        copy.settings.write_bytes(live.settings.read_bytes() if live.settings.exists() else b"")
        with closing(connect_without_cascades(copy.database)) as connection:
            db = Reader(connection, Services(keyring))
            manifest = Manifest(
                appliance_version=__version__,
                data_as_of=rfc3339(made_ms),
                journal_id=entries.journal_id(db),
                journal_seq=entries.last_line(db).seq,
                backlog=entries.backlog(db),
                change_log=_log_position(db),
                files=[],
            )
            trims = trim(connection, trims)
            is_this_schema = connection.pragma("user_version") == migrations.current_version()
        if manifest.change_log is None:
            _finish_trims(copy.database, trims)
        with progress("Checking", 1):
            faults = faults or damage.structure_faults(copy.database) or damage.sealed_faults(copy.database, keyring)
            if depth and not faults and is_this_schema:
                faults = damage.index_faults(copy.database, keyring)
        manifest.faults = faults
        if not faults and manifest.change_log:
            _compare(copy, keyring, manifest, inventory, trims, depth, progress)
        with closing(connect(copy.database)) as connection:
            if connection.table_exists("main", "change_outbox"):  # The snapshot itself has those changes.
                connection.execute("DELETE FROM change_outbox")
    return manifest


def _compare(
    copy: DataDir,
    keyring: Keyring,
    manifest: Manifest,
    inventory: Inventory,
    trims: Sequence[SnapshotTrim],
    depth: Depth | None,
    progress: Progress,
) -> None:
    assert manifest.change_log
    branch = manifest.change_log.branch
    if not any(one.log_position and one.log_position.branch == branch for one in inventory.archives):
        manifest.compared = True  # The change log begins with these rows.
    elif depth and (
        depth.accepts_changes or _has_room_to_compare(copy) or not inventory.is_sound(inventory.archives[-1])
    ):
        found = None
        if not depth.accepts_changes:
            found = comparing.differences(
                copy, keyring, manifest.change_log, inventory, trims, depth.unlogged, progress
            )
        manifest.differences, manifest.compared, manifest.departs = found or [], not found, found is None


def _has_room_to_compare(copy: DataDir) -> bool:
    """A backup that is not compared is better than none, unless there is already reason to doubt the database."""
    return shutil.disk_usage(copy.path).free > copy.database.stat().st_size * 5 // 4


def trim(connection: apsw.Connection, trims: Sequence[SnapshotTrim]) -> list[SnapshotTrim]:
    """Take out what archives leave out. Returns the trims that apply to a database of this version."""
    trims = [one for one in trims if connection.table_exists("main", one.table)]
    for one in trims:
        connection.execute(one.sql).fetchall()
    return trims


def _finish_trims(database: Path, trims: Sequence[SnapshotTrim]) -> None:
    """Nothing will be replayed onto it, and the release before an upgrade may have to restore it."""
    with closing(connect(database)) as connection:
        for one in trims:
            connection.execute(one.after_restore).fetchall()


def vacuum_into(source: Path, copy: Path, progress: Progress) -> None:
    """Copy the database. VACUUM INTO reads one snapshot, so concurrent writes neither wait for it nor restart it."""
    with closing(connect(source)) as connection:
        pages = connection.pragma("page_count") - connection.pragma("freelist_count")
        with progress("Snapshot", pages * connection.pragma("page_size")) as advance:
            shown = 0

            def show() -> bool:
                nonlocal shown
                size = copy.stat().st_size if copy.exists() else 0
                advance(size - shown)
                shown = size
                return False

            connection.set_progress_handler(show, 10_000)
            connection.execute("VACUUM INTO ?", (str(copy),))


def _log_position(snapshot: Reader) -> LogPosition | None:
    state = outbox.state_of(snapshot)
    if not (state and state.branch and state.recording):
        return None
    ((position, digest),) = deque(outbox.digests(snapshot), maxlen=1)
    return archive.LogPosition(state.branch, position, digest)
