"""The lines of each host's transcript. All are JSON Lines, and a line's shape tells which host wrote it.

Each reader takes only the lines that it knows to be speech, so whatever a later version of a host adds is left out.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Speaker = Literal["user", "assistant"]
Line = dict[str, Any]


class Conversation(Struct):
    """What the lines so far have said about the conversation. Some hosts say it only in the first."""

    id: str
    folder: str | None = None
    is_subagents: bool = False  # Then the "user" is another model, and the answers are a tool's output.


class Message(NamedTuple):
    speaker: Speaker
    parts: list[str]
    id: str | None = None  # Only one that stays the same when the conversation is resumed or forked.


def _texts(content: object) -> list[str]:
    """The text of a message, without its reasoning, tool calls, tool results and pictures."""
    if isinstance(content, str):
        return [content]
    return [
        part["text"]
        for part in (content if isinstance(content, list) else ())
        if isinstance(part, dict) and isinstance(part.get("text"), str) and not part.get("thought")
        if part.get("type", "text") in ("text", "input_text", "output_text")
    ]


def _claude_code(line: Line, conversation: Conversation) -> Message | None:
    not_speech = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage", "toolUseResult")
    if any(map(line.get, not_speech)):
        return None
    match line:
        case {"origin": {"kind": kind}} | {"attachment": {"origin": {"kind": kind}}} if kind != "human":
            return None
        case {"message": {"model": "<synthetic>"}}:
            return None
        case {"type": "user" | "assistant" as speaker, "message": {"content": content}}:
            message = Message(speaker, _texts(content), line.get("uuid"))
        case {"attachment": {"type": "queued_command", "prompt": content} as queued}:  # Typed while a tool ran.
            if queued.get("commandMode", "prompt") != "prompt" or queued.get("isMeta"):
                return None
            message = Message("user", _texts(content), line.get("uuid"))
        case _:
            return None
    _update(conversation, line.get("sessionId"), line.get("cwd"))
    return message


def _codex(line: Line, conversation: Conversation) -> Message | None:
    match line:
        case {"type": "session_meta", "payload": dict(meta)}:
            _update(conversation, meta.get("id"), meta.get("cwd"))
            conversation.is_subagents |= isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
        case {"type": "response_item", "payload": {"type": "message", "role": "user" | "assistant" as speaker} as item}:
            return Message(speaker, _texts(item.get("content")), item.get("id"))
    return None


def _gemini(line: Line, conversation: Conversation) -> Message | None:
    match line:
        case {"sessionId": session, "projectHash": _}:
            _update(conversation, session)
            conversation.is_subagents |= line.get("kind") == "subagent"
        case {"type": "user", "content": content}:
            # `content` also holds the files that the prompt names, and `displayContent` then has what was typed.
            return Message("user", _texts(line.get("displayContent") or content), line.get("id"))
        case {"type": "gemini", "content": content}:
            return Message("assistant", _texts(content), line.get("id"))
    return None


def _cursor(line: Line, _conversation: Conversation) -> Message | None:
    match line:
        case {"role": "user" | "assistant" as speaker, "message": {"content": content}} if "type" not in line:
            return Message(speaker, _texts(content))
    return None


def _vscode(line: Line, conversation: Conversation) -> Message | None:
    """It makes new ids whenever it writes a transcript afresh from a chat's history."""
    match line:
        case {"type": "session.start", "data": {"sessionId": session}}:
            _update(conversation, session)
        case {"type": "user.message", "data": {"content": content}}:
            return Message("user", _texts(content))
        case {"type": "assistant.message", "data": {"content": content}}:
            return Message("assistant", _texts(content))
    return None


def _update(conversation: Conversation, session: object, folder: object = None) -> None:
    if session and isinstance(session, str):
        conversation.id = session
    if folder and isinstance(folder, str):
        conversation.folder = folder


TITLES = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "cursor": "Cursor",
    "vscode": "VS Code",
}
READERS: dict[str, Callable[[Line, Conversation], Message | None]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini": _gemini,
    "cursor": _cursor,
    "vscode": _vscode,
}
