"""The operator's moderation actions. Content is read only through a ReportTarget, which shows only what is public."""

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Muse
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Eraser, Rows
from appliance.social import notifications
from appliance.social.moderation import reports
from appliance.storage.sql import Reader, Transaction

_REPORTS = f"""
    SELECT report.number AS cursor, report.id, target_type, subject_id AS target_id, {reports.REASON}, created_at,
        resolved_at, resolution, removed, subject.id IS NULL AS deleted, reporter.handle AS reporter,
        author.handle AS author
    FROM {reports.WITH_SUBJECTS} LEFT JOIN muse reporter ON reporter.id = reporter_id
        LEFT JOIN muse author ON author.id = report.author_id AND NOT author.deleted
    WHERE {reports.IS_KEPT}
"""
_NO_SUCH_REPORT = "There is no such report. It may have gone with an account. `appliance moderate list` shows the rest."


class Report(Struct):
    id: str
    target_type: str
    target_id: str
    reporter: str | None  # None for a visitor
    reason: str  # Empty once the thing has been deleted.
    created_at: Timestamp
    resolved_at: Timestamp | None
    resolution: str
    removed: bool  # The operator answered it by removing the thing.
    deleted: bool  # The thing is gone for good, by whoever's act.
    author: str | None
    content: str | None = None  # the current text, which may have changed since the report; None if it is not public


class SuspensionMarkers(Struct):
    muse: str
    since: str | None  # None lifts it.


def list_reports(db: Reader, paging: Paging, *, include_resolved: bool) -> Page[Report]:
    condition = "1" if include_resolved else "resolved_at IS NULL"
    sql = f"{_REPORTS} AND {condition} AND report.number > ? ORDER BY report.number"
    page = paging.select(db, Report, sql, paging.after)
    return Page([_with_content(db, report) for report in page.items], page.next_cursor)


def removed_since(db: Reader, since: str, limit: int) -> list[Report]:
    """One report for each thing that the operator has removed, the latest first."""
    sql = (
        f"{_REPORTS} AND removed AND resolved_at > ? GROUP BY resolved_at, subject_id ORDER BY resolved_at DESC LIMIT ?"
    )
    return db.all(Report, sql, since, limit)


def count_waiting(db: Reader, limit: int) -> int:
    waiting = f"SELECT 1 FROM {reports.WITH_SUBJECTS} WHERE resolved_at IS NULL AND {reports.IS_KEPT} LIMIT ?"
    return int(db.value(f"SELECT count(*) FROM ({waiting})", limit))


def report_by_id(db: Reader, report_id: str) -> Report:
    if report := db.one(Report, f"{_REPORTS} AND report.id = ?", report_id):
        return _with_content(db, report)
    raise Failure(_NO_SUCH_REPORT)


def _with_content(db: Reader, report: Report) -> Report:
    """A club may have changed hands since the report, and its present owner answers for it."""
    target = reports.targets(db).get(report.target_type)
    if target and not report.deleted and (shown := target.show(db, report.target_id)):
        report.author = db.value("SELECT handle FROM muse WHERE id = ? AND NOT deleted", shown.author_id)
        report.content = shown.text
    return report


def resolve(tx: Transaction, report_id: str, note: str) -> Report:
    """The first answer to a report stands, so that one from a stale tab cannot overwrite it."""
    report = report_by_id(tx, report_id)
    if report.resolved_at:
        how = ", and what it was about was removed" if report.removed else ""
        raise Failure(f"That report was closed already{how}. Nothing has changed.")
    tx.run("UPDATE report SET resolved_at = ?, resolution = ? WHERE id = ?", tx.now, note, report_id)
    return report_by_id(tx, report_id)


def remove(tx: Transaction, target_type: str, target_id: str) -> str:
    """Delete a piece of public content and notify its author. Returns the id of the deletion journal entry."""
    target, target_id, shown = reports.find_target(tx, target_type, target_id)
    if target.remove is None:
        raise Failure(f"A {target.type} cannot be removed; `appliance moderate suspend` stops its author.")
    tx.run(
        """UPDATE report SET resolved_at = ?, resolution = 'removed', removed = TRUE, author_id = ?
        WHERE subject_id = ? AND resolved_at IS NULL""",
        *(tx.now, shown.author_id, target_id),
    )
    journal_entry_id = target.remove(tx, target_id)
    if shown.author_id:
        notifications.send(tx, shown.author_id, "content_removed", shown.author_id, None)
    return journal_entry_id


def remove_reported(tx: Transaction, report_id: str) -> str:
    report = report_by_id(tx, report_id)
    if report.removed:  # A home may have been published anew since, and this report is not about that one.
        raise Failure("What that report was about was removed already. Nothing has changed.")
    if report.content is None:
        state = "has been deleted" if report.deleted else "is not public at present"
        raise Failure(
            f"Nothing was removed, since what that report is about {state}. You can still suspend its author."
        )
    return remove(tx, report.target_type, report.target_id)


def set_suspended(tx: Transaction, handle: str, suspended: bool) -> Muse:
    muse = actors.by_handle(tx, handle)
    if muse.suspended != suspended:
        markers = SuspensionMarkers(muse.actor_id, tx.now if suspended else None)
        apply_and_journal(tx, SUSPENSION, "begun" if suspended else "lifted", markers)
        notifications.send(tx, muse.actor_id, "suspended" if suspended else "reinstated", muse.actor_id, None)
    return actors.by_id(tx, muse.actor_id)


def suspended_muses(db: Reader) -> list[Muse]:
    return db.all(Muse, f"{actors.MUSES} WHERE suspended_at IS NOT NULL ORDER BY suspended_at")


SUSPENSION = Eraser(
    "suspension",
    SuspensionMarkers,
    purge=lambda tx, new: tx.run("UPDATE muse SET suspended_at = ? WHERE id = ?", new.since, new.muse),
    survives=lambda db, new: bool(db.value("SELECT suspended_at IS NOT ? FROM muse WHERE id = ?", new.since, new.muse)),
    affects=lambda _db, new: [Rows("muse", "id = ?", [new.muse], ["suspended_at"])],
    only_narrows=lambda new: new.since is not None,
    states=lambda new: [f"suspension of {new.muse}"],
)
