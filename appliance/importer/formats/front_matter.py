"""The YAML or TOML at the top of a Markdown file."""

import re
import tomllib
from contextlib import suppress
from typing import Any

import yaml

from appliance.importer.raw_notes import Unreadable

MAX_CHARACTERS = 1 << 16

Properties = dict[str, str | list[str]]

# Between two rules there may be prose instead, so YAML must begin with a key, after any comments.
_YAML = re.compile(
    r"""\A\s*---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*["']?[\w-][\w .-]*["']?:(?:\s|$))((?:.*\n)*?)(?:---|\.\.\.)[ \t]*$""",
    re.MULTILINE,
)
_TOML = re.compile(r"\A\s*\+\+\+[ \t]*\n((?:.*\n)*?)\+\+\+[ \t]*$", re.MULTILINE)
# Agents and templates write values that YAML would need quoted, such as `title: Rule: be brief` and `date: {{date}}`.
_NEEDS_QUOTES = re.compile(r"""^([\w-]+: +)(\{\{.*|[@`%*].*|[^\s"'\[{|>].*:(?: .*)?)$""", re.MULTILINE)


def split(text: str) -> tuple[Properties, str]:
    """The properties, and the text with blank lines in their place."""
    found = _YAML.match(text) or _TOML.match(text)
    if not found:
        return {}, text
    if len(found[1]) > MAX_CHARACTERS:
        raise Unreadable(f"its front matter has more than {MAX_CHARACTERS:,} characters", "line 1")
    matter = "\n" * text.count("\n", 0, found.start(1)) + found[1]  # So that errors give the file's own lines.
    try:
        properties = _yaml(matter) if found.re is _YAML else tomllib.loads(matter)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(f"its front matter is not YAML: {error.problem}", f"line {line}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise Unreadable(f"its front matter cannot be read: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise Unreadable("its front matter is nested too deeply", "line 1") from None
    return _flattened(properties), "\n" * found[0].count("\n") + text[found.end() :]


def _yaml(matter: str) -> Any:
    """BaseLoader leaves each value as text, so the tag `no` stays "no". It shares an alias, and does not copy it."""
    with suppress(yaml.YAMLError):
        return yaml.load(matter, yaml.BaseLoader)
    quoted = _NEEDS_QUOTES.sub(lambda line: "{}'{}'".format(line[1], line[2].replace("'", "''")), matter)
    return yaml.load(quoted, yaml.BaseLoader)


def _flattened(properties: dict[str, Any]) -> Properties:
    """Texts and lists of texts. Only Claude Code's `metadata` and Zola's `taxonomies` are looked into."""
    inner = [table for name in ("metadata", "taxonomies") if isinstance(table := properties.get(name), dict)]
    flat: Properties = {}
    room = 2 * MAX_CHARACTERS  # Only aliases can make more of it than was written.
    for name, value in (pair for table in (*inner, properties) for pair in table.items()):
        values = value if isinstance(value, list) else [value]
        texts = [str(one).strip() for one in values if not isinstance(one, list | dict)]
        room -= len(values) + sum(map(len, texts))
        if room < 0:
            raise Unreadable("the aliases in its front matter repeat too much", "line 1")
        if texts := [one for one in texts if one not in ("", "~", "null")]:
            flat[name] = texts if isinstance(value, list) else texts[0]
    return flat
