"""Letta's agent file, `.af`: memory blocks and messages.

The first schema is one agent, with its blocks under `core_memory`. The current one has `agents`, which name theirs
among the file's `blocks`. Neither holds archival memory. Tools and their secrets are never read.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, convert

from appliance.importer.formats import dates
from appliance.importer.formats.markdown_blocks import markdown_blocks
from appliance.importer.raw_notes import Context, RawNote, label, message_notes, parts_of


class _Block(Struct):
    label: str | None = None
    value: str = ""
    id: str = ""
    updated_at: str | None = None


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Function(Struct):
    name: str = ""
    arguments: str = ""


class _ToolCall(Struct):
    function: _Function = msgspec.field(default_factory=_Function)


class _Message(Struct):
    role: str
    content: list[_Part] | str | None = None
    name: str | None = None
    tool_calls: list[_ToolCall] | None = None
    created_at: str | None = None


class _Agent(Struct):
    name: str | None = None
    messages: list[_Message] = []
    core_memory: list[_Block] = []
    memory_blocks: list[_Block] | None = None
    block_ids: list[str] | None = None


class _File(Struct):
    agents: list[_Agent]
    blocks: list[_Block] = []
    files: list[Any] = []


def recognises(item: dict[str, Any]) -> bool:
    return item.keys() >= {"agents", "blocks"} or item.keys() >= {"core_memory", "messages"}


def read(place: str, item: Any, context: Context) -> Iterator[RawNote]:
    file = convert(item, _File) if isinstance(item, dict) and "agents" in item else _File([convert(item, _Agent)])
    context.skip("attached files", len(file.files))
    owners = {block_id: agent.name for agent in reversed(file.agents) for block_id in agent.block_ids or ()}
    for block in file.blocks:
        yield from _block_notes(block, owners.get(block.id), place)
    for agent in file.agents:
        for block in (*agent.core_memory, *(agent.memory_blocks or ())):
            yield from _block_notes(block, agent.name, place)
        name = agent.name or "assistant"
        for number, message in enumerate(agent.messages, 1):
            if not (text := _said(message)).strip():
                context.skip("system and tool messages")
                continue
            when = dates.utc_moment(message.created_at)
            speaker = (message.name or "user") if message.role == "user" else name
            # Ids are numbered afresh in each export, so a message is known by its time.
            message_id = f"letta {name} {message.role} {when or number}"
            where = f"{place}, message {number}"
            yield from message_notes(where, message_id, text, speaker=speaker, thread=name, when=when, tags=["letta"])


def _block_notes(block: _Block, agent: str | None, place: str) -> Iterator[RawNote]:
    """An agent edits a block line by line, so each paragraph or item is a record, as in Markdown."""
    name = block.label or "memory"
    labels = {
        "kind": "self_model" if name == "persona" else "claim",
        "subject": label(agent if name == "persona" else name),
        "thread": label(" / ".join(filter(None, [agent, name]))),
        "occurred_at": dates.utc_moment(block.updated_at),
        "tags": ["letta"],
    }
    for piece in markdown_blocks(block.value):
        for part in parts_of(": ".join([*piece.headings[-1:], piece.words])):
            identity = ["letta", agent, name, part]
            yield RawNote(
                f"{place}, block {name}", {"text": part, **labels}, identity=identity, section=f"{agent} {name}"
            )


def _said(message: _Message) -> str:
    """Letta wraps a user's words in JSON, and an agent that calls `send_message` speaks through that call."""
    parts = [_Part(text=message.content)] if isinstance(message.content, str) else message.content or []
    text = "\n".join(part.text for part in parts if part.type == "text" and part.text)
    if message.role == "user":
        wrapper = _object_in(text)
        if wrapper.get("type") in ("heartbeat", "login", "system_alert", "system_message"):
            return ""
        return str(wrapper.get("message", "")) if wrapper.get("type") == "user_message" else text
    if message.role != "assistant":
        return ""
    if not message.tool_calls:
        return text
    sent = (call.function.arguments for call in message.tool_calls if call.function.name == "send_message")
    return "\n".join(str(_object_in(arguments).get("message", "")) for arguments in sent)


def _object_in(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        return msgspec.json.decode(text, type=dict[str, Any])
    return {}
