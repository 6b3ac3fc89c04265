"""A helper for declaring a report target whose content is a single row."""

from appliance.deletion.erasers import RowMarkers, apply_and_journal
from appliance.registry.hooks import Eraser, ReportedContent, ReportTarget


def row_target(type_: str, eraser: Eraser[RowMarkers], sql: str) -> ReportTarget:
    """`sql` takes the row's id, and selects its author's id and its text."""
    return ReportTarget(
        type_,
        show=lambda db, row_id: ReportedContent(*row) if (row := db.row(sql, row_id)) else None,
        remove=lambda tx, row_id: apply_and_journal(tx, eraser, "moderated", RowMarkers(row_id), public_id=row_id),
    )
