"""ChatGPT's export: `conversations.json`, or `conversations-000.json` and on.

A conversation is a tree, in which each edit or retry begins a branch. The branch that was last shown is read.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct, convert

from appliance.importer.formats import accounting, dates, json_items
from appliance.importer.formats.chatgpt_markup import plain_text, without_citations
from appliance.importer.formats.chatgpt_phrases import REQUEST_TO_FORGET
from appliance.importer.inputs import Input
from appliance.importer.raw_notes import Context, RawNote, Said, Saving, at, message_notes, parts_of, thread_of

_SPEECH = ("text", "multimodal_text", "code")
_REASONING = ("thoughts", "reasoning_recap")
_ABOUT_THE_USER = ("user_editable_context", "model_editable_context")
_MESSAGE_BOOKKEEPING = ("id", "status", "channel")
_CONVERSATION_BOOKKEEPING = {
    *("moderation_results", "plugin_ids", "conversation_template_id", "gizmo_id", "gizmo_type", "safe_urls", "voice"),
    *("blocked_urls", "default_model_slug", "conversation_origin", "async_status", "disabled_tool_ids", "owner"),
    *("memory_scope", "context_scopes", "sugar_item_id", "pinned_time", "update_time"),
}
_LISTED = re.compile(r"^\d+\. (?:\[(\d{4}-\d\d-\d\d)\]\.? )?", re.MULTILINE)
_WRAPPED = re.compile(r"The user provided [^`]*```(.*)```\s*", re.DOTALL)  # In words for the model.

# Each conversation repeats the saved memories and the instructions. This has the latest time of each text.
_Repeated = dict[tuple[Saving, str], tuple[str, datetime | None]]


class _Author(Struct):
    role: str


class _Content(Struct):
    content_type: str = "text"
    parts: list[Any] | None = None
    text: str | None = None
    user_profile: str | None = None
    user_instructions: str | None = None
    model_set_context: str | None = None


class _Metadata(Struct):
    is_visually_hidden_from_conversation: bool | None = None


class _Message(Struct):
    author: _Author
    content: _Content | None = None
    create_time: float | None = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    current_node: str | None = None
    title: str | None = None
    create_time: float | None = None
    conversation_id: str | None = None
    id: str | None = None


def recognises(item: dict[str, Any]) -> bool:
    return isinstance(item.get("mapping"), dict) and bool(item.keys() & {"current_node", "title", "create_time"})


def read(file: Input, context: Context) -> Iterator[RawNote]:
    repeated: _Repeated = {}
    for place, item in json_items.items(file, context.encoding):
        with at(place):
            yield from _conversation_notes(place, item, repeated, context)
    for (saving, text), (place, when) in repeated.items():
        kind = "procedure" if saving == "instructions" else "claim"
        labels = {"kind": kind, "subject": "user", "occurred_at": when, "tags": ["chatgpt"]}
        for part in parts_of(text):
            identity = f"chatgpt {saving} {part}"
            yield RawNote(place, {"text": part, **labels}, identity=identity, source_id=identity, saving=saving)


def _conversation_notes(place: str, item: Any, repeated: _Repeated, context: Context) -> Iterator[RawNote]:
    conversation = convert(item, _Conversation)
    accounting.report(accounting.other_texts(item, _Conversation, _CONVERSATION_BOOKKEEPING), "a conversation", context)
    conversation_id = conversation.conversation_id or conversation.id or str(conversation.create_time)
    thread = thread_of(conversation.title, conversation_id)
    branch = _branch(conversation)
    context.skip(
        "messages on abandoned branches", sum(bool(n.message) for n in conversation.mapping.values()) - len(branch)
    )
    for number, (node_id, message) in enumerate(branch, 1):
        where, role, content = f"{place}, message {number}", message.author.role, message.content or _Content()
        when = dates.moment(message.create_time or conversation.create_time or None)
        is_hidden = message.metadata and message.metadata.is_visually_hidden_from_conversation
        if content.content_type in _ABOUT_THE_USER:
            for saving, text, day in _about_the_user(content):
                latest = repeated.setdefault((saving, text), (where, day or when))[1]
                if when and not day and (not latest or when > latest):
                    repeated[saving, text] = where, when
        elif role == "assistant" and message.recipient == "bio":
            yield from _saved(where, node_id, _text(content, context), when)
        elif role not in ("user", "assistant") or message.recipient not in (None, "all") or is_hidden:
            context.skip("system and tool messages")
        elif content.content_type not in (*_SPEECH, *_REASONING):
            context.not_understood(f"messages of the type {content.content_type[:40]!r}")
        else:
            raw, keyed = item["mapping"][node_id]["message"], _text(content, context)
            extra = accounting.other_texts(raw, _Message, _MESSAGE_BOOKKEEPING)
            if content.content_type in _SPEECH:
                extra |= accounting.other_texts(raw.get("content") or {}, _Content, ["language"])
            said, message_id = Said(plain_text(keyed, context), keyed, extra), f"chatgpt {conversation_id} {node_id}"
            if not said.text:
                context.skip("messages with no text, or only reasoning")
                accounting.report(extra, "a message", context)
            yield from message_notes(where, message_id, said, speaker=role, thread=thread, when=when, tags=["chatgpt"])


def _saved(place: str, node_id: str, text: str, when: datetime | None) -> Iterator[RawNote]:
    """What ChatGPT told its own memory, which is either a fact or a request to forget one."""
    labels = {"kind": "claim", "subject": "user", "occurred_at": when, "tags": ["chatgpt"]}
    withdrawal = REQUEST_TO_FORGET.search(text)
    for part in parts_of(text):
        words = (part.replace(withdrawal[0], "", 1) or part) if withdrawal else part
        saving: Saving = "withdrawal" if withdrawal else "saved"
        yield RawNote(place, {"text": words, **labels}, identity=[node_id, part], source_id=node_id, saving=saving)


def _about_the_user(content: _Content) -> Iterator[tuple[Saving, str, datetime | None]]:
    halves: dict[Saving, str | None] = {"profile": content.user_profile, "instructions": content.user_instructions}
    for saving, text in halves.items():
        if text:
            yield saving, (wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else text).strip(), None
    pieces = [None, *_LISTED.split(content.model_set_context or "")]
    for day, text in zip(pieces[::2], pieces[1::2], strict=True):
        if text and text.strip():
            yield "listed", text.strip(), dates.utc_moment(day)


def _branch(conversation: _Conversation) -> list[tuple[str, _Message]]:
    nodes, node_id = conversation.mapping, conversation.current_node
    if node_id not in nodes:
        parents = {node.parent for node in nodes.values()}
        leaves = [
            (node.message.create_time or 0, key) for key, node in nodes.items() if node.message and key not in parents
        ]
        node_id = max(leaves)[1] if leaves else None
    path: dict[str, _Message | None] = {}
    while node_id in nodes:
        if node_id in path:
            raise ValueError(f"message {node_id} is its own ancestor")
        path[node_id] = nodes[node_id].message
        node_id = nodes[node_id].parent
    return [(key, message) for key, message in reversed(path.items()) if message]


def _text(content: _Content, context: Context) -> str:
    if content.content_type not in _SPEECH:
        return ""
    texts = []
    for part in content.parts or [content.text or ""]:
        text = part.get("text") if isinstance(part, dict) else part  # What was said aloud has a transcript.
        if isinstance(text, str):
            texts.append(text)
        elif isinstance(part, dict) and "asset_pointer" not in str(part.get("content_type")):
            context.not_understood(f"parts of a message of the type {str(part.get('content_type'))[:40]!r}")
        else:
            context.skip("attached files")
    return without_citations("\n".join(texts))
