"""Claude's export: its conversations, memories and projects, and the manifest that lists the zips of a split one."""

import io
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct, convert

from appliance.importer.formats import accounting, dates, json_items, markdown_notes
from appliance.importer.formats.markdown_blocks import markdown_blocks
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import (
    Context,
    RawNote,
    Said,
    Unreadable,
    at,
    label,
    message_notes,
    parts_of,
    thread_of,
)

_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_SPEECH = ("text", "voice_note")
_NOT_SPEECH = ("thinking", "redacted_thinking", "tool_use", "tool_result", "token_budget", "flag", "image", "document")
_BOOKKEEPING = ("uuid", "account", "account_uuid", "creator", "created_at", "updated_at", "model", "project_uuid")


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Message(Struct):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    text: str | None = None
    content: list[_Part] | None = None
    created_at: str | None = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(Struct):
    chat_messages: list[_Message]
    uuid: str | None = None
    name: str | None = None
    summary: str | None = None
    created_at: str | None = None
    current_leaf_message_uuid: str | None = None


class _MemoryFile(Struct):
    path: str
    content: str
    updated_at: str | None = None


class _Memories(Struct):
    conversations_memory: str | None = None
    project_memories: dict[str, str] | None = None
    memory_files: list[_MemoryFile] | None = None


class _Document(Struct):
    filename: str | None = None
    content: str | None = None
    created_at: str | None = None


class _Project(Struct):
    uuid: str
    name: str | None = None
    description: str | None = None
    prompt_template: str | None = None
    docs: list[_Document] | None = None
    is_starter_project: bool | None = None
    created_at: str | None = None


class _Zip(Struct):
    filename: str


def _is_memories(item: dict[str, Any]) -> bool:
    return not item.keys().isdisjoint(_Memories.__struct_fields__)


def _is_project(item: dict[str, Any]) -> bool:
    return "uuid" in item and not item.keys().isdisjoint(("prompt_template", "docs", "is_starter_project"))


def recognises(item: dict[str, Any]) -> bool:
    return "chat_messages" in item or "data_files" in item or _is_memories(item) or _is_project(item)


def read(file: Input, context: Context) -> Iterator[RawNote]:
    for place, value in json_items.items(file, context.encoding):
        with at(place):
            item = convert(value, dict[str, Any])
            if "data_files" in item:
                _check_manifest(file, convert(item["data_files"], list[_Zip]), context)
            elif _is_memories(item):
                yield from _memories(place, item, context)
            elif _is_project(item):
                yield from _project(place, item, context)
            else:
                yield from _conversation(place, item, context)


def _check_manifest(file: Input, zips: list[_Zip], context: Context) -> None:
    """Each zip is downloaded by itself, so one is easily missed."""
    context.skip("manifests, which only list an export's zips")
    folder = Path(file.path.parent) if file.path else None
    beside = {path.name.removesuffix(".zip") for path in folder.iterdir()} if folder and folder.is_dir() else None
    for one in zips:
        if beside and one.filename.removesuffix(".zip") not in beside:
            context.warnings.append(f"{file.name} lists {one.filename}, which is not beside it. Was it downloaded?")


def _conversation(place: str, item: dict[str, Any], context: Context) -> Iterator[RawNote]:
    conversation = convert(item, _Conversation)
    accounting.report(accounting.other_texts(item, _Conversation, _BOOKKEEPING), "a conversation", context)
    context.skip("summaries of conversations", bool(conversation.summary))
    conversation_id = conversation.uuid or str(conversation.created_at)
    thread = thread_of(conversation.name, conversation_id)
    shown = _last_shown(conversation)
    context.skip("messages on abandoned branches", len(conversation.chat_messages) - len(shown))
    for index in shown:
        message = conversation.chat_messages[index]
        extra = accounting.other_texts(item["chat_messages"][index], _Message, (*_BOOKKEEPING, "files_v2"))
        if not (text := _text(message, context)).strip():
            context.skip("messages with no text, or only reasoning")
            accounting.report(extra, "a message", context)
        yield from message_notes(
            f"{place}, message {index + 1}",
            f"claude {conversation_id} {message.uuid or index + 1}",
            Said(text, extra=extra),
            speaker="user" if message.sender == "human" else message.sender,
            thread=thread,
            when=dates.utc_moment(message.created_at or conversation.created_at),
            tags=["claude"],
        )


def _last_shown(conversation: _Conversation) -> list[int]:
    """Each edit or retry begins a branch. A message whose parent is not given follows the one before it."""
    messages = conversation.chat_messages
    by_id = {message.uuid: index for index, message in enumerate(messages) if message.uuid}
    index = by_id.get(conversation.current_leaf_message_uuid or "", len(messages) - 1)
    shown: dict[int, None] = {}
    while index >= 0:
        if index in shown:
            raise ValueError(f"message {index + 1} is its own ancestor")
        shown[index] = None
        parent = messages[index].parent_message_uuid
        index = -1 if parent == _NO_PARENT else by_id.get(parent or "", index - 1)
    return list(reversed(shown))


