"""What a host tells its hook, and the form in which it takes the answer."""

from pathlib import Path
from typing import Literal

import msgspec

from appliance.protocol.encoding import without_half_characters
from appliance.protocol.errors import Failure

Purpose = Literal["brief", "recall", "capture"]

# By the event's name in small letters, since Cursor spells the same events with a small first letter.
_PURPOSES: dict[str, Purpose] = {
    "sessionstart": "brief",
    **dict.fromkeys(("userpromptsubmit", "beforeagent", "beforesubmitprompt"), "recall"),
    **dict.fromkeys(("stop", "afteragent", "precompact", "precompress", "sessionend"), "capture"),
}


class Event(msgspec.Struct):
    hook_event_name: str
    prompt: str | None = None
    session_id: str | None = None
    source: str | None = None  # Why a session starts. After any but "resume", the model has lost what it was told.
    cwd: str | None = None
    transcript_path: str | None = None
    # Cursor's own.
    conversation_id: str | None = None
    workspace_roots: list[str] | None = None
    cursor_version: str | None = None

    @property
    def purpose(self) -> Purpose:
        return _PURPOSES[self.hook_event_name.lower()]

    @property
    def session(self) -> str:
        return self.session_id or self.conversation_id or ""

    @property
    def folder(self) -> Path:
        if self.workspace_roots is not None and not self.cwd:  # Cursor runs a user's hooks in a folder of its own.
            return Path(next(iter(self.workspace_roots), Path.home()))
        return Path(self.cwd or ".")

    def is_from_another_than(self, host: str) -> bool:
        """Cursor and VS Code also run the hooks in Claude Code's settings. Each has its own key and choices."""
        is_vscodes = "/github.copilot-chat/" in (self.transcript_path or "").lower()
        return (bool(self.cursor_version) and host != "cursor") or (is_vscodes and host != "vscode")

    def answer(self, text: str) -> dict[str, object]:
        if self.hook_event_name[0].islower():
            return {"additional_context": text, "continue": True}
        return {"hookSpecificOutput": {"hookEventName": self.hook_event_name, "additionalContext": text}}


def read_event(raw: bytes) -> Event:
    try:
        event = msgspec.json.decode(without_half_characters(raw).decode("utf-8-sig", "replace"), type=Event)
        if event.hook_event_name.lower() not in _PURPOSES:
            raise ValueError(f"it is {event.hook_event_name}")
    except ValueError as error:
        names = "SessionStart, UserPromptSubmit, Stop, PreCompact or SessionEnd"
        raise Failure(f"Standard input is not a {names} event ({error}).") from None
    return event
