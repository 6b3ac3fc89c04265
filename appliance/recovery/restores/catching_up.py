"""Bringing old files up to date from the backups, so that they never displace later writes.

The newest archive and its change log are restored into a scratch folder, as for a dead disk, and then take the place of
the database's contents. Replaying onto the old database would save time, but only while its branch is still the newest
and none of that has expired.
"""

import logging
import tomllib
from contextlib import closing
from typing import Any

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.deletion.entries import JOURNAL
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.change_log.survey import Survey, Verdict, judge
from appliance.recovery.restores import staging
from appliance.recovery.restores.plan import EVERYTHING
from appliance.recovery.runtime import Runtime
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction, connect

log = logging.getLogger(__name__)


def is_behind(db: Reader, backups: Inventory, *, trusting_positions: bool) -> bool:
    """Whether the backups hold writes that were made after this database's.

    Two databases that have each had writes of their own cannot be ordered by their positions in the change log.
    `trusting_positions` is for a caller that knows otherwise that this one has had none since they parted.
    """
    journal_id, state = entries.journal_id(db), outbox.state_of(db)
    manifests = list(backups.believable(journal_id).values())
    if not manifests:
        return False
    newest, position = manifests[-1], outbox.last_position(db) if state else 0
    if newest.journal_seq > entries.last_line(db).seq + entries.backlog(db):
        return True
    starts = [manifest.change_log for manifest in manifests if manifest.change_log]

    def end_of(branch: str) -> int:
        ends = [one.position for one in starts if one.branch == branch]
        return max(ends + [piece.last for piece in backups.pieces if piece.branch == branch], default=0)

    if state and state.branch:
        if end_of(state.branch) > position:
            return True
        if trusting_positions and judge(db, Survey([*starts], backups.pieces)) is Verdict.DIVERGED:
            return True
    # A restore may go back on purpose, so only what was archived since this database's newest claim counts.
    claimed_at = db.value("SELECT max(seq) FROM journal_entry WHERE kind = ?", JOURNAL) or 0
    is_later = trusting_positions and newest.number > 0 and newest.journal_seq >= claimed_at
    return bool(is_later and newest.change_log and end_of(newest.change_log.branch) > position)


def catch_up(runtime: Runtime, data: DataDir, place: str) -> None:
    """The caller holds the directory's lock, and serves nothing. A failure or a kill leaves the database as it was."""
    with data.scratch_folder() as folder, closing(connect(data.database)) as connection:
        staged = staging.stage(runtime, place, Keyring(data).recovery, DataDir(folder), EVERYTHING)
        staged.replay_changes()
        staged.make_usable()
        old = Reader(connection, Services())
        backlog = [entry for entry in entries.unshipped(old, -1) if entry.kind != JOURNAL]

        def carry_over(tx: Transaction) -> None:
            staging.apply_missing(tx, backlog)
            staging.note_restore(tx, staged.data_as_of)
            if staged.replay:  # Positions only grow, which is how the next start tells that it is not behind.
                tx.run("UPDATE change_log SET shipped = max(shipped, ?)", staged.replay.position)

        staged.write(carry_over)
        _take_later_settings(data, old, staged.data)
        # SQLite's own copy is one transaction, and is safe while other connections have the database open.
        with closing(connect(staged.data.database)) as source, connection.backup("main", source, "main") as copy:
            copy.step()
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    log.warning("These files were older than the backups at %s, and now hold all up to %s.", place, staged.data_as_of)


def _take_later_settings(data: DataDir, old: Reader, later: DataDir) -> None:
    """Save the settings that were changed after the old files were copied, unless they were edited here too."""

    def values(toml: bytes) -> dict[str, Any]:
        return tomllib.loads(toml.decode("utf-8-sig"))

    here, theirs = (values(one.settings.read_bytes()) if one.settings.exists() else {} for one in (data, later))
    copied = old.connection.table_exists("main", "settings_copy") and old.value("SELECT toml FROM settings_copy")
    before = values(copied) if copied else here
    names = (theirs.keys() | before.keys()) - {"version", "authority"}
    if changed := {name: theirs.get(name) for name in names if theirs.get(name) != before.get(name) == here.get(name)}:
        settings_file.save(data, changed)
        log.warning("These settings had been changed since, and are saved: %s.", ", ".join(sorted(changed)))
