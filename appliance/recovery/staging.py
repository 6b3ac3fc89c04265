"""The steps that a restore and a drill share. They work on an unpacked archive that is not being served."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import TypeVar

import apsw

from appliance import files
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries, slices
from appliance.deletion.authority import Authority
from appliance.deletion.entries import JOURNAL, Entry
from appliance.deletion.erasers import Erasers
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.verified import Verified
from appliance.identity import nonces
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import Timestamp, rfc3339, to_ms
from appliance.protocol.errors import ArchiveUnreadable, AuthorityUnavailable, Failure
from appliance.recovery import archive_store
from appliance.recovery.change_log.replay import Replay
from appliance.recovery.runtime import Runtime
from appliance.recovery.sources import Source
from appliance.recovery.streams import Progress, no_progress
from appliance.services import Services
from appliance.storage import migrations, outbox
from appliance.storage.database import Database
from appliance.storage.objects.store import ObjectStore
from appliance.storage.sql import Reader, Transaction, connect

T = TypeVar("T")

LAST_CHANGES_SECONDS = 15
LAST_CHANGES_POLL_SECONDS = 0.25
UNWITNESSED_HEAD = (
    "Nothing witnessed the head of the journal. If the public burn log ever showed a later line, that authority is an"
    " old copy: do not serve what is restored with it."
)


class Staging:
    """Unpacks the source's archive into `folder`. Its steps are called in the order in which they stand."""

    def __init__(self, runtime: Runtime, source: Source, folder: DataDir, progress: Progress = no_progress) -> None:
        self._runtime, self._progress = runtime, progress
        self.source, self.data = source, folder
        self.manifest = archive_store.fetch(source.archive, source.key, folder.path, progress)
        self.replay: Replay | None = None
        self.warnings: list[str] = []
        self._archived_settings: bytes | None = None
        if source.at_ms is not None and to_ms(datetime.fromisoformat(self.manifest.data_as_of)) > source.at_ms:
            raise ArchiveUnreadable(f"{source.archive} is from after {rfc3339(source.at_ms)}; name its folder instead.")

    @property
    def data_as_of(self) -> Timestamp:
        return rfc3339(self.replay.as_of_ms) if self.replay else self.manifest.data_as_of

    @property
    def changes_applied(self) -> int:
        return self.replay.changes if self.replay else 0

    def read(self, query: Callable[[Reader], T]) -> T:
        """For plain SQL, at any step."""
        with closing(connect(self.data.database)) as connection:
            return query(Reader(connection, Services()))

    def check_database(self) -> None:
        self._require_no_fault(_integrity_faults)
        self._require_no_fault(_foreign_key_faults)
        with self._refusing_unusable_schema():
            migrations.is_outdated(self.data.database)

    def replay_changes(self) -> None:
        """Apply the change log as far as it goes now. This is on the archive's own schema, before any migration."""
        if self.source.replays and self.manifest.change_log:
            self._archived_settings = self.read(_settings_copy)
            self.replay = Replay(self.data.database, self.manifest, self.source.pieces, self.source.at_ms)
            self.replay.advance(self._progress)
            self.warnings += self.replay.warnings

    def verify_journal(
        self, authority: Authority, label: str, seen: tuple[int, str], live_line: BurnLine = START
    ) -> BurnLine:
        """Verify the whole deletion journal, and return its last line.

        An older copy of it verifies too, and is exposed only by a later line that the backups or a live database saw.
        `seen` is from `Source.latest_line_seen`.
        """
        seen_seq, witness = max(seen, (live_line.seq, "the live database"))
        erasers, verified = Erasers(self._runtime.registry.erasers), Verified(self.data.verified)
        head, same_number = self.read(lambda db: (entries.last_line(db), entries.line_at(db, live_line.seq)))
        for head, entry in authority.stream(head, verified):  # noqa: B020
            erasers.require_known(entry)
            same_number = head if head.seq == live_line.seq else same_number
        named = f"The deletion authority at {label}"
        if head.seq < seen_seq:
            raise AuthorityUnavailable(
                f"{named} is truncated or an old copy: it ends at line {head.seq}, and {witness} saw line {seen_seq}."
            )
        if same_number != live_line:
            raise AuthorityUnavailable(f"{named} differs from the live database at line {live_line.seq}.")
        verified.save()
        return head

    def await_last_changes(self) -> None:
        """After the claim. A server that is still running sees it, ships what it has, and ends its branch."""
        if self.replay and not (self.source.at_ms and self.replay.is_complete):
            deadline = time.monotonic() + LAST_CHANGES_SECONDS
            self.replay.advance()
            while not self.replay.is_complete and time.monotonic() < deadline:
                time.sleep(LAST_CHANGES_POLL_SECONDS)
                self.replay.advance()
            if not self.replay.is_complete:
                self.warnings.append(
                    "The old server did not answer. If it is still running, cut off, its later writes stay with it."
                )

    def make_usable(self) -> None:
        """Upgrade the database, mend what backups leave out, finish large changes, and add the recovery key."""
        if self.changes_applied:
            self._require_no_fault(_foreign_key_faults)
            if (saved := self.read(_settings_copy)) and saved != self._archived_settings:
                files.write(self.data.settings, saved, replace=True)
        with self._refusing_unusable_schema():
            if migrations.is_outdated(self.data.database):
                migrations.migrate(self.data.database)
        self.source.key.save(self.data.recovery_key)
        registry = self._runtime.registry

        def mend(tx: Transaction) -> None:
            outbox.turn_off(tx)  # The restored server opens a branch of its own.
            tx.run("DELETE FROM journal_entry WHERE kind = ? AND seq IS NULL", JOURNAL)  # The old server's claims.
            for trim in registry.snapshot_trims:
                tx.connection.execute(trim.after_restore).fetchall()
            for unlogged in registry.unlogged:
                if unlogged.rebuild and self.changes_applied:
                    unlogged.rebuild(tx)

        self.write(mend)
        self.write(slices.finish_all)

    def write(self, rule: Callable[[Transaction], T]) -> T:
        """Run a rule of the real application, once the database is usable."""

        async def run() -> T:
            async with self._runtime.opened(self.data, self._inert_settings(), None) as services:
                return await services[Database].write(rule)

        return asyncio.run(run())

    def apply_journal(self, settings: Settings, store: ObjectStore) -> None:
        """Apply the entries that the database lacks, the claim among them, and ship those that the authority lacks."""
        with archive_store.reading(self.source.place):
            backlog = self.replay.later_backlog() if self.replay and self.source.at_ms is not None else []

        async def run() -> None:
            async with self._runtime.opened(self.data, settings, store) as services:
                db, journal = services[Database], services[DeletionJournal]
                await journal.sync()
                if await db.write(_apply_missing, backlog):
                    await journal.sync()
                await db.write(_note_restore, self.data_as_of)

        asyncio.run(run())

    def _inert_settings(self) -> Settings:
        """None of the operator's, so that no real place is reached."""
        return Settings(authority=str(self.data.path / "no-authority"), hosted_memory=True, rate_limits=False)

    def _require_no_fault(self, faults_of: Callable[[Reader], list[str]]) -> None:
        try:
            faults = self.read(faults_of)
        except apsw.Error as error:
            faults = [str(error)]
        if faults:
            fault = " ".join(faults[0].split())
            raise ArchiveUnreadable(f"The archive's database is damaged ({fault}); try an older one.")

    @contextmanager
    def _refusing_unusable_schema(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            raise ArchiveUnreadable(str(failure).replace(str(self.data.database), "The archive's database")) from None


def _integrity_faults(db: Reader) -> list[str]:
    return [fault for fault in db.column("PRAGMA integrity_check(1)") if fault != "ok"]


def _foreign_key_faults(db: Reader) -> list[str]:
    return [f"a row of {row[0]} has no {row[2]}" for row in db.rows("SELECT * FROM pragma_foreign_key_check LIMIT 1")]


def _settings_copy(db: Reader) -> bytes | None:
    toml: bytes | None = db.value("SELECT toml FROM settings_copy")
    return toml


def _apply_missing(tx: Transaction, backlog: list[Entry]) -> bool:
    missing = [entry for entry in backlog if not entries.has(tx, entry.id)]
    for entry in missing:
        tx.services[Erasers].apply(tx, entry)
    return bool(missing)


def _note_restore(tx: Transaction, data_as_of: Timestamp) -> None:
    nonces.refuse_until(tx, tx.now_ms)
    # Event positions issued after the backup are lost, and must not be issued again. No server issues a thousand
    # a millisecond, so the time in microseconds is above them all.
    sql = "UPDATE instance SET restored_at = ?, data_as_of = ?, position_floor = max(position_floor, ?)"
    tx.run(sql, tx.now, data_as_of, tx.now_ms * 1000)
