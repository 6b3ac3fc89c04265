"""Reading and checking every note before any is written. The notes wait in a temporary file that has no name."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import msgspec

from appliance.importer import formats
from appliance.importer.formats import Format, dates
from appliance.importer.inputs import Input, inputs_in
from appliance.importer.labels import Marks, marks_of
from appliance.importer.notes import DEFAULT_LABELS, Note, digest_of, note_of, old_key_of
from appliance.importer.raw_notes import Context, RawNote, Unreadable, Unrecognised, at
from appliance.importer.secrets import without_credentials
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import text_of

NO_SECTION = digest_of("")

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_BESIDE_CONVERSATIONS = {"chat.html", "user.json", "users.json", "export_manifest.json"}


class Outline(NamedTuple):
    """What is needed to recognise a note, which is far smaller than the note."""

    offset: int  # In the temporary file.
    digest: bytes
    words: bytes  # The same under any heading, file name or label.
    section: bytes
    has_id: bool  # Then `section` is of the id.
    is_dated: bool  # Whether it has a date that makes it this note.
    labels: Marks
    given_subject: bytes  # The digest of --subject, if that is its subject.


@dataclass
class ReadFile:
    name: str
    path: PurePath | None
    format: str
    offset: int
    count: int = 0
    outlines: list[Outline] | None = None  # None if the state file does not follow it.
    is_plain: bool = True  # Whether it is text with no heading, front matter or task box.
    first_text: str = ""  # With any credential, for standard input that stands for a text to remember.
    cites: bool = False  # Whether it holds exported records, or notes with sources of their own.


@dataclass
class Reading:
    spool: IO[bytes]
    files: list[ReadFile] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)  # What was named.
    empty: list[Path] = field(default_factory=list)  # The roots with no note in them.
    listed: list[PurePath] = field(default_factory=list)  # Every file in the roots, whether it was read or not.

    def notes_of(self, file: ReadFile) -> Iterator[Note]:
        self.spool.seek(file.offset)
        return (_NOTE.decode(self.spool.readline()) for _ in range(file.count))

    def note_at(self, offset: int) -> Note:
        self.spool.seek(offset)
        return _NOTE.decode(self.spool.readline())


_NOTE = msgspec.json.Decoder(Note)


@dataclass
class FileReader:
    context: Context
    labels: Mapping[str, Any]  # For the notes that lack them.
    format: Format | None
    follow_conversations: bool  # Messages have ids, so only a sync needs the state file to follow them.
    on_note: Callable[[], object]
    allows_empty: bool = False

    def read(self, sources: Sequence[Path | IO[bytes]], spool: IO[bytes]) -> Reading:
        reading = Reading(spool, roots=[source.resolve() for source in sources if isinstance(source, Path)])
        for source in sources:
            with ExitStack() as stack:
                found = inputs_in(source, self.context, stack)
                exports, before = _conversation_exports(found), len(reading.files)
                for file in found:
                    self._read_naming_errors(file, reading, in_export=not exports.isdisjoint(file.relative.parents))
                if isinstance(source, Path) and not any(file.count for file in reading.files[before:]):
                    reading.empty.append(source)
                if found and len(reading.files) == before and not self.allows_empty:
                    name = source if isinstance(source, Path) else "standard input"
                    wanted = self.format.name if self.format else f"a known format ({formats.NAMES})"
                    raise BadUsage(f"{name} has no file in {wanted}. Name one file to see why. Nothing was written.")
                reading.listed += [file.path for file in found if file.path]
        return reading

    def _read_naming_errors(self, file: Input, reading: Reading, *, in_export: bool) -> None:
        try:
            name = file.relative.name
            if in_export and name != "memories.json" and not _CONVERSATIONS.fullmatch(name):
                self.context.skip("other files of a conversation export")
            else:
                self._read_file(file, formats.format_of(file, self.context, self.format), reading)
        except Unreadable as error:
            if file.is_named or not isinstance(error, Unrecognised):
                where = f"{file.name}, {error.place}" if error.place else file.name
                raise BadUsage(f"{where}: {error.cause}. Nothing was written.") from None
            self.context.skip(f"{file.suffix or 'other'} files that are not in a known format")
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise BadUsage(f"{file.name} cannot be read: {cause}. Nothing was written.") from None

    def _read_file(self, file: Input, chosen: Format, reading: Reading) -> None:
        read = ReadFile(file.name, file.path, chosen.name, reading.spool.tell())
        outlines = []
        for raw, note in self._notes_in(file, chosen):
            read.is_plain &= (
                file.is_named and chosen is formats.MARKDOWN and raw.place == "line 1" and "kind" not in raw.fields
            )
            read.cites |= bool(note.exported_id or raw.fields.get("sources"))
            if self.follow_conversations or not (chosen.is_conversations and raw.source_id):
                outlines.append(_outline(raw, note, reading.spool.tell(), self.labels))
            read.first_text = read.first_text or text_of(note.content)
            reading.spool.write(msgspec.json.encode(self._without_credentials(note)) + b"\n")
            read.count += 1
            self.on_note()
        if not read.count:
            self.context.skip("files with no notes in them")
        read.outlines = None if read.cites or (read.count and not outlines) else outlines
        reading.files.append(read)

    def _without_credentials(self, note: Note) -> Note:
        """A record from this product's own export was remembered on purpose, and comes back whole."""
        content = note.content if note.exported_id else without_credentials(note.content)
        if content != note.content:
            self.context.warnings.append(f"{note.place}: what looks like a credential is masked.")
        return note._replace(content=content)

    def _notes_in(self, file: Input, chosen: Format) -> Iterator[tuple[RawNote, Note]]:
        original = file if chosen.is_conversations else file.as_original()
        notes = self._named_by(original, chosen, self.context)
        if original is file:
            yield from notes
            return
        # 0.2.0 took the name of a copy as it stood.
        as_named = self._named_by(file, chosen, Context(self.context.encoding, self.context.date_order))
        for (raw, note), (_, other) in zip(notes, as_named, strict=True):
            yield raw, note._replace(keys_in_0_2_0=other.keys_in_0_2_0 + note.keys_in_0_2_0)

    def _named_by(self, file: Input, chosen: Format, context: Context) -> Iterator[tuple[RawNote, Note]]:
        day, rest_of_name = dates.day_in(file.relative.stem)
        for raw in chosen.read(file, context):
            with at(raw.place):
                if day and not rest_of_name:
                    _date_by_file_name(raw, day)
                note = _note_of(raw, f"{file.name}, {raw.place}", self.labels)
            yield raw, note


