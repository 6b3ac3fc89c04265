"""What the commands that move a whole database share."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


@contextmanager
def bar(stage: str, size: int) -> Iterator[Callable[[int], object]]:
    """On standard error, and only if that is a terminal."""
    with click.progressbar(length=size, label=f"{stage:<10}", file=sys.stderr, hidden=not sys.stderr.isatty()) as shown:
        yield shown.update
        shown.update(size)


def tidy_up_when_terminated() -> None:
    """SIGTERM then unwinds as Ctrl-C does, and leaves no snapshot or partial archive."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
