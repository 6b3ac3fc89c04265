"""Storing records' vectors. A vector can be turned back into its text, roughly, so it is treated as the text is.

A record has a vector for each of its passages, and they are stored end to end as one.

It is sealed under the muse's key, for one posting. The schema deletes it with its record, and when a correction gives
the record a new posting, so no eraser has to know of it.
"""

from collections.abc import Iterable

import msgspec

from appliance.memory.collections.wall import row_among
from appliance.memory.space import MuseKeys, Space
from appliance.protocol.ciphers import SEAL_BYTES
from appliance.storage.sql import Reader, Transaction

RecordVectors = tuple[int, int, *tuple[bytes, ...]]  # A row, its posting, and the vector of each passage.

_OF_SPACE = "FROM memory_vector WHERE model = ?1 AND row BETWEEN ?2 AND ?3"


def save(tx: Transaction, keys: MuseKeys, tag: bytes, vectors: Iterable[RecordVectors]) -> None:
    """Store them, unless their record has been forgotten or corrected since it was read."""
    tx.run_many(
        "REPLACE INTO memory_vector SELECT row, ?, ?, ? FROM memory_record WHERE row = ? AND posting = ?",
        [
            (tag, keys.storage.seal(b"".join(passages), f"vector/{posting}"), len(passages), row, posting)
            for row, posting, *passages in vectors
        ],
    )


def unseal(keys: MuseKeys, posting: int, sealed: bytes) -> bytes:
    return keys.storage.open(sealed, f"vector/{posting}")


def dimensions(db: Reader, tag: bytes) -> int | None:
    """The size of the vectors that this model has made. None if none is stored."""
    sql = "SELECT (length(sealed) - ?) / passages FROM memory_vector WHERE model = ? LIMIT 1"
    size: int | None = db.value(sql, SEAL_BYTES, tag)
    return size


def count(db: Reader, space: Space, tag: bytes | None) -> int:
    return int(db.value(f"SELECT count(*) {_OF_SPACE} AND {row_among('memory_vector', space.shown)}", tag, *space.span))


def rows_with(db: Reader, tag: bytes, first: int, last: int) -> list[int]:
    """The rows in this range that have a vector from this model."""
    return msgspec.json.decode(db.value(f"SELECT json_group_array(row) {_OF_SPACE}", tag, first, last), type=list[int])


def rows_without(db: Reader, space: Space, tag: bytes | None, after_row: int = 0) -> list[int]:
    """The rows that have no vector from this model, oldest first."""
    sql = f"""SELECT json_group_array(row) FROM (
        SELECT row FROM memory_record WHERE row BETWEEN ?2 AND ?3 EXCEPT SELECT row {_OF_SPACE})"""
    first, last = space.span
    return sorted(msgspec.json.decode(db.value(sql, tag, max(first, after_row + 1), last), type=list[int]))
