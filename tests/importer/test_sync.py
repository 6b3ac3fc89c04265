"""`remember --from`, run again on files that have changed, moved or gone missing."""

import json
import shutil
from unittest.mock import ANY

import pytest

from appliance.client import identity
from appliance.importer.remote import RemoteMemory
from appliance.importer.state import StateFile
from appliance.protocol.encoding import DAY_MS
from appliance.protocol.errors import BadUsage, Failure
from tests.clocks import pass_time
from tests.harness import ok
from tests.importer.owners import FORCED, SYNC, Owner, counts
from tests.importer.samples import chatgpt_conversation, save
from tests.mcp.test_tools import use

with_and_without_sync = pytest.mark.parametrize("flags", [(), SYNC], ids=["plain", "sync"])
VAULT = {"Ada.md": "- Owns a cat\n- Lives in Lyon", "Bob.md": "- Plays go\n- Drinks tea", "Cy.md": "- Sings"}


def state_file(owner):
    return StateFile(owner.path, identity.load(owner.path))


def derive(owner, text):
    return owner.agent.remember(f"Derived from: {text}", sources=[{"id": owner.id_of(text), "revision": 1}])


def test_memory_follows_edits_ticks_and_deletions(owner):
    owner.load({"Ada.md": "- Owns a cat\n- Lives in Lyon\n- [ ] Call her\n- Plays go\n- Likes tea"})
    edited = {"Ada.md": "- Lives in Porto\n- [x] Call her\n- Plays go\n- Likes coffee\n- Sings"}
    expected = {"written": 3, "already_present": 1, "revised": 1, "superseded": 2, "removed": 1}
    before = owner.records(), state_file(owner).path.read_bytes()
    assert counts(owner.load(edited, "--sync", "--dry-run")) == expected
    assert (owner.records(), state_file(owner).path.read_bytes()) == before

    assert counts(owner.load({}, *SYNC)) == expected
    assert owner.current() == ["Call her", "Likes coffee", "Lives in Porto", "Plays go", "Sings"]
    assert ("Call her", "completed", 2) in owner.current("status", "revision")
    assert (owner.history(), owner.trash()) == (["Likes tea", "Lives in Lyon"], ["Owns a cat"])
    assert counts(owner.load({}, *SYNC)) == {"already_present": 5}


def test_without_sync_an_edit_supersedes_and_nothing_is_taken_away(owner):
    owner.load({"a.md": "50 mg\n\nStays\n\nGoes"})
    expected = {"written": 1, "already_present": 1, "superseded": 1, "stale": 1}
    assert counts(owner.load({"a.md": "5 mg\n\nStays"})) == expected
    assert (owner.current(), owner.history()) == (["5 mg", "Goes", "Stays"], ["50 mg"])
    owner.load({}, *SYNC)
    assert (owner.current(), owner.trash()) == (["5 mg", "Stays"], ["Goes"])


EDITS = [
    ("Takes 50mg of zinc", "Takes 5mg of zinc"),
    ("Phone: 555 1234", "Phone: 777 98765"),
    ("Call Bob", "Call Bob about the boiler on Tuesday"),
    ("Employer: Acme Corp", "Employer: Initech"),
    ("Pennicillin", "Penicillin"),
    ("彼女は東京に住んでいる", "彼女は大阪に住んでいる"),
]
NO_EDITS = [
    ("The door code is 4417", "The meeting is on Monday"),
    ("Room 12", "Age 12"),
    ("Tea", "Sea"),
    ("Le chat est noir", "Le train est parti"),
    ("彼女は東京に住んでいる", "明日の会議は中止です"),
]


def test_only_a_similar_text_in_a_notes_place_is_an_edit(owner):
    for side in (0, 1):
        owner.load({f"{n}.md": f"- First\n- {pair[side]}" for n, pair in enumerate(EDITS + NO_EDITS)}, *SYNC)
    assert owner.history() == sorted(old for old, _ in EDITS)
    assert owner.trash() == sorted(old for old, _ in NO_EDITS)


