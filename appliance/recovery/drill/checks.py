"""The drill's checks. They read the archive, the recovery key and the authority, and write only to scratch."""

import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import apsw
import msgspec

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.entries import Shipped
from appliance.deletion.layout import HEAD
from appliance.deletion.verified import Verified
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import rfc3339
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives.streams import Progress, no_progress
from appliance.recovery.drill import canaries, database_checks
from appliance.recovery.drill.live import (
    LiveDatabase,
    read_live,
    require_live_branch,
    require_other_instance,
    unsaved_seconds,
)
from appliance.recovery.drill.preserved import require_preserved
from appliance.recovery.drill.probes import Prober
from appliance.recovery.drill.report import CheckFailed, OnCheck, Report, Step, no_listener, run_steps
from appliance.recovery.drill.scratch import temporary_folder
from appliance.recovery.places import place_checks
from appliance.recovery.restores.plan import EVERYTHING, Wanted, names_one_archive, plan_for
from appliance.recovery.restores.staging import UNWITNESSED_HEAD, DatabaseDamaged, stage
from appliance.recovery.runtime import Runtime
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.places import open_store


def drill(
    runtime: Runtime,
    live: DataDir,
    settings: Settings,
    location: str,
    key_file: Path,
    progress: Progress = no_progress,
    wanted: Wanted = EVERYTHING,
    on_check: OnCheck = no_listener,
) -> Report:
    """Run every check. `live` need not exist: a drill on another machine has only the backups, key and authority."""
    report, began, has_live_data = Report(), time.monotonic(), live.database.exists()
    with live.scratch_folder() if has_live_data else temporary_folder() as folder, ExitStack() as stack:
        checks = _Drill(runtime, live, settings, folder, stack, report)
        run_steps(checks.steps(partial(checks.unpack, location, key_file, wanted, progress)), report, on_check)
    if has_live_data:
        title = "The authority survives whatever the backups survive"
        run_steps([Step("places", title, lambda: _check_places(live, settings, report))], report, on_check)
    report.seconds = round(time.monotonic() - began, 2)
    return report


def _check_places(live: DataDir, settings: Settings, report: Report) -> str:
    authority, backups = (
        place_checks.whereabouts_of_authority(live, settings),
        place_checks.whereabouts_of_backups(live, settings),
    )
    if authority in ("same_disk", "ram") and backups in ("other_disk", "object_storage"):
        raise CheckFailed(
            "The backups would outlive the authority, which is on the data's disk or in RAM, and all memory would be"
            " lost; run `appliance authority move`."
        )
    if (authority, backups) == ("other_disk", "object_storage"):
        report.warnings.append("The authority is in a folder. If that is lost with this machine, so is all memory.")
    return f"Authority: {settings.authority}. Backups: {settings.backups}."


