"""Single bit flips in the database, the archives and the change log.

python -m tests.faults.bit_flips [--flips 200] [--seed 1]

Each flip is made in the same stopped instance, and must be harmless or be reported by an ordinary backup: the next one
for the database, and one within a week for the backups. After a flip in the database or in an archive, a plain restore
must give back every row, and find every record. After one in the log, it must do that or refuse.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS
from appliance.recovery.rot import damage
from appliance.storage.keyring import Keyring
from tests.harness import citing, ok
from tests.humans import Person
from tests.memory.trash.test_trash import trash
from tests.recovery.change_logs import piece_files, tables_of
from tests.recovery.instances import Instance
from tests.social.doings import word
from tests.web.furnishing import furnish

TARGETS = ("database", "archive", "database", "change log")


class Flips:
    def __init__(self, folder, seed):
        self.random, self.outcomes = random.Random(seed), Counter()
        self.folder, self.sound = folder / "site", folder / "sound"
        self.folder.mkdir()
        self.backups = self.folder / "backups"
        self.site = Instance(self.folder, change_log=True, continuous_seconds=0.05, backups=self.backups)
        self._fill()
        self.rows = self._rows(self.site)
        shutil.copytree(self.folder, self.sound)

    def _fill(self):
        """Three archives, with changes of many kinds before, between and after them."""
        site = self.site.start()
        try:
            for _ in range(2):
                self._use(site)
                site.saved().backup()
            self._use(site)
        finally:
            site.stop()

    def _use(self, site):
        muse, other = site.join(), site.join()
        furnish(muse, other, word())
        Person(site)
        records = [muse.remember(" ".join(word() for _ in range(12)), tags=["a tag"]) for _ in range(20)]
        muse.remember("derived", sources=citing(records[0]), pinned=True)
        muse.correct(records[1], "corrected")
        muse.remember("newer", supersedes=[records[2]["id"]])
        trash(muse, records[3])
        ok(muse.forget(records[4]))

    def _rows(self, site):
        """A restore adds its claim to the journal, and burns the clips."""
        rows = tables_of(site.database, but=["archived_id", "subject", "activity"])
        rows["journal_entry"] = {row for row in rows["journal_entry"] if row[3] != "journal"}
        return rows

    def _reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.sound, self.folder)

    def _flip(self, path):
        """Most of a small database is empty, so three flips in four go where something is stored."""
        content = bytearray(path.read_bytes())
        at, anywhere = self.random.randrange(len(content)), self.random.random() < 0.25
        while not (anywhere or content[at]):
            at = self.random.randrange(len(content))
        bit = self.random.randrange(8)
        content[at] ^= 1 << bit
        path.write_bytes(content)
        self.last = f"bit {bit} of byte {at:,} of {path.name}"

    def _is_whole(self, site):
        return self._rows(site) == self.rows and not damage.index_faults(site.database, Keyring(DataDir(site.data)))

    def _restore(self, exits=0):
        new = self.site.beside("restored")
        flags = ["--data", new.data, "--key", self.site.key, "--authority", self.site.authority]
        done = new.run("restore", self.backups, *flags, exits=exits)
        assert done.returncode or self._is_whole(new), "The restore lost something."
        return done

    def _backup(self):
        return self.site.run("backup", "--json", exits=(0, 1))

    def in_database(self):
        self._flip(self.site.database)
        done = self._backup()
        is_reported = "restore --in-place" in done.stderr
        assert is_reported or (json.loads(done.stdout)["verified"] and self._is_whole(self.site)), done.stderr
        self.site.run("status")
        if is_reported and self.random.random() < 0.5:  # The fix that it names.
            self.site.run("restore", "--in-place")
            assert self._is_whole(self.site), "The restore lost something."
        else:
            self._restore()
        return "reported" if is_reported else "harmless"

    def in_backups(self, path, exits):
        self._flip(path)
        flipped = path.read_bytes()
        refused = self._restore(exits).returncode
        self._reset()
        path.write_bytes(flipped)
        with patch.object(time, "time_ns", lambda real=time.time_ns: real() + 7 * DAY_MS * 1_000_000):
            assert path.name in self._backup().stderr, "It was not reported."
            if refused:  # The backup has mended that.
                self._restore()
        return "reported, and refused until then" if refused else "reported"

    def run(self, flips):
        for target in islice(cycle(TARGETS), flips):
            self._reset()
            try:
                if target == "database":
                    outcome = self.in_database()
                elif target == "archive":
                    outcome = self.in_backups(self.random.choice(sorted(self.backups.glob("*.age"))), exits=0)
                else:
                    outcome = self.in_backups(self.random.choice(piece_files(self.backups)), exits=(0, 3))
            except Exception as error:
                error.add_note(f"After flipping {self.last}. The sound files are in {self.sound}.")
                raise
            self.outcomes[target, outcome] += 1
        return self


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flips", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp())  # It is kept after a failure, since ids are random whatever the seed.
    outcomes = Flips(folder, options.seed).run(options.flips).outcomes
    shutil.rmtree(folder)
    for (target, outcome), count in sorted(outcomes.items()):
        print(f"{count:4} in the {target}: {outcome}")


if __name__ == "__main__":
    main()
