"""Claude's export: `conversations.json`, and the summaries in `memories.json`."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, convert

from appliance.importer.formats import dates
from appliance.importer.formats.markdown_blocks import markdown_blocks
from appliance.importer.raw_notes import Context, RawNote, label, message_notes, parts_of, thread_of


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Message(Struct):
    sender: str
    uuid: str | None = None
    text: str | None = None
    content: list[_Part] | None = None
    created_at: str | None = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(Struct):
    chat_messages: list[_Message]
    uuid: str | None = None
    name: str | None = None
    created_at: str | None = None


class _Memories(Struct):
    conversations_memory: str | None = None
    project_memories: dict[str, str] | None = None


def _is_memories(item: object) -> bool:
    return isinstance(item, dict) and bool(item.keys() & {"conversations_memory", "project_memories"})


def recognises(item: dict[str, Any]) -> bool:
    return "chat_messages" in item or _is_memories(item)


def read(place: str, item: Any, context: Context) -> Iterator[RawNote]:
    if _is_memories(item):
        yield from _memories(place, convert(item, _Memories))
        return
    conversation = convert(item, _Conversation)
    conversation_id = conversation.uuid or str(conversation.created_at)
    thread = thread_of(conversation.name, conversation_id)
    for number, message in enumerate(conversation.chat_messages, 1):
        context.skip("attached files", max(len(message.attachments or ()), len(message.files or ())))
        # `text` runs reasoning and tool calls together with the answer, so it serves only where there are no parts.
        parts = message.content or [_Part(text=message.text)]
        text = "\n\n".join(part.text for part in parts if part.type in ("text", "voice_note") and part.text)
        if not text.strip():
            context.skip("messages with no text, or only reasoning")
        yield from message_notes(
            f"{place}, message {number}",
            f"claude {conversation_id} {message.uuid or number}",
            text,
            speaker="user" if message.sender == "human" else message.sender,
            thread=thread,
            when=dates.utc_moment(message.created_at or conversation.created_at),
            tags=["claude"],
        )


def _memories(place: str, memories: _Memories) -> Iterator[RawNote]:
    summaries = {thread_of("Project", key): text for key, text in (memories.project_memories or {}).items()}
    for subject, summary in {"user": memories.conversations_memory or "", **summaries}.items():
        labels = {"kind": "claim", "assertion": "interpretation", "subject": label(subject), "tags": ["claude"]}
        for block in markdown_blocks(summary):
            is_bold_heading = block.words.startswith("**") and block.words.find("**", 2) == len(block.words) - 2
            for part in [] if is_bold_heading else parts_of(block.words):
                yield RawNote(place, {"text": part, **labels}, section=subject)
