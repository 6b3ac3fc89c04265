"""The database's side of the change log: recording each commit, and queueing it until it has been shipped.

A commit's changes go into the table change_outbox as part of that same commit, whichever process makes it. So neither
a kill nor an outage of the backups' place can leave a gap. It is sealed, so that the database file does not show
text that was deleted while it waited. recovery/change_log/ ships the queue.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

import apsw

from appliance.protocol.encoding import now_ms
from appliance.protocol.errors import Failure
from appliance.services import Services
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

OWN_TABLES = ("change_log", "change_outbox")
TRIM_BYTES = 2 << 20  # Removed in one transaction. Deleting overwrites, so it takes as long as writing did.

_SEALED_AS = "change_outbox"
_APPEND = """
    INSERT INTO change_outbox
    SELECT max(shipped, coalesce(position, 0)) + 1, ?1, coalesce(total, 0) + length(?2), ?2
    FROM change_log LEFT JOIN (SELECT position, total FROM change_outbox ORDER BY position DESC LIMIT 1)
"""
_WAITING = "FROM change_outbox WHERE position > (SELECT shipped FROM change_log) ORDER BY position"


class Change(NamedTuple):
    """One commit."""

    at_ms: int
    patchset: bytes

    def extend(self, digest: bytes) -> bytes:
        """A branch's running hash after this change, given the one before it."""
        return hashlib.sha256(digest + self.at_ms.to_bytes(8) + self.patchset).digest()


class State(NamedTuple):
    """The one row of the table change_log, which schema.sql describes."""

    branch: str | None
    recording: bool
    shipped: int
    digest: bytes
    place: str | None
    unsaved_ms: int | None
    error: str | None


def ordinary_tables(connection: apsw.Connection) -> list[str]:
    """All tables but SQLite's own, and full-text indexes with their shadow tables."""
    sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"
    return sorted(name for (name,) in connection.execute(sql))


class Recorder:
    """Watches one connection with SQLite's session extension.

    It takes patchsets and not changesets, because a changeset would keep the text of a deleted row.
    """

    def __init__(self, connection: apsw.Connection, unlogged: Collection[str]) -> None:
        self._connection = connection
        self._tables = [table for table in ordinary_tables(connection) if table not in (*unlogged, *OWN_TABLES)]
        self._has_change_log = connection.table_exists("main", "change_log")
        self._session: apsw.Session | None = None

    def begin(self) -> None:
        """Call this first in a transaction. A session that has seen no change is kept for the next one."""
        if not (self._has_change_log and self._connection.execute("SELECT recording FROM change_log").get):
            self.reset()
        elif self._session is None:
            self._session = apsw.Session(self._connection, "main")
            self._session.config(apsw.SQLITE_SESSION_OBJCONFIG_ROWID, 1)  # For tables with no primary key.
            for table in self._tables:
                self._session.attach(table)

    def queue_changes(self, services: Services) -> None:
        """Call this last in the transaction."""
        if self._session and not self._session.is_empty:
            patchset = self._session.patchset()
            self.reset()
            if patchset:
                self._connection.execute(
                    _APPEND, (now_ms(), services[Keyring].recovery.change_log_cipher.seal(patchset, _SEALED_AS))
                )

    def reset(self) -> None:
        if self._session:
            self._session.close()
            self._session = None


def state_of(db: Reader) -> State | None:
    """None for a database that has not been upgraded to have a change log."""
    if not db.connection.table_exists("main", "change_log"):
        return None
    return current_state(db)


def current_state(db: Reader) -> State:
    return State(*db.row(f"SELECT {', '.join(State._fields)} FROM change_log"))


def last_position(db: Reader) -> int:
    return int(db.value("SELECT max(shipped, coalesce((SELECT max(position) FROM change_outbox), 0)) FROM change_log"))


def waiting(db: Reader) -> Iterator[Change]:
    """The changes after `shipped`, in order. They are read one at a time, so the caller may stop anywhere."""
    position = current_state(db).shipped
    while row := db.row("SELECT at_ms, patchset FROM change_outbox WHERE position = ?", position := position + 1):
        yield Change(row[0], db.keyring.recovery.change_log_cipher.open(row[1], _SEALED_AS))


