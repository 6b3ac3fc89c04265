"""`remember --from`, run again on files that have changed."""

import json
import random

import pytest

from appliance.client.muse import Muse
from appliance.importer import state
from appliance.importer import write as loading
from appliance.protocol.errors import BadUsage, Failure
from tests.commands import Member
from tests.harness import RECORDS, citing, ok
from tests.importer.samples import chatgpt_conversation, save

SYNC = ("--sync", "--yes")
with_and_without_sync = pytest.mark.parametrize("flags", [(), SYNC], ids=["plain", "sync"])


class Owner(Member):
    """A muse with a folder of notes."""

    def __init__(self, url, folder):
        super().__init__(url, folder)
        self.folder = folder / "notes"

    def load(self, files, *flags):
        for name, content in files.items():
            (self.folder / name).unlink() if content is None else save(self.folder / name, content)
        return self.json("remember", "--from", self.folder, *flags)

    def records(self):
        return self.json("memory", "list")["items"][::-1]

    def current(self, *names):
        records = [record for record in self.records() if not record["superseded_at"]]
        rows = [(record["payload"]["text"], *(record[name] for name in names)) for record in records]
        return sorted(row if names else row[0] for row in rows)

    def history(self):
        return sorted(record["payload"]["text"] for record in self.records() if record["superseded_at"])


@pytest.fixture
def owner(server, tmp_path):
    return Owner(server.url, tmp_path)


def counts(result):
    return {name: count for name, count in result.items() if isinstance(count, int) and count}


def test_memory_follows_edits_ticks_and_deletions(owner):
    owner.load({"Ada.md": "- Owns a cat\n- Lives in Lyon\n- [ ] Call her\n- Plays go\n- Tea"})
    edited = {"Ada.md": "- Lives in Porto\n- [x] Call her\n- Plays go\n- Coffee\n- Sings"}
    expected = {"written": 4, "already_present": 1, "superseded": 3, "removed": 1}
    before = owner.records(), state.path_beside(owner.path).read_bytes()
    assert counts(owner.load(edited, "--sync", "--dry-run")) == expected
    assert (owner.records(), state.path_beside(owner.path).read_bytes()) == before

    assert counts(owner.load({}, *SYNC)) == expected
    assert owner.current() == ["Call her", "Coffee", "Lives in Porto", "Plays go", "Sings"]
    assert ("Call her", "completed") in owner.current("status")
    assert owner.history() == ["Call her", "Lives in Lyon", "Tea"]
    assert counts(owner.load({}, *SYNC)) == {"already_present": 5}


def test_reverting_writes_a_new_record_and_removing_forgets_every_version(owner):
    ids = [owner.load({"a.md": text}, *SYNC)["items"][0]["id"] for text in ("Lyon", "Porto", "Lyon", "Lyon")]
    assert (len(set(ids)), owner.current(), owner.history()) == (3, ["Lyon"], ["Lyon", "Porto"])
    assert counts(owner.load({"a.md": None}, *SYNC)) == {"removed": 3}
    assert owner.records() == []


def test_a_removed_note_goes_only_after_a_confirmation_that_counts_what_derives_from_it(owner, capsys):
    removed = owner.load({"a.md": "Keep\n\nDrop"})["items"][1]
    owner.agent.remember("Derived", sources=citing(removed | {"revision": 1}))
    save(owner.folder / "a.md", "Keep")
    for answer in ("", "n\n"):
        assert "Kept 1 record" in owner.text("remember", "--from", owner.folder, "--sync", input=answer)
    assert len(owner.records()) == 3
    assert "Forgot 2 records" in owner.text("remember", "--from", owner.folder, "--sync", input="y\n")
    assert owner.current() == ["Keep"]


def test_without_sync_nothing_is_taken_away_and_a_later_sync_catches_up(owner):
    owner.load({"a.md": "Lyon\n\nStays\n\nGoes"})
    assert counts(owner.load({"a.md": "Porto\n\nStays"})) == {"written": 1, "already_present": 1, "stale": 2}
    assert owner.current() == ["Goes", "Lyon", "Porto", "Stays"]
    owner.load({}, *SYNC)
    assert (owner.current(), owner.history()) == (["Porto", "Stays"], ["Lyon"])


