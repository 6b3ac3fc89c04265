"""Rebuilding an instance from an archive and its change log, the recovery key and the deletion journal."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import apsw
from msgspec import Struct

from appliance import files
from appliance.config import home, settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings_file import Values
from appliance.deletion import earlier_release, entries, presence
from appliance.deletion.authority import Authority, require_no_journal
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import Timestamp, now_ms
from appliance.protocol.errors import DirectoryInUse
from appliance.recovery.archives.archive_store import format_time
from appliance.recovery.archives.streams import Progress, failing_as, no_progress
from appliance.recovery.backups import snapshot
from appliance.recovery.drill.scratch import temporary_folder
from appliance.recovery.places import place_marks
from appliance.recovery.restores.lost_authority import MemoryChoice, start_new_journal
from appliance.recovery.restores.plan import EVERYTHING, Wanted
from appliance.recovery.restores.staging import Staging, stage
from appliance.recovery.runtime import Runtime
from appliance.registry.hooks import SnapshotTrim
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.sql import connect_without_cascades

_UNFINISHED_MARKER = ".restoring"
_FIRST_LINE_REASONS = {"discard": "memory_discarded", "quarantine": "memory_quarantined"}


class Restored(Struct):
    archive: str
    data: str
    origin: str
    data_as_of: Timestamp
    deletions_applied: int
    head: BurnLine
    claim: BurnLine
    memory_discarded: bool
    memory_quarantined: bool
    changes_applied: int
    backups: str
    head_witnessed: bool  # Whether the old server answered the claim, and so had seen no later line of the journal.
    warnings: list[str]


class DryRun(Struct):
    archive: str
    data_as_of: Timestamp
    changes_applied: int
    head: BurnLine | None  # None if a new journal would begin.
    server: presence.State  # Of the one that holds the claim.
    server_at: str
    warnings: list[str]
    dry_run: bool = True


@dataclass(frozen=True)
class Request:
    """`without_journal` is for an authority that is lost for good. A new journal then begins in its place."""

    location: str  # A folder or prefix, or one archive.
    key_file: Path
    flags: Values  # Settings for the restored instance, with the authority among them.
    wanted: Wanted = EVERYTHING
    without_journal: MemoryChoice | None = None
    progress: Progress = no_progress


class _Ready(NamedTuple):
    staged: Staging
    head: BurnLine
    old_server: presence.Found


def dry_run(runtime: Runtime, request: Request, data: DataDir | None) -> DryRun:
    """Take the restore's own steps up to its claim, in a temporary folder. `data` is where it would restore into."""
    if data:
        settings_file.require_outside(data, request.flags["authority"])
        _require_empty(data)
    with failing_as("The dry run failed"), temporary_folder() as folder:
        staged, head, old = _prepare(runtime, request, DataDir(folder), own=None)
        staged.make_usable()
    known_head = None if request.without_journal else head
    return DryRun(
        staged.plan.archive,
        staged.data_as_of,
        staged.changes_applied,
        known_head,
        old.state,
        old.where,
        staged.warnings,
    )


def _prepare(runtime: Runtime, request: Request, folder: DataDir, own: DataDir | None) -> _Ready:
    """Everything that can refuse a restore. It changes nothing outside `folder`."""
    key, store = RecoveryKey.load(request.key_file), open_store(request.flags["authority"])
    staged = stage(runtime, request.location, key, folder, request.wanted, request.progress)
    staged.replay_changes()
    settings_file.from_file(staged.data)  # Settings that this release refuses must stop it before the claim.
    if request.without_journal:
        require_no_journal(store)
        return _Ready(staged, START, presence.Found("unknown", None))
    authority = Authority(store, key, staged.manifest.journal_id)
    head = staged.verify_journal(authority, str(store), staged.relisted().latest_line_seen(authority.journal_id))
    staged.require_whole_log(authority)
    old_server = presence.find(authority, staged.claimant, own)
    folders = earlier_release.usual_folders([str(store), request.location, str(request.key_file)])
    if old_server.state == "unknown" and (running := earlier_release.running_in(folders, staged.claimant, own)):
        old_server = presence.Found("running", None, str(running))
    return _Ready(staged, head, old_server)


