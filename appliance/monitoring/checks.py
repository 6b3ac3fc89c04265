"""Checking an instance's health, from its files and its stores, whether or not the server runs."""

import asyncio
import shlex
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress

from msgspec import Struct

from appliance.config import certificate_files, home, settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.deletion import entries
from appliance.embeddings import health
from appliance.monitoring import alert_state, dead_disk, findings, fixes, nudges
from appliance.monitoring.findings import Finding, Level
from appliance.monitoring.status import BackupsStatus, EmbeddingsStatus, JournalStatus, Status
from appliance.monitoring.survey import AuthorityLook, BackupsLook, Surveyor, has_access
from appliance.protocol.encoding import now_ms, rfc3339, to_ms
from appliance.protocol.errors import BadUsage
from appliance.recovery.backups import history, jobs, schedule
from appliance.recovery.backups.room import database_bytes
from appliance.recovery.places import place_checks
from appliance.recovery.rot.troubles import MEND_DATABASE
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, connect


class ServerState(Struct):
    """What a running server knows of its stores already. Given this, the checks make no request to either."""

    settings: Settings
    authority_error: str | None
    backups: BackupsLook | None  # None until the first look ends.
    authority: AuthorityLook | None


def status_of(data: DataDir, *, thorough: bool = False, server: ServerState | None = None) -> Status:
    """`thorough` reads the journal and what a restore would use, and tries a write in each store."""
    data.require_instance()
    settings = server.settings if server else settings_file.load(data)
    status = Status(
        data=str(data),
        origin=settings.origin,
        serving=bool(server) or data.is_locked(),
        database_bytes=database_bytes(data),
        free_bytes=shutil.disk_usage(data.path).free,
        journal=JournalStatus(settings.authority, place_checks.whereabouts_of_authority(data, settings)),
        backups=BackupsStatus(
            settings.backups, place_checks.whereabouts_of_backups(data, settings), settings.continuous_seconds
        ),
    )
    if not server and (trouble := place_checks.missing_credentials(settings)):
        status.add_findings(Finding(*trouble))
    if home.is_copy(data):
        status.add_findings(Finding("copy", "problem", home.COPY, home.COPY_FIX))
    since_ms = now_ms()  # The fallback if the database is unreadable, so that no job is reported overdue for that.
    backups, authority = None, None
    with status.checking("database", MEND_DATABASE):
        with closing(connect(data.database)) as connection:
            db = Reader(connection, Services())
            status.muses, since_ms = db.value("SELECT count(*) FROM muse"), schedule.created_or_restored_ms(db)
            status.journal.seq, status.journal.backlog = entries.last_line(db).seq, entries.backlog(db)
            claimant, change_log = entries.claimant(db), outbox.state_of(db)
            status.add_findings(*findings.of_clock(db.value("SELECT nonce_floor_ms FROM instance")))
            status.unsaved_seconds = outbox.unsaved_seconds(db)
            status.add_findings(*findings.of_change_log(change_log, status.unsaved_seconds, settings))
            status.embeddings = _embeddings(data, settings, serving=status.serving)
            if status.embeddings.state != "off" and not server:  # A server checks too often to count every record.
                status.embeddings.unembedded = _count_unembedded(db, data)
            status.add_findings(*findings.of_embeddings(status.embeddings.problem))
        with status.checking("keys", "The kit holds recovery.key, and any archive the others; see the runbook."):
            Keyring(data)
            backups, authority = _looks(data, settings, server, thorough=thorough)
            _add_authority(status, authority, backups, server.authority_error if server else None)
            if authority and authority.seq > status.journal.seq:
                claimant = authority.claimant
            status.journal.superseded = claimant not in (None, data.writer_id())
            status.add_findings(*_journal_findings(status))
        if status.serving:
            in_use = change_log.place if change_log else None
            status.add_findings(*findings.of_moved_backups(in_use, _saved_backups(data, settings)))
    with status.checking("history", f"Run `rm {shlex.quote(str(data.operations))}`."):
        _check_jobs(status, data, settings, since_ms)
        _add_backups(status, backups)
    with status.checking("certificate", "Put a PEM certificate chain in that file."):
        validity = certificate_files.validity(data, settings)
        status.certificate_expires_at = rfc3339(to_ms(validity.end)) if validity else None
        status.add_findings(*findings.of_certificate(validity, settings))
    status.add_findings(
        *findings.of_places(status.journal.place, status.backups.place),
        *findings.of_files(data),
        *findings.of_space(data, settings, status.database_bytes),
        *findings.of_alerts(alert_state.load(data).error, settings),
    )
    for finding in status.findings:
        finding.fix = fixes.as_typed(finding.fix, data)
    status.dead_disk = dead_disk.judge(status, backups, authority, just_looked=not server)
    return status


