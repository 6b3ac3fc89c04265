"""Showing what a forget by topic would take, and asking. It all goes to standard error."""

from collections.abc import Iterable
from contextlib import suppress

import click

from appliance.cli.output import counted, printable
from appliance.cli.record_lines import hit_line, mention_line, record_line
from appliance.client import topics
from appliance.client.memory import Memory
from appliance.client.topics import Findings
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import Hit

SHOWN_DERIVED = 100  # Each takes a request to read. The rest are listed by id.


def choose(memory: Memory, found: Findings, *, ask: bool) -> tuple[list[str], list[Hit]]:
    """The ids to forget, and the near records that stay. A near record goes only if it is picked by its number."""
    ids = [mention.id for mention in found.exact]
    _list("These match, now or in an earlier revision:", map(mention_line, found.exact))
    _list_derived(memory, found.derived)
    numbered = (f"{number}. {hit_line(hit)}" for number, hit in enumerate(found.near, 1))
    _list("These are only near, and stay unless they are picked:", numbered)
    if not ask:
        return ids, found.near
    if ids:
        _confirm(f"Forget {counted(len(ids) + len(found.derived), 'record')} for good?")
    picked = _pick(found.near)
    if derived := [one for one in topics.derived_from(memory, picked) if one not in {*ids, *found.derived}]:
        _list_derived(memory, derived)
        _confirm("Forget those too?")
    return [*ids, *picked], [hit for hit in found.near if hit.id not in {*picked, *derived}]


def _list(heading: str, lines: Iterable[str]) -> None:
    if indented := [f"  {line}" for line in lines]:
        click.echo(printable("\n".join([heading, *indented])), err=True)


def _list_derived(memory: Memory, ids: list[str]) -> None:
    shown = [record_line(memory.read(record_id)) for record_id in ids[:SHOWN_DERIVED]]
    _list("These derive from them, and go too:", [*shown, *ids[SHOWN_DERIVED:]])


def _confirm(question: str) -> None:
    with suppress(click.Abort):
        if click.confirm(question, err=True):
            return
    raise BadUsage("Not confirmed, so nothing was forgotten; --yes goes ahead without asking.")


def _pick(near: list[Hit]) -> list[str]:
    by_number = {str(number): hit.id for number, hit in enumerate(near, 1)}
    question = "Numbers of near records to forget too, or Enter for none"
    with suppress(EOFError):  # Not click.prompt, which cannot tell the end of a script's input from Ctrl-C.
        while near:
            click.echo(f"{question}: ", nl=False, err=True)
            numbers = input().replace(",", " ").split()
            if by_number.keys() >= set(numbers):
                return [by_number[number] for number in numbers]
    return []
