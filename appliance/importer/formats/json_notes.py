"""JSON Lines and JSON arrays of notes, of record bodies, or of this product's own exported records."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from appliance.importer.formats import dates, field_names, json_items
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, RawNote, at, label, tags_of

NOT_A_NOTE = 'each note must be one JSON object, such as {"text": "…"}'

_LIST_NAMES = ("notes", "items", "records", "memories", "data")


def recognises(item: dict[str, Any]) -> bool:
    return "text" in item or "payload" in item


def has_text_by_another_name(item: dict[str, Any]) -> bool:
    return bool(_text_name(item)) or any(
        isinstance(one, dict) and (recognises(one) or _text_name(one)) for one in _listed(item)[:1]
    )


def _text_name(item: dict[str, Any]) -> str | None:
    """None for an object with objects in it, which is some program's document that happens to have a description."""
    values = (value for name, value in item.items() if name != "metadata")
    if any(isinstance(one, dict) for value in values for one in (value if isinstance(value, list) else [value])):
        return None
    return field_names.find(field_names.TEXT, (name for name, value in item.items() if isinstance(value, str)))


def _listed(item: Any) -> list[Any]:
    """The notes of an object such as {"notes": […]}."""
    if not isinstance(item, dict) or recognises(item):
        return []
    return next((item[name] for name in _LIST_NAMES if isinstance(item.get(name), list)), [])


def read(file: Input, context: Context) -> Iterator[RawNote]:
    for outer, value in json_items.items(file, context.encoding):
        listed = [(f"{outer}, note {number}", one) for number, one in enumerate(_listed(value), 1)]
        for place, item in listed or [(outer, value)]:
            with at(place):
                fields = {"text": item} if isinstance(item, str) else item
                if not isinstance(fields, dict):
                    raise ValueError(NOT_A_NOTE)
                if reason := _why_left_out(fields):
                    context.skip(reason)
                else:
                    yield _note(place, fields, file, context)


def _why_left_out(fields: dict[str, Any]) -> str | None:
    """For a line of this product's export, or a record body, that is not in memory as it stands."""
    if "provenance" in fields:
        if fields.get("replaced") is True:
            return "revisions that a later one corrects"
        if fields.get("trash"):
            return "records that were in the trash"
        if fields.get("damaged"):
            return "records that were damaged"
    expiry = dates.utc_moment(fields.get("expires_at")) if fields.get("payload") else None
    return "records that have expired" if expiry and expiry <= datetime.now(UTC) else None


def _note(place: str, fields: dict[str, Any], file: Input, context: Context) -> RawNote:
    """Fields that only stand in for a label stay in the payload too, so the key is the one that 0.1.0 made."""
    if not recognises(fields) and (name := _text_name(fields)):
        fields["text"] = fields.pop(name)
    if isinstance(fields.get("tags"), str):
        fields["tags"] = field_names.split_tags(fields["tags"])
    if "occurred_at" in fields:
        try:
            fields["occurred_at"] = dates.moment(fields["occurred_at"], context.date_order)
        except ValueError as error:
            raise ValueError(f"occurred_at: {error}") from None
    if fields.get("payload"):
        return RawNote(place, fields)

    def text_named(names: tuple[str, ...]) -> str | None:
        value = fields.get(field_names.find(names, fields) or "")
        return label(value) if isinstance(value, str) else None

    fallbacks = {
        "subject": text_named(field_names.SUBJECT),
        "thread": text_named(field_names.THREAD),
        "occurred_at": _date(f"{file.name}, {place}", fields, context),
        "tags": tags_of(field_names.split_tags(fields.get(field_names.find(field_names.TAGS, fields) or "")), context),
    }
    return RawNote(place, fields, fallbacks)


def _date(place: str, fields: dict[str, Any], context: Context) -> datetime | None:
    name = field_names.find(field_names.DATE, (name for name, value in fields.items() if value))
    try:
        return dates.moment(fields[name], context.date_order) if name else None
    except ValueError as error:
        context.warnings.append(f"{place} is left without a date: {error}.")
        return None