def test_a_similar_note_of_another_day_person_or_heading_is_no_edit(owner):
    rows, headings = "text,who,date\nPaid {},{},2026-0{}-01", "# {}\nTakes {} mg"
    owner.load({"day.csv": rows.format(1, "A", 3), "who.csv": rows.format(2, "A", 3), "a.md": headings.format("A", 50)})
    owner.load({"day.csv": rows.format(3, "A", 4), "who.csv": rows.format(4, "B", 3), "a.md": headings.format("B", 5)})
    assert (len(owner.current()), owner.history()) == (6, [])


def test_an_edit_is_found_when_it_moves_or_its_heading_is_renamed_and_in_a_long_file(owner):
    def rows(unit):
        return "\n".join(f"- Item {number} weighs {number} {unit}" for number in range(70))

    owner.load({"a.md": "# Old\n- Takes 50 mg of zinc\n- Tea\n- Go", "b.md": rows("pounds")})
    owner.load({"a.md": "# New\n- Tea\n- Go\n- Takes 5 mg of zinc", "b.md": rows("kilos")})
    assert len(owner.current()) == len(owner.history()) == 73
    texts = {record["id"]: record["payload"]["text"] for record in owner.records()}
    assert all(texts[one["supersedes"][0]][:7] == texts[one["id"]][:7] for one in owner.records() if one["supersedes"])


def test_a_key_that_cannot_read_goes_by_a_notes_place(owner):
    scribe = owner.elsewhere("scribe", "--name", "scribe", "--scopes", "memory:write")
    for dose in (50, 5):
        scribe.load({"a.md": f"Stays\n\n{dose} mg"})
    assert owner.current() == ["5 mg", "Stays"]


def test_reverting_writes_a_new_record_and_every_version_goes_and_returns_with_the_note(owner):
    ids = [owner.load({"a.md": f"{dose} mg"}, *SYNC)["items"][0]["id"] for dose in (50, 5, 50, 50)]
    assert (len(set(ids)), owner.current(), owner.history()) == (3, ["50 mg"], ["5 mg", "50 mg"])
    before = owner.records()
    assert (counts(owner.load({"a.md": None}, *FORCED)), owner.records()) == ({"removed": 3}, [])
    assert (counts(owner.load({"a.md": "50 mg"})), owner.records()) == ({"restored": 1}, before)


def test_a_removed_note_goes_only_after_a_confirmation_that_counts_what_derives_from_it(owner):
    owner.load({"a.md": "Keep\n\nDrop"})
    derive(owner, "Drop")
    save(owner.folder / "a.md", "Keep")
    for answer in ("", "n\n"):
        assert "Kept 1 record" in owner.text("remember", "--from", owner.folder, "--sync", input=answer)
    assert len(owner.records()) == 3
    assert "Sent 2 records to the trash" in owner.text("remember", "--from", owner.folder, "--sync", input="y\n")
    assert owner.current() == ["Keep"]


ABSENCES = {
    "an empty folder": (dict.fromkeys(VAULT), "has no notes in it"),
    "a folder with only a picture": (dict.fromkeys(VAULT) | {"a.png": b"\x89"}, "no file in a known format"),
    "most files missing": ({"Ada.md": None, "Cy.md": None}, "over half its notes .3 of 5"),
    "other notes in their place": ({"Ada.md": "Unrelated", "Bob.md": "Different"}, "over half its notes .4 of 5"),
    "a missing file": ({"Ada.md": None}, None),
    "an empty file": ({"Ada.md": ""}, None),
}


