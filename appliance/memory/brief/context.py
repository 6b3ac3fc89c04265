"""The brief for a prompt: one line for each record, chosen to fit the caller's budget."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import zip_longest
from typing import Annotated

from msgspec import UNSET, Meta

from appliance.api.inputs import Input
from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.brief import sections
from appliance.memory.collections.wall import GENERAL_TOKEN
from appliance.memory.records import store
from appliance.memory.records.filters import Filters
from appliance.memory.search.excerpts import ELLIPSIS, excerpt
from appliance.memory.search.results import Asked, FoundRecord
from appliance.memory.search.routes import search
from appliance.memory.space import space_for
from appliance.memory.time_zones import ZoneName, zone_named
from appliance.memory.trash.counting import trash_count
from appliance.protocol.masking import masked, masked_start
from appliance.protocol.records import (
    CAPTURED,
    GENERAL,
    Collections,
    PromptContext,
    Record,
    TrashCount,
    day_of,
    fact_of,
    payload_text,
    text_of,
    time_of,
)
from appliance.storage.sql import Reader

DEFAULT_BYTES, MAX_BYTES = 4_096, 12_288
FOCUS_HITS = 8
LATEST_TURNS = 6  # Captured turns come last, and only enough to show where the last conversation stopped.
PASSAGE_START_CHARACTERS = 200  # Enough to find a passage again in a line.

# One record's text may take this share of the budget, but is never cut to less than MIN_TEXT_BYTES.
FIRST_TIER_SHARE, OTHER_SHARE, MIN_TEXT_BYTES = 1 / 4, 1 / 10, 120

# A tier gets what those before it leave, and nothing if one of them did not fit. Within it, sections take turns.
FIRST_TIER = [sections.SELF_MODEL, sections.PINNED]
STANDING = [sections.PROCEDURES, sections.INTENTIONS, sections.CLAIMS]
RECENT = [sections.RELATIONSHIPS, sections.EPISODES, sections.REFLECTIONS]

_ORDER_IN_TEXT = ["self_model", "pinned", "procedure", "intention", "claim", "relationship", "reflection", "episode"]


class ContextRequest(Input):
    focus: Annotated[str, Meta(description="The task at hand. It gets up to half.", max_length=32_768)] | None = None
    max_bytes: Annotated[int, Meta(description="Of `text`, as UTF-8.", ge=1, le=MAX_BYTES)] = DEFAULT_BYTES
    timezone: ZoneName | None = None
    collections: Collections = []


@dataclass
class Line:
    id: str
    revision: int
    is_superseded: bool  # Only a focus such as "as of March" finds one.
    place: int  # In _ORDER_IN_TEXT.
    text: str


@signed_route("POST", "/v1/me/memory/context", READ_BY_POST, uses_reserve=True)
async def read_context(data: ContextRequest, signed: Signed, limiter: Limiter) -> PromptContext:
    """What you should have in mind, as text for a prompt.

    Your self-model, pinned records, procedures, active intentions and claims come before recent episodes, and
    captured turns last. Credentials are masked; reading a record gives them.
    """
    zone = None if data.timezone is None else zone_named(data.timezone)
    page = _Page(data.max_bytes, zone or UTC, data.collections)
    if data.focus and data.focus.strip():
        found = await search(signed, Asked(data.focus, FOCUS_HITS, zone, collections=data.collections))
        page.focus, page.focus_weights = {one.stored.id: one for one in found.records}, found.weights
    await limiter.read(signed.actor.id, QUERY, page.fill, signed.actor)
    return await signed.read(page.finish)


class _Page:
    def __init__(self, max_bytes: int, zone: tzinfo, collections: list[str]) -> None:
        self._max_bytes, self._zone, self._collections = max_bytes, zone, collections
        self._names_collections = False
        self._bytes_left = max_bytes + 1  # Each line is counted with a newline, which the last one lacks.
        self._lines: dict[str, Line] = {}  # By the fact that each states.
        self._truncated = False
        self._trash: TrashCount | None = None
        self._last_lines: list[str] = []
        self.focus: dict[str, FoundRecord] = {}  # By id.
        self.focus_weights: dict[str, float] = {}

    def fill(self, db: Reader, actor: Actor) -> None:
        space = space_for(db, actor, self._collections)
        # One project's facts must not pass for another's. In a brief of one project, its name would only take room.
        self._names_collections = space.shown is None or len(space.shown - {GENERAL_TOKEN}) > 1
        self._trash = trash_count(db, space)
        if self._trash and len(notice := _trash_notice(self._trash, self._zone)) < self._max_bytes // 4:
            self._last_lines.append(notice)
            self._bytes_left -= len(notice) + 1

        def add_tier(tier: list[Filters], share: float, keep_free: int = 0) -> bool:
            rows = [sections.last_written(db, space, section, by_date=True) for section in tier]
            self._truncated |= sections.LATEST_WRITTEN in map(len, rows)
            turns = zip_longest(*(sections.records(db, space, some) for some in rows))
            return self._add((record for turn in turns for record in turn), share, keep_free)

        # With a focus, the first tier and the hits each get half. Then the first tier gets what the hits have left.
        hits = [record for one in self.focus.values() if (record := sections.record_at(db, space, one.stored.row))]
        if self.focus:
            add_tier(FIRST_TIER, FIRST_TIER_SHARE, keep_free=self._max_bytes // 2)
            deliberate = (record for record in hits if CAPTURED not in record.tags)
            self._add(deliberate, OTHER_SHARE, max(self._bytes_left - self._max_bytes // 2, 0))
        tiers = [(FIRST_TIER, FIRST_TIER_SHARE), (STANDING, OTHER_SHARE), (RECENT, OTHER_SHARE)]
        if not all(add_tier(*tier) for tier in tiers):
            self._truncated = True
            return
        rows = sections.last_written(db, space, sections.CAPTURED_TURNS, by_date=True)
        turns = [record for record in hits if CAPTURED in record.tags]
        turns += sections.records(db, space, rows[:LATEST_TURNS])
        if not self._add(turns, OTHER_SHARE, 0) or len(rows) > LATEST_TURNS:
            self._truncated = True

    def _add(self, records: Iterable[Record | None], share: float, keep_free: int) -> bool:
        """Add a line for each record until one does not fit. Returns whether all did."""
        text_bytes = max(int(self._max_bytes * share), MIN_TEXT_BYTES)
        for record in records:
            if not record or (fact := fact_of(record)) in self._lines:
                continue
            head, whole = _head(record, self._zone), _one_line(record)
            if self._names_collections and record.collection != GENERAL:
                head += f" (in {' '.join(record.collection.split())})"
            whole = masked(whole) if record.id in self.focus else masked_start(whole, text_bytes)
            text = self._excerpt(record, whole, text_bytes) if record.id in self.focus else _start(whole, text_bytes)
            if (size := len(f"{head} {text}\n".encode())) > self._bytes_left - keep_free:
                return False
            place = "pinned" if record.pinned and record.kind != "self_model" else record.kind
            was_found_so = record.id in self.focus and self.focus[record.id].stored.superseded_ms is not None
            self._lines[fact] = Line(
                record.id, record.revision, was_found_so, _ORDER_IN_TEXT.index(place), f"{head} {text}"
            )
            self._bytes_left -= size
            self._truncated |= text != whole
        return True

    def _excerpt(self, record: Record, line: str, max_bytes: int) -> str:
        text = text_of(record)
        if nearest := self.focus[record.id].nearest_part(text):  # The line has the subject too, and fewer spaces.
            start = line.find(" ".join(text[nearest].split())[:PASSAGE_START_CHARACTERS])
            nearest = slice(start, min(start + len(text[nearest]), len(line))) if start >= 0 else None
        return excerpt(line, self.focus_weights, max_bytes, nearest)

    def finish(self, db: Reader, actor: Actor) -> PromptContext:
        history = {line.id for line in self._lines.values() if line.is_superseded}
        lines = store.still_current(db, space_for(db, actor), list(self._lines.values()), history)
        lines.sort(key=lambda line: line.place)
        text = "\n".join([*(line.text for line in lines), *self._last_lines])
        return PromptContext(text, [line.id for line in lines], self._truncated, self._trash or UNSET)


def _trash_notice(trash: TrashCount, zone: tzinfo) -> str:
    day = day_of(trash.first_forgets_at, zone)
    return (
        f"Records in the trash: {trash.records:,}. The first goes for good on {day}; see `appliance muse trash list`."
    )


def _head(record: Record, zone: tzinfo) -> str:
    """All that the server vouches for. It comes first, so that no record's text can imitate or hide it."""
    marks = [record.kind, record.status, record.pinned and "pinned", record.untrusted and "imported, untrusted"]
    marks.append(record.superseded_at and "superseded")
    return f"{day_of(time_of(record), zone)} {record.id} [{', '.join(mark for mark in marks if mark)}]"


def _one_line(record: Record) -> str:
    text = payload_text(record.payload)
    return " ".join((f"{record.subject}: {text}" if record.subject else text).split())


def _start(text: str, max_bytes: int) -> str:
    if len(encoded := text.encode()) <= max_bytes:
        return text
    return encoded[: max_bytes - len(ELLIPSIS.encode())].decode(errors="ignore") + ELLIPSIS
