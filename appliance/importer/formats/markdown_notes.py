"""Markdown and plain text, with the conventions of Obsidian, basic-memory, OpenClaw and Claude Code."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from appliance.importer.formats import dates, front_matter
from appliance.importer.formats.markdown_blocks import Block, markdown_blocks, without_front_matter
from appliance.importer.formats.markdown_files import FileLabels, is_generic, labels_of
from appliance.importer.inputs import Input
from appliance.importer.notes import LABEL_LENGTH
from appliance.importer.raw_notes import Context, RawNote, Unreadable, label, parts_of, tags_of

_OUR_EXPORT = re.compile(r"## \S+ mem_[0-9a-f]{24}\n\n- assertion: ")
_STATUS_OF_BOX = {" ": "active", "/": "active", "x": "completed", "X": "completed", "-": "abandoned"}
_BOX = re.compile(r"\[([ /xX-])\](?:\s+|$)")
_CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`", re.DOTALL)
_TAG = re.compile(r"(?<!\S)#(?!\d+\b)(\w[\w/-]*)")
_CATEGORY = re.compile(r"\[([^\W\d][\w -]{1,40})\] ")  # basic-memory: `- [decision] Use tea`
_RELATION = re.compile(r"\w+ \[\[[^\]]+\]\]( \(.*\))?")  # basic-memory: `- works_with [[Bob]]`


def read(file: Input, context: Context) -> Iterator[RawNote]:
    text = file.whole_text(context.encoding)
    if _OUR_EXPORT.match(text):
        raise Unreadable("it is an export for reading; load one made with `--format jsonl`")
    properties, body = front_matter.split(text)
    labels = labels_of(file, properties, context)
    blocks = list(markdown_blocks(body))
    former_body = without_front_matter(text)
    former_keys = {
        block.line: block.key_in_0_1_0 for block in (blocks if former_body == body else markdown_blocks(former_body))
    }
    for block in blocks:
        for line, words in _with_tasks_apart(block):
            for raw in _notes(line, words, block, labels, file, context):
                raw.key_in_0_1_0 = former_keys.get(block.line)
                yield raw
    if blocks:
        context.skip("front matter fields that are not labels", len(labels.unused))
    else:  # The properties are all that it has to say.
        values = {name: value if isinstance(value, str) else ", ".join(value) for name, value in labels.unused.items()}
        words = "\n".join(f"{name}: {value}" for name, value in values.items())
        yield from _notes(1, words, None, labels, file, context)


def _with_tasks_apart(block: Block) -> Iterator[tuple[int, str]]:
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
    by_task: dict[int, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        by_task.setdefault(owner, []).append(line)
    return ((block.line + first, "\n".join(own).strip()) for first, own in by_task.items())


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

    names, fallbacks = _names(headings, labels, file)
    # A search finds a record by its subject and tags, so the title and the headings that are not its subject are tags.
    title, subject = labels.title or labels.name, names["subject"] or fallbacks["subject"]
    above = [title, *headings] if title and not is_generic(title) else headings
    fields = own | names | {"occurred_at": date, "tags": _with_headings(tags, above, subject, context)}
    fallbacks |= {"occurred_at": labels.named_date, "kind": labels.kind}
    # Outer headings count, since "Likes" under Ada is not "Likes" under Bob. A file's name counts only as the subject.
    about = list(dict.fromkeys(name for name in (labels.title, *headings) if name and not is_generic(name)))
    day = date or labels.named_date
    for part in parts_of(words):
        yield RawNote(
            f"line {line}",
            {"text": part, **fields},
            fallbacks,
            identity=[part, about, day],
            section="\n".join(headings),
            is_prose=True,
            identity_in_0_2_0=["markdown", part, [own, tags, day], headings, title],
        )


def _with_headings(tags: list[str], headings: list[str], subject: str | None, context: Context) -> list[str]:
    """A heading that is too long for one tag makes several. If there are too many tags, the headings stay."""
    others = {one.casefold(): one for one in headings if one.casefold() != (subject or "").casefold()}
    parts = (textwrap.wrap(one, LABEL_LENGTH) if len(one) > LABEL_LENGTH else [one] for one in others.values())
    above = [part for some in parts for part in some]
    kept = set(tags_of([*above, *tags], context))
    return [tag for tag in dict.fromkeys(filter(None, map(label, [*tags, *above]))) if tag in kept]


def _names(headings: list[str], labels: FileLabels, file: Input) -> tuple[dict[str, Any], dict[str, Any]]:
    """The subject and thread that the text gives, and those that only the file's name does."""
    subject = next((heading for heading in reversed(headings) if not is_generic(heading)), labels.title)
    # Many files have a heading such as Observations, which would join their notes into one thread.
    title = labels.title or labels.name or file.relative.stem
    is_shared = headings and is_generic(headings[0]) and title.casefold() != headings[0].casefold()
    path = " / ".join(filter(None, [title, *headings] if is_shared else headings))[-LABEL_LENGTH:]
    own = {"subject": label(subject), "thread": labels.thread or path or labels.title}
    has_name = labels.name or labels.named_date
    return own, {
        "subject": labels.name or label("".join(headings[-1:])),
        "thread": label(file.relative.stem) if has_name else None,
    }