@pytest.mark.parametrize("absence", ABSENCES)
def test_all_of_it_is_back_when_the_files_are(owner, absence):
    change, refusal = ABSENCES[absence]
    owner.load(VAULT, *SYNC)
    derived, before = derive(owner, "Owns a cat"), owner.records()
    if refusal:
        for _ in range(2):
            with pytest.raises(BadUsage, match=refusal):
                owner.load(change, *SYNC)
            change = {}
        assert owner.records() == before
    owner.load(change, *(FORCED if refusal else SYNC))
    assert (owner.agent.find("cat"), derived["payload"]["text"] in owner.trash()) == ([], True)
    owner.load(VAULT, *SYNC)
    assert owner.records() == before


def test_a_plain_import_in_between_does_not_hide_a_loss_from_the_next_sync(owner):
    owner.load(VAULT)
    assert counts(owner.load({"Ada.md": None, "Bob.md": None})) == {"already_present": 1, "stale": 4}
    with pytest.raises(BadUsage, match=r"over half its notes .4 of 5.*--force"):
        owner.load({}, *SYNC)


def test_a_note_that_returns_edited_keeps_its_history_and_what_cited_it(owner):
    owner.load(VAULT, *SYNC)
    derive(owner, "Lives in Lyon")
    owner.load({"Ada.md": None}, *SYNC)
    owner.load({"Ada.md": "- Owns a cat\n- Lives in Porto"}, *SYNC)
    assert (owner.history(), owner.trash()) == (["Lives in Lyon"], [])
    assert {"Derived from: Lives in Lyon", "Lives in Porto"} <= set(owner.current())


def test_what_the_owner_restores_is_not_trashed_again(owner):
    owner.load(VAULT, *SYNC)
    owner.load({"Cy.md": None}, *SYNC)
    owner.json("trash", "restore", "--all")
    assert (counts(owner.load({}, *SYNC)), "Sings" in owner.current()) == ({"already_present": 4}, True)


def test_a_note_that_a_model_removed_comes_back_unless_the_key_may_not_restore_it(owner):
    scribe = owner.elsewhere("scribe", "--name", "scribe", "--scopes", "memory:read", "memory:write")
    for importer, text, outcome in ((owner, "Tea", "Brought back 1 record"), (scribe, "Go", "line 1 is in the trash")):
        record_id = importer.load({"a.md": text})["items"][0]["id"]
        use(owner, "forget", id=record_id)
        assert outcome in importer.text("remember", "--from", importer.folder)
    assert (owner.current(), owner.trash()) == (["Tea"], ["Go"])


def test_a_note_whose_source_is_in_the_trash_waits_there(owner):
    source = owner.agent.remember("The letter")
    owner.load({"a.md": "Tea"}, "--source", source["id"])
    use(owner, "forget", id=source["id"])
    assert counts(owner.load({"b.md": "Go"})) == {"trashed": 1, "written": 1}


def test_after_thirty_days_a_returning_note_loads_anew_and_a_forgotten_ones_history_does_not(
    live, tmp_path, monkeypatch
):
    owner = Owner(live.url, tmp_path)
    first = VAULT | {"door.md": "The code is 4417"}
    owner.load(first, *SYNC)
    owner.load({"Cy.md": None, "door.md": "The code is 9000"}, *SYNC)
    owner.forget("The code is 9000")
    owner.follow(pass_time(live, monkeypatch, 31 * DAY_MS))
    assert owner.trash() == []
    for machine, written in ((owner, 1), (owner.elsewhere("laptop"), 0)):
        result = machine.load(first, *SYNC)
        assert (result["written"], result["forgotten"]) == (written, 1)
    assert owner.current() == ["Drinks tea", "Lives in Lyon", "Owns a cat", "Plays go", "Sings"]