@with_and_without_sync
def test_a_forgotten_note_stays_forgotten_when_it_is_renamed_ticked_or_moved(owner, flags):
    first = owner.load({"Ada.md": "# Old\n- [ ] Secret\n- Tea", "b.md": "Other"}, *flags)
    owner.json("forget", first["items"][0]["id"])
    for change in (
        {"Ada.md": "# New\n- [ ] Secret\n- Tea"},
        {"Ada.md": None, "people/Countess.md": "# New\n- [x] Secret\n- Tea"},
        {"people/Countess.md": "# New\n- Tea", "b.md": "Other\n\nSecret"},
    ):
        assert owner.load(change, *flags)["forgotten"] == 1
        assert owner.current("subject") == [("Other", "b"), ("Tea", "New" if flags else "Old")]


def test_a_file_that_is_named_alone_is_followed_to_its_new_name_but_not_without_the_state_file(owner):
    old = save(owner.folder / "Ada.md", "Secret\n\nTea\n\nGoes")
    owner.json("forget", owner.json("remember", "--from", old)["items"][0]["id"])
    new = save(old.rename(old.with_name("Countess.md")), "Secret\n\nTea")
    owner.json("remember", "--from", new, *SYNC)
    assert owner.current("subject") == [("Tea", "Countess")]
    state.path_beside(owner.path).unlink()
    assert owner.json("remember", "--from", new, *SYNC)["items"][1]["outcome"] == "already_present"
    assert ("Secret", "Countess") in owner.current("subject")


def test_a_sync_touches_only_the_notes_of_what_was_named(owner, tmp_path):
    shared = '{"text": "Shared"}'
    owner.json("remember", "--from", save(tmp_path / "other.jsonl", shared))
    owner.json("remember", "--from", save(tmp_path / "Bob.md", "Tea"))
    owner.load({"a.jsonl": shared, "Ada.md": "Tea"}, *SYNC)
    (tmp_path / "Bob.md").unlink()
    owner.load({"a.jsonl": "", "Ada.md": ""}, *SYNC)
    assert owner.current("subject") == [("Shared", None), ("Tea", "Bob")]


def test_notes_with_ids_are_followed_by_those_and_not_by_position(owner):
    def export(number, memory):
        return {
            "chats.json": [chatgpt_conversation(number, f"Chat {number}")],
            "mem0.json": [{"id": "1", "memory": memory}],
        }

    owner.load(export(1, "Lyon"), *SYNC)
    owner.load(export(2, "Porto"), *SYNC)
    assert (owner.current(), owner.history()) == (["Chat 2", "Porto"], ["Lyon"])


def test_a_sync_that_is_cut_off_is_finished_by_the_next_even_if_the_file_has_changed_again(owner, monkeypatch):
    owner.load({"a.md": "One a\n\nTwo a"}, *SYNC)
    load = loading.load

    def cut_off(muse, notes):
        yield from load(muse, notes[:1])
        raise Failure("The connection was lost.")

    with monkeypatch.context() as patch, pytest.raises(Failure, match="connection"):
        patch.setattr(loading, "load", cut_off)
        owner.load({"a.md": "One b\n\nTwo b"}, *SYNC)
    owner.load({"a.md": "One a\n\nTwo b"}, *SYNC)
    assert (owner.current(), owner.history()) == (["One a", "Two b"], ["One a", "One b", "Two a"])


def test_after_any_history_a_sync_leaves_exactly_the_files_notes_less_the_forgotten(owner):
    chance, files = random.Random(0), {"a.md": [], "b.md": []}
    words = [f"word{number}" for number in range(12)]
    for step in range(12):
        for _ in range(4):
            lines = files[chance.choice(sorted(files))]
            start = chance.randint(0, len(lines))
            new = chance.choices([f"- {chance.choice(words)}", f"# Heading {chance.randrange(3)}\n- filler"], [4, 1])
            lines[start : start + chance.randrange(2)] = new * chance.choice([0, 1, 1])
        gone = chance.choice(sorted(files))
        files[f"file{step}.md"] = files.pop(gone)
        flags = SYNC if step % 3 else ()
        (owner.folder / gone).unlink(missing_ok=True)
        result = owner.load({name: "\n".join(lines) for name, lines in files.items()}, *flags)
        if flags:
            current = {record["id"] for record in owner.agent.muse.pages(RECORDS) if not record["superseded_at"]}
            assert current == {item["id"] for item in result["items"]} - {None}
            assert counts(owner.load({}, *SYNC)).keys() <= {"already_present", "forgotten"}


