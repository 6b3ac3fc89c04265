"""Markdown and plain text, with the conventions of Obsidian, basic-memory, OpenClaw and Claude Code."""

import re
from collections.abc import Iterator
from typing import Any

from appliance.importer import notes
from appliance.importer.formats import dates, front_matter
from appliance.importer.formats.markdown_files import FileLabels, is_generic, labels_of
from appliance.importer.inputs import Input
from appliance.importer.notes import Block
from appliance.importer.raw_notes import Context, RawNote, Unreadable, label, parts_of, tags_of

_STATUS_OF_BOX = {" ": "active", "/": "active", "x": "completed", "X": "completed", "-": "abandoned"}
_BOX = re.compile(r"\[([ /xX-])\](?:\s+|$)")
_CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`", re.DOTALL)
_TAG = re.compile(r"(?<!\S)#(?!\d+\b)(\w[\w/-]*)")
_CATEGORY = re.compile(r"\[([^\W\d][\w -]{1,40})\] ")  # basic-memory: `- [decision] Use tea`
_RELATION = re.compile(r"\w+ \[\[[^\]]+\]\]( \(.*\))?")  # basic-memory: `- works_with [[Bob]]`


def read(file: Input, context: Context) -> Iterator[RawNote]:
    text = file.whole_text(context.encoding)
    if notes.OUR_MARKDOWN.match(text):
        raise Unreadable("it is an export for reading; load one made with `--format jsonl`")
    properties, body = front_matter.split(text)
    labels = labels_of(file, properties, context)
    blocks = list(notes.markdown_blocks(body))
    former_body = notes.without_front_matter(text)
    former_keys = {
        block.line: notes.key_of(_keyed_by_0_1_0(block))
        for block in (blocks if former_body == body else notes.markdown_blocks(former_body))
    }
    for block in blocks:
        for line, words in _pieces(block):
            for raw in _notes(line, words, block, labels, file, context):
                raw.former_key = former_keys.get(block.line)
                yield raw
    if blocks:
        context.skip("front matter fields that are not labels", len(labels.unused))
    else:  # The properties are all that it has to say.
        values = {name: value if isinstance(value, str) else ", ".join(value) for name, value in labels.unused.items()}
        words = "\n".join(f"{name}: {value}" for name, value in values.items())
        yield from _notes(1, words, None, labels, file, context)


def _keyed_by_0_1_0(block: Block) -> dict[str, Any]:
    fields = block.fields
    return {"payload": {"text": fields.pop("text")}, **fields}


def _pieces(block: Block) -> Iterator[tuple[int, str]]:
    """The block, less the tasks that are nested in it, and then each of those. Each comes after its line number."""
    lines = block.words.split("\n")
    tasks = []
    for node in block.node.walk(include_self=False) if block.node.type == "list_item" else ():
        if node.type == "list_item" and node.map and 0 < (first := node.map[0] + 1 - block.line) < len(lines):
            words = lines[first].partition(node.markup)[2].lstrip()
            if _BOX.match(words):
                lines[first] = words
                tasks.append(range(first, node.map[1] + 1 - block.line))
    owners = [0] * len(lines)
    for task in tasks:  # Outer ones come first, so a line ends with its innermost task.
        owners[task.start : task.stop] = [task.start] * len(owners[task.start : task.stop])
    pieces: dict[int, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        pieces.setdefault(owner, []).append(line)
    return ((block.line + first, "\n".join(piece).strip()) for first, piece in pieces.items())


def _notes(
    line: int, words: str, block: Block | None, labels: FileLabels, file: Input, context: Context
) -> Iterator[RawNote]:
    headings, node_type = (block.headings, block.node.type) if block else ([], "paragraph")
    own: dict[str, Any] = {}
    tags = [*labels.tags, *([] if node_type == "code_block" else _TAG.findall(_CODE.sub("", words)))]
    if node_type == "list_item":
        if box := _BOX.match(words):
            own, words = {"kind": "intention", "status": _STATUS_OF_BOX[box[1]]}, words[box.end() :]
        elif category := _CATEGORY.match(words):
            tags.append(category[1])
        elif _RELATION.fullmatch(words) and ("_" in words.split()[0] or "Relations" in headings):
            own = {"kind": "relationship"}
    heading_dates = [day for heading in headings if (day := dates.day_in(heading)[0])]
    date = heading_dates[-1] if heading_dates else labels.date
    unnamed = [own, tags, date or labels.named_date]

    names, fallbacks = _names(headings, labels, file)
    # Threads are not searched, so a title that a heading has displaced as the subject is kept as a tag.
    title, subject = labels.title or labels.name, names["subject"] or fallbacks["subject"]
    is_displaced = title and subject and not is_generic(title) and title.casefold() != subject.casefold()
    fields = own | names | {"occurred_at": date, "tags": tags_of([*tags, title] if is_displaced else tags, context)}
    fallbacks |= {"occurred_at": labels.named_date, "kind": labels.kind}
    for part in parts_of(words):
        yield RawNote(
            f"line {line}",
            {"text": part, **fields},
            fallbacks,
            identity=["markdown", part, unnamed, headings, title],
            section="\n".join(headings),
            unnamed=[part, unnamed],
        )


def _names(headings: list[str], labels: FileLabels, file: Input) -> tuple[dict[str, Any], dict[str, Any]]:
    """The subject and thread that the text gives, and those that only the file's name does."""
    subject = next((heading for heading in reversed(headings) if not is_generic(heading)), labels.title)
    if not subject and not labels.name and headings:
        subject = headings[-1]
    # Many files have a heading such as Observations, which would join their notes into one thread.
    title = labels.title or labels.name or file.relative.stem
    is_shared = headings and is_generic(headings[0]) and title.casefold() != headings[0].casefold()
    path = " / ".join(filter(None, [title, *headings] if is_shared else headings))[-notes.LABEL_LENGTH :]
    own = {"subject": label(subject), "thread": labels.thread or path or labels.title}
    has_name = labels.name or labels.named_date
    return own, {"subject": labels.name, "thread": label(file.relative.stem) if has_name else None}
