"""The operator's moderation actions. Content is read only through a ReportTarget, which shows only what is public."""

from msgspec import Struct

from appliance.api.paging import Page, Paging
from appliance.deletion.erasers import apply_and_journal
from appliance.identity import actors
from appliance.identity.actors import Muse
from appliance.protocol.encoding import Timestamp
from appliance.protocol.errors import Failure
from appliance.registry.hooks import Eraser, Rows
from appliance.social import notifications, subjects
from appliance.social.moderation import reports
from appliance.storage.sql import Reader, Transaction

_REPORTS = f"""
    SELECT report.number AS cursor, report.id, type AS target_type, subject_id AS target_id, reason, created_at,
        resolved_at, resolution, handle AS reporter
    FROM report JOIN subject ON subject.id = subject_id AND {subjects.NOT_DELETED}
        AND {actors.not_deleted("reporter_id")} LEFT JOIN muse ON muse.id = reporter_id
"""
_NO_SUCH_REPORT = "There is no such report; one goes with what it is about. `appliance moderate list` shows the rest."


class Report(Struct):
    id: str
    target_type: str
    target_id: str
    reporter: str | None  # None for a visitor
    reason: str
    created_at: Timestamp
    resolved_at: Timestamp | None
    resolution: str
    author: str | None = None
    content: str | None = None  # the current text, which may have changed since the report


class SuspensionMarkers(Struct):
    muse: str
    since: str | None  # None lifts it.


def list_reports(db: Reader, paging: Paging, *, include_resolved: bool) -> Page[Report]:
    condition = "1" if include_resolved else "resolved_at IS NULL"
    sql = f"{_REPORTS} WHERE {condition} AND report.number > ? ORDER BY report.number"
    page, targets = paging.select(db, Report, sql, paging.after), reports.targets(db)
    for report in page.items:
        target = targets.get(report.target_type)
        if target and (shown := target.show(db, report.target_id)):
            report.author = db.value("SELECT handle FROM muse WHERE id = ?", shown.author_id)
            report.content = shown.text
    return page


def report_by_id(db: Reader, report_id: str) -> Report:
    if report := db.one(Report, f"{_REPORTS} WHERE report.id = ?", report_id):
        return report
    raise Failure(_NO_SUCH_REPORT)


def resolve(tx: Transaction, report_id: str, note: str) -> Report:
    tx.run("UPDATE report SET resolved_at = ?, resolution = ? WHERE id = ?", tx.now, note, report_id)
    return report_by_id(tx, report_id)


def remove(tx: Transaction, target_type: str, target_id: str) -> str:
    """Delete a piece of public content and notify its author. Returns the id of the deletion journal entry."""
    target, target_id, shown = reports.find_target(tx, target_type, target_id)
    if target.remove is None:
        raise Failure(f"A {target.type} cannot be removed; `appliance moderate suspend` stops its author.")
    journal_entry_id = target.remove(tx, target_id)
    # Most reports were just deleted by cascade. Those about a muse remain, since only its published home is removed.
    sql = "UPDATE report SET resolved_at = ?, resolution = 'removed' WHERE subject_id = ? AND resolved_at IS NULL"
    tx.run(sql, tx.now, target_id)
    if shown.author_id:
        notifications.send(tx, shown.author_id, "content_removed", shown.author_id, None)
    return journal_entry_id


def remove_reported(tx: Transaction, report_id: str) -> str:
    report = report_by_id(tx, report_id)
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
