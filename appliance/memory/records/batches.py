"""The route that writes up to 100 new records under one signature.

The work is cut up so that no step holds the event loop for long. Records are decoded, tokenised and encrypted a group
at a time. An ordinary batch is then stored in one commit; a large one is checked whole, and stored in several.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, NamedTuple, TypeVar

from msgspec import Meta, Raw, defstruct, structs

from appliance.api.helper_process import HelperProcess
from appliance.api.inputs import Input, decode_json, matching
from appliance.api.limiter import QUERY, QUEUE_FULL, TRANSFER, Limiter
from appliance.api.rates import Rates
from appliance.api.routes import BODY_LIMIT, Call
from appliance.identity import idempotency
from appliance.identity.actors import Actor
from appliance.identity.idempotency import Ids, Intent
from appliance.identity.shipping import until_shipped
from appliance.identity.signed import Signed, signed_route
from appliance.memory.access.guard import RequiresMemory
from appliance.memory.collections.wall import NOT_WRITABLE
from appliance.memory.records import citations, event_log, store, superseding, writing
from appliance.memory.records.record_keys import CREATING_OPERATION, created_elsewhere
from appliance.memory.records.writing import Draft, NewRecord, Written
from appliance.memory.search.terms import index_entry, searchable
from appliance.memory.space import FENCED, QUOTA_EXCEEDED, Space, ensure_space, keys_of, space_for
from appliance.protocol.errors import INVALID_REQUEST, TOO_LARGE, ApiError, invalid
from appliance.protocol.keys import Scope
from appliance.protocol.records import BATCH_BYTES, BATCH_RECORDS, BatchOutcome, BatchOutcomes
from appliance.storage.sql import Reader, Transaction, json_list

T = TypeVar("T")

GROUP_BYTES = 24 * 1024  # Of JSON, prepared without a pause.
COMMIT_BYTES = 512 * 1024  # Stored in one commit.
# Checking and storing one of these takes about as long as storing so many bytes.
CITATION_BYTES, SUPERSESSION_BYTES = 512, 4096

_WRITE_BATCH = RequiresMemory(Scope.MEMORY_WRITE, weight=4)


class BatchItem(Input):
    key: Annotated[str, matching("[ -~]{1,255}", "This record's own Idempotency-Key.")]
    record: NewRecord


class Batch(Input):
    items: Annotated[list[BatchItem], Meta(max_length=BATCH_RECORDS)]


class _UndecodedBatch(Input):
    items: Raw


# An array's first items, one more than a batch may have. A list would be built in full, however long, to be counted.
_FirstItems = defstruct("_FirstItems", [(f"item{n}", Raw, Raw()) for n in range(BATCH_RECORDS + 1)], array_like=True)


class _Outcomes(Ids):
    items: list[BatchOutcome]


class _Item(NamedTuple):
    number: int
    draft: Draft

    @property
    def key_digest(self) -> bytes:
        return self.draft.key.digest


@signed_route(
    "POST",
    "/v1/me/memory/batch",
    _WRITE_BATCH,
    body_limit=BATCH_BYTES,
    undecoded_body=Batch,
    errors=[citations.SOURCE_NOT_FOUND, FENCED, QUOTA_EXCEEDED, NOT_WRITABLE, QUEUE_FULL],
)
async def write_records(
    data: bytes, call: Call, signed: Signed, rates: Rates, helper: HelperProcess, limiter: Limiter
) -> BatchOutcomes:
    """Remember up to 100 things, each under an Idempotency-Key of its own.

    A key that has been used writes nothing. One bad item is a 400 that names it, and nothing is written. Each record
    counts as a request against the rate limits.
    """
    await signed.check()  # First, so that a replayed request costs its muse nothing.
    # A large batch can take ten times its size in memory, so it has one turn throughout. Others have one a group.
    is_large = len(data) > BODY_LIMIT
    async with limiter.turn(signed.actor.id, TRANSFER) if is_large else nullcontext():
        undecoded = _split(data)
        rates.charge_more(signed.actor.id, call.scope, len(undecoded) - 1)
        items: list[_Item] = []
        for group in _grouped(undecoded, len, GROUP_BYTES):
            async with nullcontext() if is_large else limiter.turn(signed.actor.id, QUERY):
                items += await _prepare(signed, helper, group, len(items))
                await asyncio.sleep(0)
        outcomes = await _store(signed, items)
    if any(item.draft.record.supersedes for item in items):
        await until_shipped(signed.db.reader)
    return outcomes


def _split(body: bytes) -> list[Raw]:
    """Find the items without decoding them. Each has its depth checked when its turn comes."""
    array = bytes(decode_json(body or b"{}", _UndecodedBatch, check_depth=False).items)
    if not array.startswith(b"["):
        raise invalid("items", "must be an array")
    items = [item for item in structs.astuple(decode_json(array, _FirstItems, check_depth=False)) if item]
    if len(items) > BATCH_RECORDS:
        raise invalid("items", f"may hold at most {BATCH_RECORDS} records; split the batch")
    return items


def _grouped(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> list[list[T]]:
    """Consecutive groups, each within `limit` unless it is one item."""
    groups: list[list[T]] = []
    room = -1
    for item in items:
        if (size := size_of(item)) > room:
            groups.append([])
            room = limit
        groups[-1].append(item)
        room -= size
    return groups


@contextmanager
def _naming(place: str) -> Iterator[None]:
    """Turn a refusal into a 400 that names the item. `details.cause` is the code that a single write would get.

    One that the key may not write stays a 403.
    """
    try:
        yield
    except ApiError as error:
        field = error.details.get("field", "body")
        path = place if field == "body" else f"{place}.{field}"
        status, code = (error.status, error.code) if error.status in (400, 403) else (400, INVALID_REQUEST.code)
        message = f"{place}: {error.message} Nothing was written."
        raise ApiError(status, code, message, error.details | {"field": path, "cause": error.code}) from None


def _decoded(signed: Signed, number: int, raw: Raw) -> BatchItem:
    with _naming(f"items[{number}]"):
        if len(raw) > BODY_LIMIT:
            raise TOO_LARGE(f"It is over the limit of {BODY_LIMIT} bytes for one record.", limit=BODY_LIMIT)
        item = decode_json(bytes(raw), BatchItem, "It")
        if item.key == signed.request.idempotency_key:
            raise invalid("key", "must differ from the Idempotency-Key of the request itself")
    with _naming(f"items[{number}].record"):
        writing.checked(item.record)
    return item


async def _prepare(signed: Signed, helper: HelperProcess, group: list[Raw], first: int) -> list[_Item]:
    db, actor = signed.db.reader, signed.actor
    decoded = [_decoded(signed, number, raw) for number, raw in enumerate(group, first)]
    index_key = keys_of(db.keyring, actor.id).index
    entries = await helper.run_many(index_entry, [(index_key, *searchable(item.record)) for item in decoded])
    items = []
    for number, (item, entry) in enumerate(zip(decoded, entries, strict=True), first):
        with _naming(f"items[{number}].record"):
            draft = writing.draft_of(db, actor, item.record, item.key, entry)
        draft.record.payload = {}  # It is encrypted now, and as objects it can take 30 times the memory.
        items.append(_Item(number, draft))
    return items


def _cost(item: _Item) -> int:
    record, prepared, _ = item.draft
    links = CITATION_BYTES * len(record.sources) + SUPERSESSION_BYTES * len(record.supersedes)
    return len(prepared.sealed) + 2 * len(prepared.tokens) + links


async def _store(signed: Signed, items: list[_Item]) -> BatchOutcomes:
    *earlier, last = _grouped(items, _cost, COMMIT_BYTES) or [[]]
    outcomes: list[BatchOutcome] = []
    assert signed.intent
    if earlier and not idempotency.find(signed.db.reader, signed.actor.id, signed.intent.key_digest):
        sizes: dict[bytes, int] = {}
        for part in (*earlier, last):
            await signed.read(_check, part, sizes)
        for part in earlier:
            outcomes += (await signed.step(_add, part, [])).items

    def answer(db: Reader, actor: Actor, stored: _Outcomes) -> BatchOutcomes:
        """A repeated request must not say that a record is there if it has been forgotten or trashed since."""
        space = space_for(db, actor)
        gone = _trashed(db, space, stored.items) | _forgotten(db, space, items) | _out_of_reach(db, space, stored.items)
        return BatchOutcomes([gone.get(number, outcome) for number, outcome in enumerate(stored.items)])

    return await signed.write(_add, last, outcomes, answer=answer)


def _forgotten(db: Reader, space: Space, items: list[_Item]) -> dict[int, BatchOutcome]:
    """By item number, the outcomes of the items whose key created a record that is forgotten."""
    if not db.value("SELECT 1 FROM memory_marker WHERE space = ? LIMIT 1", space.number):
        return {}
    numbers = [(marker.hex(), item.number) for item in items for marker in item.draft.key.markers(space)]
    sql = "SELECT value FROM json_each(?) CROSS JOIN memory_marker ON space = ? AND marker = unhex(value)"
    suppressed = set(db.column(sql, json_list(marker for marker, _ in numbers), space.number))
    return {number: BatchOutcome(None, "forgotten") for marker, number in numbers if marker in suppressed}


def _out_of_reach(db: Reader, space: Space, outcomes: list[BatchOutcome]) -> dict[int, BatchOutcome]:
    """By item number. To a limited key, a record that has moved beyond its wall is forgotten."""
    return {
        number: BatchOutcome(None, "forgotten")
        for number, outcome in enumerate(outcomes if space.wall.key_id else [])
        if outcome.id and not store.row_of(db, space, outcome.id)
    }


def _trashed(db: Reader, space: Space, outcomes: list[BatchOutcome]) -> dict[int, BatchOutcome]:
    """By item number, the outcomes of the items whose record is in the trash."""
    if not db.value("SELECT 1 FROM memory_trash WHERE row BETWEEN ? AND ? LIMIT 1", *space.span):
        return {}
    sql = f"SELECT 1 FROM memory_record WHERE marker = ? AND {store.IS_TRASHED}"
    return {
        number: BatchOutcome(outcome.id, "trashed")
        for number, outcome in enumerate(outcomes)
        if outcome.id and db.value(sql, space.keys.id_marker(outcome.id))
    }


def _settled(db: Reader, space: Space, items: list[_Item]) -> dict[int, BatchOutcome]:
    """By item number, the outcomes of the items whose key has been used."""
    sql = """SELECT key_digest, iif(operation = ?, CAST(result AS TEXT) ->> 'id', NULL)
             FROM json_each(?) CROSS JOIN idempotency_record ON muse_id = ? AND key_digest = unhex(value)"""
    digests = json_list(item.key_digest.hex() for item in items)
    used = dict(db.rows(sql, CREATING_OPERATION, digests, space.muse_id))
    for item in items:
        if record_id := created_elsewhere(db, space, item.draft.key):
            used[item.key_digest] = record_id
    present = {item.number: used[item.key_digest] for item in items if item.key_digest in used}
    outcomes = {number: BatchOutcome(record_id, "already_present") for number, record_id in present.items()}
    return outcomes | _forgotten(db, space, items)


def _links(db: Reader, space: Space, item: _Item) -> tuple[list[int], list[int]]:
    """The rows that an item cites, and those that it supersedes."""
    record = item.draft.record
    if not record.sources and not record.supersedes:
        return [], []
    with _naming(f"items[{item.number}].record"):
        return citations.resolve(db, space, record.sources), superseding.resolve(db, space, record.supersedes)


def _check(db: Reader, actor: Actor, items: list[_Item], sizes: dict[bytes, int]) -> None:
    """Raise whatever `_add` would. `sizes` collects, by key, what the batch will add to the quota."""
    space = space_for(db, actor)
    space.require_open()
    settled = _settled(db, space, items)
    for item in items:
        if item.number not in settled and item.key_digest not in sizes:
            _links(db, space, item)
            sizes[item.key_digest] = len(item.draft.prepared.sealed)
    if sizes:
        space.charge(db, sum(sizes.values()))


def _add(tx: Transaction, actor: Actor, items: list[_Item], earlier: list[BatchOutcome]) -> _Outcomes:
    space = ensure_space(tx, actor.id).behind(actor)
    space.require_open()
    settled, outcomes = _settled(tx, space, items), list(earlier)
    written: dict[bytes, str] = {}
    created: list[tuple[str, int, int]] = []
    superseded: dict[int, list[int]] = {}
    for item in items:
        if item.number in settled:
            outcomes.append(settled[item.number])
        elif item.key_digest in written:
            outcomes.append(BatchOutcome(written[item.key_digest], "already_present"))
        else:
            record, prepared, key = item.draft
            sources, older = _links(tx, space, item)
            row = store.insert(tx, space, record.id, prepared, space.keys.key_marker(key.text), item.key_digest)
            if sources:
                citations.cite(tx, row, sources)
            if older:
                superseded[row] = older
            written[item.key_digest] = record.id
            created.append((record.id, 1, space.keys.collection(record.collection)))
            outcomes.append(BatchOutcome(record.id, "written"))
    idempotency.keep_for_good(
        tx,
        [
            (Intent(actor.id, digest, writing.IN_A_BATCH, CREATING_OPERATION), Written(record_id, 1))
            for digest, record_id in written.items()
        ],
    )
    event_log.append(tx, space, "created", created)
    space.save_counters(tx)
    for row, older in superseded.items():
        superseding.supersede(tx, space, row, older)
    return _Outcomes(outcomes)
