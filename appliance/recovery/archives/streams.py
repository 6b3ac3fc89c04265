"""Helpers for streaming large files in chunks, with progress reporting and plain errors."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from threading import Thread
from typing import IO, BinaryIO

import apsw

from appliance.protocol.errors import Failure
from appliance.storage.objects.store import cause

CHUNK = 1 << 20

Advance = Callable[[int], object]  # Takes the number of bytes just processed.
Progress = Callable[[str, int], AbstractContextManager[Advance]]  # Takes a stage's name, and its size in bytes.


def no_progress(_stage: str, _size: int) -> AbstractContextManager[Advance]:
    """A Progress that reports nothing."""
    return nullcontext(lambda _: None)


def chunks_of(file: IO[bytes], advance: Advance = lambda _: None) -> Iterator[bytes]:
    while chunk := file.read(CHUNK):
        advance(len(chunk))
        yield chunk


def sha256_of(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


class ErrorRecordingReader:
    """Keeps the error of a failed read, because pyrage would report only that its input is bad."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self.error: OSError | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            return self._source.read(size)
        except OSError as error:
            self.error = error
            raise


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn a disk, store or SQLite error into a Failure whose message starts with `what`."""
    try:
        yield
    except (OSError, apsw.Error) as error:
        raise Failure(f"{what}: {cause(error)}.") from None


@contextmanager
def piped(produce: Callable[[BinaryIO], object]) -> Iterator[BinaryIO]:
    """Run `produce` in a thread, and yield a pipe of what it writes.

    If either side fails the other stops, and the error that came first is raised.
    """
    reading_end, writing_end = os.pipe()
    errors: list[BaseException] = []

    def run() -> None:
        with suppress(BrokenPipeError), os.fdopen(writing_end, "wb") as pipe:
            try:
                produce(pipe)
            except BaseException as error:  # Record it before the pipe closes and the reader fails on short input.
                errors.append(error)

    producer = Thread(target=run, daemon=True)
    producer.start()
    with os.fdopen(reading_end, "rb") as pipe:
        try:
            yield pipe
            while pipe.read(CHUNK):  # Drain the pipe: age detects a truncated file only at its end.
                pass
        except Exception:
            if not errors:
                raise
        finally:
            first_error = next(iter(errors), None)
            pipe.close()
            producer.join()
    if first_error:
        raise first_error
