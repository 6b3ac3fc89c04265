"""The values of a JSON file, one at a time: its lines, the items of its array, or the one object that it is."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, TextIO

import ijson  # type: ignore[import-untyped]
import msgspec

from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Unreadable, at

MAX_ITEM_CHARACTERS = 64_000_000  # Of one conversation, or of a file that is a single object.
MAX_ITEM_VALUES = 2_000_000
MAX_DEPTH = 200
_CHUNK = 1 << 16
_LARGEST_CHUNK = 1 << 22
_TOO_LARGE = f"one value has over {MAX_ITEM_CHARACTERS:,} characters or {MAX_ITEM_VALUES:,} parts; split it"


def items(file: Input, encoding: str | None) -> Generator[tuple[str, Any]]:
    """Each value, after its place."""
    read = _lines if _has_lines(file, encoding) else partial(_document, by_line_from=None)
    try:
        with file.text(encoding) as text:
            yield from read(text)
    except _Malformed as error:
        # Only a second reading, which takes the last piece a line at a time, can tell the line.
        with file.text(encoding) as text:
            for _ in _document(text, by_line_from=error.offset):
                pass
        raise


def _has_lines(file: Input, encoding: str | None) -> bool:
    with file.text(encoding) as text:
        start = next(filter(None, map(str.lstrip, iter(partial(text.read, _CHUNK), ""))), "")
        first = (start + text.readline(1 << 20)).partition("\n")[0].strip()
    if not first.startswith("{"):
        return False
    with suppress(ValueError, RecursionError):
        msgspec.json.decode(first, type=msgspec.Raw)
        return True
    return False


def _lines(text: TextIO) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_ITEM_CHARACTERS), ""), 1):
        if line.strip():
            with at(place := f"line {number}"):
                if len(line) == MAX_ITEM_CHARACTERS:
                    raise ValueError(_TOO_LARGE)
                value = msgspec.json.decode(line.strip("\ufeff\n"))  # Files that were joined have a BOM each.
            yield place, value


class _Malformed(Unreadable):
    offset = 0  # In characters, of the piece that the parser had last.


class _Feed:
    """Gives text to the parser as UTF-8, and knows how far it has come."""

    def __init__(self, text: TextIO, by_line_from: int | None) -> None:
        self._text, self._by_line_from = text, by_line_from
        self._lines_before = self._characters_before = 0
        self.line, self.offset = 1, 0  # Where the last piece began.
        self.item_characters = 0
        self.has_ended = False
        self.is_decoding = False  # Tells an error in the file's encoding from one of the parser's.

    def read(self, size: int) -> bytes:
        self.is_decoding = True
        # The parser scans an unfinished string from its start with each piece, so the pieces of a long one grow.
        by_line = self._by_line_from is not None and self._characters_before >= self._by_line_from
        piece = (self._text.readline if by_line else self._text.read)(
            size and min(max(size, self.item_characters // 4), _LARGEST_CHUNK)
        )
        self.is_decoding = False
        if piece:
            self.line, self.offset = self._lines_before + 1, self._characters_before
            self._characters_before += len(piece)
            self._lines_before += piece.count("\n")
            self.item_characters += len(piece)
        if self.item_characters > MAX_ITEM_CHARACTERS:
            raise Unreadable(_TOO_LARGE, f"line {self.line}")
        if size and not piece and not self.has_ended:
            self.has_ended = True
            return b"\n"  # Or else the parser drops a last string that is cut off.
        return piece.encode()


def _document(text: TextIO, by_line_from: int | None) -> Iterator[tuple[str, Any]]:
    feed = _Feed(text, by_line_from)
    events = ijson.basic_parse(feed, buf_size=_CHUNK, multiple_values=True)
    number, in_array = 1, False
    try:
        for event, value in events:
            if event == "end_array" or (event == "start_array" and not in_array):
                in_array = not in_array
                continue
            if event == "string" and not in_array and value.startswith(("{", "[")):
                yield f"item {number}", msgspec.json.decode(value)  # Saved by encoding what was JSON already.
            else:
                yield f"item {number}", _value(event, value, events)
            number += 1
            feed.item_characters = 0
    except (ijson.JSONError, ValueError, RecursionError) as error:
        if feed.is_decoding:
            raise
        cause = "the file is truncated" if feed.has_ended else _cause(error)
        malformed = _Malformed(f"this JSON cannot be read: {cause}", f"line {feed.line}, item {number}")
        malformed.offset = feed.offset
        raise malformed from None


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "a string has half of a character, escaped as \\udc00 to \\udfff"
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    return message.partition("\n")[0].rstrip(".")


def _value(event: str, value: Any, events: Iterator[tuple[str, Any]]) -> Any:
    """The value that begins with this event. `ijson.items` would bound neither its depth nor its size."""
    builder, depth = ijson.ObjectBuilder(), 0
    for _ in range(MAX_ITEM_VALUES):
        builder.event(event, float(value) if type(value) is Decimal else value)
        if event in ("start_map", "start_array"):
            depth += 1
            if depth > MAX_DEPTH:
                raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        elif event in ("end_map", "end_array"):
            depth -= 1
        if not depth:
            return builder.value
        event, value = next(events)
    raise ValueError(_TOO_LARGE)
