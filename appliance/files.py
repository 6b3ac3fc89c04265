"""Atomic, durable file writes that only the owner can read, and file locks."""

import errno
import fcntl
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL_PREFIX = ".partial-"
GIT_IGNORE = ".gitignore"


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # On macOS, fsync does not flush the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder, and leave it to their server.
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync_folder(folder.parent)


def ignore_in_git(folder: Path) -> None:
    """Keep `git add .` from taking keys or backups. It is for a folder that holds nothing else."""
    is_covered = any(_ignores_everything(parent / GIT_IGNORE) for parent in folder.parents[:2])
    if not is_covered and not (folder / GIT_IGNORE).exists():
        write(folder / GIT_IGNORE, b"*\n", replace=True)


def _ignores_everything(path: Path) -> bool:
    try:
        return path.read_bytes() == b"*\n"
    except OSError:
        return False


def _link(existing: Path, new: Path) -> None:
    try:
        os.link(existing, new)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP):
            raise OSError(errno.ENOTSUP, "its file system has no hard links; choose another disk", str(new)) from None
        raise


@contextmanager
def writing(path: Path, *, replace: bool) -> Iterator[BinaryIO]:
    """Write `path` with mode 0600. Unless `replace`, an existing file is kept and FileExistsError is raised."""
    descriptor, name = tempfile.mkstemp(prefix=PARTIAL_PREFIX, dir=path.parent)
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            # Keeps DirectoryStore.sweep from removing a file that is still being written.
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            sync(descriptor)
            if replace:
                partial.replace(path)
            else:
                _link(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def write(path: Path, content: bytes, *, replace: bool) -> None:
    try:
        with writing(path, replace=replace) as file:
            file.write(content)
    except OSError as error:
        error.filename = str(path)  # Otherwise it is the partial file's name, or on a full disk none.
        raise


def remove_older(folder: Path, seconds: float) -> None:
    """Remove the folder's own files that have not been written for so long."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.is_file() and path.stat().st_mtime < time.time() - seconds:
                path.unlink()


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock on an existing file or folder. Unless `wait`, raises BlockingIOError if another has it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
