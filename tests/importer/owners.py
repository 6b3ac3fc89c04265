"""A muse with a folder of notes, and the other machines and agents that it imports from."""

import copy
import shutil

from appliance.client import identity
from tests.commands import Member
from tests.harness import RECORDS
from tests.importer.samples import save

SYNC = ("--sync", "--yes")
FORCED = (*SYNC, "--force")


class Owner(Member):
    def __init__(self, url, folder):
        super().__init__(url, folder)
        self.folder = folder / "notes"
        self.folder.mkdir(exist_ok=True)

    def load(self, files, *flags):
        """Change these files, where None deletes one, and import the folder."""
        for name, content in files.items():
            (self.folder / name).unlink() if content is None else save(self.folder / name, content)
        return self.json("remember", "--from", self.folder, *flags)

    def records(self):
        with self.agent.muse as muse:
            return list(muse.pages(RECORDS))[::-1]

    def id_of(self, text):
        (found,) = (one["id"] for one in self.records() if one["payload"]["text"] == text and not one["superseded_at"])
        return found

    def current(self, *names):
        records = [record for record in self.records() if not record["superseded_at"]]
        rows = [(record["payload"]["text"], *(record[name] for name in names)) for record in records]
        return [row if names else row[0] for row in sorted(rows, key=lambda row: [*map(str, row)])]

    def history(self):
        return sorted(record["payload"]["text"] for record in self.records() if record["superseded_at"])

    def trash(self):
        return sorted(item["excerpt"] for item in self.json("trash", "list")["items"])

    def forget(self, text):
        return self.json("forget", self.id_of(text), "--yes")

    def elsewhere(self, name, *grant):
        """On a machine with no state file and no notes. It has a copy of the identity file, or else this grant."""
        other, home = copy.copy(self), self.path.parent / name
        other.path, other.folder = home / "identity.json", home / "notes"
        other.folder.mkdir(parents=True)
        if grant:
            self.json("grant", "--out", other.path, *grant)
        else:
            shutil.copy(self.path, other.path)
        return other

    def follow(self, instance):
        """An instance in the test's process has a new address at each start."""
        with identity.editing(self.path) as file:
            member = file.memberships[file.server]
            file.server = member.audience = instance.url
            file.memberships = {instance.url: member}


def counts(result):
    return {name: count for name, count in result.items() if isinstance(count, int) and count}
