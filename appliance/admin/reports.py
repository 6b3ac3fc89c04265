"""Answering reports. The rules are those of `appliance moderate`, which read only what is public."""

from typing import Annotated

from msgspec import Meta

from appliance.admin.guard import Done, Operator, action_route, view_route
from appliance.admin.rendering import view
from appliance.api.inputs import Input
from appliance.api.routes import Reply
from appliance.identity import actors
from appliance.protocol.encoding import HOUR_MS, now_ms, rfc3339
from appliance.social.moderation import actions, reports
from appliance.storage.database import Database
from appliance.storage.sql import Reader
from appliance.web.page_links import PageQuery

MAX_JUST_REMOVED = 10


class ReportsQuery(PageQuery):
    all: bool = False


class Resolution(Input):
    note: Annotated[str, Meta(max_length=500)] = ""


@view_route("reports")
async def admin_reports(query: ReportsQuery, db: Database) -> Reply[str]:
    return await db.read_in_thread(_render, query)


@action_route("reports/{report_id}/resolve")
async def admin_resolve_report(report_id: str, data: Resolution, operator: Operator) -> Done:
    report = await operator.write(actions.resolve, report_id, data.note)
    if report.content is not None:
        return Done("The report is closed, and what it was about stays.")
    return Done(f"The report is closed. What it was about {'was deleted' if report.deleted else 'is not public'}.")


@action_route("reports/{report_id}/remove")
async def admin_remove_reported(report_id: str, operator: Operator) -> Done:
    await operator.write(actions.remove_reported, report_id)
    return await operator.journaled("It is removed.")


def _render(db: Reader, query: ReportsQuery) -> Reply[str]:
    page = actions.list_reports(db, query, include_resolved=query.all)
    # A removal closes the report, but the operator may want to suspend the author next.
    removed = [] if query.all else actions.removed_since(db, rfc3339(now_ms() - HOUR_MS), MAX_JUST_REMOVED)
    authors = {one.author: actors.by_handle(db, one.author) for one in (*page.items, *removed) if one.author}
    removable = {name for name, target in reports.targets(db).items() if target.remove}
    return view(db, "reports", query=query, page=page, just_removed=removed, authors=authors, removable=removable)


ROUTES = [admin_reports, admin_resolve_report, admin_remove_reported]
