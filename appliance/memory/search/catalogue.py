"""A catalogue holds what ranking needs of one muse's records: 60 bytes of metadata each, their words and vectors."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from appliance.memory import index, store
from appliance.memory.search.terms import TRAITS
from appliance.memory.search.vocabulary import Vocabulary
from appliance.memory.space import Space, tokens_of
from appliance.protocol.records import Kind, Status
from appliance.storage.sql import Reader

if TYPE_CHECKING:
    from appliance.memory.search.similarity import VectorTable

KINDS = {kind: number for number, kind in enumerate(get_args(Kind), 1)}
STATUSES = {status: number for number, status in enumerate((None, *get_args(Status)))}

READ_BATCH = 2_000
MAX_CHANGES = 64  # With more changed records than this, rebuilding a catalogue is quicker than updating it.

_SELECT = f"""
    SELECT json_group_array(json_array(
        row - ?1, id, state = 'active' AND {store.IN_VIEW}, superseded_ms IS NOT NULL, posting - ?1,
        kind, status, time_ms, length, hex(subject), hex(thread)
    )) FROM (
        SELECT row, id, state, superseded_ms, posting, kind, status, time_ms, length, subject, thread
        FROM memory_record WHERE {{}}
    )
"""


class Catalogue:
    """Parallel arrays. A record's slot is its index in each of them, and slots are in the order of writing.

    Slot 0 means no record. The slot of an invalidated, trashed or forgotten record has kind 0, and no posting or
    thread link points to it.
    """

    def __init__(self) -> None:
        self.position = 0  # Of the last event that it reflects.
        self.stored_bytes = 0  # The size of the memory at that event.
        self.last_forget: str | None = None  # The space's, when the first record was read.
        self.vocabulary = Vocabulary()
        self.vectors: VectorTable | None = None
        self.superseded: set[int] = set()  # The slots of the active records that a newer one has replaced.
        self.active = 0  # The number of active records.
        self.by_posting = array("I")  # The slot of each posting serial, or 0.
        self.row, self.posting, self.length = array("I", [0]), array("I", [0]), array("I", [0])
        self.before, self.after = array("I", [0]), array("I", [0])  # The slots of its neighbours in its thread.
        self.id_hash, self.time_ms = array("q", [0]), array("q", [0])
        self.subject, self.thread = array("q", [0]), array("q", [0])  # Keyed tokens, or 0.
        self.kind, self.status, self.traits = array("B", [0]), array("B", [0]), array("B", [0])
        self.subjects: Counter[int] = Counter()
        self._lengths: Counter[int] = Counter()
        self._thread_ends: dict[int, int] = {}  # The last slot of each thread.

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        entries = len(self.subjects) + len(self._lengths) + len(self._thread_ends) + len(self.superseded)
        metadata = 2_000 + 59 * len(self.row) + 4 * len(self.by_posting) + 110 * entries
        return metadata + self.vocabulary.size + (self.vectors.size if self.vectors else 0)

    def median_length(self) -> int:
        lengths = sorted(self._lengths)
        totals = list(accumulate(map(self._lengths.__getitem__, lengths)))
        return lengths[bisect_left(totals, self.active / 2)] if lengths else 0

    def slots_of(self, record_ids: Iterable[str]) -> set[int]:
        """The slots of those of these records that are active."""
        if not (hashes := set(map(hash, record_ids))):
            return set()
        return {slot for slot, id_hash in enumerate(self.id_hash) if id_hash in hashes and self.kind[slot]}

    def slots_containing(
        self, db: Reader, space: Space, terms: Iterable[str], first_posting: int = 0
    ) -> Iterator[list[int]]:
        """For each term, the slots of the active records that contain it."""
        by_posting = self.by_posting
        for serials in index.serials(db, space, tokens_of(space.keys.index, terms), first_posting):
            yield [slot for serial in serials if (slot := by_posting[serial])]

    def caught_up(self, db: Reader, space: Space) -> "Catalogue":
        """This catalogue, updated from the event log, or a new one if rebuilding is quicker."""
        if self.position == space.position:
            return self
        changed = self._changed_ids(db, space)
        current = Catalogue() if changed is None else self
        current._read(db, space, changed or [])
        return current

    def _changed_ids(self, db: Reader, space: Space) -> list[str] | None:
        """The ids of the records with any event but `created` since `position`. None if a rebuild is needed."""
        if not self.position or len(self.row) > 2 * space.records + MAX_CHANGES:
            return None
        since = "FROM memory_event WHERE space = ? AND position > ?"
        if db.value(f"SELECT count(*) {since}", space.number, self.position) != space.position - self.position:
            return None
        sql = f"SELECT DISTINCT record_id {since} AND type != 'created' LIMIT {MAX_CHANGES + 1}"
        changed = db.column(sql, space.number, self.position)
        return changed if len(changed) <= MAX_CHANGES else None

    def _read(self, db: Reader, space: Space, changed: list[str]) -> None:
        """Reload the `changed` records, and append those written since the last read."""
        first, last = space.span
        first_new_posting, first_new_row = len(self.by_posting), first + self.row[-1] + 1
        self.by_posting.frombytes(bytes(4 * (space.serial + 1 - first_new_posting)))

        def select(where: str, *params: int) -> Any:
            return msgspec.json.decode(db.value(_SELECT.format(where), first, *params))

        for record_id in changed:
            if hash(record_id) in self.id_hash:
                slot = self.id_hash.index(hash(record_id))
                self._clear_slot(slot)
                for record in select("row = ?1 + ?2", self.row[slot]):
                    self.id_hash[slot] = hash(record_id)
                    self._fill_slot(slot, *record[2:])
                    first_new_posting = min(first_new_posting, self.posting[slot] or first_new_posting)
                    self.vocabulary.read(db, space, first + self.row[slot], first + self.row[slot])
        newer = f"row > ?1 + ?2 AND row <= ?3 ORDER BY row LIMIT {READ_BATCH}"
        while records := sorted(select(newer, self.row[-1], last)):
            start = len(self.row)
            self.row.extend([record[0] for record in records])
            self.id_hash.extend([hash(record[1]) for record in records])
            for column in self._detail_arrays:
                column.frombytes(bytes(column.itemsize * len(records)))
            for slot, record in enumerate(records, start):
                self._fill_slot(slot, *record[2:])
        for trait, slots in zip(
            TRAITS, self.slots_containing(db, space, TRAITS.values(), first_new_posting), strict=True
        ):
            for slot in slots:
                self.traits[slot] |= trait
        self.vocabulary.read(db, space, first_new_row, last)
        self.position, self.stored_bytes = space.position, space.size
        if self.last_forget is None:
            self.last_forget = space.last_forget

    @property
    def _detail_arrays(self) -> "tuple[array[int], ...]":
        labels = self.kind, self.status, self.subject, self.thread, self.traits
        return *labels, self.posting, self.time_ms, self.length, self.before, self.after

    def _fill_slot(
        self,
        slot: int,
        active: int,
        superseded: int,
        posting: int,
        kind: str,
        status: str | None,
        time_ms: int,
        length: int,
        subject: str,
        thread: str,
    ) -> None:
        if not active:
            return
        self.active += 1
        if superseded:
            self.superseded.add(slot)
        self.by_posting[posting] = slot
        self.posting[slot], self.kind[slot], self.time_ms[slot] = posting, KINDS[kind], time_ms
        self.length[slot], self.status[slot] = length, STATUSES[status]
        self._lengths[length] += 1
        if subject:
            self.subject[slot] = token = int(subject, 16)
            self.subjects[token] += 1
        if thread:
            self.thread[slot] = token = int(thread, 16)
            earlier, later = self._thread_ends.get(token, 0), 0
            while earlier > slot:
                earlier, later = self.before[earlier], earlier
            self._link_in_thread(token, earlier, slot)
            self._link_in_thread(token, slot, later)

    def _clear_slot(self, slot: int) -> None:
        if self.kind[slot]:
            self.active -= 1
            self.superseded.discard(slot)
            self.by_posting[self.posting[slot]] = 0
            _decrement(self._lengths, self.length[slot])
            if self.subject[slot]:
                _decrement(self.subjects, self.subject[slot])
            if self.thread[slot]:
                self._link_in_thread(self.thread[slot], self.before[slot], self.after[slot])
        for column in (*self._detail_arrays, self.id_hash):
            column[slot] = 0

    def _link_in_thread(self, thread: int, earlier: int, later: int) -> None:
        if earlier:
            self.after[earlier] = later
        if later:
            self.before[later] = earlier
        elif earlier:
            self._thread_ends[thread] = earlier
        else:
            del self._thread_ends[thread]


def _decrement(counts: Counter[int], key: int) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
