"""ChatGPT's export: `conversations.json`, or `conversations-000.json` and on.

A conversation is a tree, in which each edit or retry begins a branch. The branch that was last shown is read.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert

from appliance.importer.formats import dates
from appliance.importer.raw_notes import Context, RawNote, message_notes, parts_of, thread_of

_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")  # The app shows these as links.


class _Author(Struct):
    role: str


class _Content(Struct):
    content_type: str = "text"
    parts: list[Any] | None = None
    text: str | None = None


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


def read(place: str, item: Any, context: Context) -> Iterator[RawNote]:
    conversation = convert(item, _Conversation)
    conversation_id = conversation.conversation_id or conversation.id or str(conversation.create_time)
    thread = thread_of(conversation.title, conversation_id)
    branch = _branch(conversation)
    context.skip(
        "messages on abandoned branches", sum(bool(n.message) for n in conversation.mapping.values()) - len(branch)
    )
    for number, (node_id, message) in enumerate(branch, 1):
        where, role = f"{place}, message {number}", message.author.role
        when = dates.moment(message.create_time or conversation.create_time or None)
        is_hidden = message.metadata and message.metadata.is_visually_hidden_from_conversation
        if role == "assistant" and message.recipient == "bio":  # What ChatGPT saved to its own memory.
            labels = {"kind": "claim", "subject": "user", "occurred_at": when, "tags": ["chatgpt"]}
            for part in parts_of(_text(message, context)):
                yield RawNote(where, {"text": part, **labels}, identity=[node_id, part], source_id=node_id)
        elif role not in ("user", "assistant") or message.recipient not in (None, "all") or is_hidden:
            context.skip("system and tool messages")
        elif text := _text(message, context):
            message_id = f"chatgpt {conversation_id} {node_id}"
            yield from message_notes(where, message_id, text, speaker=role, thread=thread, when=when, tags=["chatgpt"])
        else:
            context.skip("messages with no text, or only reasoning")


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


def _text(message: _Message, context: Context) -> str:
    if not message.content or message.content.content_type not in ("text", "multimodal_text", "code"):
        return ""
    texts = []
    for part in message.content.parts or [message.content.text or ""]:
        text = part.get("text") if isinstance(part, dict) else part  # What was said aloud has a transcript.
        if isinstance(text, str):
            texts.append(text)
        else:
            context.skip("attached files")
    return _CITATION.sub("", "\n".join(texts)).strip()
