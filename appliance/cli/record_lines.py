"""Memory records as the `appliance muse` commands list them: one line each, with the same date everywhere."""

from datetime import tzinfo

from appliance.cli.acting import row
from appliance.client.markdown import body_of
from appliance.protocol.records import Hit, Mention, Record, day_of, time_of

SUMMARY_CHARACTERS = 80


def _line(item: Hit | Mention | Record, day: str | None, text: str, **marks: object) -> str:
    shown = "".join(f" ({mark})" for mark, applies in (marks | {"untrusted": item.untrusted}).items() if applies)
    return row(item.id, day, item.kind + shown, item.subject and f"{item.subject}:", text)


def hit_line(hit: Hit, zone: tzinfo | None = None) -> str:
    marks = {hit.status or "": hit.status, "superseded": hit.superseded_at}
    return _line(hit, hit.at and day_of(hit.at, zone), hit.excerpt, **marks)


def mention_line(mention: Mention) -> str:
    return _line(mention, day_of(mention.at, None), mention.excerpt)


def record_line(record: Record) -> str:
    text = " ".join(body_of(record).split())
    summary = text[:SUMMARY_CHARACTERS] + "…" * (len(text) > SUMMARY_CHARACTERS)
    marks = {"invalidated": record.state != "active", "pinned": record.pinned, "superseded": record.superseded_at}
    return _line(record, day_of(time_of(record), None), summary, **{record.status or "": record.status}, **marks)
