"""Letta's agent file, `.af`: memory blocks and messages.

The first schema is one agent, with its blocks under `core_memory`. The current one has `agents`, which name theirs
among the file's `blocks`. Neither holds archival memory. Tools and their secrets are never read.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, convert

from appliance.importer.formats import accounting, dates
from appliance.importer.formats.markdown_blocks import markdown_blocks
from appliance.importer.raw_notes import Context, RawNote, Said, label, message_notes, parts_of

_REMINDER = re.compile(r"<(system-reminder|system-alert)>.*?(?:</\1>|\Z)", re.DOTALL)  # Put into the user's turn.
_NOT_SPEECH = (
    "reasoning",
    "redacted_reasoning",
    "omitted_reasoning",
    "summarized_reasoning",
    "tool_call",
    "tool_return",
)
_MESSAGE_BOOKKEEPING = {
    *("id", "type", "model", "agent_id", "otid", "sender_id", "batch_item_id", "group_id", "step_id", "run_id"),
    *("tool_call_id", "tool_returns", "updated_at", "approval_request_id", "approvals", "conversation_id"),
}
_BLOCK_BOOKKEEPING = {
    *("description", "template_name", "template_id", "base_template_id", "deployment_id", "entity_id", "project_id"),
    *("created_at", "created_by_id", "last_updated_by_id"),
}
_FILE_BOOKKEEPING = ("groups", "sources", "tools", "mcp_servers", "skills", "metadata", "created_at")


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
    agent_type: str | None = None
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
    item = item if isinstance(item, dict) and "agents" in item else {"agents": [item]}
    file = convert(item, _File)
    accounting.report(accounting.other_texts(item, _File, _FILE_BOOKKEEPING), "an agent file", context)
    context.skip("attached files", len(file.files))
    owners = {block_id: agent.name for agent in reversed(file.agents) for block_id in agent.block_ids or ()}
    for block, raw in zip(file.blocks, item.get("blocks", ()), strict=True):
        yield from _block_notes(block, raw, owners.get(block.id), place)
    for agent, raw in zip(file.agents, item["agents"], strict=True):
        raw_blocks = (*raw.get("core_memory", ()), *(raw.get("memory_blocks") or ()))
        for block, raw_block in zip((*agent.core_memory, *(agent.memory_blocks or ())), raw_blocks, strict=True):
            yield from _block_notes(block, raw_block, agent.name, place)
        yield from _message_notes(agent, raw.get("messages", []), place, context)


def _message_notes(agent: _Agent, raws: list[dict[str, Any]], place: str, context: Context) -> Iterator[RawNote]:
    name = agent.name or "assistant"
    # Letta shows the text beside a tool call as a reply for this kind of agent alone, and otherwise as thinking.
    thinks_aloud = agent.agent_type != "letta_v1_agent"
    for number, (message, raw) in enumerate(zip(agent.messages, raws, strict=True), 1):
        keyed = _said(message, context, thinks_aloud=thinks_aloud)
        if not (text := _REMINDER.sub("", keyed) if message.role == "user" else keyed).strip():
            context.skip("system and tool messages")
            continue
        when = dates.utc_moment(message.created_at)
        speaker = (message.name or "user") if message.role == "user" else name
        # Ids are numbered afresh in each export, so a message is known by its time.
        message_id = f"letta {name} {message.role} {when or number}"
        said = Said(text, keyed, accounting.other_texts(raw, _Message, _MESSAGE_BOOKKEEPING))
        where = f"{place}, message {number}"
        yield from message_notes(where, message_id, said, speaker=speaker, thread=name, when=when, tags=["letta"])


def _block_notes(block: _Block, raw: dict[str, Any], agent: str | None, place: str) -> Iterator[RawNote]:
    """An agent edits a block line by line, so each paragraph or item is a record, as in Markdown."""
    name = block.label or "memory"
    labels = {
        "kind": "self_model" if name == "persona" else "claim",
        "subject": label(agent if name == "persona" else name),
        "thread": label(" / ".join(filter(None, [agent, name]))),
        "occurred_at": dates.utc_moment(block.updated_at),
        "tags": ["letta"],
    }
    extra = accounting.other_texts(raw, _Block, _BLOCK_BOOKKEEPING)
    for piece in markdown_blocks(block.value):
        for part in parts_of(": ".join([*piece.headings[-1:], piece.words])):
            where, identity = f"{place}, block {name}", ["letta", agent, name, part]
            yield RawNote(where, {"text": part, **labels}, identity=identity, section=f"{agent} {name}", extra=extra)
            extra = {}


def _said(message: _Message, context: Context, *, thinks_aloud: bool) -> str:
    """Letta wraps a user's words in JSON, and an agent that calls `send_message` speaks through that call."""
    parts = [_Part(text=message.content)] if isinstance(message.content, str) else message.content or []
    for part in parts:
        if part.type == "image":
            context.skip("attached files")
        elif part.type not in ("text", *_NOT_SPEECH):
            context.not_understood(f"parts of a message of the type {part.type[:40]!r}")
    text = "\n".join(part.text for part in parts if part.type == "text" and part.text)
    if message.role == "user":
        wrapper = _object_in(text)
        if wrapper.get("type") in ("heartbeat", "login", "system_alert", "system_message"):
            return ""
        return str(wrapper.get("message", "")) if wrapper.get("type") == "user_message" else text
    if message.role not in ("assistant", "approval"):  # The second is an answer whose tool call awaits approval.
        if message.role not in ("system", "tool", "function", "summary"):
            context.not_understood(f"messages with the role {message.role[:40]!r}")
        return ""
    sent = [call.function.arguments for call in message.tool_calls or () if call.function.name == "send_message"]
    if sent or (message.tool_calls and thinks_aloud):
        return "\n".join(str(_object_in(arguments).get("message", "")) for arguments in sent)
    return text


def _object_in(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        return msgspec.json.decode(text, type=dict[str, Any])
    return {}