class _Drill:
    """One run of the checks. Each step stores on `self` what later steps need."""

    def __init__(
        self, runtime: Runtime, live: DataDir, settings: Settings, folder: Path, stack: ExitStack, report: Report
    ) -> None:
        self.runtime, self.live, self.folder, self.stack, self.report = runtime, live, folder, stack, report
        self.real_authority = settings.authority
        self.authority_copy = DirectoryStore(folder / "authority")
        # Not the operator's settings: a drill must not write to a real store, and needs memory hosted to test it.
        self.settings = Settings(authority=str(self.authority_copy), hosted_memory=True, rate_limits=False)

    def steps(self, unpack: Callable[[], str]) -> list[Step]:
        return [
            Step("archive", "The archive decrypts and matches its manifest", unpack, True),
            Step("database", "The database is sound, and the change log applies to it", self.check_database, True),
            Step("authority", "The deletion journal is whole and authentic", self.copy_authority, True),
            Step("no_authority", "Memory is refused with no authority", self.boot_without_authority),
            Step("own_journal", "Memory is refused with only the archive's own journal", self.boot_on_own_journal),
            Step("restore", "The restore completes, and the server starts", self.restore_and_boot, True),
            Step("deleted", "Nothing deleted or taken away is served", self.check_deleted),
            Step("preserved", "Everything else in the backup is still there", lambda: self.preserved.result()),
            Step("remaining", "What remains decrypts and is found", self.check_remaining),
            Step("mid_restore", "A deletion that lands in mid-restore is honoured", self.check_mid_restore),
            Step("burn_chain", "The burn chain verifies", self.check_burn_chain),
        ]

    @contextmanager
    def booted(self, authority: DirectoryStore) -> Iterator[Prober]:
        settings = msgspec.structs.replace(self.settings, authority=str(authority))
        with (
            self.runtime.serving(self.staged.data, settings) as origin,
            closing(Prober(origin, self.canaries)) as prober,
        ):
            yield prober

    def entries_after(self, line: BurnLine) -> Iterator[Shipped]:
        """From the copy of the authority, without verifying again what comes before."""
        return self.authority.stream(line, Verified(self.staged.data.verified))

    def unpack(self, location: str, key_file: Path, wanted: Wanted, progress: Progress) -> str:
        self.live_database = self.read_live_database()
        self.database_damage: DatabaseDamaged | None = None
        key, folder = RecoveryKey.load(key_file), DataDir(self.folder / "data")
        self.report.archive = plan_for(location, key, wanted).archive
        try:
            self.staged = stage(self.runtime, location, key, folder, wanted, progress)
        except DatabaseDamaged as error:  # That is the next check's to report.
            self.database_damage = error
            return "It reads back as it was written."
        plan, damaged = self.staged.plan, self.staged.damaged
        self.report.damaged = list(damaged)
        # An older archive will do, unless the drill is of this one, or no change log makes up for its age.
        if plan.passed_over and (names_one_archive(location) or not plan.branch):
            name, reason = list(plan.passed_over.items())[-1]
            if not isinstance(damaged.get(name), DatabaseDamaged):
                raise ArchiveUnreadable(f"{reason} A restore would take an older one; run `appliance backup`.")
            self.database_damage = DatabaseDamaged(reason)
        self.report.archive = self.staged.plan.archive
        self.manifest = self.staged.manifest
        self.report.data_as_of = self.manifest.data_as_of
        if self.live_database and self.live_database.journal_id != self.manifest.journal_id:
            require_other_instance(self.live_database, self.staged)
            self.live_database = None
        return f"{len(self.manifest.files)} files, as of {self.manifest.data_as_of}."

    def read_live_database(self) -> LiveDatabase | None:
        try:
            return read_live(self.live) if self.live.database.exists() else None
        except apsw.Error as error:  # A damaged live database is when a restore is needed, so the drill goes on.
            self.report.warnings.append(f"The live database cannot be read ({error}).")
            return None

    def check_database(self) -> str:
        if self.database_damage:
            raise self.database_damage
        staged = self.staged
        self.archived_keys = dict(staged.read(lambda db: db.rows("SELECT id, muse_id FROM muse_key")))
        if self.live_database and (log := self.live_database.change_log):
            staged.watched[log.shipped] = None
        staged.replay_changes()
        self.report.data_as_of, self.report.changes_applied = staged.data_as_of, staged.changes_applied
        self.report.unsaved_seconds = unsaved_seconds(self.live_database, staged)
        require_live_branch(self.live_database, staged)
        staged.make_usable()
        self.report.warnings += staged.warnings
        counts = "SELECT (SELECT count(*) FROM muse), (SELECT count(*) FROM memory_record)"
        muses, records = staged.read(lambda db: db.row(counts))
        return (
            f"Changes replayed: {staged.changes_applied:,}, to {staged.data_as_of}."
            f" Muses: {muses:,}. Memory records: {records:,}."
        )

    def copy_authority(self) -> str:
        staged, key, journal_id = self.staged, self.staged.key, self.manifest.journal_id
        seen = staged.relisted().latest_line_seen(journal_id)  # Before the copy is made, since the journal only grows.
        self.authority_copy.prepare()
        real = Authority(open_store(self.real_authority), key, journal_id)
        for name, content in real.contents():
            (self.authority_copy.path / name).write_bytes(content)
        self.authority = Authority(self.authority_copy, key, journal_id, called=self.real_authority)
        live_line = self.live_database.last_line if self.live_database else START
        head = staged.verify_journal(self.authority, self.real_authority, seen, live_line)
        staged.require_whole_log(real)
        if not self.live_database:
            self.report.warnings.append(UNWITNESSED_HEAD)
        elif backlog := self.live_database.backlog:
            self.report.warnings.append(f"Deletions not yet in the authority, which a restore could undo: {backlog}.")

        self.canaries = staged.write(canaries.plant)
        # Take the writer id that the archive was made under, as old files that were copied back would have. Memory is
        # then refused only because of the deletion journal, and not because this copy is superseded.
        staged.data.writer.write_text(staged.read(entries.claimant) or "")
        planned = (
            self.canaries.before_restore.entry,
            *self.canaries.trash.entries,
            self.canaries.move.entry,
            self.canaries.leaver,
        )
        self.head = canaries.ship(self.authority, head, *planned)
        return (
            f"It ends at line {head.seq} ({rfc3339(head.at_ms)}); the archive had reached {self.manifest.journal_seq}."
        )

    def boot_without_authority(self) -> str:
        with self.booted(DirectoryStore(self.folder / "nowhere")) as server:
            server.require_closed()
        return "Read, list and search got 503 memory_closed."

    def boot_on_own_journal(self) -> str:
        """Check that a deletion journal rebuilt from the archive does not open memory.

        An archive holds the entries up to its own time, but no signed head to show that there are no later ones.
        """
        own = DirectoryStore(self.folder / "own-journal")
        own.prepare()
        self.staged.read(partial(database_checks.write_own_journal, self.authority.at(own)))
        with self.booted(own) as server:
            server.require_closed()
        shutil.copy(self.authority_copy.path / HEAD, own.path)
        verified = self.staged.data.verified.read_bytes()  # This boot may overwrite it with what it reads here.
        with self.booted(own) as server:
            server.require_closed()
        self.staged.data.verified.write_bytes(verified)
        return "503 memory_closed, both on its own and under the current head."

    def restore_and_boot(self) -> str:
        staged, before = self.staged, self.folder / "before.db"
        applied_line = staged.read(entries.last_line)
        self.deleted = staged.write(
            lambda tx: database_checks.deleted_in_backup(
                tx,
                self.entries_after(entries.line_at(tx, self.manifest.journal_seq)),
                self.manifest,
                self.archived_keys,
            )
        )
        shutil.copy(staged.data.database, before)

        staged.data.reset_writer_id()
        self.raced_store = canaries.RacedStore(
            self.authority_copy.path, self.authority, self.head, self.canaries.mid_restore.entry
        )
        self.claim = self.authority.at(self.raced_store).claim(self.head, staged.data.writer_id(), "restored")
        staged.apply_journal(self.settings, self.authority_copy)

        # Compared now, since the server expires things as it starts. Its own step reports the outcome.
        self.preserved: Future[str] = Future()
        try:
            applied = (entry for _, entry in self.entries_after(applied_line))
            self.preserved.set_result(
                staged.write(lambda tx: require_preserved(before, staged.data.database, applied, tx.services))
            )
        except CheckFailed as failure:
            self.preserved.set_exception(failure)
        before.unlink()
        self.server = self.stack.enter_context(self.booted(self.authority_copy))
        return "On a copy of the authority, and on loopback."

    def check_deleted(self) -> str:
        before_race = (shipped for shipped in self.authority.stream() if shipped.line.seq <= self.head.seq)
        self.staged.write(lambda tx: database_checks.require_none_survive(tx, before_race))
        self.staged.write(database_checks.require_no_segments)
        vectors = self.staged.write(database_checks.require_no_stray_vectors)
        deleted, own = self.deleted, self.canaries.before_restore.ids
        self.server.require_gone(record for record in deleted.records if record[1] not in own)
        self.server.require_revoked(deleted.keys)
        self.server.require_canaries_gone(own)
        self.server.require_canaries_trashed()
        self.server.require_canary_moved()
        return (
            f"The backup still held forgotten records: {deleted.record_count - len(own):,},"
            f" and revoked keys: {deleted.key_count:,}."
            f" Vectors, each of a record that remains: {vectors - canaries.SURVIVORS:,}."
        )

    def check_remaining(self) -> str:
        total, sample = self.staged.write(database_checks.decrypt_everything)
        self.server.require_survivors()
        sample = [one for one in sample if one.muse_id != self.canaries.muse_id]
        for one in sample:
            try:
                self.server.require_as_stored(one)
            except CheckFailed:  # It may have expired meanwhile, and gone to the trash.
                again = self.staged.write(partial(database_checks.sampled, muse_id=one.muse_id, row=one.row))
                self.server.require_as_stored(again)
        total -= canaries.SURVIVORS
        return f"Records decrypted: {total:,}. Of those, read and searched for through the API: {len(sample):,}."

    def check_mid_restore(self) -> str:
        if not self.raced_store.landed:
            raise CheckFailed("The restore never claimed the journal.")
        self.server.require_canaries_gone(self.canaries.mid_restore.ids)
        return "A forget that beat the restore's claim removed its record, and a derivative that it did not name."

    def check_burn_chain(self) -> str:
        if not self.server.burn_log_holds(self.claim, self.staged.key.authority_signer.public):
            raise CheckFailed("The restored server's burn log is not the authority's journal.")
        return "Every hash holds, from the first line to the signed head."
