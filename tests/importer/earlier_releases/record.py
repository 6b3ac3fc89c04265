"""Has an earlier release import some notes, and keeps what it stored: data directory, identity and state file.

    git worktree add /tmp/old COMMIT
    python -m tests.importer.earlier_releases.record /tmp/old

What it has written is never changed afterwards.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.compatibility.record import anonymous
from tests.harness import Appliance
from tests.importer.samples import chatgpt_conversation, save

READ_BY_BOTH = {
    "Ada.md": "---\ntitle: Ada\ndate: 2026-03-04\n---\nTea\n\n# Plans\n## Soon\n"
    "- [ ] Secret plan\n- Trip\n  - [x] Book",
    "Bob.md": '+++\ntitle = "Bob"\n+++\n\nTea',
    "Cy (conflicted copy 2026-01-02).md": "Sings\n\nSecret song",
    "2026-03-04.jsonl": '{"text": "Undated"}\n{"text": "Secret line"}\n{"text": "Dated", "created_at": "2026-03-05"}\n'
    '{"text": "Timed", "occurred_at": "2026-03-04T10:00:00+02:00", "tags": ["a"], "pinned": true}',
}
READ_SINCE_0_2 = {
    "table.csv": "text,who,date\nPaid rent,Di,2026-03-01\nSecret row,Di,2026-03-02",
    "mem0.json": [{"id": "1", "memory": "Likes jazz", "user_id": "ed"}],
    "chats.json": [chatgpt_conversation(1, "Hello", "Secret answer")],
    "renamed.md": "# Before\n- Secret wish\n- Stays",
    "doses.md": "Zinc 50 mg\n\nBetween\n\nIron 10 mg",
}


def import_as_a_user_would(site, version):
    def muse(*arguments):
        return site.run("muse", *arguments, "--identity", "ada.json").stdout

    def load(files, *flags):
        paths = [save(site.folder / "notes" / name, content) for name, content in files.items()]
        sources = paths if version == "0.1.0" else ["notes"]
        muse("remember", *(word for path in sources for word in ("--from", path)), *flags)

    muse("join", site.url, "--handle", "ada")
    muse("grant", "--memory")
    load(READ_BY_BOTH if version == "0.1.0" else READ_BY_BOTH | READ_SINCE_0_2)
    for folder, subject in (("ana", "Ana"), ("bob", "Bob")):  # The second is dropped as already there.
        muse("remember", "--from", save(site.folder / folder / "a.jsonl", '{"text": "Shared"}'), "--subject", subject)
    for line in muse("export", "--format", "jsonl").splitlines():
        if "Secret" in (record := json.loads(line))["payload"]["text"]:
            muse("forget", record["id"])
    if version != "0.1.0":
        for dose in (5, 50):  # A revert gets a random key, which only the state file knows.
            load({"doses.md": f"Zinc {dose} mg\n\nBetween\n\nIron 10 mg"}, "--sync", "--yes")
        load({"doses.md": "Zinc 50 mg\n\nBetween\n\nIron 20 mg", "renamed.md": "# After\n- Secret wish\n- Stays"})
        muse("grant", "--name", "laptop", "--memory", "--out", "laptop.json")
        muse("spare-key", "--out", "spare.key")


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Appliance(Path(folder), "--hosted-memory", env={"PYTHONPATH": sys.argv[1]})
        version = site.run("--version").stdout.split()[-1]
        site.start()
        try:
            import_as_a_user_would(site, version)
        finally:
            site.stop()
        shutil.rmtree(site.data / "backups", ignore_errors=True)
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz"), "x:xz") as files:
            files.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    main()
