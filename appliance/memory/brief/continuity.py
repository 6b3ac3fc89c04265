"""The memory section of a muse's JSON brief: the newest records of each section."""

from collections.abc import Sequence
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from appliance.identity.actors import Actor
from appliance.memory.brief import sections
from appliance.memory.records import store
from appliance.memory.space import space_for
from appliance.memory.trash.counting import trash_count
from appliance.protocol.encoding import Timestamp
from appliance.protocol.masking import masked, masked_start
from appliance.protocol.records import (
    GENERAL,
    Assertion,
    Kind,
    Record,
    Status,
    TrashCount,
    fact_of,
    payload_text,
    time_of,
)
from appliance.storage.sql import Reader

LIMIT_BYTES = 12 * 1024
ITEM_TEXT_BYTES = 1_500
MAX_PER_SECTION = 40

_ENVELOPE_BYTES = 1_000  # Reserved for the JSON around the items, with `more` at its longest.
_NARROWING_BYTES = 3_000  # The most that the names of collections may add to `more`, in all.

# Each with the query that lists it. A pinned record is also in any section that a 0.1.0 client knows.
_SECTIONS = {
    "self_model": (sections.SELF_MODEL, "kind=self_model&state=active"),
    "pinned": (sections.PINNED, "pinned=true&state=active"),
    "procedures": (sections.PROCEDURES, "kind=procedure&state=active"),
    "intentions": (sections.INTENTIONS, "kind=intention&state=active&status=active"),
    "claims": (sections.CLAIMS, "kind=claim&state=active"),
    "relationships": (sections.RELATIONSHIPS, "kind=relationship&state=active"),
    "episodes": (sections.EPISODES, "kind=episode&state=active"),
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
    collection: str = GENERAL


class Continuity(Struct):
    self_model: list[Recollection]
    intentions: list[Recollection]
    relationships: list[Recollection]
    episodes: list[Recollection]
    truncated: bool
    more: Annotated[list[str], Meta(description="The calls that fetch whatever was left out or clipped.")]
    pinned: list[Recollection] = []
    procedures: Annotated[list[Recollection], Meta(description="Those that are not pinned.")] = []
    claims: Annotated[list[Recollection], Meta(description="Those that are not pinned.")] = []
    trash: Annotated[TrashCount, Meta(description="Unless it is empty. Tell the owner.")] | UnsetType = UNSET


def continuity_of(db: Reader, actor: Actor, collections: Sequence[str]) -> Continuity:
    """The newest records that fit in LIMIT_BYTES. Sections are filled round-robin, so none crowds out another."""
    space = space_for(db, actor, collections)
    narrowing = "".join(f"&collections={quote(name, safe='')}" for name in collections)
    calls = min(len(_SECTIONS), _NARROWING_BYTES // max(len(narrowing), 1))
    rows = {name: sections.last_written(db, space, section) for name, (section, _) in _SECTIONS.items()}
    unread = {name: sections.records(db, space, rows[name]) for name in _SECTIONS}
    shown: dict[str, list[Recollection]] = {name: [] for name in _SECTIONS}
    bytes_left = LIMIT_BYTES - _ENVELOPE_BYTES - calls * len(narrowing)
    full: set[str] = set()
    first_with: dict[str, str] = {}  # By fact, since its copies may be in different sections.
    for position in range(MAX_PER_SECTION + 1):
        for name, records in unread.items():
            if name not in full and (record := next(records, None)):
                if first_with.setdefault(fact_of(record), record.id) != record.id and not record.pinned:
                    continue
                item = _recollection(record)
                if position < MAX_PER_SECTION and (size := len(msgspec.json.encode(item)) + 1) <= bytes_left:
                    shown[name].append(item)
                    bytes_left -= size
                else:
                    full.add(name)
    more = [
        f"GET /v1/me/memory/records?{query}{narrowing}"
        for name, (_, query) in _SECTIONS.items()
        if name in full or len(rows[name]) == sections.LATEST_WRITTEN or any(item.clipped for item in shown[name])
    ]
    return Continuity(**shown, truncated=bool(more), more=more[:calls], trash=trash_count(db, space) or UNSET)


def without_forgotten(db: Reader, actor: Actor, continuity: Continuity) -> Continuity:
    """Drop any record that was forgotten, trashed, corrected or superseded while `continuity_of` ran in its thread."""
    space = space_for(db, actor)
    return msgspec.structs.replace(
        continuity, **{name: store.still_current(db, space, getattr(continuity, name)) for name in _SECTIONS}
    )


def _recollection(record: Record) -> Recollection:
    text = masked_start(payload_text(record.payload), ITEM_TEXT_BYTES)
    subject = record.subject and masked(record.subject)
    shown = text[:ITEM_TEXT_BYTES]
    while (size := len(msgspec.json.encode(shown))) > ITEM_TEXT_BYTES + 2:  # As it will be sent, escapes included.
        shown = shown[: len(shown) * ITEM_TEXT_BYTES // size]
    metadata = (record.id, record.revision, record.kind, record.assertion, record.untrusted)
    return Recollection(*metadata, time_of(record), shown, subject, record.status, shown != text, record.collection)