def _conversation_exports(found: list[Input]) -> set[PurePath]:
    """The folders that are an export of conversations. Their attachments and account files are not notes."""
    with_conversations = {file.relative.parent for file in found if _CONVERSATIONS.fullmatch(file.relative.name)}
    return with_conversations & {file.relative.parent for file in found if file.relative.name in _BESIDE_CONVERSATIONS}


def _date_by_file_name(raw: RawNote, day: datetime) -> None:
    """In a file such as 2026-03-04.jsonl, the day is part of what a note without a date says."""
    if not (raw.fields.get("occurred_at") or raw.fallbacks.get("occurred_at") or "provenance" in raw.fields):
        raw.fallbacks = raw.fallbacks | {"occurred_at": day}
        raw.key_in_0_1_0 = note_of(raw.place, raw.fields, DEFAULT_LABELS).keys_in_0_2_0[0]
        raw.identity_in_0_2_0 = [raw.key_in_0_1_0, day]


def _note_of(raw: RawNote, place: str, labels: Mapping[str, Any]) -> Note:
    fallbacks = {name: value for name, value in raw.fallbacks.items() if value}
    given = {name: value for name, value in labels.items() if value}
    given["tags"] = [*fallbacks.get("tags", ()), *given.get("tags", ())]
    note = note_of(place, _with_zone(raw.fields), DEFAULT_LABELS | _with_zone(fallbacks) | given)
    when = raw.fields.get("occurred_at")
    old = raw.identity_in_0_2_0 or raw.identity or (raw.fields if when and not when.tzinfo else None)
    return note._replace(
        digest=digest_of([note.exported_id, note.content.payload] if note.exported_id else _identity(raw, note)),
        own_subject=raw.fields.get("subject") or fallbacks.get("subject"),
        keys_in_0_2_0=(old_key_of(old),) if old else note.keys_in_0_2_0,
        key_in_0_1_0=raw.key_in_0_1_0,
    )


def _identity(raw: RawNote, note: Note) -> object:
    """Keys are made from this, so it must never change. Of the command's options, only the subject counts."""
    if raw.identity:
        return [raw.identity, note.content.subject]
    when = _own_date(raw)
    # A time without a zone is in this machine's, which must not make it another note on another machine.
    moment = to_ms(when) if when and when.tzinfo else when
    places = [raw.fields.get(name) or None for name in ("thread", "sources", "externalSources")]
    return [[note.content.payload, moment, *places], note.content.subject]


def _own_date(raw: RawNote) -> datetime | None:
    when: datetime | None = raw.fields.get("occurred_at") or raw.fallbacks.get("occurred_at")
    return when


def _with_zone(fields: dict[str, Any]) -> dict[str, Any]:
    when = fields.get("occurred_at")
    return fields | {"occurred_at": when.astimezone()} if when and not when.tzinfo else fields


def _outline(raw: RawNote, note: Note, offset: int, labels: Mapping[str, Any]) -> Outline:
    content = note.content
    words = content.payload if raw.is_prose else [content.payload, raw.fields.get("occurred_at"), raw.source_id]
    section = note.own_subject or "" if raw.section is None else raw.section
    return Outline(
        offset,
        note.digest,
        words=digest_of(words),
        section=digest_of(raw.source_id or section),
        has_id=bool(raw.source_id),
        is_dated=bool(_own_date(raw)) and (raw.is_prose or not raw.identity),
        labels=marks_of(content, labels),
        given_subject=digest_of(content.subject) if labels.get("subject") and not raw.fields.get("subject") else b"",
    )
