"""Finding the files in what was named. No link inside a folder or a zip is followed."""

import io
import os
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from appliance.importer.exports import is_zipped_part
from appliance.importer.ignoring import EXCLUDED, MAX_IGNORE_BYTES, Rules, read_if_there
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, Unreadable
from appliance.protocol.errors import BadUsage

MAX_FOLDER_DEPTH = 100
MAX_ZIP_DEPTH = 3
MAX_ZIP_RATIO = 200  # Exports shrink about tenfold.
ZIP_ALLOWANCE = 16 << 20  # A zip may unpack to this, however small it is.
MAX_ZIP_FILES = 100_000
_MAX_ZIP_INDEX_BYTES = 16 << 20

_TOO_DEEP = f"it is more than {MAX_FOLDER_DEPTH} folders deep"
_TOO_MANY = f"it holds more than {MAX_ZIP_FILES:,} files; unpack it, and name the folder"


@dataclass
class PassedOver:
    """The files and folders that were not read, though they may hold notes. A sync leaves their records alone."""

    paths: list[PurePath] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # A sentence for each that is unreadable.

    @contextmanager
    def if_unreadable(self, name: str, path: PurePath | None) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.problems.append(error.about(name))
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            self.problems.append(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.")
        except MemoryError:
            self.problems.append(f"{name} needs more memory than there is; split it.")
        else:
            return
        self.paths += [path] if path else []


@dataclass
class _Allowance:
    """What a zip may still unpack to, with all the zips inside it."""

    size: int
    files: int = MAX_ZIP_FILES

    def spend(self, members: list[zipfile.ZipInfo]) -> None:
        """zipfile reads no more of a member than the size that it declares."""
        self.size -= sum(member.file_size for member in members)
        self.files -= len(members)
        if self.size < 0:
            raise Unreadable(
                f"it unpacks to over {MAX_ZIP_RATIO} times its size. If you trust it, unpack it and name the folder"
            )
        if self.files < 0:
            raise Unreadable(_TOO_MANY)


@dataclass
class Finder:
    """The files that it finds can be opened until `stack` closes."""

    context: Context
    exclude: Sequence[str]
    passed_over: PassedOver
    stack: ExitStack

    def inputs_in(self, source: Path | IO[bytes]) -> list[Input]:
        """The files of a file, a folder, a zip or a stream."""
        if not isinstance(source, Path):
            return self._named(self._copied(source), "standard input", None)
        try:
            if source.is_dir():
                rules = Rules(root := source.resolve(), self.exclude)
                rules.learn_from_repository(root)
                return list(self._folder(source, root, PurePath(), rules))
            if source.is_file():
                return self._named(_opener(source), str(source), source.resolve())
            with source.open("rb") as pipe:
                return self._named(self._copied(pipe), str(source), None)
        except OSError as error:
            name = error.filename or source
            raise BadUsage(f"{name} cannot be read: {error.strerror}. Nothing was written.") from None
        except Unreadable as error:
            raise BadUsage(f"{error.about(str(source))} Nothing was written.") from None

    def _named(self, opener: Callable[[], IO[bytes]], name: str, path: Path | None) -> list[Input]:
        file = Input(name, path, PurePath(PurePath(name).name if path else ""), True, opener)
        with opener() as stream:
            if stream.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
                return [file]
        with self.passed_over.if_unreadable(name, path):
            return list(self._zip(file, None, 1))
        return []

    def _copied(self, stream: IO[bytes]) -> Callable[[], IO[bytes]]:
        """A file is read more than once, so a stream is kept in a file that has no name."""
        copy = self.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.flush()

        def reopen() -> IO[bytes]:
            os.lseek(copy.fileno(), 0, os.SEEK_SET)
            return os.fdopen(os.dup(copy.fileno()), "rb")

        return reopen

    def _skip(self, reason: str, path: PurePath | None) -> None:
        self.context.skip(reason)
        if reason == EXCLUDED and path:
            self.passed_over.paths.append(path)

    def _folder(self, named: Path, root: Path, within: PurePath, rules: Rules) -> Iterator[Input]:
        if len(within.parts) > MAX_FOLDER_DEPTH:
            raise Unreadable(_TOO_DEEP)
        rules.learn(within, read_if_there(root / within / ".gitignore"))
        for path in sorted((named / within).iterdir()):
            relative = within / path.name
            with self.passed_over.if_unreadable(str(path), root / relative):
                mode = path.lstat().st_mode
                file = Input(str(path), root / relative, relative, False, _opener(path))
                if reason := rules.reason_to_skip(relative, is_folder=stat.S_ISDIR(mode)):
                    self._skip(reason, file.path)
                elif stat.S_ISDIR(mode):
                    yield from self._folder(named, root, relative, rules)
                elif not stat.S_ISREG(mode):
                    self.context.skip("links and special files")
                elif is_zipped_part(path.name):
                    yield from self._zip(file, None, 1)
                else:
                    yield file

    def _zip(self, file: Input, allowance: _Allowance | None, depth: int) -> Iterator[Input]:
        stream = self.stack.enter_context(file.open())
        allowance = allowance or _Allowance(max(ZIP_ALLOWANCE, MAX_ZIP_RATIO * stream.seek(0, os.SEEK_END)))
        archive = self.stack.enter_context(_archive(stream))
        members = {
            PurePosixPath(one.filename.replace("\\", "/")): one for one in archive.infolist() if not one.is_dir()
        }
        allowance.spend(list(members.values()))
        rules = Rules(file.path or PurePath("/"), self.exclude)
        for relative, member in members.items():
            if relative.name == ".gitignore":
                with _open(archive, member) as gitignore:
                    rules.learn(relative.parent, gitignore.read(MAX_IGNORE_BYTES + 1))

        @cache
        def reason_to_skip(relative: PurePath, *, is_folder: bool) -> str | None:
            above = reason_to_skip(relative.parent, is_folder=True) if relative.parent.name else None
            return above or rules.reason_to_skip(relative, is_folder=is_folder)

        for relative, member in sorted(members.items(), key=lambda pair: pair[1].filename):
            if relative.is_absolute() or ".." in relative.parts:
                self.context.skip("files whose names lead out of the zip")
                continue
            path = file.path and file.path / relative
            inner = Input(f"{file.name}/{relative}", path, relative, False, partial(_open, archive, member))
            with self.passed_over.if_unreadable(inner.name, path):
                if len(relative.parts) > MAX_FOLDER_DEPTH + 1:
                    raise Unreadable(_TOO_DEEP)
                if reason := reason_to_skip(relative, is_folder=False):
                    self._skip(reason, path)
                elif stat.S_ISLNK(member.external_attr >> 16):
                    self.context.skip("links and special files")
                elif not is_zipped_part(relative.name):
                    yield inner
                elif depth == MAX_ZIP_DEPTH:
                    raise Unreadable(f"it is more than {MAX_ZIP_DEPTH} zips deep")
                else:
                    with inner.open() as packed:  # To go back in a packed file is to unpack it again.
                        inner.open = self._copied(packed)
                    yield from self._zip(inner, allowance, depth + 1)


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


class _IndexGuard(io.BufferedReader):
    """zipfile reads a zip's index at once, and makes an object of each entry before any can be counted."""

    is_reading_index = True

    def read(self, size: int | None = -1) -> bytes:
        if self.is_reading_index and (size or 0) > _MAX_ZIP_INDEX_BYTES:
            raise Unreadable(_TOO_MANY)
        return super().read(size)


@contextmanager
def _archive(stream: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with _IndexGuard(io.FileIO(stream.fileno(), closefd=False)) as guarded:
        try:
            archive = zipfile.ZipFile(guarded)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise Unreadable(f"it is a damaged or unfinished zip ({error})") from None
        guarded.is_reading_index = False
        with archive:
            if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
                raise Unreadable("it is an office document; save it as CSV or as text")
            yield archive


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Unreadable("it has a password; unpack the zip, and name the folder")
    # Of the other methods, zipfile unpacks a whole block at once, however large.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("it is not packed with deflate; unpack the zip, and name the folder")
    return archive.open(member)
