"""What the hook has told each conversation, kept in a folder beside the identity. It holds ids, and never text."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from appliance import files

KEPT_SECONDS = 30 * 86_400


class Told(msgspec.Struct):
    version: Literal[1] = 1
    record_ids: set[str] = set()
    unavailable: bool = False  # Whether it has heard that memory is unavailable, and nothing from memory since.


@contextmanager
def told_to(identity: Path, conversation_id: str) -> Iterator[Told]:
    """Changes are saved. If the file is damaged or cannot be written, the worst that follows is a repeated line."""
    folder = identity.with_suffix(".conversations")
    path = folder / f"{hashlib.sha256(conversation_id.encode()).hexdigest()[:32]}.json"
    told, is_new = Told(), True
    with suppress(OSError, ValueError):
        told, is_new = msgspec.json.decode(path.read_bytes(), type=Told), False
    before = msgspec.json.encode(told)
    yield told
    if conversation_id and (after := msgspec.json.encode(told)) != before:
        with suppress(OSError):
            files.make_folder(folder)
            files.write(path, after, replace=True)
            if is_new:
                files.remove_older(folder, KEPT_SECONDS)
