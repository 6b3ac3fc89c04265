"""Finding the files in what was named. Nothing is unpacked, and no link inside a folder or a zip is followed."""

import io
import json
import os
import re
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, TextIO

from appliance.importer.raw_notes import Context, Unreadable
from appliance.protocol.errors import BadUsage

MAX_TEXT_CHARACTERS = 16_000_000  # Of a Markdown or CSV file, which is read whole.
MAX_ZIP_RATIO = 200  # Exports shrink about tenfold.
ZIP_ALLOWANCE = 16 << 20  # A zip may unpack to this, however small it is.

_NOT_NOTES = ("__MACOSX", "node_modules")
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
            encoding = encoding or json.detect_encoding(file.read(4))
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
            raise not_text(text.count("\n", 0, text.index("\0")) + 1, encoding or "utf-8")
        if len(text) > MAX_TEXT_CHARACTERS:
            raise Unreadable(f"it has more than {MAX_TEXT_CHARACTERS:,} characters; split it")
        return text


def not_text(line: int, encoding: str) -> Unreadable:
    name = encoding.upper().removesuffix("-SIG")
    advice = "save the file as UTF-8, or name its encoding, as in --encoding windows-1252"
    return Unreadable(f"this is not {name} text; {advice}", f"line {line}")


def inputs_in(source: Path | IO[bytes], context: Context, stack: ExitStack) -> list[Input]:
    """The files of a file, a folder, a zip or a stream. They can be opened until `stack` closes."""
    if not isinstance(source, Path):
        return _file(_copied(source, stack), "standard input", None, context, stack)
    try:
        if source.is_dir():
            return list(_folder(source, PurePath(), context))
        if source.is_file():
            return _file(_opener(source), str(source), source.resolve(), context, stack)
        with source.open("rb") as pipe:
            return _file(_copied(pipe, stack), str(source), None, context, stack)
    except OSError as error:
        raise BadUsage(f"{error.filename or source} cannot be read: {error.strerror}. Nothing was written.") from None


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _copied(stream: IO[bytes], stack: ExitStack) -> Callable[[], IO[bytes]]:
    """A file is read more than once, so a stream is kept in a file that has no name."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.flush()

    def reopen() -> IO[bytes]:
        os.lseek(copy.fileno(), 0, os.SEEK_SET)
        return os.fdopen(os.dup(copy.fileno()), "rb")

    return reopen


def _file(
    opener: Callable[[], IO[bytes]], name: str, path: Path | None, context: Context, stack: ExitStack
) -> list[Input]:
    with opener() as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    if not is_zip:
        return [Input(name, path, PurePath(PurePath(name).name if path else ""), True, opener)]
    try:
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(opener())))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise BadUsage(f"{name} is a damaged or unfinished zip: {error}. Nothing was written.") from None
    if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
        raise BadUsage(f"{name} is an office document; save it as CSV or as text. Nothing was written.")
    return list(_zip(archive, name, path, context))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _NOT_NOTES


def _folder(root: Path, within: PurePath, context: Context) -> Iterator[Input]:
    for path in sorted((root / within).iterdir()):
        relative = within / path.name
        if _is_hidden(path.name):
            context.skip("hidden files and folders")
        elif path.is_symlink() or not (path.is_dir() or path.is_file()):
            context.skip("links and special files")
        elif path.is_dir():
            yield from _folder(root, relative, context)
        else:
            yield Input(str(path), path.resolve(), relative, False, _opener(path))


def _zip(archive: zipfile.ZipFile, name: str, path: Path | None, context: Context) -> Iterator[Input]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    assert archive.fp
    # zipfile reads no more of a member than the size that it declares.
    unpacked, packed = sum(member.file_size for member in members), archive.fp.seek(0, os.SEEK_END)
    if unpacked > max(ZIP_ALLOWANCE, MAX_ZIP_RATIO * packed):
        raise BadUsage(
            f"{name} unpacks to {unpacked:,} bytes, over {MAX_ZIP_RATIO} times its size. If you trust it, unpack it and"
            " name the folder. Nothing was written."
        )
    for member in sorted(members, key=lambda member: member.filename):
        relative = PurePosixPath(member.filename.replace("\\", "/"))
        if relative.is_absolute() or ".." in relative.parts:
            context.skip("files whose names lead out of the zip")
        elif any(map(_is_hidden, relative.parts)):
            context.skip("hidden files and folders")
        elif stat.S_ISLNK(member.external_attr >> 16):
            context.skip("links and special files")
        else:
            yield Input(
                f"{name}/{relative}", path and path / relative, relative, False, partial(_open, archive, member)
            )


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Unreadable("it has a password; unpack the zip, and name the folder")
    # Of the other methods, zipfile unpacks a whole block at once, however large.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("it is not packed with deflate; unpack the zip, and name the folder")
    return archive.open(member)
