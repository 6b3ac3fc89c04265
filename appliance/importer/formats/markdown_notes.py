"""Markdown and plain text, with the conventions of Obsidian, Logseq, basic-memory, OpenClaw and Claude Code."""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from appliance.importer.formats import dates, front_matter, logseq
from appliance.importer.formats.front_matter import Properties
from appliance.importer.formats.markdown_blocks import MAX_LINES, Block, markdown_blocks, without_front_matter
from appliance.importer.formats.markdown_files import FileLabels, is_generic, labels_of
from appliance.importer.inputs import Input, require_at_most
from appliance.importer.notes import LABEL_LENGTH
from appliance.importer.raw_notes import Context, RawNote, Unreadable, label, parts_of, tags_of

_OUR_EXPORT = re.compile(r"## \S+ mem_[0-9a-f]{24}\n\n- assertion: ")
_STATUS_OF_BOX = {" ": "active", "/": "active", "x": "completed", "X": "completed", "-": "abandoned"}
_BOX = re.compile(r"\[([ /xX-])\](?:\s+|$)")
_TASK_WORD = re.compile(r"\b(?:TODO|DOING|DONE) ")
_DRAWING = "excalidraw-plugin"  # In the front matter of a drawing, whatever the file is called.
_CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`", re.DOTALL)
_TAG = re.compile(r"(?<!\S)#(?!\d+\b)(\w[\w/-]*)")
_CATEGORY = re.compile(r"\[([^\W\d][\w -]{1,40})\] ")  # basic-memory: `- [decision] Use tea`
_RELATION = re.compile(r"\w+ \[\[[^\]]+\]\]( \(.*\))?")  # basic-memory: `- works_with [[Bob]]`


_TaskIn = Callable[[str], tuple[str, str] | None]  # Gives the status and the words of a list item that is a task.


def read(file: Input, context: Context) -> Iterator[RawNote]:
    text = file.whole_text(context.encoding)
    if _OUR_EXPORT.match(text):
        raise Unreadable("it is an export for reading; load one made with `--format jsonl`")
    return notes_in(text, file, context)


def notes_in(text: str, file: Input, context: Context) -> Iterator[RawNote]:
    require_at_most(MAX_LINES, text)
    first = front_matter.split(text)
    if _DRAWING in first.properties:
        context.skip("an app's own backups and drawings")
        return
    more, rest, body = _more_properties(first, file)
    # The first block prevails, and what it displaces from the second is kept.
    rest |= {f"{name} (2)": value for name, value in more.items() if first.properties.get(name, value) != value}
    labels = labels_of(file, more | first.properties, context)
    blocks = list(markdown_blocks(body))
    is_as_before = body == first.body and not logseq.is_page(file) and not _TASK_WORD.search(body)
    former = {} if is_as_before else as_read_by_0_2_0(text, file, context)
    keys_in_0_1_0 = _keys_in_0_1_0(text, body, blocks)

    def with_former_keys(notes: Iterator[RawNote], *lines: int) -> Iterator[RawNote]:
        olds = next(filter(None, map(former.get, lines)), [])
        for number, raw in enumerate(notes):
            raw.key_in_0_1_0 = keys_in_0_1_0.get(lines[-1])
            if number < len(olds):
                raw.identity_in_0_2_0 = olds[number].identity_in_0_2_0
            yield raw

    task_in = partial(_task_in, file=file)
    for block in blocks:
        for line, words in _with_tasks_apart(block, task_in):
            headed = block._replace(headings=block.headings + logseq.heading_of(block.words))
            own, words = (headed, logseq.without_bookkeeping(words)) if logseq.is_page(file) else (block, words)
            yield from with_former_keys(_notes(line, words, own, labels, file, context, task_in), line, block.line)
    for number, properties in enumerate([labels.unused, rest]):
        notes = _notes(1, _as_words(properties), None, labels, file, context, task_in)
        for raw in with_former_keys(notes, 1) if not number and more else notes:
            if blocks:
                raw.is_properties, raw.section = True, f"\nproperties {number}"
            yield raw


def _more_properties(first: front_matter.Split, file: Input) -> front_matter.Split:
    """Those of a Logseq page, or of the second block of front matter that a template often leaves."""
    if logseq.is_page(file) and not first.properties:
        properties, body = logseq.split(first.body)
        return front_matter.Split(properties, dict(first.nested), body)
    with suppress(Unreadable):  # Then it is prose between two rules.
        if first.properties:
            second = front_matter.split(first.body)
            return second._replace(nested=second.nested | first.nested)
    return front_matter.Split({}, dict(first.nested), first.body)


def as_read_by_0_2_0(text: str, file: Input, context: Context) -> dict[int, list[RawNote]]:
    """By line. That release knew one block of front matter and nothing of Logseq, and its keys must be recognised."""
    notes: dict[int, list[RawNote]] = {}
    with suppress(Unreadable):
        properties, _, body = front_matter.split(text)
        labels, blocks = labels_of(file, properties, unheard := context.fresh()), list(markdown_blocks(body))
        keys_in_0_1_0 = _keys_in_0_1_0(text, body, blocks)
        for block in blocks:
            for line, words in _with_tasks_apart(block, _box_in):
                notes[line] = list(_notes(line, words, block, labels, file, unheard, _box_in))
                for raw in notes[line]:
                    raw.key_in_0_1_0 = keys_in_0_1_0.get(block.line)
    return notes


def _keys_in_0_1_0(text: str, body: str, blocks: list[Block]) -> dict[int, str]:
    former = without_front_matter(text)
    return {block.line: block.key_in_0_1_0 for block in (blocks if former == body else markdown_blocks(former))}


def _as_words(properties: Properties) -> str:
    values = {name: value if isinstance(value, str) else ", ".join(value) for name, value in properties.items()}
    return "\n".join(f"{name}: {value}" for name, value in values.items())


def _box_in(words: str) -> tuple[str, str] | None:
    return (_STATUS_OF_BOX[box[1]], words[box.end() :]) if (box := _BOX.match(words)) else None


def _task_in(words: str, file: Input) -> tuple[str, str] | None:
    return _box_in(words) or logseq.task_in(words, file)


def _with_tasks_apart(block: Block, task_in: _TaskIn) -> Iterator[tuple[int, str]]:
    """The block, less the tasks that are nested in it, and then each of those. Each comes after its line number."""
    lines = block.words.split("\n")
    tasks = []
    for node in block.node.walk(include_self=False) if block.node.type == "list_item" else ():
        if node.type == "list_item" and node.map and 0 < (first := node.map[0] + 1 - block.line) < len(lines):
            words = lines[first].partition(node.markup)[2].lstrip()
            if task_in(words):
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
    line: int, words: str, block: Block | None, labels: FileLabels, file: Input, context: Context, task_in: _TaskIn
) -> Iterator[RawNote]:
    headings, node_type = (block.headings, block.node.type) if block else ([], "paragraph")
    own: dict[str, Any] = {}
    tags = [*labels.tags, *([] if node_type == "code_block" else _TAG.findall(_CODE.sub("", words)))]
    if node_type == "list_item":
        if task := task_in(words):
            own, words = {"kind": "intention", "status": task[0]}, task[1]
        elif category := _CATEGORY.match(words):
            tags.append(category[1])
        elif _RELATION.fullmatch(words) and ("_" in words.split()[0] or "Relations" in headings):
            own = {"kind": "relationship"}
    heading_dates = [day for heading in headings if (day := dates.day_in(heading)[0])]
    date = heading_dates[-1] if heading_dates else labels.date

    names, fallbacks = _names(headings, labels, file)
    # A search finds a record by its subject and tags, so the title, its aliases and the other headings are tags.
    title, subject = labels.title or labels.name, names["subject"] or fallbacks["subject"]
    above = [title, *headings] if title and not is_generic(title) else headings
    fields = (
        own | names | {"occurred_at": date, "tags": _with_headings(tags, [*above, *labels.aliases], subject, context)}
    )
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