def restore(
    runtime: Runtime, request: Request, data: DataDir, *, may_take_over: Callable[[str], bool], in_place: bool = False
) -> Restored:
    """Restore into a new or empty directory, which needs room for one copy of the database.

    1. Unpack the archive into a scratch folder inside `data`, check it, and replay the change log.
    2. Verify the whole deletion journal. If its server is running, ask `may_take_over`, with where that is.
    3. Claim the journal, wait for the old server's last changes, and replay those.
    4. Upgrade the database, and apply the deletion journal to it.
    5. Move the files into place, the database last.

    With `in_place` the directory is the instance's own. It keeps its settings, and its database is set aside.

    A failure before the claim changes neither `data` nor the authority. After the claim, run the restore again.
    """
    flags, without_journal = request.flags, request.without_journal
    settings_file.require_outside(data, flags["authority"])
    with (
        failing_as(f"The restore into {data} failed"),
        data.locked() if in_place else _locked_empty_directory(data),
        data.scratch_folder() as folder,
    ):
        staged, head, old_server = _prepare(runtime, request, DataDir(folder), own=data)
        key, store, place = staged.key, open_store(flags["authority"]), staged.plan.inventory.place
        if (is_running := old_server.state == "running") and not may_take_over(old_server.where):
            raise DirectoryInUse(
                f"This instance's server is running, in {old_server.where}, so nothing was changed. To replace it, add"
                " --take-over. To try the backups without stopping it, run `appliance restore-drill`."
            )
        staged.data.reset_writer_id()
        if without_journal:
            staged.make_usable()
            journal_id = staged.write(lambda tx: start_new_journal(tx, without_journal, staged.data_as_of))
            authority = Authority(store, key, journal_id)
            authority.begin()
            claim = authority.claim(START, staged.data.writer_id(), _FIRST_LINE_REASONS[without_journal])
        else:
            authority = Authority(store, key, staged.manifest.journal_id)
            claim = authority.claim(head, staged.data.writer_id(), "restored")
            staged.await_last_changes(is_running=is_running)
            staged.make_usable()
        if in_place and data.settings.exists():
            shutil.copy(data.settings, staged.data.settings)
        if is_own_place := not in_place and place_marks.is_marked(place, key):
            flags = {"backups": place} | flags
        settings = settings_file.complete(data, settings_file.from_file(staged.data) | flags)
        staged.apply_journal(settings, store)
        head = staged.read(lambda db: entries.line_at(db, claim.seq - 1))
        if in_place:
            _set_aside(data, runtime.registry.snapshot_trims)
        _move_into_place(staged.data, data, flags)
        if is_own_place:
            place_marks.note(data, place)
    ending = staged.replay and staged.replay.ending
    return Restored(
        archive=staged.plan.archive,
        data=str(data),
        origin=settings.origin,
        data_as_of=staged.data_as_of,
        deletions_applied=max(0, head.seq - staged.manifest.journal_seq),
        head=head,
        claim=claim,
        memory_discarded=without_journal == "discard",
        memory_quarantined=without_journal == "quarantine",
        changes_applied=staged.changes_applied,
        backups=settings.backups,
        head_witnessed=bool(ending and (ending.replaced_at_line or 0) >= claim.seq and not without_journal),
        warnings=staged.warnings,
    )


@contextmanager
def _locked_empty_directory(data: DataDir) -> Iterator[None]:
    """Create and lock the target directory, which must be empty. On failure, remove the folders created for it."""
    if data.path.is_file():
        _require_empty(data)
    created = [folder for folder in (data.path, *data.path.parents) if not folder.exists()]
    files.make_folder(data.path)
    with data.locked():
        _require_empty(data)
        if _is_unfinished(data):
            _remove_unfinished(data)
        data.sweep()
        try:
            yield
        except BaseException:
            for folder in (data.scratch, *created):
                with suppress(OSError):
                    folder.rmdir()
            raise


def _require_empty(data: DataDir) -> None:
    if data.path.is_file():
        raise DirectoryInUse(f"{data} is a file; restore into a new folder.")
    left = (
        [data.keys, data.writer, data.home, data.settings, data.path / _UNFINISHED_MARKER]
        if _is_unfinished(data)
        else []
    )
    if not data.is_empty(allowing=left):
        in_place = ", or replace this instance's database with --in-place" if data.settings.exists() else ""
        raise DirectoryInUse(f"{data} is not empty; restore into a new folder{in_place}.")


def _is_unfinished(data: DataDir) -> bool:
    return (data.path / _UNFINISHED_MARKER).exists() and not data.database.exists()


def _set_aside(data: DataDir, trims: Sequence[SnapshotTrim]) -> None:
    """Keep the database that is being replaced, for as long as an archive would be kept, and with no more in it."""
    folder = data.replaced / format_time(now_ms())
    for path in sorted(data.path.glob(f"{data.database.name}*")):
        files.make_folder(folder)
        path.rename(folder / path.name)
    if (kept := DataDir(folder).database).exists():
        with suppress(apsw.Error, UnicodeDecodeError), closing(connect_without_cascades(kept)) as connection:
            snapshot.trim(connection, trims)  # As far as its damage allows.


def _remove_unfinished(data: DataDir) -> None:
    """Remove the files of a restore that was interrupted before it moved the database into place."""
    shutil.rmtree(data.keys, ignore_errors=True)
    for path in (data.writer, data.home, data.settings, data.path / _UNFINISHED_MARKER):
        path.unlink(missing_ok=True)


def _move_into_place(staged: DataDir, data: DataDir, flags: Values) -> None:
    files.write(data.path / _UNFINISHED_MARKER, b"", replace=True)
    files.make_folder(data.keys)
    for path in (*staged.keys.iterdir(), staged.writer, staged.settings):
        if path != staged.recovery_key or not data.recovery_key.exists():
            path.rename(data.path / path.relative_to(staged.path))
    files.sync_folder(data.keys)
    settings_file.save(data, flags)
    home.settle(data)
    files.ignore_in_git(data.path)
    files.sync_folder(data.path)  # A power cut must not leave the database in place without its keys.
    staged.database.rename(data.database)
    (data.path / _UNFINISHED_MARKER).unlink()
    with suppress(FileNotFoundError):
        staged.verified.rename(data.verified)
    files.sync_folder(data.path)
