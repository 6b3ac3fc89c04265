"""Showing what a forget would take, and asking. It all goes to standard error."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

import click

from appliance.cli import asking
from appliance.cli.output import counted, printable
from appliance.cli.record_lines import hit_line, mention_line, record_line
from appliance.client import forgetting
from appliance.client.api import Api
from appliance.client.calling import every
from appliance.client.forgetting import Consequences, Findings
from appliance.client.markdown import body_of
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.records import Hit, Mention

SHOWN = 100  # Of each list of ids, since each takes a request to read. The rest are listed by id.

Numbered = dict[str, Mention | Hit]

_REASONS = {
    "subject": "are filed under that subject",
    "words": "match, now or in an earlier revision",
    "part": "have a part of the name",
}


def approve(api: Api, record_id: str, consequences: Consequences) -> None:
    """Ask before a forget of one record takes more than that."""
    if consequences.ids:
        _list("This is forgotten:", [_line_of(api, record_id)])
        _list_consequences(api, consequences)
        confirm(_question(1, consequences))


def choose(api: Api, found: Findings, *, ask: bool) -> tuple[list[str], list[Mention | Hit]]:
    """The ids to forget, and the records that were offered and stay. Unless it asks, only exact matches go."""
    offered = [one for tier in found for one in sorted(tier, key=_why)]
    numbered: Numbered = {str(number): one for number, one in enumerate(offered, 1)}
    going = {one.id: None for one in (*found.exact, *(found.likely if ask else ()))}
    for (goes, why), group in groupby(numbered.items(), lambda item: (item[1].id in going, _why(item[1]))):
        fate = "" if goes else ", and stay unless they are picked"
        _list(f"These {why}{fate}:", (f"{number}. {_offered_line(one)}" for number, one in group))
    consequences = _confirm_or_leave_out(api, numbered, going) if ask else _consequences(api, [*going])
    listed = {*going, *consequences.ids}
    near = {one.id for one in found.near} - listed
    if ask and (rest := {number: one for number, one in numbered.items() if one.id in near}):
        picked = _pick(api, rest)
        of_picked = forgetting.consequences_of(api, picked)
        more = Consequences(*([one for one in some if one not in listed] for some in of_picked))
        if more.ids:
            _list_consequences(api, more)
            confirm("Take those too?")
        going |= dict.fromkeys(picked)
        listed |= {*picked, *more.ids}
    return [*going], [one for one in numbered.values() if one.id not in listed]


def _why(one: Mention | Hit) -> str:
    if isinstance(one, Hit):
        return "came up in a search for it" if one.relevant else "are only weak matches"
    return "may be about someone or something else" if one.doubt else _REASONS[one.why]


def _offered_line(one: Mention | Hit) -> str:
    return hit_line(one) if isinstance(one, Hit) else mention_line(one)


def _consequences(api: Api, ids: list[str]) -> Consequences:
    consequences = forgetting.consequences_of(api, ids)
    _list_consequences(api, consequences)
    return consequences


def _confirm_or_leave_out(api: Api, numbered: Numbered, going: dict[str, None]) -> Consequences:
    """Takes what the owner leaves out from `going`, and asks again about the rest."""
    while True:
        consequences = _consequences(api, [*going])
        if not going:
            return consequences
        question = f"{_question(len(going), consequences)} y, n, the numbers to leave out, or ?NUMBER to read one"
        answer = _answer(api, question, numbered, words=("y", "yes", "n", "no"))
        if answer in (["y"], ["yes"]):
            return consequences
        if not answer or answer[0] not in numbered:
            raise BadUsage("Not confirmed, so nothing was forgotten; --yes goes ahead without asking.")
        for number in answer:
            going.pop(numbered[number].id, None)


def confirm(question: str) -> None:
    asking.confirm(question, "nothing was forgotten")


def _question(named: int, consequences: Consequences) -> str:
    trashed = len(consequences.history) + len(consequences.from_history)
    also = f", and send {trashed:,} to the trash" if trashed else ""
    return f"Forget {counted(named + len(consequences.derived), 'record')} for good{also}?"


def _list(heading: str, lines: Iterable[str]) -> None:
    if indented := [f"  {line}" for line in lines]:
        click.echo(printable("\n".join([heading, *indented])), err=True)


def _list_consequences(api: Api, consequences: Consequences) -> None:
    for heading, ids in (
        ("These derive from them, and go too:", consequences.derived),
        ("These are the older records that they replaced, and go to the trash:", consequences.history),
        ("These derive from those older records, and go to the trash too:", consequences.from_history),
    ):
        _list(heading, [*(_line_of(api, record_id) for record_id in ids[:SHOWN]), *ids[SHOWN:]])


def _line_of(api: Api, record_id: str) -> str:
    try:
        return record_line(api.read_record(record_id))
    except ApiError as error:
        marks = {"record_trashed": "  (in the trash)", "record_damaged": "  (damaged)", "scope_required": ""}
        if error.code not in marks:
            raise
        return record_id + marks[error.code]


def _pick(api: Api, near: Numbered) -> list[str]:
    question = "Numbers of those that stay to forget too, ?NUMBER to read one, or Enter for none"
    return [near[number].id for number in _answer(api, question, near)]


def _answer(api: Api, question: str, numbered: Numbered, words: tuple[str, ...] = ()) -> list[str]:
    """One of `words`, or some of the numbers. It is empty at the end of a script's input."""
    with suppress(EOFError):  # Not click.prompt, which cannot tell that end from Ctrl-C.
        while True:
            click.echo(f"{question}: ", nl=False, err=True)
            typed = input().strip().lower()
            if typed.startswith("?") and (one := numbered.get(typed[1:].strip())):
                click.echo(printable(_whole_text(api, one)), err=True)
            elif typed in words or numbered.keys() >= set(typed.replace(",", " ").split()):
                return typed.replace(",", " ").split()
    return []


def _whole_text(api: Api, one: Mention | Hit) -> str:
    """Of the revision that matched."""
    if isinstance(one, Mention) and (one.trashed or one.doubt == "damaged"):
        return _offered_line(one)
    return next(body_of(record) for record in every(api.list_revisions, one.id) if record.revision == one.revision)
