"""Finding pairs of current records that seem to say the same, or of which one seems to have outdated the other.

It compares words, so it works in every language and with no model. It only proposes: the owner decides.
"""

from collections import Counter, defaultdict, deque
from contextlib import closing
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, Limiter
from appliance.identity.actors import Actor
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import READ_BY_POST
from appliance.memory.browsing.selection import Selection
from appliance.memory.browsing.summaries import RecordSummary, summary_of
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.space import space_for
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.records import MAX_LISTED_IDS, Record, RecordId, text_of
from appliance.storage.sql import Reader
from appliance.words.tokens import words_of

Why = Literal["duplicate", "changed"]

MAX_PAIRS = 50
MAX_RECORDS, MAX_BYTES, MAX_WORDS = 5_000, 8 << 20, 60_000  # What one request compares.
NEIGHBOURS = 32  # For each word, a record is compared with this many of the next newer ones that have it.

_FILLERS = frozenset(
    words_of(
        "a an the am is are was be been has have had do does of to in on at for with by from as and that this it its"
        " i my me we our he his she her they their you your now currently still very really just also user"
    )
)
_NEGATIONS = frozenset(words_of("no not never don't doesn't isn't aren't can't won't longer stopped"))
# Several of these can be true at once: liking jazz does not outdate liking tea.
_ADDITIVE = frozenset(words_of("like love enjoy hate dislike allergic speak know own play met visited read bought"))


class OverlapsRequest(Selection, kw_only=True):
    exclude: Annotated[
        list[Annotated[list[RecordId], Meta(min_length=2, max_length=2)]],
        Meta(description="Pairs of ids to leave out.", max_length=MAX_LISTED_IDS),
    ] = []


class Overlap(Struct):
    why: Why
    older: RecordSummary
    newer: RecordSummary


class Overlaps(Struct):
    items: Annotated[list[Overlap], Meta(description=f"At most {MAX_PAIRS}. No record is in two of them.")]
    compared: Annotated[int, Meta(description="How many records were read, the last written first.")]
    truncated: Annotated[bool, Meta(description="Whether older ones were not. A filter reaches those.")]


class Statement(NamedTuple):
    id: str
    row: int
    time_ms: int
    # Its collection, and its subject or else its first telling word. Only statements about the same are compared.
    about: tuple[str, ...]
    words: frozenset[str]
    cites: frozenset[str]
    event: object  # When a dated episode happened. Two things that happened at different times are both true.


@signed_route(
    "POST",
    "/v1/me/memory/overlaps",
    READ_BY_POST,
    errors=[NOT_FOUND, store.FORGOTTEN, store.TRASHED],
    uses_reserve=True,
)
async def list_overlaps(data: OverlapsRequest, signed: Signed, limiter: Limiter) -> Overlaps:
    """Pairs of current records that share most of their words: likely duplicates, or a fact and its newer form."""
    overlaps = await limiter.read(signed.actor.id, QUERY, overlaps_of, signed.actor, data)
    await signed.read(_drop_forgotten, overlaps)
    return overlaps


def overlaps_of(db: Reader, actor: Actor, query: OverlapsRequest) -> Overlaps:
    space = space_for(db, actor, query.collections)
    where, params = query.where(db, space)
    sql = f"""SELECT row, time_ms FROM memory_record WHERE {where} AND state = 'active' AND superseded_ms IS NULL
              AND NOT (kind = 'episode' AND thread IS NOT NULL) AND coalesce(status IN ('active', 'paused'), TRUE)
              ORDER BY row DESC"""
    pairing, found = _Pairing(query.exclude), Overlaps([], 0, truncated=False)
    size = words = 0
    with closing(db.connection.execute(sql, params)) as rows:
        for row, time_ms in rows:
            if found.compared == MAX_RECORDS or size > MAX_BYTES or words > MAX_WORDS or len(found.items) == MAX_PAIRS:
                found.truncated = True
                break
            stored = Stored.at(db, row)
            statement = _statement(stored.open(space.keys), row, time_ms)
            found.compared, size, words = found.compared + 1, size + len(stored.sealed), words + len(statement.words)
            if pair := pairing.add(statement):
                why, other = pair
                by_date = sorted((statement, other), key=lambda one: (one.time_ms, one.row))
                found.items.append(Overlap(why, *(summary_of(db, space, one.row) for one in by_date)))
    return found


def _statement(record: Record, row: int, time_ms: int) -> Statement:
    subject = words_of(record.subject or "")
    words = [word for word in [*subject, *words_of(text_of(record))] if word not in _FILLERS]
    about = (f"in {record.collection}", *(subject or [word for word in words if word not in _NEGATIONS][:1]))
    cites = frozenset(source.id for source in record.sources)
    return Statement(
        record.id, row, time_ms, about, frozenset(words), cites, record.kind == "episode" and record.occurred_at
    )


class _Pairing:
    def __init__(self, excluded: list[list[str]]) -> None:
        self._excluded = {frozenset(pair) for pair in excluded}
        self._unpaired: dict[int, Statement] = {}
        self._rows_with: dict[tuple[tuple[str, ...], str], deque[int]] = defaultdict(lambda: deque(maxlen=NEIGHBOURS))

    def add(self, statement: Statement) -> tuple[Why, Statement] | None:
        """The statement seen so far that this one pairs with best. If there is none, it waits for a later one."""
        lists = [self._rows_with[statement.about, word] for word in statement.words]
        for row, _ in Counter(row for rows in lists for row in rows).most_common(NEIGHBOURS):
            other = self._unpaired.get(row)
            if other and frozenset((statement.id, other.id)) not in self._excluded and (why := _why(statement, other)):
                return why, self._unpaired.pop(row)
        self._unpaired[statement.row] = statement
        for rows in lists:
            rows.append(statement.row)
        return None


def _why(one: Statement, other: Statement) -> Why | None:
    if one.id in other.cites or other.id in one.cites or (one.event and other.event and one.event != other.event):
        return None
    shared, differing = one.words & other.words, one.words ^ other.words
    shorter, longer = sorted((len(one.words), len(other.words)))
    if not shared - set(one.about):
        return None if differing else "duplicate"
    if len(shared) == shorter and 3 * shorter >= 2 * longer and not differing & _NEGATIONS:
        return "duplicate"
    is_close = 3 * len(shared) >= 2 * shorter and 2 * len(shared) >= longer
    return "changed" if is_close and (differing <= _NEGATIONS or not shared & _ADDITIVE) else None


def _drop_forgotten(db: Reader, actor: Actor, overlaps: Overlaps) -> None:
    space = space_for(db, actor)
    overlaps.items = [pair for pair in overlaps.items if len(store.surviving(db, space, [pair.older, pair.newer])) == 2]