def digests(db: Reader) -> Iterator[tuple[int, bytes]]:
    """The position and running hash at `shipped`, and at each change after it."""
    state = current_state(db)
    digest = state.digest
    yield state.shipped, digest
    for position, change in enumerate(waiting(db), state.shipped + 1):
        yield position, (digest := change.extend(digest))


def waiting_bytes(db: Reader) -> int:
    before_first = db.value(f"SELECT total - length(patchset) {_WAITING} LIMIT 1")
    return 0 if before_first is None else int(db.value(f"SELECT total {_WAITING} DESC LIMIT 1") - before_first)


def oldest_waiting_ms(db: Reader) -> int | None:
    at_ms: int | None = db.value(f"SELECT at_ms {_WAITING} LIMIT 1")
    return at_ms


def unsaved_since_ms(db: Reader) -> int | None:
    """The time of the oldest change that a restore would not find. None if there is none."""
    return current_state(db).unsaved_ms or oldest_waiting_ms(db)


def unsaved_seconds(db: Reader) -> float | None:
    """That change's age, or 0. None with the change log off, when nothing notes the times of changes."""
    if not ((state := state_of(db)) and state.branch):
        return None
    return max(0, now_ms() - (unsaved_since_ms(db) or now_ms())) / 1000


def holds_up_to(db: Reader, position: int) -> bool:
    """Whether the queue still has the bytes of any change up to `position`, shipped or not."""
    return bool(db.value("SELECT 1 FROM change_outbox WHERE position <= ? LIMIT 1", position))


def open_branch(tx: Transaction) -> None:
    """Give up what is waiting, and record onto a new branch. It counts as unsaved until the branch has an archive."""
    await_archive(tx)
    branch = os.urandom(6).hex()
    sql = "UPDATE change_log SET branch = ?, recording = 1, shipped = ?, digest = ?"
    tx.run(sql, branch, last_position(tx), branch.encode())


def await_archive(tx: Transaction) -> None:
    tx.run("UPDATE change_log SET place = NULL, unsaved_ms = ?", unsaved_since_ms(tx) or tx.now_ms)


def confirm_place(tx: Transaction, branch: str, place: str) -> None:
    tx.run("UPDATE change_log SET place = ?, unsaved_ms = NULL WHERE branch = ?", place, branch)


def stop_recording(tx: Transaction) -> None:
    """End the branch for good, since later commits would be missing from it. What is waiting can still be shipped."""
    tx.run("UPDATE change_log SET recording = 0")


def turn_off(tx: Transaction) -> None:
    sql = """UPDATE change_log
        SET branch = NULL, recording = 0, shipped = ?, place = NULL, unsaved_ms = NULL, error = NULL"""
    tx.run(sql, last_position(tx))
    trim(tx)


def mark_shipped(tx: Transaction, branch: str, position: int, digest: bytes) -> None:
    """Raises if the branch was given up while the piece was being written."""
    if not tx.run("UPDATE change_log SET shipped = ?, digest = ? WHERE branch = ?", position, digest, branch):
        raise Failure("it fell too far behind, and needs a new archive")
    trim(tx)


def set_error(tx: Transaction, error: str | None) -> None:
    tx.run("UPDATE change_log SET error = ?", error)


def trim(tx: Transaction) -> bool:
    """Remove one slice of the changes that need no shipping. Returns True while more remain."""
    shipped = current_state(tx).shipped
    if first := tx.row("SELECT position, total FROM change_outbox WHERE position <= ? LIMIT 1", shipped):
        beyond = "SELECT position - 1 FROM change_outbox WHERE position <= ? AND total > ? LIMIT 1"
        end = tx.value(beyond, shipped, first[1] + TRIM_BYTES) or shipped
        tx.run("DELETE FROM change_outbox WHERE position <= ?", end)
    return holds_up_to(tx, shipped)
