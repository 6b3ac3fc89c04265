"""Random operations of every feature, with backups, kills and restores between them, checked against a model.

python -m tests.faults.model [--rounds 60] [--seed 1]

The model is the promise itself. After a restore, a thing shows its latest text if that was written by `data_as_of` and
the thing was never taken away. Otherwise it shows none of its texts.

Every round ends with a drill, and with the checks that `doctor` makes for damage. Neither may find anything.
"""

import argparse
import math
import os
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.memory.search.cache import SEGMENT_ROWS
from appliance.protocol.encoding import now_ms, rfc3339
from appliance.recovery.backups.backup import examine
from appliance.server.features import REGISTRY
from tests.benchmarks.recall import write_all
from tests.faults.disasters import Survivor
from tests.faults.states import states_in
from tests.faults.things import MAKERS, Thing, record
from tests.harness import eventually, note, ok
from tests.memory.collections.walls import move
from tests.memory.search.meaning import service_of
from tests.memory.test_quarantine import decide, with_new_key
from tests.memory.trash.test_trash import trash
from tests.social.doings import word


@dataclass
class Write:
    word: str
    began_ms: int
    ended_ms: int


@dataclass
class Modelled:
    make: Callable
    thing: Thing
    writes: list[Write] = field(default_factory=list)
    visible: bool = True  # Whether its latest word shows.
    removable: bool = True


