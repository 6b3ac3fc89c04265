"""A note is a record that is ready to write, with the digest that says which note it is."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from appliance.folding import normalized
from appliance.protocol.encoding import to_ms
from appliance.protocol.records import GENERAL, OLD_NOTE_PREFIX, PAYLOAD_LIMIT, Content
from appliance.protocol.transfer import ExportedRevision

PAYLOAD_DEPTH = 32
LABEL_LENGTH = 200
MAX_TAGS = 32
DEFAULT_LABELS = {"kind": "episode", "assertion": "observed_fact"}

# Any other field of a note is its data. Keys depend on this list, so a record's later fields are not added to it.
LABELS = {
    *("kind", "assertion", "payload", "subject", "tags", "thread", "occurred_at", "status"),
    *("sources", "externalSources"),
}
_EXPORTED = set(ExportedRevision.__struct_encode_fields__) - LABELS


class Note(NamedTuple):
    place: str  # The file and line.
    content: Content
    digest: bytes = b""  # Of its words, its subject and its own date, and of no other label.
    own_subject: str | None = None  # What its subject would be without --subject.
    keys_in_0_2_0: tuple[str, ...] = ()  # Earlier releases' keys are stored data, and must still be recognised.
    key_in_0_1_0: str | None = None  # If that is another.
    exported_id: str | None = None
    superseded: bool = False  # In the memory that it was exported from.


def note_of(place: str, fields: dict[str, Any], defaults: Mapping[str, Any]) -> Note:
    """`fields` are those of a line of JSON Lines. Raises ValueError if the server would refuse the record."""
    own = {name: value for name, value in fields.items() if name in LABELS and value not in (None, [])}
    rest = {name: value for name, value in fields.items() if name not in LABELS}
    exported_id = None
    if "payload" not in own:
        if not isinstance(rest.get("text"), str) or not rest["text"].strip():
            raise ValueError('it needs a "text" that is a string and not blank, or a "payload"')
        own["payload"] = rest
    elif unknown := rest.keys() - _EXPORTED:
        raise ValueError(f"a record has no field {min(unknown)!r}; put it inside the payload")
    elif "id" in rest:
        exported_id = msgspec.convert(rest["id"], str)
    later = _later_labels(rest)
    if own["payload"] is not rest and rest.get("expires_at"):
        later["expires_at"] = rest["expires_at"]
    if own["payload"] is not rest and rest.get("collection") not in (None, GENERAL):
        later["collection"] = rest["collection"]  # No option may take an exported record out of its collection.
    if own["payload"] is rest:
        later["payload"] = {name: value for name, value in rest.items() if name not in later}
    created_at = rest.get("created_at") if exported_id and not rest.get("undated") else None
    content = msgspec.convert({"occurred_at": created_at, **defaults, **own, **later}, Content)
    # A write cannot set these marks, and dropping them would pass the record off as sound.
    marks = ["untrusted"] * (rest.get("untrusted") is True) + ["invalidated"] * (rest.get("state") == "invalidated")
    content.tags = list(dict.fromkeys([*content.tags, *defaults.get("tags", ()), *(marks if exported_id else ())]))
    if content.kind == "intention":
        content.status = content.status or "active"
    _require_writable(content)
    if "occurred_at" in own and content.occurred_at:
        own["occurred_at"] = to_ms(content.occurred_at)
    key = old_key_of([exported_id, own["payload"]] if exported_id else own)
    superseded = bool(exported_id and rest.get("superseded_at"))
    return Note(place, content, keys_in_0_2_0=(key,), exported_id=exported_id, superseded=superseded)


def _later_labels(fields: dict[str, Any]) -> dict[str, Any]:
    """A note's `pinned` and `supersedes`, if they have a label's form. Any other value is the note's data."""
    labels: dict[str, Any] = {"pinned": fields["pinned"]} if isinstance(fields.get("pinned"), bool) else {}
    ids = fields.get("supersedes")
    if ids and isinstance(ids, list) and all(isinstance(one, str) and one.startswith("mem_") for one in ids):
        labels["supersedes"] = ids
    return labels


def with_extra(content: Content, extra: Mapping[str, Any]) -> Content:
    """Raises ValueError if the record cannot hold these fields too."""
    named = {f"{name} (field)" if name in content.payload else name: value for name, value in extra.items()}
    content = msgspec.structs.replace(content, payload=content.payload | named)
    _require_writable(content)
    return content


def digest_of(value: object) -> bytes:
    return _hash(value)[-12:]


def old_key_of(value: object) -> str:
    return OLD_NOTE_PREFIX + _hash(value).hex()


def _hash(value: object) -> bytes:
    """How spaces and accents are spelt does not count."""
    text = normalized("NFC", msgspec.json.encode(value, order="sorted").decode())
    return hashlib.sha256(" ".join(text.split()).encode()).digest()


def _require_writable(content: Content) -> None:
    """The server's rules, applied early so that a file is loaded whole or not at all."""
    if (size := len(msgspec.json.encode(content.payload))) > PAYLOAD_LIMIT:
        raise ValueError(f"it takes {size:,} bytes, and a record holds {PAYLOAD_LIMIT:,}; split it")
    if content.status and content.kind != "intention":
        raise ValueError("status is only for records of kind intention")
    level: list[Any] = [content.payload]
    for _ in range(PAYLOAD_DEPTH):
        inside = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        level = [item for item in inside if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"it is nested more than {PAYLOAD_DEPTH} levels deep")
    msgspec.json.decode(msgspec.json.encode(content), type=Content)