def _text(message: _Message, context: Context) -> str:
    context.skip("attached files", max(len(message.attachments or ()), len(message.files or ())))
    # `text` runs reasoning and tool calls together with the answer, so it serves only where there are no parts.
    parts = message.content or [_Part(text=message.text)]
    for part in parts:
        if part.type not in (*_SPEECH, *_NOT_SPEECH):
            context.not_understood(f"parts of a message of the type {part.type[:40]!r}")
    return "\n\n".join(part.text for part in parts if part.type in _SPEECH and part.text)


def _memories(place: str, item: dict[str, Any], context: Context) -> Iterator[RawNote]:
    memories = convert(item, _Memories)
    accounting.report(accounting.other_texts(item, _Memories, _BOOKKEEPING), "Claude's memories", context)
    summaries = {thread_of("Project", key): text for key, text in (memories.project_memories or {}).items()}
    for subject, summary in {"user": memories.conversations_memory or "", **summaries}.items():
        labels = {"kind": "claim", "assertion": "interpretation", "subject": label(subject), "tags": ["claude"]}
        for block in markdown_blocks(summary):
            is_bold_heading = block.words.startswith("**") and block.words.find("**", 2) == len(block.words) - 2
            context.skip("headings in Claude's summaries", is_bold_heading)
            for part in [] if is_bold_heading else parts_of(block.words):
                yield RawNote(place, {"text": part, **labels}, section=subject)
    for file, raw in zip(memories.memory_files or (), item.get("memory_files") or (), strict=True):
        notes = _document_notes(place, file.path, file.content, "memory", context)
        fallbacks = {"kind": "claim", "assertion": "interpretation", "occurred_at": dates.utc_moment(file.updated_at)}
        yield from _labelled(notes, fallbacks, accounting.other_texts(raw, _MemoryFile, _BOOKKEEPING), context)


def _project(place: str, item: dict[str, Any], context: Context) -> Iterator[RawNote]:
    project = convert(item, _Project)
    if project.is_starter_project:
        context.skip("example projects that Claude comes with")
        return
    accounting.report(accounting.other_texts(item, _Project, _BOOKKEEPING), "a project", context)
    thread = thread_of(project.name, project.uuid)
    for kind, text in {"claim": project.description, "procedure": project.prompt_template}.items():
        labels = {"kind": kind, "subject": label(project.name), "thread": thread, "tags": ["claude"]}
        section = f"claude {project.uuid} {kind}"
        for part in parts_of((text or "").strip()):
            fallbacks = {"occurred_at": dates.utc_moment(project.created_at)}
            yield RawNote(place, {"text": part, **labels}, fallbacks, identity=[section, part], section=section)
    for document, raw in zip(project.docs or (), item.get("docs") or (), strict=True):
        notes = _document_notes(place, document.filename or "", document.content or "", project.uuid, context)
        fallbacks = {"occurred_at": dates.utc_moment(document.created_at)}
        for note in _labelled(notes, fallbacks, accounting.other_texts(raw, _Document, _BOOKKEEPING), context):
            note.fields["thread"] = thread
            note.fields["tags"] = [*filter(None, [label(project.name)]), *note.fields["tags"][:30]]
            yield note


def _document_notes(place: str, path: str, text: str, within: str, context: Context) -> list[RawNote]:
    """A file inside the export is read as Markdown. The owner cannot mend one, so it does not stop the rest."""
    file = Input(f"{place}, {path}", None, PurePosixPath(path), False, io.BytesIO)
    try:
        notes = list(markdown_notes.notes_in(text.replace("\r\n", "\n"), file, context))
    except Unreadable:
        fields: dict[str, Any] = {"subject": label(file.relative.stem), "tags": []}
        notes = [RawNote("line 1", {"text": part, **fields}, identity=part) for part in parts_of(text)]
    for note in notes:
        note.place, note.section = f"{place}, {path}, {note.place}", f"{within} {path} {note.section}"
        note.identity, note.identity_in_0_2_0, note.key_in_0_1_0 = ["claude", within, note.identity], None, None
        note.is_prose = False  # Its date is the file's last change, which does not make it another note.
    return notes


def _labelled(
    notes: list[RawNote], fallbacks: dict[str, Any], extra: dict[str, Any], context: Context
) -> Iterator[RawNote]:
    accounting.report(() if notes else extra, "a file in the export", context)
    for note in notes:
        own = {name: value for name, value in note.fallbacks.items() if value}
        note.fallbacks = fallbacks | own | {"tags": ["claude"] * (len(note.fields["tags"]) < 31)}
        note.extra, extra = extra, {}
        yield note
