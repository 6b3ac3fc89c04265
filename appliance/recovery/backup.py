"""Taking a backup, whether or not the server runs."""

import shutil
from collections.abc import Sequence
from contextlib import closing

import apsw
from msgspec import Struct

from appliance import __version__, files
from appliance.protocol.encoding import DAY_MS, Timestamp, now_ms, rfc3339
from appliance.protocol.errors import Failure
from appliance.recovery import archive, shelf
from appliance.storage.chores import SnapshotTrim
from appliance.storage.datadir import DataDir
from appliance.storage.keyring import ARCHIVED_FILES, Keyring
from appliance.storage.objects import open_store
from appliance.storage.settings import Settings
from appliance.storage.sql import connect


class Backup(Struct):
    archive: str
    bytes: int
    data_as_of: Timestamp
    journal_seq: int
    expired: list[str]


def back_up(data: DataDir, settings: Settings, trims: Sequence[SnapshotTrim]) -> Backup:
    """Snapshot, encrypt, read back, and only then expire older archives.

    It needs room for one copy of the database in the data directory, and one more where archives are kept.
    """
    data.require_instance()
    key, store, made_ms = Keyring(data).recovery, open_store(settings.backups), now_ms()
    name = shelf.name_for(key, made_ms)
    try:
        store.prepare()
        store.sweep()
        with data.scratch_folder() as folder:
            journal_id, journal_seq = _snapshot(data, DataDir(folder), trims)
            manifest = archive.Manifest(
                appliance_version=__version__,
                data_as_of=rfc3339(made_ms),
                journal_id=journal_id,
                journal_seq=journal_seq,
                files=archive.describe_members(folder),
            )
            with store.writing(name, replace=False) as output:
                archive.pack(folder, manifest, key, output)
        try:
            shelf.fetch(f"{store}/{name}", key, None)
        except Failure:
            store.delete(name)
            raise
        size = next(shelved.size for shelved in shelf.archives(store, key) if shelved.name == name)
        expired = shelf.expire(store, key, made_ms - settings.backup_days * DAY_MS)
    except (OSError, apsw.Error) as error:
        raise Failure(f"The backup to {store} failed: {error}.") from None
    return Backup(f"{store}/{name}", size, manifest.data_as_of, journal_seq, expired)


def _snapshot(live: DataDir, copy: DataDir, trims: Sequence[SnapshotTrim]) -> tuple[str, int]:
    """Returns the journal's id, and the last line of it that the copy has."""
    with closing(connect(live.database)) as connection:
        connection.execute("VACUUM INTO ?", (str(copy.database),))
    files.make_folder(copy.keys)
    for name in ARCHIVED_FILES:
        shutil.copy(live.keys / name, copy.keys)
    copy.settings.write_bytes(live.settings.read_bytes() if live.settings.exists() else b"")
    with closing(connect(copy.database)) as connection:
        for trim in trims:
            if connection.table_exists("main", trim.table):
                connection.execute(trim.sql).fetchall()
        journal_id, seq = connection.execute(
            "SELECT journal_id, (SELECT max(seq) FROM journal_entry) FROM instance"
        ).get
        return journal_id, seq or 0
