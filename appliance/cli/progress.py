"""A progress bar and SIGTERM handling for the long commands: backup, restore, restore-drill and offsite."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


@contextmanager
def bar(stage: str, size: int) -> Iterator[Callable[[int], object]]:
    """A progress bar on standard error, shown only if that is a terminal."""
    with click.progressbar(length=size, label=f"{stage:<10}", file=sys.stderr, hidden=not sys.stderr.isatty()) as shown:
        yield shown.update
        shown.update(size)


def unwind_on_sigterm() -> None:
    """Make SIGTERM unwind the stack as Ctrl-C does, so that no snapshot or partial archive is left behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
