"""Random operations of every feature, with backups, kills and restores between them, checked against a model.

python -m tests.faults.model [--rounds 60] [--seed 1]

The model is the promise itself. After a restore, a thing shows its latest text if that was written by `data_as_of` and
the thing was never taken away. Otherwise it shows none of its texts.
"""

import argparse
import random
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

from appliance.protocol.encoding import now_ms, rfc3339
from tests.faults.disasters import Survivor
from tests.faults.things import MAKERS, Thing
from tests.harness import eventually
from tests.social.doings import word


@dataclass
class Write:
    word: str
    began_ms: int
    ended_ms: int


@dataclass
class Modelled:
    kind: str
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
        self.safe_ms = self._moment_once_saved()  # Nothing that ended before this may be lost with the disk.

    def _moment(self):
        """A time after every operation so far, and before the next."""
        at_ms = now_ms() + 1
        eventually(lambda: now_ms() > at_ms)
        return at_ms

    def _moment_once_saved(self):
        self.site.saved()
        return self._moment()

    def operate(self, times):
        for _ in range(times):
            roll, text, began_ms = self.random.random(), word(), now_ms()
            editable = [one for one in self.things if one.visible and one.thing.edit]
            removable = [one for one in self.things if one.removable]
            if roll < 0.25 and editable:
                chosen = self.random.choice(editable)
                chosen.thing.edit(text)
                chosen.writes.append(Write(text, began_ms, now_ms()))
            elif roll > 0.8 and removable:
                chosen = self.random.choice(removable)
                chosen.thing.remove()
                chosen.visible = chosen.removable = False
            else:
                make = next(self.makers)
                thing = make(self.site, self.muse, text)
                self.things.append(Modelled(make.__name__, thing, [Write(text, began_ms, now_ms())]))
            self.counts["operations"] += 1

    def check(self):
        for one in self.things:
            shown = [write.word for write in one.writes if one.thing.shows(write.word)]
            assert shown == ([one.writes[-1].word] if one.visible else []), (one.kind, shown, one.writes)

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
        eventually(lambda: not self.site.sql("SELECT 1 FROM journal_entry WHERE seq IS NULL"))

    # The disasters. Each follows some operations, and may put more between the point it goes back to and itself.

    def a_kill(self):
        self.site.kill()
        self.site.start()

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
        before_ms, archive, after_ms = self._moment(), self.site.backup(), self._moment()
        self._operate_until_journaled()
        self._restore(archive, "--archive-only", keeps_until_ms=before_ms, ends_by_ms=after_ms)

    DISASTERS = (a_kill, a_dead_disk, a_planned_move, a_restore_to_a_moment, a_restore_of_one_archive)

    def run(self, rounds):
        """Every disaster comes once in each five rounds, in a random order."""
        shuffled = (one for _ in range(rounds) for one in self.random.sample(self.DISASTERS, len(self.DISASTERS)))
        for disaster in islice(shuffled, rounds):
            self._operate_until_journaled()
            disaster(self)
            self.check()
        assert self.site.json("restore-drill")["ok"]
        return self


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        site = Survivor(Path(folder)).start()
        try:
            counts = Model(site, options.seed).run(options.rounds).counts
        finally:
            site.stop()
    print(f"{options.rounds} rounds, {', '.join(f'{count:,} {name}' for name, count in counts.items())}: all held.")


if __name__ == "__main__":
    main()
