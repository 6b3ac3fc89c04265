"""The progress bar and confirmation prompt of the commands that transfer memory between servers."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from appliance.cli.output import printable
from appliance.protocol.errors import BadUsage
from appliance.protocol.transfer import Part

yes = click.option("--yes", is_flag=True, help="Go ahead without asking.")


@contextmanager
def progress_bar(parts: list[Part]) -> Iterator[Iterable[Part]]:
    with click.progressbar(parts, label="Parts", show_pos=True, file=sys.stderr, hidden=not parts) as bar:
        yield bar


def ask(question: str, *, yes: bool) -> None:
    try:
        if not yes and not click.confirm(printable(f"{question}?"), err=True):
            raise click.Abort
    except click.Abort:
        raise BadUsage("Not confirmed, so nothing was changed; --yes goes ahead without asking.") from None
