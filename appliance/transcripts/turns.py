"""The turns of a transcript, read from its start or from where an earlier reading stopped."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from appliance.protocol.masking import masked
from appliance.transcripts.formats import READERS, Conversation, Line, Speaker
from appliance.transcripts.spoken import RECORD_ID, spoken

_RECORD_ID = re.compile(RECORD_ID.encode())


class Turn(NamedTuple):
    id: str  # Keys are made from it, so it must never change. It is a bare hash of the words, so it is never sent.
    host: str
    conversation: str
    folder: str | None
    speaker: Speaker
    text: str  # Fit to store: nothing private, nothing injected, and credentials masked.
    when: datetime | None


class TranscriptReader:
    def __init__(self, conversation: Conversation) -> None:
        """Give a new conversation its file's name as its id, since Cursor's lines have none."""
        self.conversation = conversation
        self.bytes_read = 0  # Up to the end of the last whole line.
        self.lines_read = 0
        self.damaged_lines = 0
        self.record_ids: set[str] = set()  # Those in any line so far: the records that the model has seen.

    def turns(self, lines: Iterable[bytes]) -> Iterator[Turn]:
        """A last line that is still being written is left for the next reading."""
        for raw in lines:
            line = _decoded(raw)
            if line is None and not raw.endswith(b"\n"):
                return
            self.bytes_read += len(raw)
            self.lines_read += 1
            self.damaged_lines += line is None and bool(raw.strip())
            self.record_ids.update(found.decode() for found in _RECORD_ID.findall(raw))
            if line and (turn := self._turn_in(line)):
                yield turn

    def _turn_in(self, line: Line) -> Turn | None:
        conversation = self.conversation
        for host, read in READERS.items():
            if (message := read(line, conversation)) and not conversation.is_subagents and (text := spoken(message)):
                # It is of the words as the file has them, so that better cleaning or masking revives nothing.
                said = json.dumps([message.id or conversation.id, message.speaker, message.parts])
                about = (host, _encodable(conversation.id), conversation.folder, message.speaker)
                return Turn(hashlib.sha256(said.encode()).hexdigest(), *about, masked(_encodable(text)), _time_of(line))
        return None


def _decoded(raw: bytes) -> Line | None:
    """Python's own parser takes the halves of emoji that a JavaScript host leaves when it cuts a string."""
    with suppress(ValueError, RecursionError):
        if isinstance(line := json.loads(raw.decode("utf-8-sig", "replace")), dict):
            return line
    return None


def _encodable(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _time_of(line: Line) -> datetime | None:
    with suppress(ValueError):
        when = datetime.fromisoformat(str(line.get("timestamp")))
        return when if when.tzinfo else None
    return None
