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
_TOO_LARGE = f"one value has over {MAX_ITEM_CHARACTERS:,} characters or {MAX_ITEM_VALUES:,} parts; split it"


def items(file: Input, encoding: str | None) -> Generator[tuple[str, Any]]:
    """Each value, after its place."""
    read = _lines if _has_lines(file, encoding) else partial(_document, by_line=False)
    try:
        with file.text(encoding) as text:
            yield from read(text)
    except _Malformed:
        # Only a second, slower reading can tell the line.
        with file.text(encoding) as text:
            for _ in _document(text, by_line=True):
                pass
        raise


def _has_lines(file: Input, encoding: str | None) -> bool:
    with file.text(encoding) as text:
        first = next(filter(str.strip, iter(partial(text.readline, 1 << 20), "")), "").strip()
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
    pass


class _Feed:
    """Gives text to the parser as UTF-8, and knows how far it has come."""

    def __init__(self, text: TextIO, *, by_line: bool) -> None:
        self._read = text.readline if by_line else text.read
        self._lines_before = 0
        self.line = 1  # Where the last piece began.
        self.item_characters = 0
        self.is_decoding = False  # Tells an error in the file's encoding from one of the parser's.

    def read(self, size: int) -> bytes:
        self.is_decoding = True
        piece = self._read(size)
        self.is_decoding = False
        if piece:
            self.line = self._lines_before + 1
            self._lines_before += piece.count("\n")
            self.item_characters += len(piece)
        if self.item_characters > MAX_ITEM_CHARACTERS:
            raise Unreadable(_TOO_LARGE, f"line {self.line}")
        return piece.encode()


def _document(text: TextIO, *, by_line: bool) -> Iterator[tuple[str, Any]]:
    feed = _Feed(text, by_line=by_line)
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
        raise _Malformed(f"this JSON cannot be read: {_cause(error)}", f"line {feed.line}, item {number}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "a string has half of a character, escaped as \\udc00 to \\udfff"
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    return message.partition("\n")[0].rstrip(".").replace("premature EOF", "the file is truncated")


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
