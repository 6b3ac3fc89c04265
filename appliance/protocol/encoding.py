"""Bytes, ids and times as they appear on the wire."""

import base64
import hashlib
import os
import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

Timestamp = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Count = Annotated[int, Meta(ge=0, le=2**53)]

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_BASE64URL = re.compile(r"[A-Za-z0-9_-]*={0,2}")


def b64(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def unb64(text: str, length: int | None = None) -> bytes:
    """Decode base64url, padded or not. The ValueError's text completes a sentence that starts with the field."""
    bare = text.rstrip("=")
    if not _BASE64URL.fullmatch(text) or len(bare) % 4 == 1:
        raise ValueError("is not base64url (A-Z a-z 0-9 - _)")
    raw = base64.urlsafe_b64decode(bare + "==")
    if length is not None and len(raw) != length:
        raise ValueError(f"must hold {length} bytes, not {len(raw)}")
    return raw


def sha256_hex(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()


def lines(*parts: object) -> bytes:
    """A text to be signed or hashed: UTF-8 lines joined by LF, with none at the end."""
    return "\n".join(map(str, parts)).encode()


def new_id(prefix: str) -> str:
    """Ids are random so that one named in the journal can never come to mean something else after a restore."""
    return f"{prefix}_{os.urandom(12).hex()}"


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def without_half_characters(json: bytes) -> bytes:
    """Replace each half of an emoji that JavaScript left when it cut a string. The length stays the same."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], json)


def from_ms(ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=ms)


def rfc3339(ms: int) -> Timestamp:
    """Fixed width, so these sort as text."""
    return f"{_whole_second(ms // 1000)}.{ms % 1000:03}Z"


@lru_cache(maxsize=1)
def _whole_second(seconds: int) -> str:
    return from_ms(seconds * 1000).isoformat()[:19]
