"""The YAML or TOML at the top of a Markdown file."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from appliance.importer.raw_notes import Unreadable

MAX_CHARACTERS = 1 << 16

Properties = dict[str, str | list[str]]

_TOO_DEEP = "its front matter is nested too deeply"
_TABLES_OF_LABELS = ("metadata", "taxonomies")
_EMPTY = ("", "~", "null")

# Between two rules there may be prose instead, so YAML must begin with a key, after any comments. Obsidian also
# takes JSON, which YAML includes.
_FIRST_KEY = r"""["']?[\w-][\w .-]*["']?:(?:\s|$)|\{\s*+"[^"\n]*+"[ \t]*:"""
_YAML = re.compile(rf"\s*---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*+(?:{_FIRST_KEY}))", re.MULTILINE)
_TOML = re.compile(r"\s*\+\+\+[ \t]*\n")
_ENDS = {_YAML: re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE), _TOML: re.compile(r"^\+\+\+[ \t]*$", re.MULTILINE)}
# tomllib takes memory by the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
# Agents and templates write values that YAML would need quoted, such as `title: Rule: be brief` and `date: {{date}}`.
_NEEDS_QUOTES = re.compile(r"""^([\w-]+: +)(\{\{.*|[@`%*].*|[^\s"'\[{|>].*:(?: .*)?)$""", re.MULTILINE)


class Split(NamedTuple):
    properties: Properties  # Texts and lists of texts, which may be labels.
    nested: Properties  # All else, each under the names that lead to it.
    body: str  # With blank lines in place of the front matter.


def split(text: str) -> Split:
    start = _YAML.match(text) or _TOML.match(text)
    end = start and _ENDS[start.re].search(text, start.end())
    if start and (end.start() if end else len(text)) - start.end() > MAX_CHARACTERS:
        raise Unreadable(f"its front matter does not end within {MAX_CHARACTERS:,} characters", "line 1")
    if not start or not end:
        return Split({}, {}, text)
    # So that errors give the file's own lines.
    matter = "\n" * text.count("\n", 0, start.end()) + text[start.end() : end.start()]
    if start.re is _TOML and _DEEP_KEY.search(matter):
        raise Unreadable(_TOO_DEEP, "line 1")
    try:
        properties = _yaml(matter) if start.re is _YAML else tomllib.loads(matter)
        if not isinstance(properties, dict):
            return Split({}, {}, text)
        flat, nested = _flattened(properties), _nested(properties)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(f"its front matter is not YAML: {error.problem}", f"line {line}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Unreadable(f"its front matter cannot be read: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise Unreadable(_TOO_DEEP, "line 1") from None
    return Split(flat, nested, "\n" * text.count("\n", 0, end.end()) + text[end.end() :])


def _yaml(matter: str) -> Any:
    """BaseLoader leaves each value as text, so the tag `no` stays "no". It shares an alias, and does not copy it."""
    with suppress(yaml.YAMLError):
        return yaml.load(matter, yaml.BaseLoader)
    quoted = _NEEDS_QUOTES.sub(lambda line: "{}'{}'".format(line[1], line[2].replace("'", "''")), matter)
    return yaml.load(quoted, yaml.BaseLoader)


def _flattened(properties: dict[str, Any]) -> Properties:
    """Texts and lists of texts. Only Claude Code's `metadata` and Zola's `taxonomies` are looked into."""
    inner = [table for name in _TABLES_OF_LABELS if isinstance(table := properties.get(name), dict)]
    flat: Properties = {}
    room = 2 * MAX_CHARACTERS  # Only aliases can make more of it than was written.
    for name, value in (pair for table in (*inner, properties) for pair in table.items()):
        values = value if isinstance(value, list) else [value]
        texts = [str(one).strip() for one in values if not isinstance(one, list | dict)]
        room -= len(values) + sum(map(len, texts))
        if room < 0:
            raise Unreadable("the aliases in its front matter repeat too much", "line 1")
        if texts := [one for one in texts if one not in _EMPTY]:
            flat[name] = texts if isinstance(value, list) else texts[0]
    return flat


def _nested(properties: dict[str, Any]) -> Properties:
    """The values that `_flattened` leaves out. Unquoted, a link such as [[Ada]] is a list in a list."""
    seen: set[int] = set()  # What an alias repeats is given once.
    room = 8 * MAX_CHARACTERS

    def leaves(path: tuple[str, ...], value: Any, depth: int) -> Iterator[tuple[tuple[str, ...], str]]:
        if not isinstance(value, list | dict):
            is_flat = len(path) == 1 or (len(path) == 2 and path[0] in _TABLES_OF_LABELS and path[1] not in properties)
            if not (is_flat and depth <= len(path) + 1) and str(value).strip() not in _EMPTY:
                yield path, str(value).strip()
        elif id(value) not in seen:
            seen.add(id(value))
            for name, inner in value.items() if isinstance(value, dict) else ((None, one) for one in value):
                yield from leaves((*path, name) if name else path, inner, depth + 1)

    nested: dict[str, list[str]] = {}
    for path, text in leaves((), properties, 0):
        name = " ".join(path)
        if (room := room - len(name) - len(text)) < 0:
            raise Unreadable("the aliases in its front matter repeat too much", "line 1")
        nested.setdefault(name, []).append(text)
    return dict(nested)
