"""The Markdown that Mem0's plugin for coding assistants exports: each memory under front matter of its own."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from appliance.importer.formats import field_names
from appliance.importer.inputs import Input

# Its values are not quoted, so it is not YAML.
_HEADER = re.compile(r"^---[ \t]*\n(id:.*\ncreated_at:.*\n(?:\w+:.*\n){0,50})---[ \t]*$", re.MULTILINE)


class Entry(NamedTuple):
    lines: range
    memory: dict[str, Any]  # As `get_all` gives it.


def recognises(file: Input, start: str) -> bool:
    """Any note may have an id and a date in its front matter, so one header is not proof enough."""
    is_named_so = file.relative.name.startswith("mem0-export")
    return begins_with_header(start) and (is_named_so or len(_HEADER.findall(start)) > 1)


def begins_with_header(start: str) -> bool:
    return bool(_HEADER.match(start.lstrip("\ufeff\n")))


def entries(text: str) -> Iterator[Entry]:
    before, *pieces = _HEADER.split(text)
    line = before.count("\n") + 1
    for header, body in zip(pieces[::2], pieces[1::2], strict=True):
        fields = {name: value.strip() for name, _, value in (one.partition(":") for one in header.split("\n")[:-1])}
        memory: dict[str, Any] = {name: value for name, value in fields.items() if value}
        memory |= {"memory": body.strip(), "categories": field_names.split_tags(fields.get("categories"))}
        lines = range(line, line + 1 + header.count("\n") + body.count("\n"))
        yield Entry(lines, memory)
        line = lines.stop