class Model:
    def __init__(self, site, seed):
        self.site, self.random = site, random.Random(seed)
        self.muse = site.join()
        self.makers = cycle(self.random.sample(MAKERS, len(MAKERS)))
        self.things, self.counts = [], Counter()
        self.states, self.kinds = set(), set()  # What drills and kills have met, in the database and in the journal.
        self.kinds_removed, self.share_to_remove = set(), 0
        for make in MAKERS:
            self._make(make)
            make(site, self.muse, word()).remove()  # So that the first drill meets what each removal leaves behind.
        self._fill_a_segment()
        self.safe_ms = self._moment_once_saved()  # Nothing that ended before this may be lost with the disk.

    def _fill_a_segment(self):
        """From here on, the muse's first records are searched through a stored copy, which must follow each change."""
        write_all(self.muse, [note("A text of several passages. " * 50), *[note("filler")] * SEGMENT_ROWS])
        eventually(lambda: self.site.sql("SELECT 1 FROM memory_segment WHERE vectors NOTNULL"), 60)

    def _moment(self):
        """A time after every operation so far, and before the next."""
        at_ms = now_ms() + 1
        eventually(lambda: now_ms() > at_ms)
        return at_ms

    def _moment_once_saved(self):
        self.site.saved()
        return self._moment()

    def _make(self, make):
        text, began_ms = word(), now_ms()
        thing = make(self.site, self.muse, text)
        self.things.append(Modelled(make, thing, [Write(text, began_ms, now_ms())]))
        return self.things[-1]

    def _edit(self, chosen):
        text, began_ms = word(), now_ms()
        chosen.thing.edit(text)
        chosen.writes.append(Write(text, began_ms, now_ms()))

    def _remove(self, chosen):
        chosen.thing.remove()
        chosen.visible = chosen.removable = False
        self.kinds_removed.add(chosen.make)

    def operate(self, times):
        for _ in range(times):
            roll = self.random.random()
            editable = [one for one in self.things if one.visible and one.thing.edit]
            removable = [one for one in self.things if one.removable]
            if roll < 0.25 and editable:
                self._edit(self.random.choice(editable))
            elif roll > 0.8 and removable:
                self._remove(self.random.choice(removable))
            else:
                self._make(next(self.makers))
            self.counts["operations"] += 1

    def _remove_some_kinds(self, share):
        """So that even a short run takes away every kind of thing."""
        left = [make for make in MAKERS if make not in self.kinds_removed]
        for make in self.random.sample(left, math.ceil(len(left) * share)):
            self._remove(
                next((one for one in self.things if one.make is make and one.removable), None) or self._make(make)
            )

    def drill(self):
        site = self.site.saved()
        self.states |= states_in(site)
        self.kinds |= {kind for (kind,) in site.sql("SELECT DISTINCT kind FROM journal_entry")}
        assert site.json("restore-drill")["ok"]
        data = DataDir(site.data)
        with patch.dict(os.environ, site.env):
            assert examine(data, settings_file.load(data), REGISTRY.snapshot_trims, REGISTRY.unlogged) == []
        self.counts["drills"] += 1

    def check(self):
        for one in self.things:
            shown = [write.word for write in one.writes if one.thing.shows(write.word)]
            assert shown == ([one.writes[-1].word] if one.visible else []), (one.make.__name__, shown, one.writes)

    def _restore(self, *source, keeps_until_ms, ends_by_ms=None):
        as_of_ms = self.site.restore(*source)
        assert as_of_ms <= (ends_by_ms or now_ms())
        for one in self.things:
            self._go_back(one, max(as_of_ms, keeps_until_ms), as_of_ms)
        self.safe_ms = self._moment_once_saved()

    def _go_back(self, one, kept_before_ms, as_of_ms):
        first, last = one.writes[0], one.writes[-1]
        if first.ended_ms >= kept_before_ms or not one.thing.survives_restores:
            one.removable = False
        if one.visible and (last.ended_ms >= kept_before_ms or not one.thing.survives_restores):
            # Only the one operation that was under way at `data_as_of` can have gone either way.
            under_way = last.began_ms <= as_of_ms and one.thing.survives_restores
            one.visible = under_way and one.thing.shows(last.word)
            self.counts["writes that went back"] += not one.visible

    def _operate_until_journaled(self):
        """An edit is acknowledged after half a second even if the authority is slower, which has tests of its own."""
        self.operate(self.random.randint(4, 12))
        self._remove_some_kinds(self.share_to_remove)
        eventually(lambda: not self.site.sql("SELECT 1 FROM journal_entry WHERE seq IS NULL"))

    # The disasters. Each follows some operations, and may put more between the point it goes back to and itself.

    def a_kill(self):
        """It falls while a record's words wait to enter the index. They wait a second at most, so it may miss."""

        def kill():
            self._make(record)
            self.site.kill()
            self.states |= (left := states_in(self.site))
            self.site.start()
            return "memory_index_queue" in left

        eventually(kill, 60)

    def a_dead_disk(self):
        if self.random.random() < 0.5:
            self.site.backup()
        self._operate_until_journaled()
        self.site.lose_the_disk()
        self._restore(self.site.backups, keeps_until_ms=self.safe_ms)

    def a_planned_move(self):
        self._restore(self.site.backups, keeps_until_ms=self._moment())

    def a_restore_to_a_moment(self):
        at_ms = self._moment()
        self._operate_until_journaled()
        self._restore(self.site.backups, "--at", rfc3339(at_ms), keeps_until_ms=at_ms, ends_by_ms=at_ms)

    def a_restore_of_one_archive(self):
        """It loses an edit of every kind, so that every kind of text is withheld."""
        editable = [self._make(make) for make in {one.make: None for one in self.things if one.thing.edit}]
        before_ms, archive, after_ms = self._moment(), self.site.backup(), self._moment()
        for one in editable:
            self._edit(one)
        trash(self.muse, self.muse.remember())  # The journal then names a record that the archive lacks.
        ok(move(self.muse, self.muse.remember(), "lost"))
        self._operate_until_journaled()
        self._restore(archive, "--archive-only", keeps_until_ms=before_ms, ends_by_ms=after_ms)

    DISASTERS = (a_kill, a_dead_disk, a_planned_move, a_restore_to_a_moment, a_restore_of_one_archive)

    def a_lost_authority(self):
        """It comes last, since it ends every delegated key. Nothing that was taken away returns, even so."""
        site, deciders = self.site, {decision: self.site.join() for decision in ("reclaim", "discard")}
        records = {decision: muse.remember() for decision, muse in deciders.items()}
        site.stop()
        shutil.rmtree(site.authority)
        site.restore(site.backups, "--quarantine-memory")
        for decision, muse in deciders.items():
            ok(decide(muse, decision))
            assert with_new_key(muse).read(records[decision]).is_success == (decision == "reclaim")
        self.drill()
        for one in self.things:
            assert one.visible or not any(one.thing.shows(write.word) for write in one.writes), one

    def run(self, rounds):
        """Every disaster comes once in each five rounds, in a random order."""
        shuffled = (one for _ in range(rounds) for one in self.random.sample(self.DISASTERS, len(self.DISASTERS)))
        self.drill()
        for number, disaster in enumerate(islice(shuffled, rounds)):
            self.share_to_remove = 1 / max(1, min(rounds, len(self.DISASTERS)) - number)
            disaster(self)
            self.check()
            self._operate_until_journaled()
            self.drill()
        self.a_lost_authority()
        return self


@contextmanager
def embedding_flags():
    """For a model by which no query is near any record, so that vectors are stored and a search goes by words alone."""
    with service_of(lambda texts: [[1, 0] if text.startswith("?") else [0, 1] for text in texts]) as service:
        yield "--embeddings", f"{service.url}/v1", "--embeddings-model", "apart", "--embeddings-query-prefix", "?"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, embedding_flags() as flags:
        site = Survivor(Path(folder), *flags).start()
        try:
            counts = Model(site, options.seed).run(options.rounds).counts
        finally:
            site.stop()
    print(f"{options.rounds} rounds, {', '.join(f'{count:,} {name}' for name, count in counts.items())}: all held.")


if __name__ == "__main__":
    main()
