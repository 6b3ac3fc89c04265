"""The formats, and telling by its content which one a file is in."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from appliance.importer.formats import (
    chatgpt,
    claude,
    coding_assistants,
    csv_table,
    json_items,
    json_notes,
    letta,
    markdown_notes,
    mcp_memory,
    mem0,
    mem0_markdown,
)
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, RawNote, Unreadable, Unrecognised, at

ReadFormat = Callable[[Input, Context], Iterator[RawNote]]

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".af")
_MARKDOWN_SUFFIXES = (".md", ".markdown")
_CSV_SUFFIXES = (".csv", ".tsv")
_OTHER_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".sql", ".ics", ".vcf")

# A bracket alone may begin a link, a task box or a timestamp.
_JSON_START = re.compile(r'\s*(\{|\[\s*([{"]|\]\s*\Z))')
_OTHER_START = re.compile(r"\s*(<[?!]?(xml|doctype|html)|%PDF|\{\\rtf|SQLite format)", re.IGNORECASE)
_START_CHARACTERS = 1 << 14


class Format(NamedTuple):
    name: str
    read: ReadFormat
    suffixes: tuple[str, ...] = _JSON_SUFFIXES  # Of the files that are looked at in a folder.
    recognises: Callable[[dict[str, Any]], bool] | None = None  # For JSON, by its first object.
    is_conversations: bool = False


def _each_item(read: Callable[[str, Any, Context], Iterator[RawNote]]) -> ReadFormat:
    def read_file(file: Input, context: Context) -> Iterator[RawNote]:
        for place, item in json_items.items(file, context.encoding):
            with at(place):
                yield from read(place, item, context)

    return read_file


def _read_mem0(file: Input, context: Context) -> Iterator[RawNote]:
    is_markdown = mem0_markdown.begins_with_header(_start_of(file, context))
    return (mem0.read_markdown if is_markdown else _each_item(mem0.read))(file, context)


MARKDOWN = Format("markdown", markdown_notes.read, (*_MARKDOWN_SUFFIXES, ".txt"))
CSV = Format("csv", csv_table.read, (*_CSV_SUFFIXES, ".txt"))
JSON = Format("json", json_notes.read, recognises=json_notes.recognises)
MEM0 = Format("mem0", _read_mem0, (*_JSON_SUFFIXES, *_MARKDOWN_SUFFIXES), mem0.recognises)
_BY_HOST = {
    host: Format(host, coding_assistants.read, (".jsonl",), is_conversations=True) for host in ("claude-code", "codex")
}
FORMATS = [
    MARKDOWN,
    CSV,
    JSON,
    Format("mcp-memory", _each_item(mcp_memory.read), recognises=mcp_memory.recognises),
    MEM0,
    Format("letta", _each_item(letta.read), recognises=letta.recognises),
    Format("chatgpt", chatgpt.read, recognises=chatgpt.recognises, is_conversations=True),
    Format("claude", claude.read, recognises=claude.recognises, is_conversations=True),
    *_BY_HOST.values(),
]
NAMES = ", ".join(one.name for one in FORMATS)


def format_of(file: Input, context: Context, asked: Format | None) -> Format:
    """In a folder or a zip, `asked` chooses among the files. A file that was named is taken to be in it."""
    if file.is_named and asked:
        return asked
    if not file.is_named and not any(file.suffix in one.suffixes for one in ([asked] if asked else FORMATS)):
        raise Unrecognised("its name is not that of a file of notes")
    if asked and asked in (MARKDOWN, CSV):
        return asked
    possible = _possible(file, context)
    if asked and asked not in possible:
        raise Unrecognised(f"it is not in the format {asked.name}")
    if len(possible) > 1 and not asked:
        raise Unreadable(f"it could be {' or '.join(one.name for one in possible)}; say which with --format")
    return asked or possible[0]


def _start_of(file: Input, context: Context) -> str:
    with file.text(context.encoding) as text:
        return text.read(_START_CHARACTERS)


def _possible(file: Input, context: Context) -> list[Format]:
    if file.suffix in (".jsonl", "") and (host := coding_assistants.host_of(file)):
        return [_BY_HOST[host]]
    start = _start_of(file, context)
    if mem0_markdown.recognises(file, start):
        return [MEM0]
    if file.suffix in _MARKDOWN_SUFFIXES:
        return [MARKDOWN]
    if file.suffix in _OTHER_SUFFIXES or _OTHER_START.match(start):
        raise Unrecognised(f"its format is none of {NAMES}; if it is text to keep as it is, give --format markdown")
    if file.suffix in _CSV_SUFFIXES:
        if not file.is_named and not csv_table.has_header(start):
            raise Unrecognised(csv_table.NO_HEADER)
        return [CSV]
    is_blank = not start.strip() and len(start) < _START_CHARACTERS
    if not is_blank and (file.suffix in _JSON_SUFFIXES or _JSON_START.match(start)):
        return _possible_json(file, context)
    if csv_table.begins_with_header(start):
        return [CSV]
    return [CSV, MARKDOWN] if csv_table.could_be_table(start) else [MARKDOWN]


def _possible_json(file: Input, context: Context) -> list[Format]:
    with closing(json_items.items(file, context.encoding)) as items:
        place, first = next(items, ("", ""))
    if isinstance(first, str):
        return [JSON]
    if not isinstance(first, dict):
        raise Unrecognised(json_notes.NOT_A_NOTE, place)
    if possible := [one for one in FORMATS if one.recognises and one.recognises(first)]:
        return possible
    if json_notes.has_text_by_another_name(first):
        return [JSON]
    found = ", ".join(list(first)[:8]) or "nothing"
    raise Unrecognised(f'it needs a "text" or a "payload", and has {found}. --format takes {NAMES}', place)
