"""What the commands that carry things between servers have in common."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from appliance.client.handoff import Outcome

T = TypeVar("T")


@contextmanager
def progress_bar(items: list[T], label: str = "Parts") -> Iterator[Iterable[T]]:
    with click.progressbar(items, label=label, show_pos=True, file=sys.stderr, hidden=not items) as bar:
        yield bar


def about_old_copy(done: Outcome) -> str:
    if done.source_purged:
        return f"The copy at {done.source} is deleted."
    return (
        f"{done.source} keeps a closed copy, because the new server's backups do not hold the memory yet."
        " Run this again after its next backup to delete that copy."
        f" `appliance muse handoff --from {done.source} --purge-now` deletes it regardless."
    )
