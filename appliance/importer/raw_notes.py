"""The one shape that every reader gives, and what a reader is given."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgspec

from appliance.importer.notes import LABEL_LENGTH, MAX_TAGS
from appliance.protocol.records import PAYLOAD_LIMIT

TEXT_BYTES = PAYLOAD_LIMIT - len('{"text":}')

DateOrder = Literal["dmy", "mdy"]


@dataclass
class RawNote:
    """A note as its file gives it."""

    place: str  # Within the file, as in "line 3".
    fields: dict[str, Any]  # As in a line of JSON Lines, but that `occurred_at` is a datetime, with or without a zone.
    fallbacks: dict[str, Any] = field(default_factory=dict)  # Labels that the command's own options overrule.
    identity: object = None  # What makes it this note, besides its subject. By default its payload, date and thread.
    source_id: str | None = None  # Its id in the product that exported it, by which an edit is recognised.
    section: str | None = None  # Without an id, an edit is looked for within this. By default, within its subject.
    is_prose: bool = False  # Then its date and subject come from around it, and it is the same words without them.
    identity_in_0_2_0: object = None  # What its key was made from, if that is not `identity`.
    key_in_0_1_0: str | None = None


@dataclass
class Context:
    """How to read, and what reading has left out."""

    encoding: str | None = None
    date_order: DateOrder | None = None
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count


class Unreadable(Exception):
    """A file cannot be read whole. Whoever knows the file's name adds it."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place


class Unrecognised(Unreadable):
    """A file is in no known format. In a folder or a zip, it is skipped."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Name the place of a value that is wrong."""
    try:
        yield
    except (ValueError, OverflowError, RecursionError) as error:
        raise Unreadable(str(error), place) from None


def label(text: str | None) -> str | None:
    return " ".join((text or "").split())[:LABEL_LENGTH] or None


def tags_of(names: Iterable[str | None], context: Context) -> list[str]:
    tags = list(dict.fromkeys(filter(None, map(label, names))))
    context.skip(f"tags beyond a record's {MAX_TAGS}", len(tags[MAX_TAGS:]))
    return tags[:MAX_TAGS]


def parts_of(text: str) -> list[str]:
    """A text that is too long for one record, cut near the middle at the widest break, as often as it takes."""
    if len(msgspec.json.encode(text)) <= TEXT_BYTES:
        return [text] if text.strip() else []
    quarter = len(text) // 4
    breaks = (text.rfind(gap, quarter, 3 * quarter) for gap in ("\n\n", "\n", " "))
    cut = next((position for position in breaks if position > 0), 2 * quarter)
    return parts_of(text[:cut].rstrip()) + parts_of(text[cut:].lstrip("\n"))


def thread_of(title: str | None, conversation_id: str) -> str:
    """Many conversations share a title, so the end of the id tells them apart."""
    return f"{(label(title) or 'Untitled')[: LABEL_LENGTH - 11]} ({conversation_id[-8:]})"


def message_notes(
    place: str, message_id: str, text: str, *, speaker: str, thread: str, when: datetime | None, tags: list[str]
) -> Iterator[RawNote]:
    """A turn of a conversation. Its key leaves out the title, so a later export with another one adds nothing."""
    labels = {"subject": label(speaker), "thread": label(thread), "occurred_at": when, "tags": tags}
    for number, part in enumerate(parts_of(text.strip())):
        part_id = f"{message_id} {number}"
        fallbacks = {"assertion": "participant_claim"}
        yield RawNote(place, {"text": part, **labels}, fallbacks, identity=[part_id, part], source_id=part_id)
