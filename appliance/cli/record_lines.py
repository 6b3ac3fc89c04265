"""Memory records as the `appliance muse` commands list them: one line each, with the same date everywhere."""

from datetime import tzinfo

from appliance.cli.acting import row
from appliance.cli.output import counted
from appliance.client.markdown import body_of
from appliance.client.shapes import TrashedRecord
from appliance.protocol.records import GENERAL, Hit, Mention, Record, TrashCount, day_of, time_of

SUMMARY_CHARACTERS = 80

_WHY_TRASHED = {
    "asked": "a program removed it",
    "note_missing": "its note is missing",
    "expired": "it expired",
    "history": "the history of a forgotten record",
    "derived": "its source is in the trash",
}


def _line(item: Hit | Mention | Record | TrashedRecord, day: str | None, text: str, **marks: object) -> str:
    marks |= {f"in {item.collection}": item.collection != GENERAL, "untrusted": item.untrusted}
    shown = "".join(f" ({mark})" for mark, applies in marks.items() if applies)
    return row(item.id, day, item.kind + shown, item.subject and f"{item.subject}:", text)


def hit_line(hit: Hit, zone: tzinfo | None = None) -> str:
    marks = {hit.status or "": hit.status, "superseded": hit.superseded_at, f"{hit.copies + 1:,} copies": hit.copies}
    text = f"{hit.excerpt} (from {hit.file})" if hit.file else hit.excerpt
    return _line(hit, day_of(hit.at, zone), text, **marks)


def mention_line(mention: Mention) -> str:
    return _line(mention, day_of(mention.at, None), mention.excerpt, **{"in the trash": mention.trashed})


def trashed_line(record: TrashedRecord) -> str:
    mark = f"{_WHY_TRASHED[record.reason]}; goes on {day_of(record.forgets_at, None)}"
    return _line(record, day_of(record.at, None), record.excerpt, **{mark: True})


def trash_notice(trash: TrashCount | None) -> str:
    if not trash:
        return ""
    records, day = counted(trash.records, "record"), day_of(trash.first_forgets_at, None)
    return f"The trash has {records}. The first goes for good on {day}; see `appliance muse trash list`."


def record_line(record: Record) -> str:
    text = " ".join((record.damaged or body_of(record)).split())
    summary = text[:SUMMARY_CHARACTERS] + "…" * (len(text) > SUMMARY_CHARACTERS)
    marks = {"invalidated": record.state != "active", "pinned": record.pinned, "superseded": record.superseded_at}
    return _line(record, day_of(time_of(record), None), summary, **{record.status or "": record.status}, **marks)
