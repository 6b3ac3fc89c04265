"""The steps that a restore and a drill share. They work on an unpacked archive that is not being served."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

import apsw
import msgspec

from appliance import files
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries, presence, slices
from appliance.deletion.authority import Authority
from appliance.deletion.entries import JOURNAL, Entry
from appliance.deletion.erasers import Erasers
from appliance.deletion.journal import DeletionJournal
from appliance.deletion.verified import Verified
from appliance.identity import nonces
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import Timestamp, rfc3339
from appliance.protocol.errors import ArchiveUnreadable, AuthorityUnavailable, Failure
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import ArchiveDamaged
from appliance.recovery.archives.archive_store import Inventoried
from appliance.recovery.archives.inventory import Inventory, inventory_of
from appliance.recovery.archives.streams import Progress, no_progress
from appliance.recovery.change_log.backlog import backlog_in
from appliance.recovery.change_log.replay import Replay
from appliance.recovery.restores.plan import RestorePlan, Wanted, plan_for
from appliance.recovery.rot import damage
from appliance.recovery.runtime import Runtime
from appliance.services import Services
from appliance.storage import migrations, outbox
from appliance.storage.database import Database
from appliance.storage.keyring import Keyring, RecoveryKey
from appliance.storage.objects.store import ObjectStore
from appliance.storage.sql import Reader, Transaction, connect

T = TypeVar("T")

LISTINGS = 3
LAST_CHANGES_SECONDS = 15
LAST_CHANGES_POLL_SECONDS = 0.25
UNWITNESSED_HEAD = (
    "Nothing witnessed the head of the journal. If the public burn log ever showed a later line, that authority is an"
    " old copy: do not serve what is restored with it."
)


class DatabaseDamaged(ArchiveDamaged):
    """The archive reads back as it was written, but its database was damaged before that."""


def stage(
    runtime: Runtime, location: str, key: RecoveryKey, folder: DataDir, wanted: Wanted, progress: Progress = no_progress
) -> "Staging":
    """Unpack and check the archive that the plan chooses, and plan again if it turns out to be damaged."""
    damaged: dict[str, ArchiveDamaged] = {}
    faulty: set[str] = set()
    while True:
        try:
            plan = plan_for(location, key, wanted, {name: str(error) for name, error in damaged.items()}, faulty)
        except ArchiveUnreadable as refusal:
            raise type(next(iter(damaged.values()), refusal))(str(refusal)) from None
        try:
            staged = Staging(runtime, plan, folder, progress)
            is_last_resort = plan.name in faulty or bool(plan.manifest.faults)
            if staged.check_database(accepting_faults=is_last_resort):
                staged.damaged = damaged
                return staged
            faulty.add(plan.name)
        except ArchiveDamaged as error:
            damaged[plan.name] = error


class Staging:
    """Unpacks the plan's archive into `folder`. Its steps are called in the order in which they stand."""

    def __init__(self, runtime: Runtime, plan: RestorePlan, folder: DataDir, progress: Progress = no_progress) -> None:
        self._runtime, self._progress = runtime, progress
        self.plan, self.data, self.key = plan, folder, plan.inventory.key
        for left in folder.path.glob(f"{folder.database.name}*"):  # By an archive that was passed over.
            left.unlink()
        self.manifest = archive_store.fetch(plan.archive, self.key, folder.path, progress)
        if not folder.recovery_key.exists():
            self.key.save(folder.recovery_key)
        self.damaged: dict[str, ArchiveDamaged] = {}  # The newer archives that were tried in vain.
        self.replay: Replay | None = None
        self.watched: dict[int, bytes | None] = {}  # See Replay.
        self.last_deletion, self.claimant = START, ""  # Of the deletion journal, once it has been verified.
        self.warnings = plan.warnings
        if differences := self.manifest.differences:
            self.warnings.append(f"This archive differs from what was written, in {'; '.join(differences)}.")
        self._archived_settings: bytes | None = None
        self._has_faults = False
        self._rebuilds_indexes = self.manifest.rolled or bool(self.manifest.faults)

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

    def check_database(self, *, accepting_faults: bool) -> bool:
        """Whether to go on with it. `accepting_faults` is for when no sound archive gives as much as this one.

        Its indexes are then rebuilt if need be, and a damaged record is restored as it is, among all the others.
        """
        database = self.data.database
        if faults := damage.structure_faults(database):
            if not accepting_faults:
                return False
            self._rebuilds_indexes = True
            with suppress(*damage.UNREADABLE), closing(connect(database)) as connection:
                connection.execute("REINDEX")
                damage.empty_derived_tables(connection, self._runtime.registry.unlogged)
            if remaining := damage.structure_faults(database):
                raise DatabaseDamaged(f"The database in {self.plan.archive} is damaged ({remaining[0]}).")
            self.warnings.append(f"The archive's database was damaged ({faults[0]}), so its indexes were rebuilt.")
        with self._refusing_unusable_schema():
            migrations.is_outdated(database)
        self._has_faults = bool(damage.sealed_faults(database, Keyring(self.data)))
        return accepting_faults or not self._has_faults

    def replay_changes(self) -> None:
        """Apply the change log as far as it goes now. This is on the archive's own schema, before any migration."""
        if self.manifest.change_log and not self.plan.wanted.archive_only:
            self._archived_settings = self.read(_settings_copy)
            self.replay = Replay(self.data.database, self.manifest, self.plan.inventory.log, self.plan.wanted.at_ms)
            self.replay.watched = self.watched
            self.replay.advance(self._progress)
            self.warnings += self.replay.warnings
        self.require_whole_log()

    def relisted(self) -> Inventory:
        with archive_store.reading(self.plan.inventory.place):
            return inventory_of(self.plan.inventory.place, self.key)

    def require_whole_log(self, authority: Authority | None = None) -> None:
        """Refuse if writes would be lost. Call it again with the authority once that has verified: it may prove it."""
        if not self.plan.wanted.is_everything:
            return
        note = self._last_note(authority) if authority else None
        inventory = self.relisted()
        for tries_left in reversed(range(LISTINGS)):
            try:
                replace(self.plan, inventory=inventory).require_whole(self.last_deletion, note)
                return
            except ArchiveUnreadable:  # A running server may have been merging or shipping pieces.
                earlier, inventory = inventory, self.relisted()
                if not tries_left or earlier.objects == inventory.objects:
                    raise

    def _last_note(self, authority: Authority) -> presence.Note | None:
        """None if an earlier restore has gone on with backups of its own, and this one is a second try."""
        note = presence.read(authority, self.claimant)
        if note and note.backups != self.plan.inventory.place and self.claimant != self.read(entries.claimant):
            self.warnings.append(f"Another copy has run since. What was written there is in {note.backups}.")
            return None
        return note

    def verify_journal(
        self, authority: Authority, label: str, seen: tuple[int, str], live_line: BurnLine = START
    ) -> BurnLine:
        """Verify the whole deletion journal, and return its last line.

        An older copy of it verifies too, and is exposed only by a later line that the backups or a live database saw.
        `seen` is from `Inventory.latest_line_seen`.
        """
        seen_seq, witness = max(seen, (live_line.seq, "the live database"))
        erasers, verified = Erasers(self._runtime.registry.erasers), Verified(self.data.verified)
        head, same_number = self.read(lambda db: (entries.last_line(db), entries.line_at(db, live_line.seq)))
        self.claimant = self.read(entries.claimant) or ""
        for shipped in authority.stream(head, verified):
            head, entry = shipped
            self.claimant = entries.claimant_after([shipped], self.claimant) or ""
            self.last_deletion = self.last_deletion if entry.kind == JOURNAL else head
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

    def await_last_changes(self, *, is_running: bool) -> None:
        """After the claim. A server that is still running sees it, ships what it has, and ends its branch.

        One that `is_running` but idle may not look for a while. It has nothing to ship, and looks before it takes more.
        """
        if self.replay and not (self.plan.wanted.at_ms and self.replay.is_complete):
            deadline = time.monotonic() + LAST_CHANGES_SECONDS
            self.replay.advance()
            while not self.replay.is_complete and time.monotonic() < deadline:
                time.sleep(LAST_CHANGES_POLL_SECONDS)
                self.replay.advance()
            if not (self.replay.is_complete or is_running):
                self.warnings.append(
                    "The old server did not answer. If it is still running, cut off, its later writes stay with it."
                )

    def make_usable(self) -> None:
        """Upgrade the database, mend what backups leave out, and finish large changes."""
        if self.changes_applied:
            if faults := self.read(damage.reference_faults):
                raise ArchiveUnreadable(
                    f"The change log leaves the database damaged ({faults[0]}); try an earlier --at."
                )
            if (saved := self.read(_settings_copy)) and saved != self._archived_settings:
                files.write(self.data.settings, saved, replace=True)
        with self._refusing_unusable_schema():
            if migrations.is_outdated(self.data.database):
                migrations.migrate(self.data.database)
        if self._has_faults and (faults := damage.sealed_faults(self.data.database, Keyring(self.data))):
            self.warnings.append(f"No sound archive goes as far, so this damage is restored too: {'; '.join(faults)}.")
        registry, rebuilds = self._runtime.registry, bool(self.changes_applied) or self._rebuilds_indexes
        if rebuilds:  # Inside a rule, SQLite would keep all the old pages in memory, to be able to undo it.
            with closing(connect(self.data.database)) as connection:
                connection.execute("PRAGMA journal_mode = OFF").fetchall()
                damage.empty_derived_tables(connection, registry.unlogged)

        def mend(tx: Transaction) -> None:
            nonces.refuse_until(tx, 0)  # It may be from a clock that was ahead. The restore's last step sets it.
            outbox.turn_off(tx)  # The restored server opens a branch of its own.
            # Event positions issued after the backup are lost, and not even the journal's replay may issue them again.
            # No server issues a thousand a millisecond, so the time in microseconds is above them all.
            tx.run("UPDATE instance SET position_floor = max(position_floor, ?)", tx.now_ms * 1000)
            tx.run("DELETE FROM journal_entry WHERE kind = ? AND seq IS NULL", JOURNAL)  # The old server's claims.
            for trim in registry.snapshot_trims:
                tx.connection.execute(trim.after_restore).fetchall()
            for unlogged in registry.unlogged:
                if unlogged.rebuild and rebuilds:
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
        with archive_store.reading(self.plan.inventory.place):
            backlog = self._backlog_left_out()

        async def run() -> None:
            async with self._runtime.opened(self.data, settings, store) as services:
                db, journal = services[Database], services[DeletionJournal]
                await journal.sync()
                if await db.write(apply_missing, backlog):
                    await journal.sync()
                await db.write(note_restore, self.data_as_of)

        asyncio.run(run())

    def _backlog_left_out(self) -> list[Entry]:
        """What was taken away after the data that is restored, but had not reached the authority."""
        if self.replay and self.plan.wanted.is_everything:
            return []
        inventory, backlog = self.relisted(), []
        if start := self.manifest.change_log:
            reached = msgspec.structs.replace(start, position=self.replay.position) if self.replay else start
            backlog = backlog_in(inventory.log, inventory.pieces_after(reached))
        later = [one for one in replace(self.plan, inventory=inventory).later_archives if inventory.is_readable(one)]
        if later and not inventory.leads_to(self.plan.chosen, later[-1]):
            # Like a replaced server, another branch may only narrow: its lifts could overrule what came since.
            erasers = Erasers(self._runtime.registry.erasers)
            backlog += filter(erasers.only_narrows, self._backlog_from(inventory, later[-1]))
        return backlog

    def _backlog_from(self, inventory: Inventory, newest: Inventoried) -> list[Entry]:
        assert newest.manifest
        if newest.manifest.journal_id != self.manifest.journal_id:
            return []
        archived = []
        if newest.manifest.backlog:
            with self.data.scratch_folder() as folder, suppress(ArchiveDamaged, apsw.CorruptError):
                archive_store.fetch(f"{inventory.place}/{newest.stored.name}", self.key, folder)
                with closing(connect(DataDir(folder).database)) as connection:
                    archived = entries.unshipped(Reader(connection, Services()), -1)
        start = newest.log_position
        return archived + (backlog_in(inventory.log, inventory.pieces_after(start)) if start else [])

    def _inert_settings(self) -> Settings:
        """None of the operator's, so that no real place is reached."""
        return Settings(authority=str(self.data.path / "no-authority"), hosted_memory=True, rate_limits=False)

    @contextmanager
    def _refusing_unusable_schema(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            raise ArchiveUnreadable(str(failure).replace(str(self.data.database), "The archive's database")) from None


def _settings_copy(db: Reader) -> bytes | None:
    toml: bytes | None = db.value("SELECT toml FROM settings_copy")
    return toml


def apply_missing(tx: Transaction, backlog: list[Entry]) -> bool:
    missing = {entry.id: entry for entry in backlog if not entries.has(tx, entry.id)}
    for entry in missing.values():
        tx.services[Erasers].apply(tx, entry)
    return bool(missing)


def note_restore(tx: Transaction, data_as_of: Timestamp) -> None:
    nonces.refuse_until(tx, tx.now_ms)
    tx.run("UPDATE instance SET restored_at = ?, data_as_of = ?", tx.now, data_as_of)
