"""Logseq's additions to Markdown: tasks that begin with a word, and properties written as `name:: value`."""

import re

from appliance.importer.formats.front_matter import Properties
from appliance.importer.inputs import Input

_STATUS_OF_WORD = {
    **dict.fromkeys(("TODO", "DOING", "NOW", "LATER", "STARTED", "IN-PROGRESS"), "active"),
    **dict.fromkeys(("WAIT", "WAITING"), "paused"),
    **dict.fromkeys(("CANCELED", "CANCELLED"), "abandoned"),
    "DONE": "completed",
}
_ONLY_EVER_TASKS = ("TODO", "DOING", "DONE")  # Outside Logseq, a line may well begin with NOW or WAIT.
_TASK = re.compile(rf"({'|'.join(_STATUS_OF_WORD)}) +(?=\S)")
_PROPERTY = re.compile(r"([\w-]+):: *(.*)\n?")
_LISTS = ("tags", "alias")
# The app writes these when a block is folded, linked to or timed, which is no edit of the note.
_BOOKKEEPING = re.compile(
    r"\n[ \t]+(?:collapsed:: \w+|id:: [0-9a-f-]{36}|:LOGBOOK:|CLOCK: \[.*|:END:)$",
    re.MULTILINE,
)
_HEADING = re.compile(r"#{1,6} +(.+)\n")


def is_page(file: Input) -> bool:
    return (file.path or file.relative).parent.name in ("pages", "journals")


def task_in(words: str, file: Input) -> tuple[str, str] | None:
    """Its status, and its words."""
    task = _TASK.match(words)
    is_task = task and (task[1] in _ONLY_EVER_TASKS or is_page(file))
    return (_STATUS_OF_WORD[task[1]], words[task.end() :]) if task and is_task else None


def split(text: str) -> tuple[Properties, str]:
    """A page's properties, and its text with blank lines in their place."""
    properties: Properties = {}
    end = 0
    while line := _PROPERTY.match(text, end):
        names = [name.strip(" []#") for name in line[2].split(",")]
        properties[line[1]], end = names if line[1] in _LISTS else line[2].strip(), line.end()
    return properties, "\n" * text.count("\n", 0, end) + text[end:]


def without_bookkeeping(words: str) -> str:
    return _BOOKKEEPING.sub("", words)


def heading_of(words: str) -> list[str]:
    """In an outline, a heading is a list item, and what it heads is nested in it."""
    return [heading[1].strip()] if (heading := _HEADING.match(words)) else []
