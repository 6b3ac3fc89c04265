"""Showing what a forget would take, and asking. It all goes to standard error."""

from collections.abc import Iterable
from contextlib import suppress

import click

from appliance.cli import asking
from appliance.cli.output import counted, printable
from appliance.cli.record_lines import hit_line, mention_line, record_line
from appliance.client import forgetting
from appliance.client.forgetting import Consequences, Findings
from appliance.client.memory import Memory
from appliance.protocol.errors import ApiError
from appliance.protocol.records import Hit, Mention

SHOWN = 100  # Of each list of ids, since each takes a request to read. The rest are listed by id.


def approve(memory: Memory, record_id: str, consequences: Consequences) -> None:
    """Ask before a forget of one record takes more than that."""
    if consequences.ids:
        _list("This is forgotten:", [_line_of(memory, record_id)])
        _list_consequences(memory, consequences)
        confirm(_question(1, consequences))


def choose(memory: Memory, found: Findings, *, ask: bool) -> tuple[list[str], list[Mention | Hit]]:
    """The ids to forget, and the near records that stay. A near record goes only if it is picked by its number."""
    ids = [mention.id for mention in found.exact]
    _list("These match, now or in an earlier revision:", map(mention_line, found.exact))
    _list_consequences(memory, found.consequences)
    lines = (hit_line(one) if isinstance(one, Hit) else mention_line(one) for one in found.near)
    _list("These are only near, and stay unless they are picked:", (f"{n}. {line}" for n, line in enumerate(lines, 1)))
    if not ask:
        return ids, found.near
    if ids:
        confirm(_question(len(ids), found.consequences))
    picked = _pick(found.near)
    listed = {*ids, *found.consequences.ids}
    more = Consequences(
        *([one for one in some if one not in listed] for some in forgetting.consequences_of(memory, picked))
    )
    if more.ids:
        _list_consequences(memory, more)
        confirm("Take those too?")
    going = {*picked, *more.ids}
    return [*ids, *picked], [one for one in found.near if one.id not in going]


def confirm(question: str) -> None:
    asking.confirm(question, "nothing was forgotten")


def _question(named: int, consequences: Consequences) -> str:
    trashed = len(consequences.history) + len(consequences.from_history)
    also = f", and send {trashed:,} to the trash" if trashed else ""
    return f"Forget {counted(named + len(consequences.derived), 'record')} for good{also}?"


def _list(heading: str, lines: Iterable[str]) -> None:
    if indented := [f"  {line}" for line in lines]:
        click.echo(printable("\n".join([heading, *indented])), err=True)


def _list_consequences(memory: Memory, consequences: Consequences) -> None:
    for heading, ids in (
        ("These derive from them, and go too:", consequences.derived),
        ("These are the older records that they replaced, and go to the trash:", consequences.history),
        ("These derive from those older records, and go to the trash too:", consequences.from_history),
    ):
        _list(heading, [*(_line_of(memory, record_id) for record_id in ids[:SHOWN]), *ids[SHOWN:]])


def _line_of(memory: Memory, record_id: str) -> str:
    try:
        return record_line(memory.read(record_id))
    except ApiError as error:
        marks = {"record_trashed": "  (in the trash)", "record_damaged": "  (damaged)", "scope_required": ""}
        if error.code not in marks:
            raise
        return record_id + marks[error.code]


def _pick(near: list[Mention | Hit]) -> list[str]:
    by_number = {str(number): one.id for number, one in enumerate(near, 1)}
    question = "Numbers of near records to forget too, or Enter for none"
    with suppress(EOFError):  # Not click.prompt, which cannot tell the end of a script's input from Ctrl-C.
        while near:
            click.echo(f"{question}: ", nl=False, err=True)
            numbers = input().replace(",", " ").split()
            if by_number.keys() >= set(numbers):
                return [by_number[number] for number in numbers]
    return []
