"""Following a note's labels, which can change without making it another note.

A record takes only what has changed in the files, so what an agent or the owner has done to it stays. The state file
holds no text, so it knows each label by a mark, which is a checksum. The mark of a label that came from an option of
the command is negative: a later run without that option does not take the label away.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from appliance.importer import origins
from appliance.importer.notes import DEFAULT_LABELS, MAX_TAGS
from appliance.protocol.records import Content, Record, files_of

Marks = tuple[int, ...]

_SINGLE = ("kind", "assertion", "thread", "status", "pinned")


def _mark(name: str, value: object) -> int:
    return zlib.crc32(f"{name} {value}".encode()) | 1


def _labels(content: Content) -> Iterator[tuple[str, object]]:
    yield from (("tags", tag) for tag in content.tags)
    yield from (("file", file) for file in files_of(content))
    for name in _SINGLE:
        if (value := getattr(content, name)) and value != DEFAULT_LABELS.get(name):
            yield name, value


def marks_of(content: Content, options: Mapping[str, Any]) -> Marks:
    def is_given(name: str, value: object) -> bool:
        return value in options.get(name, ()) if name == "tags" else value == options.get(name)

    return shared(tuple(_mark(*label) * (-1 if is_given(*label) else 1) for label in _labels(content)))


@lru_cache(1024)
def shared(marks: Marks) -> Marks:
    """An equal tuple that is in use already, if there is one. The notes of a file mostly have the same labels."""
    return marks


def merged(copies: Sequence[Content]) -> Content:
    """One record for a note that is in several places. It has all their tags, and is open if any of them is."""
    first = next((copy for copy in copies if copy.status == "active"), copies[0])
    return replace(first, tags=list(dict.fromkeys(tag for copy in copies for tag in copy.tags))[:MAX_TAGS])


def changes(record: Record, wanted: Content, before: Collection[int] | None, after: Collection[int]) -> dict[str, Any]:
    """The labels to correct. If it is not known what the files said `before`, the record only gains what it lacks."""
    now = set(map(abs, after))
    added, removed = now - set(map(abs, before or ())), {mark for mark in before or () if mark > 0} - now
    tags = [tag for tag in record.tags if _mark("tags", tag) not in removed]
    tags += (tag for tag in wanted.tags if _mark("tags", tag) in added and tag not in record.tags)
    labels: dict[str, Any] = {"tags": tags[:MAX_TAGS]}
    for name in _SINGLE:
        held, new = getattr(record, name), getattr(wanted, name)
        may_change = before is not None or held in (None, False, "active", DEFAULT_LABELS.get(name))
        labels[name] = new if may_change and (_mark(name, new) in added or _mark(name, held) in removed) else held
    # A record names the file that brought it for as long as that has the note, whatever other files have it too.
    if all(_mark("file", file) in removed for file in files_of(record)):
        labels |= _in_file_of(wanted, record)
    return _differences(record, labels)


def overwriting(record: Record, wanted: Content) -> dict[str, Any]:
    labels = {name: getattr(wanted, name) for name in ("tags", *_SINGLE)}
    return _differences(record, labels | _in_file_of(wanted, record))


def _in_file_of(wanted: Content, record: Record) -> dict[str, Any]:
    if not (files := files_of(wanted)):
        return {}
    others = [source for source in record.external_sources if not source.is_file]
    return {"external_sources": origins.with_file(replace(record, external_sources=others), files[-1]).external_sources}


def _differences(record: Record, labels: dict[str, Any]) -> dict[str, Any]:
    labels["status"] = (labels["status"] or "active") if labels["kind"] == "intention" else None
    labels["pinned"] = bool(labels["pinned"])
    return {name: value for name, value in labels.items() if value != getattr(record, name)}
