"""One muse's vectors, decrypted and in memory, and their similarity to a query's. Only this part of search uses numpy."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from appliance.embeddings.embedder import QueryVector
from appliance.memory import vectors
from appliance.memory.space import Space
from appliance.protocol.ciphers import Undecryptable
from appliance.storage.sql import Reader, json_list

if TYPE_CHECKING:
    from appliance.memory.search.catalogue import Catalogue

BLOCK = 256  # Slots. A block's floats fit in the processor's cache, and growing never copies the older blocks.
MAX_BYTES = 36 << 20  # Beyond this, which is 98,000 vectors of 384 dimensions, only the newest records' are compared.

# A few records say little of what an ordinary cosine is, so this many imagined ones, unrelated to the query, are added.
PRIOR_RECORDS, PRIOR_DEVIATION = 8, 0.1
MIN_COSINE = 0.15  # Below this, a record is no hit by its meaning alone.


class Similarity:
    """By slot, how many standard deviations a record's cosine to the query is above this muse's mean."""

    def __init__(self, cosines: NDArray[np.float32], has_vector: NDArray[np.bool_]) -> None:
        known = cosines[has_vector].astype(np.float64)
        count = len(known) + PRIOR_RECORDS
        mean = known.sum() / count
        deviation = np.sqrt((np.square(known - mean).sum() + PRIOR_RECORDS * PRIOR_DEVIATION**2) / count)
        self._z_scores = np.where(has_vector, (cosines - mean) / deviation, 0)
        self._close = has_vector & (cosines >= MIN_COSINE)

    def of(self, slots: list[int]) -> list[float]:
        return self._z_scores[slots].tolist()  # type: ignore[no-any-return]

    def best(self, count: int, among: list[int] | None = None) -> list[int]:
        slots = np.flatnonzero(self._close) if among is None else np.array(among, np.intp)
        slots = slots[self._close[slots]]
        if len(slots) > count:
            scores = self._z_scores[slots]
            slots = slots[scores >= np.partition(scores, -count)[-count]]
        return slots[np.argsort(self._z_scores[slots], kind="stable")[-count:]].tolist()  # type: ignore[no-any-return]


class VectorTable:
    """The vectors that one model made of a catalogue's records, by slot."""

    def __init__(self, query: QueryVector) -> None:
        self.tag, self._dimensions = query.tag, len(query.vector)
        self._blocks: dict[int, NDArray[np.int8]] = {}
        self._posting = np.zeros(0, np.uint32)  # The posting whose vector each slot holds, or 0.
        self._norm = np.zeros(0, np.float32)

    @property
    def size(self) -> int:
        return len(self._blocks) * BLOCK * self._dimensions + 8 * len(self._posting)

    def compare(
        self, db: Reader, space: Space, catalogue: "Catalogue", query: QueryVector, hidden: set[int]
    ) -> Similarity:
        usable = self._catch_up(db, space, catalogue)
        usable[list(hidden)] = False
        direction = np.frombuffer(query.vector, np.int8).astype(np.float32)
        products = np.zeros((len(usable) // BLOCK + 1, BLOCK), np.float32)
        for number, block in self._blocks.items():
            np.matmul(block.astype(np.float32), direction, out=products[number])
        return Similarity(products.ravel()[: len(usable)] / (self._norm * np.linalg.norm(direction)), usable)

    def _catch_up(self, db: Reader, space: Space, catalogue: "Catalogue") -> NDArray[np.bool_]:
        """Read the vectors that have been stored since the last search. Returns which slots have a current one."""
        posting, rows = np.array(catalogue.posting), np.array(catalogue.row)
        if added := len(posting) - len(self._posting):
            self._posting = np.pad(self._posting, (0, added))
            self._norm = np.pad(self._norm, (0, added), constant_values=1)
        first_block = max(len(posting) // BLOCK + 1 - MAX_BYTES // (BLOCK * self._dimensions), 0)
        self._blocks = {number: block for number, block in self._blocks.items() if number >= first_block}
        posting[: first_block * BLOCK] = 0
        missing = np.flatnonzero((posting != self._posting) & (posting != 0))
        if len(missing) > BLOCK:  # Most of them may have no vector yet, and one list says so quickest.
            missing = missing[np.isin(rows[missing], vectors.serials(db, space, self.tag))]
        for start in range(0, len(missing), BLOCK):
            self._read(db, space, catalogue, missing[start : start + BLOCK].tolist())
        return np.logical_and(posting == self._posting, posting)

    def _read(self, db: Reader, space: Space, catalogue: "Catalogue", slots: list[int]) -> None:
        first = space.span[0]
        sql = "SELECT key, sealed FROM json_each(?) CROSS JOIN memory_vector ON row = value WHERE +model = ?"
        for number, sealed in db.rows(sql, json_list(first + catalogue.row[slot] for slot in slots), self.tag):
            slot = slots[number]
            with suppress(Undecryptable):  # The drill reports it.
                vector = np.frombuffer(vectors.unseal(space.keys, first + catalogue.posting[slot], sealed), np.int8)
                if slot // BLOCK not in self._blocks:
                    self._blocks[slot // BLOCK] = np.zeros((BLOCK, self._dimensions), np.int8)
                self._blocks[slot // BLOCK][slot % BLOCK] = vector
                floats = vector.astype(np.float32)
                self._posting[slot], self._norm[slot] = catalogue.posting[slot], floats.dot(floats) ** 0.5