def test_the_state_file_is_private_versioned_and_outlasts_a_rotation(owner):
    owner.json("forget", owner.load({"Marguerite.md": "# Heading\nConfidence"})["items"][0]["id"])
    path = state.path_beside(owner.path)
    assert (path.stat().st_mode & 0o777, json.loads(path.read_text()).keys()) == (0o600, {"version", "sealed"})
    with Muse.load(owner.path) as muse:
        opened = repr(state.load(path, muse, []))
    assert "note-1-" in opened
    assert not any(word in opened for word in ("Marguerite", "Heading", "Confidence"))
    owner.text("rotate")
    assert owner.load({"Marguerite.md": "# Renamed\nConfidence"})["forgotten"] == 1

    path.write_text('{"version": 1, "sealed": "AAAA"}')
    assert "another key" in owner.load({}, "--dry-run")["warnings"][0]
    for content, cause in (('{"version": 2}', "later release"), ('{"vers', "damaged")):
        path.write_text(content)
        with pytest.raises(BadUsage, match=cause):
            owner.load({})


# Files, and the keys that release 0.1.0 itself gave their notes, in order.
LOADED_BY_0_1_0 = {
    "Ada.md": "---\ntitle: Ada\ndate: 2026-03-04\n---\nTea\n\n# Plans\n- [ ] Secret\n- Trip\n  - [x] Book",
    "Bob.md": '+++\ntitle = "Bob"\n+++\n\nTea',
    "2026-03-04.jsonl": '{"text": "Undated"}\n{"text": "Dated", "created_at": "2026-03-05", "tags": ["a"]}\n'
    '{"text": "Timed", "occurred_at": "2026-03-04T10:00:00+02:00"}',
}
KEYS_OF_0_1_0 = [
    "note-1-17454d7ea3c3f1a4f8f14fa8089d46d6500a6f36de6706c8967481df3f74a3db",
    "note-1-4194f58f02f1fc5a3051e17973aa2de99fd14e81b72730a3a7fa9b0e6b867ce9",
    "note-1-19e7c2dc655ba06d44ff7f4ce3883da8db6a85106f5c9dcdb76f126d2a9ad283",
    "note-1-7326f26f60edda2b94315d3d258d6df36e1dc1e038188a8d5cd6daea971256a6",
    "note-1-17454d7ea3c3f1a4f8f14fa8089d46d6500a6f36de6706c8967481df3f74a3db",
    "note-1-911554e480bbe3150c8972a3f8e99d2542af7f94e7aa8114b1f157ccae9a5c85",
    "note-1-55994d99e782f0060236e139a7f9575cb09e68b3959fe005e7c6ec1844d4a5a8",
    "note-1-a15a7fcb49c4f213ee15893e8c3fd5116c83935494b279b7fe42e0cdb05a61ee",
]


@with_and_without_sync
def test_what_0_1_0_loaded_is_neither_loaded_twice_nor_revived(owner, flags):
    agent = owner.agent
    records = {
        key: agent.remember(f"Record {number}", key=key) for number, key in enumerate(dict.fromkeys(KEYS_OF_0_1_0))
    }
    ok(agent.forget(records[KEYS_OF_0_1_0[1]]))
    before = owner.records()
    for _ in range(2):
        assert counts(owner.load(LOADED_BY_0_1_0, *flags)) == {"already_present": 7, "forgotten": 1}
    assert owner.records() == before

    later = {"Ada.md": LOADED_BY_0_1_0["Ada.md"].replace("Plans", "Ideas"), "Cy.md": "Tea\n\nGo"}
    assert owner.load(later, *flags)["forgotten"] == 1
    assert ("Tea", "Cy") in owner.current("subject")
    assert ("Record 2" in owner.history()) == bool(flags)