@pytest.mark.parametrize("order", [1, -1], ids=["old folder first", "new folder first"])
@pytest.mark.parametrize("text", ["- Sings", "# Cy\n- Sings"], ids=["named by its file", "named by a heading"])
def test_a_file_that_moves_between_two_synced_folders_keeps_its_records(owner, tmp_path, order, text):
    other = save(tmp_path / "other" / "Di.md", "Paints").parent
    owner.json("remember", "--from", other, *SYNC)
    owner.load(VAULT | {"Cy.md": text}, *SYNC)
    derive(owner, "Sings")
    before = owner.records()
    shutil.move(owner.folder / "Cy.md", other)
    for folder in [owner.folder, other][::order]:
        owner.json("remember", "--from", folder, *SYNC)
    moved = {"externalSources": [{"type": "document", "id": str(other / "Cy.md")}], "revision": 2, "provenance": ANY}
    expected = [record | moved if record["payload"]["text"] == "Sings" else record for record in before]
    assert (owner.records(), owner.trash()) == (expected, [])


@with_and_without_sync
def test_a_forgotten_note_stays_forgotten_when_it_is_renamed_ticked_or_moved(owner, flags):
    owner.load({"Ada.md": "# Old\n- [ ] Secret\n- Tea", "b.md": "Other"}, *flags)
    owner.forget("Secret")
    for change in (
        {"Ada.md": "# New\n- [ ] Secret\n- Tea"},
        {"Ada.md": None, "people/Countess.md": "# New\n- [x] Secret\n- Tea"},
        {"people/Countess.md": "# New\n- Tea", "b.md": "Other\n\nSecret"},
    ):
        assert owner.load(change, *flags)["forgotten"] == 1
        assert owner.current("subject") == [("Other", "b"), ("Tea", "New")]


def test_a_forgotten_note_is_followed_into_another_folder_but_someone_elses_line_is_their_own(owner, tmp_path):
    owner.load({"Ada.md": "Secret\n\nTea\n\nGo"})
    owner.forget("Secret")
    assert owner.json("remember", "--from", save(tmp_path / "Bob.md", "Secret"))["written"] == 1
    save(owner.folder / "Ada.md", "Tea\n\nGo")
    assert owner.json("remember", "--from", save(tmp_path / "Cy.md", "Secret"))["forgotten"] == 1


def test_a_note_that_was_forgotten_in_another_folder_stays_out_when_it_returns_to_its_first(owner, tmp_path):
    with_it, without = {"Ada.md": "Secret\n\nTea"}, {"Ada.md": "Tea"}
    owner.load(with_it, *SYNC)
    owner.load(without, *SYNC)
    owner.json("remember", "--from", other := save(tmp_path / "Bob.md", "Secret"))
    owner.forget("Secret")
    other.unlink()
    for _ in range(2):
        assert (owner.load(with_it, *SYNC)["forgotten"], owner.current()) == (1, ["Tea"])


@pytest.mark.parametrize("way", ["command", "API"])
def test_a_forgotten_note_does_not_come_back_by_way_of_its_older_version(owner, way):
    old, new = ({"a.md": f"Tea\n\n# {heading}\nThe code is {code}"} for heading, code in (("Door", 1), ("Door", 2)))
    owner.load(old, *SYNC)
    owner.load(new, *SYNC)
    owner.forget("The code is 2") if way == "command" else ok(owner.agent.forget({"id": owner.id_of("The code is 2")}))
    for machine in (owner, owner, owner.elsewhere("laptop")):
        assert machine.load(old, *SYNC)["forgotten"] == 1
    assert (owner.current(), owner.history(), owner.trash()) == (["Tea"], [], ["The code is 1"])


def test_forgetting_a_note_whose_heading_was_renamed_takes_its_older_record_out_too(owner):
    for heading in ("Old", "New"):
        owner.load({"a.md": f"# {heading}\nThe code is 4417"}, *SYNC)
    owner.forget("The code is 4417")
    assert (owner.records(), owner.trash()) == ([], ["The code is 4417"])


def test_a_file_that_is_named_alone_is_followed_to_its_new_name(owner):
    old = save(owner.folder / "Ada.md", "Secret\n\nTea\n\nGoes")
    owner.json("remember", "--from", old)
    owner.forget("Secret")
    new = save(old.rename(old.with_name("Countess.md")), "Secret\n\nTea")
    owner.json("remember", "--from", new, *SYNC)
    assert owner.current("subject") == [("Tea", "Countess")]


