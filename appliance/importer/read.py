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

from appliance.importer import formats, notes
from appliance.importer.formats import Format, dates
from appliance.importer.inputs import Input, inputs_in
from appliance.importer.notes import Note
from appliance.importer.raw_notes import Context, RawNote, Unreadable, Unrecognised, at
from appliance.importer.state import digest
from appliance.protocol.errors import BadUsage

_DEFAULTS = {"kind": "episode", "assertion": "observed_fact"}
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_BESIDE_CONVERSATIONS = {"chat.html", "user.json", "users.json", "export_manifest.json"}


class Outline(NamedTuple):
    """What is needed to recognise a note, which is far smaller than the note."""

    offset: int  # In the temporary file.
    key: str
    former_key: str | None
    words: bytes  # The same under any heading or file name, and ticked or not.
    unnamed: bytes  # The same under any heading or file name.
    section: bytes
    has_id: bool  # Then `section` is of the id.


@dataclass
class ReadFile:
    name: str
    path: PurePath | None
    format: str
    offset: int
    count: int = 0
    outlines: list[Outline] | None = None  # None if the state file does not follow it.
    is_plain: bool = True  # Whether it is text with no heading, front matter or task box.
    cites: bool = False  # Whether it holds exported records, or notes with sources of their own.


@dataclass
class Reading:
    spool: IO[bytes]
    files: list[ReadFile] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)  # What was named.
    listed: list[PurePath] = field(default_factory=list)  # Every file in the roots, whether it was read or not.

    def notes_of(self, file: ReadFile) -> Iterator[Note]:
        self.spool.seek(file.offset)
        return (_NOTE.decode(self.spool.readline()) for _ in range(file.count))

    def note_at(self, offset: int) -> Note:
        self.spool.seek(offset)
        return _NOTE.decode(self.spool.readline())


_NOTE = msgspec.json.Decoder(Note)


@dataclass
class Reader:
    context: Context
    labels: Mapping[str, Any]  # For the notes that lack them.
    format: Format | None
    follow_conversations: bool  # Messages have ids, so only a sync needs the state file to follow them.
    on_note: Callable[[], object]

    def read(self, sources: Sequence[Path | IO[bytes]], spool: IO[bytes]) -> Reading:
        reading = Reading(spool, roots=[source.resolve() for source in sources if isinstance(source, Path)])
        for source in sources:
            with ExitStack() as stack:
                found = inputs_in(source, self.context, stack)
                exports, before = _conversation_exports(found), len(reading.files)
                for file in found:
                    self._read_naming_errors(file, reading, in_export=not exports.isdisjoint(file.relative.parents))
                if found and len(reading.files) == before:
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
        is_followed = self.follow_conversations or not chosen.is_conversations
        read = ReadFile(file.name, file.path, chosen.name, reading.spool.tell(), outlines=[] if is_followed else None)
        day, rest_of_name = dates.day_in(file.relative.stem)
        for raw in chosen.read(file, self.context):
            with at(raw.place):
                if day and not rest_of_name:
                    _date_by_file_name(raw, day)
                note = _note_of(raw, f"{file.name}, {raw.place}", self.labels)
            read.is_plain &= (
                file.is_named and chosen is formats.MARKDOWN and raw.place == "line 1" and "kind" not in raw.fields
            )
            read.cites |= bool(note.exported_id or raw.fields.get("sources"))
            if read.outlines is not None:
                read.outlines.append(_outline(raw, note, reading.spool.tell()))
            reading.spool.write(msgspec.json.encode(note) + b"\n")
            read.count += 1
            self.on_note()
        if not read.count:
            self.context.skip("files with no notes in them")
        if read.cites:
            read.outlines = None
        reading.files.append(read)


def _conversation_exports(found: list[Input]) -> set[PurePath]:
    """The folders that are an export of conversations. Their attachments and account files are not notes."""
    with_conversations = {file.relative.parent for file in found if _CONVERSATIONS.fullmatch(file.relative.name)}
    return with_conversations & {file.relative.parent for file in found if file.relative.name in _BESIDE_CONVERSATIONS}


def _date_by_file_name(raw: RawNote, day: datetime) -> None:
    """In a file such as 2026-03-04.jsonl, the day is part of what a note without a date says."""
    if not (raw.fields.get("occurred_at") or raw.fallbacks.get("occurred_at") or "provenance" in raw.fields):
        raw.fallbacks = raw.fallbacks | {"occurred_at": day}
        raw.former_key = notes.note_of(raw.place, raw.fields, _DEFAULTS).idempotency_key
        raw.identity = [raw.former_key, day]


def _note_of(raw: RawNote, place: str, labels: Mapping[str, Any]) -> Note:
    fallbacks = {name: value for name, value in raw.fallbacks.items() if value}
    given = {name: value for name, value in labels.items() if value}
    given["tags"] = [*fallbacks.get("tags", ()), *given.get("tags", ())]
    note = notes.note_of(place, _with_zone(raw.fields), _DEFAULTS | _with_zone(fallbacks) | given)
    # A time without a zone is in this machine's, which must not change the key.
    when = raw.fields.get("occurred_at")
    identity = raw.identity or (raw.fields if when and not when.tzinfo else None)
    return note._replace(idempotency_key=notes.key_of(identity)) if identity else note


def _with_zone(fields: dict[str, Any]) -> dict[str, Any]:
    when = fields.get("occurred_at")
    return fields | {"occurred_at": when.astimezone()} if when and not when.tzinfo else fields


def _outline(raw: RawNote, note: Note, offset: int) -> Outline:
    payload = note.content.payload
    words = payload if raw.unnamed else [payload, raw.fields.get("occurred_at"), raw.source_id]
    return Outline(
        offset,
        note.idempotency_key,
        raw.former_key,
        words=digest(words),
        unnamed=digest(raw.unnamed or note.idempotency_key),
        section=digest(raw.source_id or raw.section),
        has_id=bool(raw.source_id),
    )
