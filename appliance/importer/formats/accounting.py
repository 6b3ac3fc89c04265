"""Accounting for the fields of an export that its reader does not read, so that a change of format shows."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from appliance.importer.raw_notes import Context
from appliance.protocol.records import strings_in


def other_fields(item: dict[str, Any], read: type[Struct], bookkeeping: Collection[str] = ()) -> dict[str, Any]:
    """For a note's `extra`. `bookkeeping` are the fields that are known to say nothing worth remembering."""
    others = (name for name in item if name not in read.__struct_encode_fields__ and name not in bookkeeping)
    return {name: item[name] for name in others if item[name] not in (None, "", [], {})}


def other_texts(item: dict[str, Any], read: type[Struct], bookkeeping: Collection[str] = ()) -> dict[str, Any]:
    """Without flags and counters, which products add to their messages all the time."""
    return {name: value for name, value in other_fields(item, read, bookkeeping).items() if any(strings_in(value))}


def report(fields: Collection[str], whose: str, context: Context) -> None:
    """For the other fields of something that makes no record to keep them in."""
    for name in fields:
        context.not_understood(f"the field {name[:40]!r} of {whose}")
