"""Random histories of two synced folders in a git repository, checked against what the importer promises.

python -m tests.importer.model [--seeds 20] [--first-seed 1] [--steps 150]

After any history, every note that is in its file and was never deliberately forgotten is recalled, nothing deliberately
forgotten is, and the drill passes.
"""

import argparse
import itertools
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from appliance.protocol.encoding import DAY_MS
from appliance.protocol.errors import BadUsage
from tests.clocks import pass_time
from tests.harness import citing, require_program
from tests.importer.owners import FORCED, SYNC, Owner
from tests.mcp.test_tools import use
from tests.recovery.instances import Instance

FOLDERS = ("home", "work")
NOTE = re.compile(r"- (?:\[[ x]\] )?(.+)")


def name_of(text):
    """A note's first word is its own, and lasts through its edits."""
    return text.split()[0]


def is_a_note(text):
    """Of the model's, and not what an agent derived or a heading with nothing under it."""
    return text[-1].isdigit()


class Model:
    def __init__(self, site, monkeypatch, seed):
        self.site, self.monkeypatch, self.random = site, monkeypatch, random.Random(seed)
        self.owner = Owner(site.url, site.folder)
        self.root, self.numbers, self.counts, self.log = self.owner.folder, itertools.count(1), Counter(), []
        self.branches, self.hidden, self.archives = ["main"], [], []
        self.imported = set()  # Every text that an import has read.
        self.forgotten = set()  # The texts that must never be recalled.
        self.excused = set()  # Those, and the other texts that a forgotten note had had, which need not be.
        self.git("init", "--initial-branch", "main")
        for _ in range(16):
            self.add()
        self.sync_both()
        self.back_up()

    def git(self, *arguments):
        who = ("-c", "user.name=Ada", "-c", "user.email=ada@example.org")
        env = {"HOME": str(self.site.folder), "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(
            [require_program("git"), *who, *arguments], cwd=self.root, env=env, check=True, capture_output=True
        )

    def word(self):
        return "".join(self.random.choices("bcdfghjklmnpqrtvwxz", k=8))

    def files(self):
        return sorted(path for folder in FOLDERS for path in (self.root / folder).glob("*.md"))

    def new_path(self, folder=None):
        folder = folder or self.root / self.random.choice(FOLDERS)
        folder.mkdir(exist_ok=True)
        return folder / f"{self.word()}.md"

    def texts_in(self, paths):
        return {found[1] for path in paths for found in NOTE.finditer(path.read_text())}

    def change_a_line(self, start, change):
        """`change` gives the lines to put in its place. Returns the line."""
        lines = [
            (path, n) for path in self.files() for n, one in enumerate(path.read_text().splitlines()) if one[0] == start
        ]
        if not lines:
            return None
        path, number = self.random.choice(lines)
        text = path.read_text().splitlines()
        line, text[number : number + 1] = text[number], change(text[number])
        path.write_text("".join(f"{one}\n" for one in text))
        return line

    def insert(self, line):
        is_new = not self.files() or self.random.random() < 0.2
        path = self.new_path() if is_new else self.random.choice(self.files())
        text = [] if is_new else path.read_text().splitlines()
        heading = [f"{'#' * self.random.randint(1, 2)} {self.word()}"] * (self.random.random() < 0.3)
        text[(at := self.random.randint(0, len(text))) : at] = [*heading, line]
        path.write_text("".join(f"{one}\n" for one in text))

    # What happens to the files.

    def add(self):
        self.insert(f"- {self.random.choice(['', '[ ] '])}{self.word()} {self.word()} {next(self.numbers)}")

    def edit(self):
        self.change_a_line("-", lambda line: [re.sub(r"\d+$", str(next(self.numbers)), line)])

    def tick(self):
        self.change_a_line(
            "-", lambda line: [line.replace("[ ]", "[x]") if "[ ]" in line else line.replace("[x]", "[ ]")]
        )

    def delete(self):
        self.change_a_line("-", lambda line: [])

    def move_a_note(self):
        if line := self.change_a_line("-", lambda line: []):
            self.insert(line)

    def rename_a_heading(self):
        self.change_a_line("#", lambda line: [f"{line.split()[0]} {self.word()}"])

    def rename_or_move_a_file(self):
        for path in self.random.sample(self.files(), min(1, len(self.files()))):
            new = self.new_path()
            path.rename(self.random.choice([new, new.with_name(path.name)]))

    def lose_files(self):
        """One file, or a folder's whole disk."""
        for path in self.random.sample(self.files(), min(1, len(self.files()))):
            for lost in self.random.choice([[path], [one for one in self.files() if one.parent == path.parent]]):
                self.hidden.append((lost, lost.read_text()))
                lost.unlink()

    def find_files(self):
        while self.hidden:
            path, text = self.hidden.pop()
            path.write_text(text)

    def switch_branch(self):
        self.find_files()
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Notes")
        if len(self.branches) < 2 or self.random.random() < 0.2:
            self.branches.append(self.word())
            self.git("switch", "--create", self.branches[-1])
        else:
            self.git("switch", self.random.choice(self.branches))

    # What happens to memory.

    def some_records(self, count):
        records = [one for one in self.owner.records() if not one["superseded_at"] and one["state"] == "active"]
        return self.random.sample(records, min(count, len(records)))

    def a_model_forgets(self):
        if ids := [record["id"] for record in self.some_records(self.random.choice([1, 3, 200]))]:
            use(self.owner, "forget", id=ids[0], more_ids=ids[1:])

    def an_agent_derives(self):
        for record in self.some_records(1):
            self.owner.agent.remember("derived", sources=citing(record))

    def the_owner_forgets(self):
        for record in self.some_records(1):
            if not is_a_note(text := record["payload"]["text"]):
                return
            # With the trash in view too, the records that are left show which texts this forget has not reached.
            older = {one["id"]: one["payload"]["text"] for one in self.owner.records()}
            by_topic = self.random.random() < 0.3
            self.owner.json("forget", *(["--about", name_of(text)] if by_topic else [record["id"]]), "--yes")
            left = {one["payload"]["text"] for one in self.owner.records()}
            left |= {one["excerpt"] for one in self.owner.json("trash", "list")["items"] if one["reason"] != "history"}
            assert by_topic or record["id"] not in {one["id"] for one in self.owner.records()}
            self.forgotten |= {one for one in older.values() if name_of(one) == name_of(text)} - left
            self.excused |= {one for one in self.imported if name_of(one) == name_of(text)}

    def thirty_days_pass(self):
        self.owner.follow(pass_time(self.site, self.monkeypatch, 31 * DAY_MS))
        self.archives.clear()
        self.back_up()

    def back_up(self):
        self.archives.append(self.site.backup())

    def restore(self):
        """From an archive alone, which loses all that was written since. Later archives then hold another past."""
        del self.archives[self.random.randrange(len(self.archives)) + 1 :]
        self.site.stop()
        self.site = self.site.restored(self.archives[-1], name=f"restored{next(self.numbers)}").start()
        self.owner.follow(self.site)

    def load(self, folder, *flags):
        (self.root / folder).mkdir(exist_ok=True)
        try:
            result = self.owner.json("remember", "--from", self.root / folder, *flags)
        except BadUsage as refusal:
            assert "add --force" in str(refusal)
            self.counts["refusals"] += 1
            return False
        self.counts.update(
            {name: result[name] for name in ("restored", "removed", "superseded", "revised", "forgotten")}
        )
        texts = self.texts_in((self.root / folder).glob("*.md"))
        self.imported |= texts
        for text in texts - self.excused:
            assert text in self.recalled(text), f"{text} is in its file, and is not recalled"
        return True

    def sync_one(self):
        folder = self.random.choice(FOLDERS)
        if not self.load(folder, *self.random.choice([(), SYNC, SYNC])) and self.random.random() < 0.7:
            self.load(folder, *FORCED)

    def sync_both(self):
        for folder in self.random.sample(FOLDERS, 2):
            self.load(folder, *FORCED)
        current, texts = [text for text in self.owner.current() if is_a_note(text)], self.texts_in(self.files())
        assert texts - self.excused <= set(current), "a note in its file is not in memory"
        assert set(current) <= texts, "a note that is in no file is in memory"
        assert len(current) == len(set(current)), "a note is in memory twice"

    def recalled(self, text):
        with self.owner.agent.muse as muse:
            return [
                hit["excerpt"] for hit in muse.call("POST", "/v1/me/memory/search", {"query": name_of(text)})["items"]
            ]

    WEIGHTS = (
        *((add, 3), (edit, 4), (tick, 1), (delete, 1), (move_a_note, 2), (rename_a_heading, 2)),
        *((rename_or_move_a_file, 2), (lose_files, 1), (find_files, 1), (switch_branch, 3)),
        *((a_model_forgets, 1), (an_agent_derives, 1), (the_owner_forgets, 2), (thirty_days_pass, 1)),
        *((back_up, 1), (restore, 1), (sync_one, 7), (sync_both, 3)),
    )

    def run(self, steps):
        """Every operation comes as often as its weight in each round, in a random order."""
        one_round = [operation for operation, weight in self.WEIGHTS for _ in range(weight)]
        shuffled = (one for _ in itertools.count() for one in self.random.sample(one_round, len(one_round)))
        for operation in [*itertools.islice(shuffled, steps), Model.find_files, Model.sync_both]:
            self.log.append(operation.__name__)
            operation(self)
            assert self.forgotten.isdisjoint(self.owner.current()), "a forgotten note is back"
        for text in self.forgotten:
            assert text not in self.recalled(text)
        self.site.backup()
        assert self.site.json("restore-drill")["ok"]
        return self


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=150)
    options, counts = parser.parse_args(), Counter()
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        print(f"Seed {seed}", flush=True)
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
            site = Instance(Path(folder)).start()
            try:
                counts += Model(site, monkeypatch, seed).run(options.steps).counts
            finally:
                site.close()
    totals = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"{options.seeds} histories of {options.steps} steps, with {totals}: all held.")


if __name__ == "__main__":
    main()
