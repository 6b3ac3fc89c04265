"""What search needs of a run of records, read from the records themselves or from a stored copy.

Decrypting 50,000 records and their vectors one by one takes over a second. So each full run of 1,024 row numbers, a
segment, is also stored as two sealed blobs, which cache.py writes in the background. The schema deletes them in the
transaction that changes any of their records, so a stored segment is always current, and no eraser has to know of it.
Neither archives nor the change log hold them.
"""

import hashlib
import re
from collections import defaultdict
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from appliance.folding import fold
from appliance.memory.records import store
from appliance.memory.search import vectors
from appliance.memory.search.cache import SEGMENT_ROWS
from appliance.memory.search.terms import searchable
from appliance.memory.search.vocabulary import WordReader
from appliance.memory.space import Space
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.records import Kind, Record, Status, fact_of
from appliance.storage.sql import Reader, Value, json_list
from appliance.words.english import TIME_WORDS
from appliance.words.tokens import units

Array = NDArray[Any]

MAX_STORED_VECTOR_BYTES = 4 << 20  # With more, the records' vectors are long, and as quick to read one by one.
NEVER = 2**63 - 1

KINDS = {kind: number for number, kind in enumerate(get_args(Kind), 1)}
STATUSES = {status: number for number, status in enumerate((None, *get_args(Status)))}
ASKS, TELLS_TIME, NAMES, UNDATED = 1, 2, 4, 8  # The bits of `traits`.

ENTRY = np.dtype(
    [
        ("row", "<u4"),  # This and `posting` are offsets into the muse's range.
        ("posting", "<u4"),
        ("marker", "<i8"),  # The start of the HMAC of its id.
        ("time_ms", "<i8"),
        ("superseded_ms", "<i8"),  # Or NEVER.
        ("subject", "<i8"),  # This and `thread` are keyed tokens, or 0.
        ("thread", "<i8"),
        ("fact", "<i8"),  # Copies of one fact have the same number.
        ("collection", "<i8"),  # Its token.
        ("length", "<u4"),  # In words.
        ("kind", "u1"),
        ("status", "u1"),
        ("traits", "u1"),
    ]
)

_NAME = re.compile(r' (?<=[a-z] )"?[A-Z][a-z]{2}')  # A capital in mid-sentence.
_SELECT = f"""SELECT id, revision, sealed, row, posting, marker, time_ms, superseded_ms, subject, thread, length,
                  collection
              FROM memory_record WHERE state = 'active' AND {store.IN_VIEW} AND {{}}"""


class Records(NamedTuple):
    entries: Array  # An ENTRY for each record that is active and not in the trash.
    words: dict[int, str]  # Their part of the vocabulary, by collection.


class Vectors(NamedTuple):
    postings: Array  # Whose each vector is. A record's passages are consecutive, and in order.
    matrix: Array  # One signed byte for each dimension.


class _Stored(Struct, array_like=True):
    """Either of the above. A change to ENTRY, or to how it is filled, needs a new version."""

    version: Literal[1]
    first: memoryview
    second: memoryview


def number_of(token: bytes | None) -> int:
    return int.from_bytes((token or b"")[:8], signed=True)


def rows_of(space: Space, number: int) -> tuple[int, int]:
    """The first and the last row that a segment can have."""
    first = space.span[0] + number * SEGMENT_ROWS
    return first, first + SEGMENT_ROWS - 1


def read_records(db: Reader, space: Space, where: str, *params: Value) -> Records:
    """Those that match, in the collections that are shown."""
    first, entries = space.span[0], []
    words: dict[int, WordReader] = defaultdict(WordReader)
    with closing(db.connection.execute(_SELECT.format(f"{where} AND {space.is_shown}"), params)) as rows:
        for record_id, revision, sealed, *columns in rows:
            row, posting, marker, time_ms, superseded_ms, subject, thread, length, collection = columns
            with suppress(Undecryptable):  # The drill reports it.
                record, _ = store.unseal(space.keys, record_id, revision, sealed)
                text, labels = searchable(record)
                words[collection].read(f"{text} {labels}")
                fact = hashlib.blake2b(fact_of(record).encode(), digest_size=8).digest()
                place = row - first, posting - first, number_of(marker), time_ms, superseded_ms or NEVER
                sort = KINDS[record.kind], STATUSES[record.status], _traits(record, text)
                tokens = number_of(subject), number_of(thread), number_of(fact), collection
                entries.append((*place, *tokens, length, *sort))
    return Records(np.array(entries, ENTRY), {collection: reader.lines() for collection, reader in words.items()})


