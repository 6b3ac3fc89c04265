"""The few records that tell a returning muse who it is and what it was doing."""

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
CANDIDATES = 40

_FRAME_BYTES = 640  # The keys around the items, with every call in `more`.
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
    """Newest first, with the sections taking turns so that none can crowd out another."""
    space = space_of(db, actor.id)
    candidates = {name: _newest(db, space, *selection) for name, selection in _SECTIONS.items()}
    shown: dict[str, list[Recollection]] = {name: [] for name in _SECTIONS}
    room = LIMIT_BYTES - _FRAME_BYTES
    for turn in range(CANDIDATES):
        for name, rows in candidates.items():
            if len(shown[name]) == turn < len(rows):
                item = _recollection(rows[turn].open(space.keys))
                if (size := len(msgspec.json.encode(item)) + 1) <= room:
                    shown[name].append(item)
                    room -= size
    more = [
        f"GET /v1/me/memory/records?kind={kind}&state=active" + (f"&status={status}" if status else "")
        for name, (kind, status) in _SECTIONS.items()
        if len(shown[name]) < len(candidates[name]) or any(item.clipped for item in shown[name])
    ]
    return Continuity(**shown, truncated=bool(more), more=more)


def without_forgotten(db: Reader, actor: Actor, continuity: Continuity) -> Continuity:
    """A record may have been forgotten while the thread was reading."""
    space = space_of(db, actor.id)
    return msgspec.structs.replace(
        continuity, **{name: store.surviving(db, space, getattr(continuity, name)) for name in _SECTIONS}
    )


def _newest(db: Reader, space: Space, kind: Kind, status: Status | None) -> list[Stored]:
    where, params = Filters(kinds=[kind], status=status, state="active").where(space)
    sql = f"SELECT {store.COLUMNS} FROM memory_record WHERE {where} ORDER BY row DESC LIMIT ?"
    return [Stored(*row) for row in db.rows(sql, *params, CANDIDATES + 1)]


def _recollection(record: Record) -> Recollection:
    text = record.payload.get("text")
    if len(record.payload) > 1 or not isinstance(text, str):
        text = msgspec.json.encode(record.payload).decode()
    shown = text[:ITEM_TEXT_BYTES]
    while (size := len(msgspec.json.encode(shown))) > ITEM_TEXT_BYTES + 2:  # As it will be sent, escapes included.
        shown = shown[: len(shown) * ITEM_TEXT_BYTES // size]
    at = msgspec.to_builtins(record.occurred_at) or record.created_at
    labels = (record.id, record.revision, record.kind, record.assertion, record.untrusted)
    return Recollection(*labels, at, shown, record.subject, record.status, clipped=shown != text)
