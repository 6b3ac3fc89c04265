"""New labels on the same words are a revision, and a note keeps all its headings."""

from datetime import UTC, datetime, timedelta

import click
import pytest

from appliance.importer.remote import RemoteMemory
from appliance.protocol.encoding import DAY_MS
from tests.clocks import pass_time
from tests.harness import RECORDS, citing, ok
from tests.importer.owners import SYNC, Owner, counts
from tests.importer.samples import save


def test_recall_and_forget_find_a_note_by_any_of_its_headings(owner):
    long = "Filler " * 40 + "Zebedee"
    tags = " ".join(f"#t{number}" for number in range(40))
    owner.load({"a.md": f"# Marguerite\n## Health\n### Pills\n50 mg {tags}\n# {long}\nTea\n# Other\nGo"})
    for word, start in (("Marguerite", "50 mg"), ("Health", "50 mg"), ("Zebedee", "Tea")):
        assert [hit["excerpt"][: len(start)] for hit in owner.json("recall", word)["items"]] == [start]
    owner.json("forget", "--about", "Marguerite", "--yes")
    assert owner.current() == ["Go", "Tea"]


def test_the_same_line_under_two_outer_headings_is_two_notes(owner):
    owner.load({"a.md": "# Ada\n## Likes\nTea\n# Bob\n## Likes\nTea"})
    owner.json("forget", "--about", "Ada", "--yes")
    assert counts(owner.load({})) == {"forgotten": 1, "already_present": 1}


def test_new_labels_revise_the_record_and_leave_what_others_did_to_it(owner):
    owner.load({"a.md": "---\ntags: [old]\n---\n- [ ] Call her"})
    (record,) = owner.records()
    derived = owner.agent.remember("Ask about the cat", sources=citing(record))
    owner.agent.correct(record, "Call her", kind="intention", status="paused", subject="a", tags=["old", "mine"])
    assert counts(owner.load({"a.md": "---\ntags: [new]\n---\n- [ ] Call her"}, "--tag", "run")) == {"revised": 1}
    assert counts(owner.load({})) == {"already_present": 1}
    assert ("Call her", record["id"], "paused", ["mine", "new", "run"]) in owner.current("id", "status", "tags")
    for line, kind, status in (
        ("[x] ", "intention", "completed"),
        ("[ ] ", "intention", "active"),
        ("", "episode", None),
    ):
        owner.load({"a.md": f"- {line}Call her"})
        assert ("Call her", record["id"], kind, status) in owner.current("id", "kind", "status")
    assert owner.agent.find("cat") == [derived["id"]]


def test_a_machine_that_has_not_seen_the_file_only_adds_what_the_record_lacks(owner):
    owner.load({"a.md": "- [ ] Done by the agent\n- [ ] Ticked"})
    done = f"{RECORDS}/{owner.id_of('Done by the agent')}"
    ok(owner.agent.send("PATCH", done, {"expected_revision": 1, "status": "completed"}))
    owner.elsewhere("laptop").load({"a.md": "- [ ] Done by the agent\n- [x] Ticked"})
    assert owner.current("status") == [("Done by the agent", "completed"), ("Ticked", "completed")]


def test_a_second_machine_does_not_read_a_large_folders_records_one_by_one(owner, monkeypatch):
    lines = [f"- [ ] Task {number}" for number in range(150)]
    owner.load({"a.md": "\n".join(lines)})
    read, original = [], RemoteMemory.read
    monkeypatch.setattr(RemoteMemory, "read", lambda remote, one: read.append(one) or original(remote, one))
    result = owner.elsewhere("laptop").load({"a.md": "\n".join([*lines[1:], "- [x] Task 0"])})
    assert (counts(result), read) == ({"already_present": 149, "revised": 1}, [owner.id_of("Task 0")])


def test_a_note_in_two_files_is_one_record_with_the_names_of_those_that_still_have_it(owner):
    owner.load({"Ada.md": "## Pills\n50 mg", "Bob.md": "## Pills\n50 mg"}, *SYNC)
    assert owner.current("tags") == [("50 mg", ["Ada", "Bob"])]
    owner.load({"Ada.md": "## Pills\n5 mg"}, *SYNC)
    assert owner.current("tags") == [("5 mg", ["Ada"]), ("50 mg", ["Bob"])]


def test_a_task_that_is_listed_as_done_and_as_open_is_open(owner):
    owner.load({"a.md": "- [x] Water the plants\n- [ ] Water the plants"})
    assert owner.current("status") == [("Water the plants", "active")]


def test_relabelling_does_not_pass_an_invalidated_record_off_as_sound(owner):
    source = owner.agent.remember("The letter")
    owner.load({"a.md": "Tea"}, "--source", source["id"])
    owner.agent.correct(source, "Another letter")
    owner.load({}, "--tag", "new")
    assert ("Tea", "invalidated") in owner.current("state")


def test_a_revision_that_a_restore_lost_is_made_again(live, tmp_path):
    owner = Owner(live.url, tmp_path)
    owner.load({"Old.md": "# Ada\n- Tea", "b.md": "- [ ] Call"})
    archive = live.backup()
    owner.load({"Old.md": None, "New.md": "# Ada\n- Tea", "b.md": "- [x] Call"})
    expected = owner.current("id", "state", "status", "tags")
    owner.follow(live.restored(archive).start())
    assert owner.current("id", "state", "status", "tags") != expected
    owner.load({})
    assert owner.current("id", "state", "status", "tags") == expected


def test_what_expires_goes_to_the_trash_then_and_an_import_that_repeats_it_renews_it(live, tmp_path, monkeypatch):
    owner = Owner(live.url, tmp_path)
    written = owner.json("remember", "Parked on level 3", "--expires-in", "7d")
    left = datetime.fromisoformat(written["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=6, hours=23) < left <= timedelta(days=7)
    owner.load({"a.md": "The gate is open"}, "--expires-in", "7d")
    assert counts(owner.load({}, "--expires-in", "7d")) == {"already_present": 1}
    owner.follow(pass_time(live, monkeypatch, 8 * DAY_MS))
    assert (owner.current(), owner.trash()) == ([], ["Parked on level 3", "The gate is open"])
    assert counts(owner.load({}, "--expires-in", "7d")) == {"restored": 1}
    assert owner.records()[0]["expires_at"] > written["expires_at"]


def test_a_length_of_time_that_is_none_is_named(owner):
    for length in ("soon", "0d", "99999999999d"):
        with pytest.raises(click.BadParameter, match="length of time"):
            owner.text("remember", "Tea", "--expires-in", length)


def test_a_notes_own_field_called_expires_at_is_only_data(owner, tmp_path):
    owner.json("remember", "--from", save(tmp_path / "a.json", [{"text": "Passport", "expires_at": "2020-01-01"}]))
    assert owner.current("expires_at") == [("Passport", None)]
