"""A catalogue is what search keeps in memory of one muse's records, and a view is the part that one search may see.

A search of some collections has a catalogue of its own. So no word, count or vector of the others has a part in it.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from appliance.memory.search import index, segments
from appliance.memory.search.cache import MAX_CHANGES, SEGMENT_ROWS
from appliance.memory.search.segments import ENTRY, NEVER, Array, Records, number_of
from appliance.memory.search.similarity import VectorTable
from appliance.memory.search.vocabulary import Vocabulary
from appliance.memory.space import Space, tokens_of
from appliance.protocol.encoding import to_ms
from appliance.storage.sql import Reader, json_list


class Scope(NamedTuple):
    """Which records exist, as far as a search can tell. Unlike those that a filter leaves out, others move no score."""

    include_superseded: bool = False
    as_of: datetime | None = None


class View:
    """The records in a scope. Every statistic of a search is taken from here.

    A record's slot is its index in `entries`, which are in the order of writing. Slot 0 stands for no record.
    """

    def __init__(self, entries: Array, last_posting: int) -> None:
        self.entries, self.count = entries, len(entries) - 1
        self.slot_of_posting = np.zeros(last_posting + 1, np.int32)
        self.slot_of_posting[entries["posting"]] = np.arange(len(entries))
        self.words = int(entries["length"].sum())
        self.median_length = float(np.median(entries["length"][1:])) if self.count else 0
        self.subjects = set(np.unique(entries["subject"]).tolist()) - {0}

        in_threads = np.flatnonzero(entries["thread"])
        in_threads = in_threads[np.argsort(entries["thread"][in_threads], kind="stable")]
        continues = np.diff(entries["thread"][in_threads]) == 0
        earlier, later = in_threads[:-1][continues], in_threads[1:][continues]
        self.before, self.after = np.zeros((2, self.count + 1), np.int32)  # The slots of its neighbours in its thread.
        self.before[later], self.after[earlier] = earlier, later
        # The slot at which its thread begins. A record with no thread is one by itself.
        self.thread = np.arange(self.count + 1, dtype=np.int32)
        self.thread[later] = in_threads[self.before[in_threads] == 0][np.cumsum(~continues)[continues]]

    @property
    def size(self) -> int:
        return self.entries.nbytes + self.slot_of_posting.nbytes + 12 * self.count + 70 * len(self.subjects)

    def slots_containing(self, db: Reader, space: Space, terms: Iterable[str]) -> Iterator[Array]:
        """For each term, the slots of the records that contain it."""
        for serials in index.serials(db, space, tokens_of(space.keys.index, terms)):
            slots = self.slot_of_posting[serials]
            yield slots[slots > 0]

    def mask(self, slots: Array) -> Array:
        mask = np.zeros(self.count + 1, bool)
        mask[slots] = True
        return mask


class Catalogue:
    """70 bytes for each active record, and their words and vectors."""

    def __init__(self, db: Reader, space: Space) -> None:
        self.last_forget = space.last_forget  # What is forgotten after this leaves its words and vectors here, unused.
        self.vocabulary, self.vectors = Vocabulary(), VectorTable()
        self._entries = np.zeros(1, ENTRY)  # As in a view, the first stands for no record.
        newest_first = range(space.serial // SEGMENT_ROWS, -1, -1)
        self._add(space, (segments.records_of(db, space, number) for number in newest_first))

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        views = sum(view.size for view in self._views.values())
        return 2_000 + self._entries.nbytes + views + self.vocabulary.size + self.vectors.size

    def catch_up(self, db: Reader, space: Space) -> bool:
        """Follow the event log. Returns False, with nothing done, if a new catalogue is needed or quicker."""
        if self.position == space.position:
            return True
        if not 0 < space.position - self.position <= MAX_CHANGES:
            return False
        sql = "SELECT record_id FROM memory_event WHERE space = ? AND position > ?"
        if len(ids := db.column(sql, space.number, self.position)) != space.position - self.position:
            return False
        markers = [space.keys.id_marker(record_id) for record_id in set(ids)]
        has_changed = np.isin(self._entries["marker"], list(map(number_of, markers)))
        where = "marker IN (SELECT unhex(value) FROM json_each(?))"
        changed = segments.read_records(db, space, where, json_list(marker.hex() for marker in markers))
        # The words of a text that has gone stay in the vocabulary. Other collections must not decide for how long.
        if (
            space.shown is not None
            and not np.isin(self._entries["posting"][has_changed], changed.entries["posting"]).all()
        ):
            return False
        self._entries = _kept(self._entries, ~has_changed)
        self._add(space, [changed])
        return True

    def _add(self, space: Space, parts: Iterable[Records]) -> None:
        arrays = [self._entries]
        self._views: dict[Scope, View] = {}  # Only the last one used.

        def words() -> Iterator[str]:  # One part's at a time, since together they may be large.
            for part in parts:
                arrays.append(part.entries.copy())
                yield "\n".join(filter(None, part.words.values()))

        self.vocabulary.add(words())
        self._entries = np.concatenate(arrays)
        if ((rows := self._entries["row"])[1:] < rows[:-1]).any():
            self._entries = self._entries.take(np.argsort(rows, kind="stable"))
        self.position, self.records, self.stored_bytes = space.position, space.records, space.size

    def view(self, db: Reader, space: Space, scope: Scope) -> View:
        if scope not in self._views:
            entries = self._entries
            if scope.as_of:
                entries = _kept(entries, entries["time_ms"] <= to_ms(scope.as_of))
            if not scope.include_superseded:
                entries = _kept(entries, self._is_current(db, space, entries, scope.as_of))
            self._views = {scope: View(entries, space.serial)}
        return self._views[scope]

    def _is_current(self, db: Reader, space: Space, entries: Array, as_of: datetime | None) -> Array:
        """A fact stopped holding when its successor occurred, which may be long before that was written."""
        if not as_of:
            return np.asarray(entries["superseded_ms"] == NEVER)
        sql = "SELECT older - ?1, newer - ?1 FROM memory_supersession WHERE older BETWEEN ?1 AND ?2"
        older, newer = np.array(db.rows(sql, *space.span), np.int64).reshape(-1, 2).T
        has_successor = np.isin(entries["row"], older[np.isin(newer, self._entries["row"])])
        had_successor = np.isin(entries["row"], older[np.isin(newer, entries["row"])])
        return np.where(has_successor, ~had_successor, entries["superseded_ms"] > to_ms(as_of))


def _kept(entries: Array, mask: Array) -> Array:
    """The entry for no record is always kept. Most masks keep everything, and then nothing is copied."""
    mask[0] = True
    return entries if mask.all() else entries.compress(mask)
