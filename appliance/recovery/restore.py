"""Rebuilding an instance from an archive, the recovery key and the deletion journal."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from appliance import files
from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.config.settings_file import Values
from appliance.deletion.authority import Authority, require_no_journal
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import DirectoryInUse, Failure
from appliance.recovery import archive_store, lost_authority, staging
from appliance.recovery.runtime import Runtime
from appliance.recovery.streams import Progress, no_progress
from appliance.storage.database import Database
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.places import open_store
from appliance.storage.objects.store import cause

_UNFINISHED_MARKER = ".restoring"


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


def restore(
    runtime: Runtime,
    location: str,
    data: DataDir,
    key_file: Path,
    flags: Values,
    *,
    discard_memory: bool = False,
    quarantine_memory: bool = False,
    progress: Progress = no_progress,
) -> Restored:
    """Restore into a new or empty directory, which needs room for one copy of the database.

    1. Unpack the archive into a scratch folder inside `data`, and check it.
    2. Verify the whole deletion journal, apply it to the unpacked database, and claim it.
    3. Move the files into place, the database last.

    A failure before the claim changes neither `data` nor the authority. After the claim, run the restore again.
    """
    settings_file.require_outside(data, flags["authority"])
    with _locked_empty_directory(data), data.scratch_folder() as folder:
        staged, key, store = DataDir(folder), RecoveryKey.load(key_file), open_store(flags["authority"])
        location = archive_store.locate(location, key)
        manifest = archive_store.fetch(location, key, folder, progress)
        staging.make_usable(staged, key)
        settings = settings_file.complete(data, settings_file.from_file(staged) | flags)
        if discard_memory or quarantine_memory:
            require_no_journal(store)
            choice: lost_authority.MemoryChoice = "discard" if discard_memory else "quarantine"
            journal_id = asyncio.run(_start_new_journal(runtime, staged, settings, choice, manifest.data_as_of))
            Authority(store, key, journal_id).begin()
        reason = "memory_discarded" if discard_memory else "memory_quarantined" if quarantine_memory else "restored"
        head, claim = staging.take_over(runtime, staged, settings, store, manifest, reason)
        _move_into_place(staged, data, flags)
    applied = max(0, head.seq - manifest.journal_seq)
    return Restored(
        location,
        str(data),
        settings.origin,
        manifest.data_as_of,
        applied,
        head,
        claim,
        discard_memory,
        quarantine_memory,
    )


@contextmanager
def _locked_empty_directory(data: DataDir) -> Iterator[None]:
    """Create and lock the target directory, which must be empty. On failure, remove the folders created for it."""
    if data.path.is_file():
        raise DirectoryInUse(f"{data} is a file; restore into a new folder.")
    created = [folder for folder in (data.path, *data.path.parents) if not folder.exists()]
    files.make_folder(data.path)
    with data.locked():
        if (data.path / _UNFINISHED_MARKER).exists() and not data.database.exists():
            _remove_unfinished(data)
        if not data.is_empty():
            raise DirectoryInUse(f"{data} is not empty; restore into a new folder.")
        data.sweep()
        try:
            yield
        except BaseException as error:
            for folder in (data.scratch, *created):
                with suppress(OSError):
                    folder.rmdir()
            if isinstance(error, OSError):
                raise Failure(f"The restore into {data} failed: {cause(error)}.") from None
            raise


def _remove_unfinished(data: DataDir) -> None:
    """Remove the files of a restore that was interrupted before it moved the database into place."""
    shutil.rmtree(data.keys, ignore_errors=True)
    for path in (data.writer, data.settings, data.path / _UNFINISHED_MARKER):
        path.unlink(missing_ok=True)


def _move_into_place(staged: DataDir, data: DataDir, flags: Values) -> None:
    files.write(data.path / _UNFINISHED_MARKER, b"", replace=True)
    for path in (staged.keys, staged.writer, staged.settings):
        path.rename(data.path / path.name)
    settings_file.save(data, flags)
    files.sync_folder(data.path)  # A power cut must not leave the database in place without its keys.
    staged.database.rename(data.database)
    (data.path / _UNFINISHED_MARKER).unlink()
    with suppress(FileNotFoundError):
        staged.verified.rename(data.verified)
    files.sync_folder(data.path)


async def _start_new_journal(
    runtime: Runtime, staged: DataDir, settings: Settings, choice: lost_authority.MemoryChoice, data_as_of: str
) -> str:
    async with runtime.opened(staged, settings, None) as services:
        return await services[Database].write(lost_authority.start_new_journal, choice, data_as_of)
