"""A file to read, wherever it is, and its text."""

import codecs
import io
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import IO, TextIO

from appliance.importer.raw_notes import Unreadable

MAX_TEXT_CHARACTERS = 16_000_000  # Of a Markdown or CSV file, which is read whole.

# What is added to the name of a second copy of a file.
_MARKS_OF_A_COPY = re.compile(
    r"""(?: \ ?\([^()]*(?:conflicted\ copy|SFConflict)[^()]*\)  # Dropbox, Nextcloud, Obsidian Sync and Seafile
          | [._](?:sync-)?conflict-\d{8}-\d{6}(?:-\w+)?         # Syncthing and ownCloud
          | \ ?\((?:\d\d?|copy|another\ copy|conflict\ \d[^()]*)\)  # Browsers, Google Drive and GNOME
          | (?:\ -)?\ copy(?:\ \d\d?)?                          # Windows and macOS
        )+$""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass
class Input:
    name: str  # For messages.
    path: PurePath | None  # Absolute, with a zip as a folder. None for a pipe.
    relative: PurePath  # Within the folder or zip that was named, or else the file's own name.
    is_named: bool  # Rather than found in a folder or a zip.
    open: Callable[[], IO[bytes]]

    def __post_init__(self) -> None:
        """A name on disk may be any bytes, and a record holds only text."""
        self.name = os.fsencode(self.name).decode(errors="replace")
        self.relative = PurePath(os.fsencode(self.relative).decode(errors="replace"))

    @property
    def suffix(self) -> str:
        return self.relative.suffix.lower()

    def as_original(self) -> "Input":
        """Under the name of the file that it is a copy of, since a name can give its notes a subject and a date."""
        stem = _MARKS_OF_A_COPY.sub("", self.relative.stem)
        return replace(self, relative=self.relative.with_stem(stem)) if stem and stem != self.relative.stem else self

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[TextIO]:
        """In UTF-8, or the UTF-16 that Windows writes, unless `encoding` names another. Lines end in LF."""
        with self.open() as file:
            start = file.read(4)
        # UTF-16 without a mark has a zero in every other byte. Any other zeros are damage, and are named as such.
        is_damaged = start.count(0) in (1, 3, 4) and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = encoding or ("utf-8" if is_damaged else json.detect_encoding(start))
        try:
            with self.open() as file:
                yield io.TextIOWrapper(file, encoding)
        except UnicodeError:
            with self.open() as file:
                lines = enumerate(io.TextIOWrapper(file, encoding, errors="replace"), 1)
                number = next((number for number, line in lines if "\ufffd" in line), 1)
            raise not_text(number, encoding) from None

    def whole_text(self, encoding: str | None) -> str:
        with self.text(encoding) as file:
            text = file.read(MAX_TEXT_CHARACTERS + 1).removeprefix("\ufeff")
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise Unreadable("it has a NUL character, so it is damaged or is not text", f"line {line}")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise Unreadable(f"it has more than {MAX_TEXT_CHARACTERS:,} characters; split it")
        return text


def not_text(line: int, encoding: str) -> Unreadable:
    name = encoding.upper().removesuffix("-SIG")
    advice = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
    return Unreadable(f"this is not {name} text; {advice}", f"line {line}")


def require_at_most(lines: int, text: str) -> None:
    if text.count("\n") > lines:
        raise Unreadable(f"it has more than {lines:,} lines; split it")
