"""The one shape that every reader gives, and what a reader is given."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from appliance.importer.notes import LABEL_LENGTH, MAX_TAGS
from appliance.protocol.records import PAYLOAD_LIMIT

TEXT_BYTES = PAYLOAD_LIMIT - len('{"text":}')

DateOrder = Literal["dmy", "mdy"]
# What ChatGPT keeps about its user: a memory as it was saved, or as a later conversation lists it; the words that
# withdraw one; and the two halves of the custom instructions.
Saving = Literal["saved", "listed", "withdrawal", "profile", "instructions"]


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
    extra: dict[str, Any] = field(default_factory=dict)  # Fields that no reader knows: for its payload, not its key.
    is_properties: bool = False  # Of a file that has other notes, which it describes.
    saving: Saving | None = None
    collections: tuple[str, ...] = ()  # Of a turn: its project's, and any other that the project has had.


@dataclass
class Context:
    """How to read, and what reading has left out. Each part of the input is a note, skipped, or not understood."""

    encoding: str | None = None
    date_order: DateOrder | None = None
    skipped: Counter[str] = field(default_factory=Counter)  # By reason.
    unknown: Counter[str] = field(default_factory=Counter)  # What was not understood.
    warnings: list[str] = field(default_factory=list)

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def not_understood(self, what: str, count: int = 1) -> None:
        if count:
            self.unknown[what] += count

    def fresh(self) -> "Context":
        return Context(self.encoding, self.date_order)

    def add(self, other: "Context") -> None:
        self.skipped.update(other.skipped)
        self.unknown.update(other.unknown)
        self.warnings += other.warnings


class Unreadable(Exception):
    """A file cannot be read whole. Whoever knows the file's name adds it."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place

    def about(self, name: str) -> str:
        return f"{name}, {self.place}: {self.cause}." if self.place else f"{name}: {self.cause}."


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


class Said(NamedTuple):
    text: str
    keyed: str = ""  # What its keys are made from, if that is not `text`: the text before markup was taken out.
    extra: Mapping[str, Any] = {}


def message_notes(
    place: str, message_id: str, said: Said, *, speaker: str, thread: str, when: datetime | None, tags: list[str]
) -> Iterator[RawNote]:
    """A turn of a conversation. Its key leaves out the title, so a later export with another one adds nothing."""
    labels = {"subject": label(speaker), "thread": label(thread), "occurred_at": when, "tags": tags}
    keyed = parts_of(said.keyed.strip())
    for number, part in enumerate(parts_of(said.text.strip())):
        part_id = f"{message_id} {number}"
        yield RawNote(
            place,
            {"text": part, **labels},
            {"assertion": "participant_claim"},
            identity=[part_id, keyed[number] if number < len(keyed) else part],
            source_id=part_id,
            extra={} if number else dict(said.extra),
        )
