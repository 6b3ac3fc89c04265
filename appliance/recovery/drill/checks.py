"""The drill's checks. They read the archive, the recovery key and the authority, and write only to scratch."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import apsw
import msgspec

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.deletion.authority import HEAD, Authority
from appliance.protocol.burns import START, BurnLine
from appliance.protocol.encoding import rfc3339
from appliance.recovery import archive_store, staging
from appliance.recovery.drill import canaries, database_checks
from appliance.recovery.drill.probes import Prober
from appliance.recovery.drill.report import CheckFailed, Report, Step, run_steps
from appliance.recovery.runtime import Runtime
from appliance.recovery.streams import Progress, no_progress
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.objects.places import open_store, place_of
from appliance.storage.sql import Reader, Transaction, connect

T = TypeVar("T")

PROBED_DELETIONS = 500


def drill(
    runtime: Runtime, live: DataDir, settings: Settings, location: str, key_file: Path, progress: Progress = no_progress
) -> Report:
    """Run every check. `live` need not exist: a drill on another machine has only the archive, key and authority."""
    report, began, has_live_data = Report(), time.monotonic(), live.database.exists()
    scratch = live.scratch_folder() if has_live_data else tempfile.TemporaryDirectory(prefix="musespace-drill-")
    with scratch as folder, ExitStack() as stack:
        checks = _Drill(runtime, live, settings, Path(folder), stack, report)
        run_steps(checks.steps(location, key_file, progress), report)
    if has_live_data:
        title = "The authority survives whatever the backups survive"
        run_steps([Step("places", title, lambda: _check_places(live, settings, report))], report)
    report.seconds = round(time.monotonic() - began, 2)
    return report


def _check_places(live: DataDir, settings: Settings, report: Report) -> str:
    authority, backups = place_of(settings.authority, live), place_of(settings.backups, live)
    if authority == "same_disk" and backups != "same_disk":
        raise CheckFailed(
            "The backups are off the data's disk and the authority is on it, so a dead disk would lose all memory;"
            " run `appliance authority move`."
        )
    report.warnings += [
        f"The {name} is on the same disk as the data, so this restore would not be possible after a dead disk."
        for name, place in (("authority", authority), ("backups folder", backups))
        if place == "same_disk"
    ]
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
        self.staged = DataDir(folder / "data")
        self.authority_copy = DirectoryStore(folder / "authority")
        # Not the operator's settings: a drill must not write to a real store, and needs memory hosted to test it.
        self.settings = Settings(authority=str(self.authority_copy), hosted_memory=True, rate_limits=False)

    def steps(self, location: str, key_file: Path, progress: Progress) -> list[Step]:
        unpack = partial(self.unpack, location, key_file, progress)
        return [
            Step("archive", "The archive decrypts and matches its manifest", unpack, True),
            Step("database", "The database passes its integrity and foreign-key checks", self.check_database, True),
            Step("authority", "The deletion journal is whole and authentic", self.copy_authority, True),
            Step("no_authority", "Memory is refused with no authority", self.boot_without_authority),
            Step("own_journal", "Memory is refused with only the archive's own journal", self.boot_on_own_journal),
            Step("restore", "The restore completes, and the server starts", self.restore_and_boot, True),
            Step("deleted", "Nothing deleted is served", self.check_deleted),
            Step("remaining", "What remains decrypts and is found", self.check_remaining),
            Step("mid_restore", "A deletion that lands in mid-restore is honoured", self.check_mid_restore),
            Step("burn_chain", "The burn chain verifies", self.check_burn_chain),
        ]

    def in_database(self, rule: Callable[[Transaction], T]) -> T:
        async def run() -> T:
            async with self.runtime.opened(self.staged, self.settings, None) as services:
                return await services[Database].write(rule)

        return asyncio.run(run())

    @contextmanager
    def booted(self, authority: DirectoryStore) -> Iterator[Prober]:
        settings = msgspec.structs.replace(self.settings, authority=str(authority))
        with self.runtime.serving(self.staged, settings) as origin, closing(Prober(origin, self.canaries)) as prober:
            yield prober

    def unpack(self, location: str, key_file: Path, progress: Progress) -> str:
        self.key = RecoveryKey.load(key_file)
        self.report.archive = archive_store.locate(location, self.key)
        self.manifest = archive_store.fetch(self.report.archive, self.key, self.staged.path, progress)
        self.report.data_as_of = self.manifest.data_as_of
        return f"{len(self.manifest.files)} files, as of {self.manifest.data_as_of}."

    def check_database(self) -> str:
        staging.make_usable(self.staged, self.key)
        muses, records = self.in_database(
            lambda tx: tx.row("SELECT (SELECT count(*) FROM muse), (SELECT count(*) FROM memory_record)")
        )
        return f"Muses: {muses:,}. Memory records: {records:,}."

    def copy_authority(self) -> str:
        real = Authority(open_store(self.real_authority), self.key, self.manifest.journal_id)
        live_line = self.last_live_line()
        self.authority_copy.prepare()
        for name, content in real.contents():
            (self.authority_copy.path / name).write_bytes(content)
        self.authority = Authority(self.authority_copy, self.key, self.manifest.journal_id, called=self.real_authority)
        for known in {self.in_database(entries.last_line), live_line}:
            self.authority.read_all(known)
        head = self.authority.read_all()[-1].line
        self.canaries = self.in_database(canaries.plant)
        # Take the writer id that the archive was made under, as old files that were copied back would have. Memory is
        # then refused only because of the deletion journal, and not because this copy is superseded.
        self.staged.writer.write_text(self.in_database(entries.claimant) or "")
        canaries.ship(self.authority, self.canaries.before_restore.entry)
        return (
            f"It ends at line {head.seq} ({rfc3339(head.at_ms)}); the archive had reached {self.manifest.journal_seq}."
        )

    def last_live_line(self) -> BurnLine:
        """The last deletion-journal line that the live database has seen.

        An outdated copy of the authority verifies like the current one. Only comparing it with such a line exposes it.
        """
        if not self.live.database.exists():
            return START
        try:
            return self.read_last_live_line()
        except apsw.Error as error:  # A damaged live database is when a restore is needed, so the drill goes on.
            self.report.warnings.append(f"The live database cannot be read ({error}).")
            return START

    def read_last_live_line(self) -> BurnLine:
        with closing(connect(self.live.database)) as connection:
            db = Reader(connection, Services())
            if entries.journal_id(db) != self.manifest.journal_id:
                return START
            if backlog := entries.backlog(db):
                self.report.warnings.append(
                    f"Deletions not yet in the authority, which a restore would undo: {backlog}."
                )
            return entries.last_line(db)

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
        if shipped := self.in_database(entries.shipped):
            self.authority.at(own).write_segment(shipped)
        with self.booted(own) as server:
            server.require_closed()
        shutil.copy(self.authority_copy.path / HEAD, own.path)
        with self.booted(own) as server:
            server.require_closed()
        return "503 memory_closed, both on its own and under the current head."

    def restore_and_boot(self) -> str:
        self.journal = self.authority.read_all()
        self.deleted = self.in_database(lambda tx: database_checks.deleted_in_archive(tx, self.journal))
        self.staged.reset_writer_id()
        self.raced_store = canaries.RacedStore(
            self.authority_copy.path, self.authority, self.canaries.mid_restore.entry
        )
        staging.take_over(self.runtime, self.staged, self.settings, self.raced_store, self.manifest, "restored")
        self.server = self.stack.enter_context(self.booted(self.authority_copy))
        return "On a copy of the authority, and on loopback."

    def check_deleted(self) -> str:
        self.in_database(lambda tx: database_checks.require_none_survive(tx, self.journal))
        records = [record for record in self.deleted.records if record[0] != self.canaries.muse_id]
        self.server.require_gone(records[:PROBED_DELETIONS])
        self.server.require_revoked(self.deleted.keys[:PROBED_DELETIONS])
        self.server.require_canaries_gone(self.canaries.before_restore.ids)
        return (
            f"The archive still held forgotten records: {len(records):,}, and revoked keys: {len(self.deleted.keys):,}."
        )

    def check_remaining(self) -> str:
        total, sample = self.in_database(database_checks.decrypt_everything)
        self.server.require_survivor()
        sample = [(muse_id, record) for muse_id, record in sample if muse_id != self.canaries.muse_id]
        for muse_id, record in sample:
            self.server.require_served(muse_id, record)
        return f"Records decrypted: {total - 1:,}. Of those, read and searched for through the API: {len(sample):,}."

    def check_mid_restore(self) -> str:
        if not self.raced_store.landed:
            raise CheckFailed("The restore never claimed the journal.")
        self.server.require_canaries_gone(self.canaries.mid_restore.ids)
        return "A forget that beat the restore's claim removed its record, and a derivative that it did not name."

    def check_burn_chain(self) -> str:
        chain = self.server.walk_burn_log(self.key.authority_signer.public)
        if chain[: len(self.journal)] != [line for line, _ in self.journal]:
            raise CheckFailed("The restored server's burn log is not the authority's journal.")
        return "Every hash holds, from the first line to the signed head."