def _looks(
    data: DataDir, settings: Settings, server: ServerState | None, *, thorough: bool
) -> tuple[BackupsLook | None, AuthorityLook | None]:
    """A server's are its last, unless the place has changed since. A command looks now, and has the server look too."""
    if server:
        backups, authority = server.backups, server.authority
        return (
            backups if backups and backups.place == settings.backups else None,
            authority if authority and authority.place == settings.authority else None,
        )
    if data.is_locked():
        nudges.give(data, "survey")
    surveyor = Surveyor(data, thorough=thorough)
    return (
        surveyor.look_at_backups(settings) if has_access(settings.backups) else None,
        surveyor.look_at_authority(settings) if has_access(settings.authority) else None,
    )


def _saved_backups(data: DataDir, running: Settings) -> str:
    """The place that a restart would take, and that a new recovery kit would name."""
    with suppress(BadUsage):  # A slip in the file is for the next start to report.
        return settings_file.load(data).backups
    return running.backups


def _embeddings(data: DataDir, settings: Settings, *, serving: bool) -> EmbeddingsStatus:
    """A running server's own report comes first, since its flags may differ from the saved settings."""
    source, last = settings.embeddings_origin or settings.embeddings, health.load(data)
    if last and serving:
        return EmbeddingsStatus(last.source, last.state, last.problem)
    if source == "off" or serving:
        return EmbeddingsStatus(source, "off")
    return EmbeddingsStatus(source, "stopped", last.problem if last and last.source == source else None)


def _count_unembedded(db: Reader, data: DataDir) -> int:
    if not ((last := health.load(data)) and db.connection.table_exists("main", "memory_vector")):
        return 0
    sql = "SELECT (SELECT count(*) FROM memory_record) - (SELECT count(*) FROM memory_vector WHERE model = ?)"
    return int(db.value(sql, last.tag))


def _add_authority(
    status: Status, look: AuthorityLook | None, backups: BackupsLook | None, sync_error: str | None
) -> None:
    journal = status.journal
    error = sync_error or (look.error if look else None)
    if not error and look and backups and backups.seen_seq > max(look.seq, journal.seq):
        error = f"The deletion authority at {look.place} is an old copy: an archive saw line {backups.seen_seq:,}."
    journal.checked, journal.available = bool(look or error), bool(look and not error)
    if error:
        fix = "Bring it back as it was, never from an older copy; see the runbook."
        if journal.place == "not_mounted":
            fix = "Mount its disk, and the server notices. If it is lost for good, see the runbook before any restart."
        status.add_findings(Finding("authority", "problem", error, fix))


def _journal_findings(status: Status) -> Iterator[Finding]:
    journal = status.journal
    if journal.superseded:
        detail = "Another copy of this instance holds the journal, so this one refuses signed requests."
        yield Finding("superseded", "problem", detail, "Use that copy, or run `appliance authority claim`.")
    if journal.backlog:
        detail = f"Deletions not yet in the authority, which a restore could undo: {journal.backlog:,}."
        level: Level = "warning" if status.serving and (journal.available or not journal.checked) else "problem"
        yield Finding("backlog", level, detail, "A running server ships them once it can write to the authority.")


def _check_jobs(status: Status, data: DataDir, settings: Settings, since_ms: int) -> None:
    outcomes = asyncio.run(history.outcomes(data))
    status.last_backup, status.last_drill = (history.summary(outcomes[job].last) for job in jobs.COMMANDS)
    if status.unsaved_seconds is None:
        status.unsaved_seconds = outcomes["backup"].seconds_since_success(since_ms)
    for job, outcome in outcomes.items():
        status.add_findings(*findings.of_job(job, outcome, settings, since_ms))


def _add_backups(status: Status, look: BackupsLook | None) -> None:
    if look:
        status.add_findings(*look.findings)
        if look.archives is not None:
            status.backups.listed, status.backups.archives = True, len(look.archives)
            status.backups.bytes = sum(one.bytes for one in look.archives)