def _traits(record: Record, text: str) -> int:
    folded = fold(text)
    return (
        ASKS * folded.rstrip().endswith(("?", "؟"))
        | TELLS_TIME * (not TIME_WORDS.isdisjoint(units(folded)))
        | NAMES * bool(_NAME.search(text))
        | UNDATED * bool(record.undated and not record.occurred_at)
    )


def read_vectors(db: Reader, space: Space, tag: bytes, rows: list[int], max_bytes: int) -> Vectors | None:
    """Those of these rows, in their order, until they exceed `max_bytes`. None if there is none."""
    sql = """SELECT posting, passages, vector.sealed
             FROM json_each(?) CROSS JOIN memory_vector vector ON vector.row = value
             CROSS JOIN memory_record record ON record.row = value WHERE +model = ?"""
    postings, plain = [], bytearray()
    with closing(db.connection.execute(sql, (json_list(rows), tag))) as found:
        for posting, passages, sealed in found:
            with suppress(Undecryptable):  # The drill reports it.
                plain += vectors.unseal(space.keys, posting, sealed)
                postings += [posting - space.span[0]] * passages
            if len(plain) > max_bytes:
                break
    return _vectors(np.array(postings, "<u4").data, memoryview(plain)) if postings else None


def _vectors(postings: memoryview, matrix: memoryview) -> Vectors:
    owners = np.frombuffer(postings, "<u4")
    return Vectors(owners, np.frombuffer(matrix, np.int8).reshape(len(owners), -1))


def records_of(db: Reader, space: Space, number: int) -> Records:
    """From the stored segment, if there is one."""
    if not (stored := _open(db, space, number, "records")):
        return read_records(db, space, "row BETWEEN ? AND ?", *rows_of(space, number))
    entries, words = np.frombuffer(stored.first, ENTRY), msgspec.msgpack.decode(stored.second, type=dict[int, str])
    if space.shown is None:
        return Records(entries, words)
    shown = words.keys() & space.shown
    return Records(entries[np.isin(entries["collection"], list(shown))], {token: words[token] for token in shown})


def stored_vectors(db: Reader, space: Space, number: int, tag: bytes) -> Vectors | None:
    stored = _open(db, space, number, "vectors", tag)
    return _vectors(stored.first, stored.second) if stored else None


def sealed_segment(db: Reader, space: Space, number: int, tag: bytes | None) -> tuple[bytes, bytes | None]:
    """What the columns `records` and `vectors` of memory_segment should hold."""

    def seal(column: str, first: bytes, second: bytes) -> bytes:
        plain = msgspec.msgpack.encode(_Stored(1, memoryview(first), memoryview(second)))
        return space.keys.storage.seal(plain, _context(space, number, column))

    entries, words = read_records(db, space, "row BETWEEN ? AND ?", *rows_of(space, number))
    records = seal("records", entries.tobytes(), msgspec.msgpack.encode(words))
    rows = [space.span[0] + row for row in entries["row"].tolist()]
    found = read_vectors(db, space, tag, rows, MAX_STORED_VECTOR_BYTES) if tag else None
    if not found or found.matrix.size > MAX_STORED_VECTOR_BYTES:
        return records, None
    return records, seal("vectors", found.postings.tobytes(), found.matrix.tobytes())


def _open(db: Reader, space: Space, number: int, column: str, tag: bytes | None = None) -> _Stored | None:
    sql = f"SELECT {column} FROM memory_segment WHERE space = ? AND number = ? AND coalesce(model = ?3, ?3 IS NULL)"
    if sealed := db.value(sql, space.number, number, tag):
        with suppress(Undecryptable):  # The records themselves are read instead.
            return msgspec.msgpack.decode(
                space.keys.storage.open(sealed, _context(space, number, column)), type=_Stored
            )
    return None


def _context(space: Space, number: int, column: str) -> str:
    return f"segment/{space.number}/{number}/{column}"
