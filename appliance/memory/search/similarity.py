"""One muse's vectors, decrypted and in memory, and their similarity to a query's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from appliance.embeddings.embedder import QueryVector
from appliance.embeddings.model import quantised
from appliance.memory.search import index, segments, vectors
from appliance.memory.search.cache import SEGMENT_ROWS
from appliance.memory.search.segments import Array, Vectors
from appliance.memory.space import Space
from appliance.storage.sql import Reader

MAX_BYTES = 37 << 20  # Beyond this, which is 101,000 vectors of 384 dimensions, only the newest are compared.
AT_ONCE = 256  # This many vectors, as floats, fit in the processor's cache.

# A few records say little of what is ordinary, so every mean takes in this many imagined ones, unrelated to anything.
PRIOR_RECORDS, PRIOR_DEVIATION = 8, 0.1


class Similarity(NamedTuple):
    """By slot, how like the query a record's best passage is. Both measures are 0 for a record with no vector."""

    standing: Array  # In standard deviations above this muse's other records. It ranks them.
    closeness: Array  # In standard deviations above what the model gives unrelated texts. It says whether any is near.
    passage: Array  # The number of that passage.


class _Block:
    """The vectors of one segment. All sums are of whole numbers, so no score depends on how vectors are grouped."""

    def __init__(self, found: Vectors) -> None:
        self.postings, self.matrix = found
        sums = [(np.vecdot(part, part), np.ones(len(part), np.float32) @ part) for part in self._as_floats()]
        self.norms = np.sqrt(np.concatenate([squares for squares, _ in sums]))
        self.total = np.sum([total for _, total in sums], axis=0, dtype=float)

    def products(self, queries: Array) -> Array:
        return np.concatenate([part @ queries for part in self._as_floats()])

    def _as_floats(self) -> Iterator[Array]:
        return (self.matrix[at : at + AT_ONCE].astype(np.float32) for at in range(0, len(self.matrix), AT_ONCE))


class VectorTable:
    """The vectors that the server's one model has made of a catalogue's records."""

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}  # By the number of their segment.
        self._first_segment = 0  # There is no room for those before it.

    @property
    def size(self) -> int:
        return sum(block.matrix.size + 8 * len(block.postings) for block in self._blocks.values())

    def catch_up(self, db: Reader, space: Space, tag: bytes, entries: Array) -> None:
        """Read the vectors that these records have, and that the table lacks."""
        held = np.zeros(space.serial + 1, bool)
        for block in self._blocks.values():
            held[block.postings] = True
        missing = entries["row"][~held[entries["posting"]]].astype(np.int64)
        for number in np.unique(missing // SEGMENT_ROWS)[::-1].tolist():
            if number >= self._first_segment:
                self._read(db, space, tag, number, missing + space.span[0], entries["posting"])
                while sum(block.matrix.size for block in self._blocks.values()) > MAX_BYTES and len(self._blocks) > 1:
                    del self._blocks[oldest := min(self._blocks)]
                    self._first_segment = oldest + 1

    def _read(self, db: Reader, space: Space, tag: bytes, number: int, missing: Array, postings: Array) -> None:
        old = self._blocks.get(number)
        if not old and (stored := segments.stored_vectors(db, space, number, tag)):
            if space.shown is not None:  # Other collections' vectors would take room from these.
                own = np.isin(stored.postings, postings)
                stored = Vectors(stored.postings[own], stored.matrix[own])
            if len(stored.postings):
                self._blocks[number] = _Block(stored)
            return
        room = MAX_BYTES - (old.matrix.size if old else 0)
        rows = np.array(vectors.rows_with(db, tag, *segments.rows_of(space, number)), np.int64)
        rows = rows[np.isin(rows, missing)][::-1]
        if room > 0 and len(rows) and (new := segments.read_vectors(db, space, tag, rows.tolist(), room)):
            if old:
                sql = "SELECT json_group_array(posting - ?) FROM memory_record WHERE row BETWEEN ? AND ?"
                current = index.decode_serials(db.value(sql, space.span[0], *segments.rows_of(space, number)))
                kept = np.isin(old.postings, current)
                new = Vectors(np.r_[old.postings[kept], new.postings], np.vstack([old.matrix[kept], new.matrix]))
            self._blocks[number] = _Block(new)

    def compare(self, query: QueryVector, slot_of_posting: Array, slot_count: int) -> Similarity | None:
        """Only the vectors of postings that have a slot count for anything. None if there is no such vector."""
        blocks = list(self._blocks.values())
        slots_by_block = [slot_of_posting[block.postings] for block in blocks]
        if not any(slots.any() for slots in slots_by_block):
            return None
        slots, norms = np.concatenate(slots_by_block), np.concatenate([block.norms for block in blocks])
        total = sum(
            block.total - block.matrix[its == 0].sum(axis=0) for block, its in zip(blocks, slots_by_block, strict=True)
        )
        mean = total / norms[slots > 0].mean(dtype=float) / (np.count_nonzero(slots) + PRIOR_RECORDS)

        # What the query shares with every record, such as being about "the user", says nothing of which one answers it.
        plain = np.frombuffer(query.vector, np.int8)
        distinctive = np.frombuffer(quantised(plain / np.linalg.norm(plain) - mean), np.int8)
        both = np.array([plain, distinctive], np.float32)
        products = np.concatenate([block.products(both.T) for block in blocks]).T
        cosines = products / norms / np.linalg.norm(both, axis=1, keepdims=True)

        best = np.full((2, slot_count), -np.inf, np.float32)
        for by_slot, by_vector in zip(best, cosines, strict=True):
            np.maximum.at(by_slot, slots, by_vector)
        best[:, 0] = -np.inf
        has_vector = np.isfinite(best[0])
        standing, closeness = np.zeros((2, slot_count))
        standing[has_vector] = _standardised(best[1][has_vector].astype(float))
        closeness[has_vector] = (best[0][has_vector] - query.chance.mean) / query.chance.deviation

        passage = np.zeros(slot_count, int)
        winners, firsts = np.flatnonzero(cosines[1] == best[1][slots]), np.flatnonzero(np.diff(slots, prepend=-1))
        passage[slots[winners]] = winners
        passage[slots[firsts]] -= firsts
        return Similarity(standing, closeness, passage)


def _standardised(values: Array) -> Array:
    count = len(values) + PRIOR_RECORDS
    offsets = values - values.sum() / count
    scores: Array = offsets / np.sqrt((offsets.dot(offsets) + PRIOR_RECORDS * PRIOR_DEVIATION**2) / count)
    return scores
