"""Reading and checking every note before any is written. The notes wait in a temporary file that has no name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from appliance.importer import formats, origins, saved_memories
from appliance.importer.exports import Exports, Role
from appliance.importer.finding import Finder, PassedOver
from appliance.importer.formats import Format, dates
from appliance.importer.inputs import Input
from appliance.importer.labels import Marks, marks_of
from appliance.importer.notes import DEFAULT_LABELS, Note, digest_of, note_of, old_key_of, with_extra
from appliance.importer.raw_notes import Context, RawNote, Saving, Unreadable, Unrecognised, at
from appliance.importer.secrets import without_credentials
from appliance.protocol.encoding import to_ms
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import text_of

NO_SECTION = digest_of("")
NAMED = 100  # Of the unreadable files, in a refusal.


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
    is_properties: bool


@dataclass
class ReadFile:
    """A conversation file makes one of these for each stretch of turns that are of one project."""

    name: str
    path: PurePath | None
    format: str
    offset: int
    count: int = 0
    outlines: list[Outline] | None = None  # None if the state file does not follow it.
    is_plain: bool = True  # Whether it is text with no heading, front matter or task box.
    first_text: str = ""  # With any credential, for standard input that stands for a text to remember.
    cites: bool = False  # Whether it holds exported records, or notes with sources of their own.
    collections: tuple[str, ...] = ()  # As in a RawNote.


@dataclass
class Reading:
    spool: IO[bytes]
    files: list[ReadFile] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)  # What was named.
    empty: list[Path] = field(default_factory=list)  # The roots with no note in them.
    listed: list[PurePath] = field(default_factory=list)  # Every file in the roots, whether it was read or not.
    passed_over: PassedOver = field(default_factory=PassedOver)
    homes: dict[bytes, str] = field(default_factory=dict)  # By digest, the collection that a note's format gives it.
    withdrawn: dict[bytes, Note] = field(default_factory=dict)  # By digest. They are in the files, and do not stand.

    def notes_of(self, file: ReadFile) -> Iterator[Note]:
        self.spool.seek(file.offset)
        notes = (_NOTE.decode(self.spool.readline()) for _ in range(file.count))
        return (note for note in notes if note.digest not in self.withdrawn)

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
    exclude: Sequence[str] = ()
    is_strict: bool = False
    _savings: list[tuple[Saving, Note]] = field(default_factory=list)

    def read(self, sources: Sequence[Path | IO[bytes]], spool: IO[bytes]) -> Reading:
        reading = Reading(spool, roots=[source.resolve() for source in sources if isinstance(source, Path)])
        for source in sources:
            self._read_source(source, reading)
        problems = reading.passed_over.problems
        if problems and (self.is_strict or not any(file.count for file in reading.files)):
            more = [f"{len(problems) - NAMED:,} more are unreadable."] * (len(problems) > NAMED)
            raise BadUsage("\n".join(problems[:NAMED] + more) + " Nothing was written.")
        reading.withdrawn = saved_memories.not_standing(self._savings, self.context)
        for file in reading.files if reading.withdrawn else ():
            file.outlines = file.outlines and [one for one in file.outlines if one.digest not in reading.withdrawn]
        return reading

    def _read_source(self, source: Path | IO[bytes], reading: Reading) -> None:
        passed_over = reading.passed_over
        files_before, problems_before = len(reading.files), len(passed_over.problems)
        with ExitStack() as stack:
            found = Finder(self.context, self.exclude, passed_over, stack).inputs_in(source)
            exports = Exports(PurePath(file.name) for file in found)
            for file in found:
                with passed_over.if_unreadable(file.name, file.path):
                    self._read_file(file, None if file.is_named else exports.role_of(PurePath(file.name)), reading)
        reading.listed += [file.path for file in found if file.path]
        if len(passed_over.problems) > problems_before:
            return
        if isinstance(source, Path) and not any(file.count for file in reading.files[files_before:]):
            reading.empty.append(source)
        is_of_an_export = any(exports.role_of(PurePath(file.name)) for file in found)
        if found and len(reading.files) == files_before and not (self.allows_empty or is_of_an_export):
            name = source if isinstance(source, Path) else "standard input"
            wanted = self.format.name if self.format else f"a known format ({formats.NAMES})"
            raise BadUsage(f"{name} has no file in {wanted}. Name one file to see why. Nothing was written.")

    def _read_file(self, file: Input, role: Role | None, reading: Reading) -> None:
        """Nothing of a file counts unless all of it can be read."""
        if role == "other":
            return self.context.skip("other files of a conversation export")
        if role == "unknown":
            return self.context.not_understood(f"files of an export such as {file.relative.parts[0][:40]!r}")
        context, savings = self.context.fresh(), list[tuple[Saving, Note]]()
        try:
            chosen = formats.format_of(file, context, self.format)
        except Unrecognised:
            if file.is_named or (role and not self.format):
                raise
            return self.context.skip(f"{file.suffix or 'other'} files that are not in a known format")
        stretches = groupby(self._notes_in(file, chosen, context), lambda pair: pair[0].collections)
        read = [self._spool(file, chosen, notes, reading, context, savings) for _, notes in stretches]
        if not read and context.unknown:
            raise Unreadable(f"it has no notes, and this is not understood: {'; '.join(list(context.unknown)[:5])}")
        if not read:
            context.skip("files with no notes in them")
        reading.files += read or [ReadFile(file.name, file.path, chosen.name, 0, outlines=[])]
        self._savings += savings
        return self.context.add(context)

    def _spool(
        self,
        file: Input,
        chosen: Format,
        notes: Iterator[tuple[RawNote, Note]],
        reading: Reading,
        context: Context,
        savings: list[tuple[Saving, Note]],
    ) -> ReadFile:
        spool = reading.spool
        read, outlines = ReadFile(file.name, file.path, chosen.name, spool.tell()), []
        origin = origins.name_of(file.path) if file.path else None
        for raw, bare in notes:
            savings += [(raw.saving, bare)] if raw.saving else []
            note = bare._replace(content=origins.with_file(bare.content, origin))
            read.is_plain &= (
                file.is_named and chosen is formats.MARKDOWN and raw.place == "line 1" and "kind" not in raw.fields
            )
            read.cites |= bool(note.exported_id or raw.fields.get("sources"))
            read.collections = raw.collections
            if home := raw.fallbacks.get("collection"):
                reading.homes[note.digest] = home
            # A coding assistant deletes its old conversations, which is no reason for a sync to trash their turns.
            if not raw.collections and (self.follow_conversations or not (chosen.is_conversations and raw.source_id)):
                outlines.append(_outline(raw, note, spool.tell(), self.labels))
            read.first_text = read.first_text or text_of(note.content)
            spool.write(msgspec.json.encode(self._finished(raw, bare, origin, context)) + b"\n")
            read.count += 1
            self.on_note()
        read.outlines = None if read.cites or not outlines else outlines
        return read

    def _finished(self, raw: RawNote, note: Note, origin: str | None, context: Context) -> Note:
        """With what is no part of its key. A record from this product's own export comes back whole, unmasked."""
        content = note.content
        try:
            content = with_extra(content, raw.extra) if raw.extra else content
        except ValueError:
            context.not_understood("unknown fields that are too large for their record", len(raw.extra))
        if raw.collections and "collection" not in self.labels:
            content = replace(content, collection=raw.collections[0])
        masked = content if note.exported_id else without_credentials(content)
        if masked != content:
            context.warnings.append(f"{note.place}: what looks like a credential is masked.")
        return note._replace(content=origins.with_file(masked, origin))

    def _notes_in(self, file: Input, chosen: Format, context: Context) -> Iterator[tuple[RawNote, Note]]:
        original = file if chosen.is_conversations else file.as_original()
        notes = self._named_by(original, chosen, context)
        if original is file:
            yield from notes
            return
        # 0.2.0 took the name of a copy as it stood.
        for (raw, note), (_, other) in zip(notes, self._named_by(file, chosen, context.fresh()), strict=True):
            yield raw, note._replace(keys_in_0_2_0=other.keys_in_0_2_0 + note.keys_in_0_2_0)

    def _named_by(self, file: Input, chosen: Format, context: Context) -> Iterator[tuple[RawNote, Note]]:
        day, rest_of_name = dates.day_in(file.relative.stem)
        for raw in chosen.read(file, context):
            with at(raw.place):
                if day and not rest_of_name:
                    _date_by_file_name(raw, day)
                note = _note_of(raw, f"{file.name}, {raw.place}", self.labels)
            yield raw, note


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
        is_properties=raw.is_properties,
    )
