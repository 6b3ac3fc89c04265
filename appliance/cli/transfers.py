"""The progress bar of the commands that transfer memory between servers."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from appliance.protocol.transfer import Part


@contextmanager
def progress_bar(parts: list[Part]) -> Iterator[Iterable[Part]]:
    with click.progressbar(parts, label="Parts", show_pos=True, file=sys.stderr, hidden=not parts) as bar:
        yield bar
