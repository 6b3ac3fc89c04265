"""Claude Code's and Codex's conversation files, read as the hook reads them. Each turn is for its project."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from appliance.client.projects import project_of
from appliance.importer.formats.json_items import MAX_ITEM_CHARACTERS
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, RawNote, Unreadable, at
from appliance.importer.turns import notes_of
from appliance.protocol.records import GENERAL
from appliance.transcripts.formats import Conversation
from appliance.transcripts.turns import TranscriptReader

_TOLD_WITHIN_LINES = 20
_CLAUDE_CODE_FIELDS = {"sessionId", "leafUuid", "isSnapshotUpdate"}  # Each kind of line has one of these.
_CLAUDE_CODE_MESSAGES = ("user", "assistant", "api-request-blob")


class _Body(Struct):
    type: Any = None
    role: Any = None
    content: msgspec.Raw = msgspec.Raw()


class _Line(Struct):
    type: Any = None
    message: _Body | None = None  # Claude Code's.
    payload: _Body | None = None  # Codex's.


def host_of(file: Input) -> str | None:
    with file.open() as stream:
        for raw in islice(iter(partial(stream.readline, 1 << 22), b""), _TOLD_WITHIN_LINES):
            with suppress(ValueError, RecursionError):
                line = msgspec.json.decode(raw.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
                if line.get("type") == "session_meta" and "payload" in line:
                    return "codex"
                if "text" in line or "type" not in line:
                    return None
                if line.keys() & _CLAUDE_CODE_FIELDS:
                    return "claude-code"
    return None


def read(file: Input, context: Context) -> Iterator[RawNote]:
    reader, turns = TranscriptReader(Conversation(id=file.relative.stem)), 0
    project = cache(lambda folder: project_of(Path(folder)))
    with file.open() as stream:
        for turn in reader.turns(_lines(stream, context)):
            turns += 1
            with at(place := f"line {reader.lines_read}"):
                collections = tuple(filter(None, project(turn.folder))) if turn.folder else (GENERAL,)
            for raw in notes_of(turn, place):
                raw.collections = collections
                yield raw
    context.not_understood("lines of a conversation file that are not JSON", reader.damaged_lines)
    context.skip("lines with no speech, such as tool calls", reader.lines_read - reader.damaged_lines - turns)


def _lines(stream: IO[bytes], context: Context) -> Iterator[bytes]:
    for number, raw in enumerate(iter(partial(stream.readline, MAX_ITEM_CHARACTERS), b""), 1):
        if len(raw) == MAX_ITEM_CHARACTERS:
            raise Unreadable(f"it has a line of over {MAX_ITEM_CHARACTERS:,} bytes", f"line {number}")
        with suppress(ValueError, RecursionError):
            line = msgspec.json.decode(raw, type=_Line)
            if _is_unknown_message(line):
                context.not_understood("messages of a new shape in a conversation file")
        yield raw if raw.endswith(b"\n") else raw + b"\n"  # So that a last line which was cut off is counted.


def _is_unknown_message(line: _Line) -> bool:
    if line.message and line.message.role:
        return line.type not in _CLAUDE_CODE_MESSAGES or not line.message.content
    item = line.payload
    return bool(item and line.type == "response_item" and item.role and not (item.type == "message" and item.content))
