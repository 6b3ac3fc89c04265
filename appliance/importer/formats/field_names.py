"""What people and programs call a note's text and labels: in a CSV header, a JSON object or front matter."""

import re
from collections.abc import Iterable

# In each, the first that is present counts.
TEXT = ("text", "note", "notes", "content", "memory", "fact", "observation", "body", "message", "description", "task")
SUBJECT = ("subject", "about", "who", "person", "speaker", "title", "name", "author")
DATE = ("occurred_at", "date", "when", "timestamp", "datetime", "created_at", "created", "date_created", "created_time")
TAGS = ("tags", "tag", "labels", "categories", "category", "keywords")
THREAD = ("thread", "conversation", "session")


def plain(name: str) -> str:
    """`Created At` and `createdAt` are both created_at."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def find(wanted: Iterable[str], names: Iterable[str]) -> str | None:
    """The first of `wanted` that is among `names`, as it is spelt there."""
    spellings = {plain(name): name for name in reversed(list(names))}
    return next((spellings[name] for name in wanted if name in spellings), None)


def split_tags(value: object) -> list[str]:
    """A list, or a text such as `a, b`, `a; b`, `#a #b` or `["a", "b"]`."""
    names = value if isinstance(value, list) else re.split(r"[,;|\n]|\s(?=#)", str(value or "").strip("[]"))
    return [tag for name in names if isinstance(name, str) and (tag := name.strip().strip("\"'").lstrip("#"))]
