"""Adding to and removing from JSON text, while every other character stays, comments included."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Steps = Sequence[str | int]

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    step: str | int
    start: int
    value_start: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces take the place of what goes, so a position means the same in both texts."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def plain(text: str) -> str:
    """Without comments, or commas before a closing bracket."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _container(text: str, steps: Steps) -> tuple[int, list[_Member], int]:
    """Where the object or array opens, its members, and where it closes."""
    text = plain(text)
    opening = _after_gap(text, 0)
    for next_step in (*steps, None):
        members: list[_Member] = []
        position = _after_gap(text, opening + 1)
        while text[position] not in "}]":
            step, end = _DECODER.raw_decode(text, position) if text[opening] == "{" else (len(members), position)
            value_start = _after_gap(text, end)
            members.append(_Member(step, position, value_start, _DECODER.raw_decode(text, value_start)[1]))
            position = _after_gap(text, members[-1].end)
        if next_step is not None:
            opening = _last(members, next_step).value_start
    return opening, members, position


def _last(members: list[_Member], step: str | int) -> _Member:
    """If a key is there twice, the last one counts."""
    return [member for member in members if member.step == step][-1]


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def added(text: str, steps: Steps, key: str | None, value: Any) -> str:
    """With a new last member in the object at `steps`, or without `key` in the array there."""
    opening, members, closing = _container(text, steps)
    newline = "\r\n" if "\r\n" in text else "\n"
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    outer = _indent_at(text, opening)
    member = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, indent=unit, ensure_ascii=False)
    new = "".join(f"{newline}{outer}{unit}{line}" for line in member.split("\n"))
    place = len(text[:closing].rstrip())  # After any comment, which so stays with the member that it is about.
    if not members:
        return text[:place] + new + (text[place:closing] or newline + outer) + text[closing:]
    end = members[-1].end
    if "," in _blanked(_COMMENT, text[end:closing]):
        return f"{text[:place]}{new},{text[place:]}"
    return f"{text[:end]},{text[end:place]}{new}{text[place:]}"


def removed(text: str, steps: Steps) -> str:
    opening, members, closing = _container(text, steps[:-1])
    member, bare = _last(members, steps[-1]), _blanked(_COMMENT, text)
    start = len(text[: member.start].rstrip())
    if bare[start - 1] == " " and not text[member.end :].lstrip(" \t,").startswith(("\r", "\n")):
        start = member.start  # The line break ends a comment, which must not swallow what follows.
    before, after = text[:start], text[member.end :]
    if bare[member.end :].lstrip().startswith(","):
        comma = bare.index(",", member.end)
        after = text[member.end : comma] + text[comma + 1 :]
    elif len(members) > 1:
        comma = bare.rindex(",", opening, member.start)
        before = text[:comma] + text[comma + 1 : start]
    elif start == opening + 1 and not text[member.end : closing].strip():
        after = text[closing:]
    return before + after
