"""One muse's vectors, decrypted and in memory, and their similarity to a query's. No other part uses numpy."""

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

# A few records say little of what is ordinary, so every mean takes in this many imagined ones, unrelated to anything.
PRIOR_RECORDS, PRIOR_DEVIATION = 8, 0.1
MIN_COSINE = 0.15  # Below this, a record is no hit by its meaning alone.
MAX_SUBJECTS = 4

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]


class Similarity:
    """By slot, how many standard deviations more like the query a record is than this muse's others."""

    def __init__(self, z_scores: Floats, close: Mask) -> None:
        self._z_scores, self._close = z_scores, close

    def of(self, slots: list[int]) -> list[float]:
        return list(self._z_scores[slots].tolist())

    def best(self, count: int, among: list[int] | None = None) -> list[int]:
        """The slots that are most like the query, and close enough to be hits. Ties go to the latest."""
        slots = np.flatnonzero(self._close) if among is None else np.array(among, np.intp)
        slots = slots[self._close[slots]]
        if len(slots) > count:
            scores = self._z_scores[slots]
            slots = slots[scores >= np.partition(scores, -count)[-count]]
        return list(slots[np.argsort(self._z_scores[slots], kind="stable")[-count:]].tolist())


def _standardised(values: Floats, prior_deviation: float) -> Floats:
    count = len(values) + PRIOR_RECORDS
    offsets = values - values.sum() / count
    scores: Floats = offsets / np.sqrt((offsets.dot(offsets) + PRIOR_RECORDS * prior_deviation**2) / count)
    return scores


class VectorTable:
    """The vectors that one model made of a catalogue's records, by slot."""

    def __init__(self, query: QueryVector) -> None:
        self.tag, self._dimensions = query.tag, len(query.vector)
        self._blocks: dict[int, NDArray[np.int8]] = {}
        self._posting = np.zeros(0, np.uint32)  # The posting whose vector each slot holds, or 0.
        self._norm = np.zeros(0, np.float32)
        self._mean = np.zeros(self._dimensions, np.float32)
        self._mean_of = self._posting  # By slot, the postings that `_mean` is the mean of.

    @property
    def size(self) -> int:
        return len(self._blocks) * BLOCK * self._dimensions + 12 * len(self._posting)

    def compare(
        self,
        db: Reader,
        space: Space,
        catalogue: "Catalogue",
        query: QueryVector,
        hidden: set[int],
        subjects: list[int],
    ) -> Similarity:
        """`subjects` are those that the query names."""
        usable = self._catch_up(db, space, catalogue)
        usable[list(hidden)] = False
        unit = np.frombuffer(query.vector, np.int8).astype(np.float32)
        unit /= np.linalg.norm(unit)
        # What the query shares with every record, such as being about "the user", says nothing of which one answers it.
        distinctive = unit - self._mean_vector(usable)
        distinctive /= np.linalg.norm(distinctive)
        cosines, distinctive_cosines = self._cosines(unit, distinctive)
        z_scores = np.zeros(len(usable))
        z_scores[usable] = _standardised(distinctive_cosines[usable].astype(np.float64), PRIOR_DEVIATION)
        for subject in set(subjects[:MAX_SUBJECTS]):  # Likewise, a name makes all its subject's records look alike.
            about = usable & (np.array(catalogue.subject) == subject)
            z_scores[about] = _standardised(z_scores[about], 1)
        return Similarity(z_scores, usable & (cosines >= MIN_COSINE))

    def _cosines(self, *units: Floats) -> Floats:
        products = np.zeros((len(units), len(self._norm) // BLOCK + 1, BLOCK), np.float32)
        for number, block in self._blocks.items():
            floats = block.astype(np.float32)
            for unit, out in zip(units, products, strict=True):
                np.matmul(floats, unit, out=out[number])
        return products.reshape(len(units), -1)[:, : len(self._norm)] / self._norm

    def _mean_vector(self, usable: Mask) -> Floats:
        if not np.array_equal(postings := self._posting * usable, self._mean_of):
            shares = np.pad(usable / self._norm / float(usable.sum() + PRIOR_RECORDS), (0, BLOCK))
            self._mean, self._mean_of = np.zeros_like(self._mean), postings
            for number, block in self._blocks.items():
                self._mean += shares[number * BLOCK : (number + 1) * BLOCK] @ block.astype(np.float32)
        return self._mean

    def _catch_up(self, db: Reader, space: Space, catalogue: "Catalogue") -> Mask:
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
        current: Mask = (posting == self._posting) & (posting != 0)
        return current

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