def test_a_sync_touches_only_the_notes_of_what_was_named(owner, tmp_path):
    shared = '{"text": "Shared"}'
    owner.json("remember", "--from", save(tmp_path / "other.jsonl", shared))
    owner.json("remember", "--from", save(tmp_path / "Bob.md", "Tea"))
    owner.load({"a.jsonl": shared, "Ada.md": "Tea"}, *SYNC)
    (tmp_path / "Bob.md").unlink()
    owner.load({"a.jsonl": "", "Ada.md": ""}, *FORCED)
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
    owner.load({"a.md": "One 1\n\nTwo 1\n\n- [ ] Call"}, *SYNC)
    write = RemoteMemory.write

    def cut_off(remote, items):
        write(remote, items[:1])
        raise Failure("The connection was lost.")

    with monkeypatch.context() as patch, pytest.raises(Failure, match="connection"):
        patch.setattr(RemoteMemory, "write", cut_off)
        owner.load({"a.md": "One 2\n\nTwo 2\n\n- [x] Call"}, *SYNC)
    owner.load({"a.md": "One 1\n\nTwo 2\n\n- [x] Call"}, *SYNC)
    assert owner.current("status") == [("Call", "completed"), ("One 1", None), ("Two 2", None)]
    assert owner.history() == ["One 1", "One 2", "Two 1"]


def test_a_fact_that_the_agent_has_superseded_stays_so_while_its_line_is_unchanged(owner):
    owner.load({"a.md": "Lives in Lyon"})
    owner.agent.remember("Lives in Porto", supersedes=[owner.id_of("Lives in Lyon")])
    assert (counts(owner.load({}, *SYNC)), owner.current()) == ({"already_present": 1}, ["Lives in Porto"])


def test_two_machines_that_follow_the_same_files_make_the_same_records(owner):
    laptop = owner.elsewhere("laptop")
    for dose in (50, 5, 50, 5):
        files = {"a.md": f"Tea\n\n{dose} mg"}
        owner.load(files, *SYNC)
        assert counts(laptop.load(files, *SYNC)) == {"already_present": 2}
    assert (owner.current(), len(owner.history())) == (["5 mg", "Tea"], 3)


def test_the_state_file_is_private_versioned_and_outlasts_a_rotation(owner):
    owner.load({"Marguerite.md": "# Heading\nConfidence"})
    owner.forget("Confidence")
    path = state_file(owner).path
    assert (path.stat().st_mode & 0o777, json.loads(path.read_text()).keys()) == (0o600, {"version", "sealed"})
    opened = repr(state_file(owner).load([]))
    assert "note-2-" in opened
    assert not any(word in opened for word in ("Marguerite", "Heading", "Confidence"))
    owner.text("rotate")
    assert owner.load({"Marguerite.md": "# Renamed\nConfidence"})["forgotten"] == 1

    path.write_text('{"version": 1, "sealed": "AAAA"}')
    assert "another key" in owner.load({}, "--dry-run")["warnings"][0]
    for content, cause in (('{"version": 3}', "later release"), ('{"vers', "damaged")):
        path.write_text(content)
        with pytest.raises(BadUsage, match=cause):
            owner.load({})


def test_a_lost_state_file_doubles_nothing_revives_nothing_and_leaves_the_trash_in_reach(owner):
    owner.load(VAULT, *SYNC)
    owner.load({"Ada.md": "- Owns a cat\n- Lives in Porto", "Cy.md": None}, *SYNC)
    owner.load({"Ada.md": VAULT["Ada.md"]}, *SYNC)
    owner.forget("Plays go")
    state_file(owner).path.unlink()
    assert counts(owner.load(VAULT, *SYNC)) == {"already_present": 3, "forgotten": 1, "restored": 1}
    assert owner.current() == ["Drinks tea", "Lives in Lyon", "Owns a cat", "Sings"]
