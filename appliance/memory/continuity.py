"""The memory section of a muse's brief: its latest self-model, intention, relationship and episode records."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from appliance.identity.actors import Actor
from appliance.memory import store
from appliance.memory.filters import Filters
from appliance.memory.space import Space, space_of
from appliance.memory.store import Stored
from appliance.protocol.encoding import Timestamp
from appliance.protocol.records import Assertion, Kind, Record, Status
from appliance.storage.sql import Reader

LIMIT_BYTES = 12 * 1024
ITEM_TEXT_BYTES = 1_500
MAX_PER_SECTION = 40

_ENVELOPE_BYTES = 640  # Reserved for the JSON around the items, with `more` at its longest.
_SECTIONS: dict[str, tuple[Kind, Status | None]] = {
    "self_model": ("self_model", None),
    "intentions": ("intention", "active"),
    "relationships": ("relationship", None),
    "episodes": ("episode", None),
}


class Recollection(Struct, omit_defaults=True):
    id: str
    revision: int
    kind: Kind
    assertion: Assertion
    untrusted: bool
    at: Timestamp
    text: Annotated[str, Meta(description="payload.text, or the payload as JSON if it holds more than that.")]
    subject: str | None = None
    status: Status | None = None
    clipped: bool = False


class Continuity(Struct):
    self_model: list[Recollection]
    intentions: list[Recollection]
    relationships: list[Recollection]
    episodes: list[Recollection]
    truncated: bool
    more: Annotated[list[str], Meta(description="The calls that fetch whatever was left out or clipped.")]


def continuity_of(db: Reader, actor: Actor) -> Continuity:
    """The newest records that fit in LIMIT_BYTES. Sections are filled round-robin, so none crowds out another."""
    space = space_of(db, actor.id)
    candidates = {name: _newest(db, space, *selection) for name, selection in _SECTIONS.items()}
    shown: dict[str, list[Recollection]] = {name: [] for name in _SECTIONS}
    bytes_left = LIMIT_BYTES - _ENVELOPE_BYTES
    for position in range(MAX_PER_SECTION):
        for name, rows in candidates.items():
            if len(shown[name]) == position < len(rows):
                item = _recollection(rows[position].open(space.keys))
                if (size := len(msgspec.json.encode(item)) + 1) <= bytes_left:
                    shown[name].append(item)
                    bytes_left -= size
    more = [
        f"GET /v1/me/memory/records?kind={kind}&state=active" + (f"&status={status}" if status else "")
        for name, (kind, status) in _SECTIONS.items()
        if len(shown[name]) < len(candidates[name]) or any(item.clipped for item in shown[name])
    ]
    return Continuity(**shown, truncated=bool(more), more=more)


def without_forgotten(db: Reader, actor: Actor, continuity: Continuity) -> Continuity:
    """Drop any record that was forgotten while `continuity_of` ran in its thread."""
    space = space_of(db, actor.id)
    return msgspec.structs.replace(
        continuity, **{name: store.surviving(db, space, getattr(continuity, name)) for name in _SECTIONS}
    )


def _newest(db: Reader, space: Space, kind: Kind, status: Status | None) -> list[Stored]:
    where, params = Filters(kinds=[kind], status=status, state="active").where(space)
    sql = f"SELECT {store.COLUMNS} FROM memory_record WHERE {where} ORDER BY row DESC LIMIT ?"
    return [Stored(*row) for row in db.rows(sql, *params, MAX_PER_SECTION + 1)]


def _recollection(record: Record) -> Recollection:
    text = record.payload.get("text")
    if len(record.payload) > 1 or not isinstance(text, str):
        text = msgspec.json.encode(record.payload).decode()
    shown = text[:ITEM_TEXT_BYTES]
    while (size := len(msgspec.json.encode(shown))) > ITEM_TEXT_BYTES + 2:  # As it will be sent, escapes included.
        shown = shown[: len(shown) * ITEM_TEXT_BYTES // size]
    at = msgspec.to_builtins(record.occurred_at) or record.created_at
    metadata = (record.id, record.revision, record.kind, record.assertion, record.untrusted)
    return Recollection(*metadata, at, shown, record.subject, record.status, clipped=shown != text)
