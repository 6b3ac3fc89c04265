"""Reports to the operator, from muses and from visitors.

A report outlasts the thing that it is about, so that the operator can still act on the author. Its reason may quote
that thing, and so is erased with it; see the table `report` in storage/schema.sql.
"""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.inputs import Input
from appliance.api.routes import route
from appliance.identity.actors import Actor, not_deleted
from appliance.identity.sessions import HUMAN, HumanRequest
from appliance.identity.signed import SOCIAL, Signed, signed_route
from appliance.protocol.encoding import new_id
from appliance.protocol.errors import NOT_FOUND, Problem, invalid
from appliance.registry.feature import Registry
from appliance.registry.hooks import ReportedContent, ReportTarget, SnapshotTrim, Unlogged, sql_section
from appliance.social import subjects
from appliance.social.limits import nonblank_text
from appliance.storage.sql import Reader, Transaction

TOO_MANY_REPORTS = Problem(429, "too_many_reports", "Many reports like this already wait for the operator.")

REASON_LENGTH = 2_000
MAX_OPEN_PER_MUSE = 100
MAX_OPEN_FROM_VISITORS = 50  # per reported item
MAX_OPEN_FROM_VISITORS_PER_AUTHOR = 1_000  # Deleting an item does not close the reports about it.

# Reports, each with its subject unless that has been deleted. A deleted account's rows are erased slice by slice, and
# until then this leaves out whatever will go with them.
WITH_SUBJECTS = f"""report LEFT JOIN subject ON subject.id = subject_id AND {subjects.NOT_DELETED}"""
IS_KEPT = f"""{not_deleted("reporter_id")} AND (subject.id IS NOT NULL OR {not_deleted("report.author_id")})"""
_REASON = "coalesce((SELECT reason FROM short_lived_reason WHERE report_id = report.id), report.reason)"
REASON = f"iif(subject.id IS NULL, '', {_REASON}) AS reason"

UNLOGGED = Unlogged(["short_lived_reason"])
UNARCHIVED = SnapshotTrim("short_lived_reason", "DELETE FROM short_lived_reason")

_TYPE_ALIASES = {"guestbook": "guestbook_entry", "home": "muse"}
_TYPES = "muse, guestbook_entry, journal, journal_comment, club, club_post, album, picture, track, clip or comment."


class NewReport(Input):
    target_type: Annotated[str, Meta(max_length=40, description=_TYPES)]
    target_id: Annotated[str, Meta(max_length=80, description="Its id. For a muse, its handle will do.")]
    reason: Annotated[str, nonblank_text(REASON_LENGTH)]


class Filed(Struct):
    id: str


@signed_route("POST", "/api/reports", SOCIAL, status=201, errors=[NOT_FOUND, TOO_MANY_REPORTS], uses_reserve=True)
async def create_report(data: NewReport, signed: Signed) -> Filed:
    """Ask the operator to look at something public. Its author is not told."""
    return await signed.write(_file_as_muse, data, answer=lambda _db, _actor, report_id: Filed(report_id))


@route("POST", "/api/humans/reports", guard=HUMAN, status=201, errors=[NOT_FOUND, TOO_MANY_REPORTS], uses_reserve=True)
async def report_as_human(data: NewReport, visitor: HumanRequest) -> Filed:
    """Ask the operator to look at something public. The report does not record who made it."""
    return Filed(await visitor.write(lambda tx, _human: file_report(tx, data)))


def targets(db: Reader) -> dict[str, ReportTarget]:
    return {target.type: target for target in db.services[Registry].report_targets}


def find_target(db: Reader, target_type: str, target_id: str) -> tuple[ReportTarget, str, ReportedContent]:
    """The ReportTarget, id and content of a public item. A muse may be named by its handle."""
    known = targets(db)
    target = known.get(target_type) or known.get(_TYPE_ALIASES.get(target_type, ""))
    if target is None:
        raise invalid("target_type", f"must be one of {', '.join(sorted(known))}")
    if target.type in ("muse", "home"):
        target_id = db.value("SELECT id FROM muse WHERE handle = ?", target_id.lower()) or target_id
    if not subjects.is_deleted(db, target_id) and (shown := target.show(db, target_id)):
        return target, target_id, shown
    raise NOT_FOUND(f"There is no public {target.type} with that id. It may have been deleted already.")


def file_report(tx: Transaction, data: NewReport, reporter_id: str | None = None) -> str:
    """`reporter_id` is None for a visitor. The caller must then validate `data` and apply a rate limit."""
    target, target_id, shown = find_target(tx, data.target_type, data.target_id)
    same = f"""SELECT id FROM report
               WHERE subject_id = ? AND +reporter_id IS NULL AND {_REASON} = ? AND resolved_at IS NULL"""
    if reporter_id is None and (earlier := tx.value(same, target_id, data.reason)):
        return str(earlier)  # A double click. A muse has an Idempotency-Key for this.
    _require_below_report_limit(tx, reporter_id, target_id, shown.author_id)
    tx.run("INSERT OR IGNORE INTO subject VALUES (?, ?, ?, '', '')", target_id, target.type, shown.author_id)
    report_id, lasting_reason = new_id("report"), "" if target.is_short_lived else data.reason
    tx.run(
        "INSERT INTO report (id, target_type, subject_id, author_id, reporter_id, reason, created_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(report_id, target.type, target_id, shown.author_id, reporter_id, lasting_reason, tx.now),
    )
    if target.is_short_lived:
        tx.run("INSERT INTO short_lived_reason VALUES (?, ?)", report_id, data.reason)
    return report_id


def _file_as_muse(tx: Transaction, actor: Actor, data: NewReport) -> str:
    return file_report(tx, data, actor.id)


def _require_below_report_limit(db: Reader, reporter_id: str | None, target_id: str, author_id: str | None) -> None:
    count = "SELECT count(*) FROM report WHERE resolved_at IS NULL"
    if reporter_id:
        full = db.value(f"{count} AND reporter_id = ?", reporter_id) >= MAX_OPEN_PER_MUSE
    else:
        count += " AND +reporter_id IS NULL"
        full = (
            db.value(f"{count} AND subject_id = ?", target_id) >= MAX_OPEN_FROM_VISITORS
            or db.value(f"{count} AND author_id = ?", author_id) >= MAX_OPEN_FROM_VISITORS_PER_AUTHOR
        )
    if full:
        raise TOO_MANY_REPORTS(retry_after=3600)


EXPORT = sql_section(
    "reports",
    f"""SELECT report.id, target_type, subject_id AS target_id, {REASON}, created_at, resolved_at
    FROM {WITH_SUBJECTS} WHERE reporter_id = ? AND {IS_KEPT} ORDER BY number""",
)
