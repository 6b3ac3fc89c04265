"""A note's key is the same wherever the owner imports it, and tells nobody else anything."""

import json

import pytest

from appliance.importer.notes import old_key_of
from appliance.protocol.errors import BadUsage
from tests.cli.test_keys import recover, spare_of
from tests.client.test_note_secret import as_0_2_0_wrote_it
from tests.harness import citing, ok
from tests.importer.owners import SYNC, Owner, counts
from tests.importer.samples import save
from tests.mcp.test_tools import use

NOTES = "# Ada\n- The code is 4417\n- Likes tea"
KNOWN = {"forgotten": 1, "already_present": 1}
COPIES = [
    "Ada (Bob's conflicted copy 2026-03-04).md",
    "Ada (conflicted copy 2026-03-04 101010).md",
    "Ada (Conflicted copy laptop 202603041010).md",
    "Ada.sync-conflict-20260304-101010-ABCDEFG.md",
    "Ada (1).md",
    "Ada copy 2.md",
    "Ada - Copy (2).md",
]


@pytest.fixture
def forgetful(owner):
    owner.load({"Ada.md": NOTES})
    owner.forget("The code is 4417")
    return owner


@pytest.mark.parametrize("grant", [(), ("--name", "laptop", "--memory")], ids=["a copy of the identity", "a grant"])
def test_a_second_machine_knows_a_note_under_another_file_name(forgetful, grant):
    laptop = forgetful.elsewhere("laptop", *grant)
    result = laptop.load({"people/countess.txt": NOTES})
    assert (result["forgotten"], result["written"], forgetful.current()) == (1, 0, ["Likes tea"])
    assert laptop.load({"people/countess.txt": NOTES.replace("Ada", "Renamed")})["forgotten"] == 1


@pytest.mark.parametrize("text", [NOTES, NOTES.removeprefix("# Ada\n")], ids=["with a heading", "without one"])
def test_a_conflicted_copy_has_the_same_notes(owner, text):
    owner.load({"Ada.md": text})
    owner.forget("The code is 4417")
    before = owner.records()
    for machine in (owner.elsewhere("laptop"), owner):
        assert machine.load(dict.fromkeys(COPIES, text))["forgotten"] >= len(COPIES)
    owner.load(dict.fromkeys(COPIES), *SYNC)
    assert owner.records() == before


@pytest.mark.parametrize(
    ("name", "text"),
    [("notes.md", "Likes tea"), ("notes.md", "# Notes\nLikes tea"), ("a.jsonl", '{"text": "Likes tea"}')],
)
def test_files_that_share_a_line_under_two_subjects_each_have_it(owner, name, text):
    for folder, subject in (("Notes", "Ana"), ("notes", "Bob"), ("notes", "Cy")):
        path = save(owner.folder / folder / name, text)
        assert owner.json("remember", "--from", path, "--subject", subject)["written"] == 1
    assert counts(owner.json("remember", "--from", path)).keys() <= {"already_present", "stale"}
    assert owner.current("subject") == [("Likes tea", subject) for subject in ("Ana", "Bob", "Cy")]


@pytest.mark.parametrize("scopes", ["memory:write", "memory:read,memory:write,memory:forget"])
def test_a_forgotten_note_stays_out_through_rewordings_until_it_is_loaded_again(owner, scopes):
    agent = owner.elsewhere("agent", "--name", "agent", "--scopes", scopes)
    agent.load({"Ada.md": NOTES})
    owner.forget("The code is 4417")
    for words in ("The code is 4417.", "Her door's code: **4417**", "4417 is still the code"):
        assert counts(agent.load({"Ada.md": NOTES.replace("The code is 4417", words)})) == KNOWN
        assert counts(agent.load({})) == KNOWN
    agent.load({}, "--again", "--yes")
    assert counts(agent.load({})) == {"already_present": 2}
    assert owner.current() == ["4417 is still the code", "Likes tea"]


@pytest.mark.parametrize("words", ["The code is 9021", "The code is in the safe", "Has a cat"])
def test_a_note_in_a_forgotten_ones_place_loads_if_it_lacks_what_that_said(forgetful, words):
    forgetful.load({"Ada.md": NOTES.replace("The code is 4417", words)})
    assert forgetful.current() == sorted([words, "Likes tea"])


def test_nothing_tells_a_write_only_keys_guesses_apart(owner):
    owner.load({"a.jsonl": '{"text": "The code is 4417"}'})
    owner.forget("The code is 4417")
    guesser = owner.elsewhere("guesser", "--name", "guesser", "--scopes", "memory:write")
    guesses = [{"text": f"The code is {number:04}"} for number in range(10_000)]
    assert counts(guesser.load({"a.json": guesses}, "--dry-run")) == {"written": 10_000}
    asked = {"keys": [old_key_of({"payload": guesses[4417]})]}
    assert ok(guesser.agent.post("/v1/me/memory/used-keys", asked))["items"] == []
    assert counts(owner.load({"a.json": guesses[4410:4420]}, "--dry-run")) == {"written": 9, "forgotten": 2}


def test_notes_are_known_after_a_rotation_and_after_a_recovery_into_a_new_file(server, forgetful):
    spare = spare_of(forgetful)
    forgetful.json("rotate")
    assert counts(forgetful.elsewhere("laptop").load({"Ada.md": NOTES})) == KNOWN
    forgetful.path.unlink()
    recover(server.url, forgetful, spare)
    result = forgetful.load({"Ada.md": NOTES.replace("Ada", "Countess")})  # The state file opens too.
    assert (result["forgotten"], result["warnings"], forgetful.current()) == (1, [], ["Likes tea"])


def test_notes_and_the_trash_are_known_after_a_handoff(forgetful, own):
    forgetful.load({"b.md": "Goes and returns"})
    forgetful.load({"b.md": None}, *SYNC)
    forgetful.json("handoff", "--to", own.url, "--yes")
    assert forgetful.agent.muse.transport.url == own.url
    files = {"Ada.md": NOTES, "b.md": "Goes and returns"}
    assert counts(forgetful.elsewhere("laptop").load(files)) == KNOWN | {"restored": 1}


@pytest.mark.parametrize("way", ["an agent's file from 0.2.0", "a spare key from 0.2.0"])
def test_a_file_without_the_secret_neither_doubles_nor_revives_unless_it_is_told_to(server, forgetful, way):
    other = forgetful.elsewhere("other", "--name", "other", "--memory")
    if "agent" in way:
        as_0_2_0_wrote_it(other.path)
    else:
        other.path.unlink()
        recover(server.url, other, as_0_2_0_wrote_it(spare_of(forgetful)))
    assert counts(other.load({"new.md": "Its own note"})) == {"written": 1}
    save(other.folder / "Ada.md", NOTES)
    for flags in ((), ("--again",)):
        with pytest.raises(BadUsage, match=r"line 3 is in memory already.*--again"):
            other.text("remember", "--from", other.folder, *flags, input="n\n")
    assert other.current() == ["Its own note", "Likes tea"]
    assert "The code is 4417" in other.run("remember", "--from", other.folder, "--again", input="y\n").stderr
    assert (other.current(), other.history()) == (["Its own note", "Likes tea", "The code is 4417"], ["Likes tea"])
    assert counts(other.load({})) == {"already_present": 3}


def test_again_lists_the_forgotten_notes_asks_and_loads_them_as_new_records(forgetful):
    again = ("remember", "--from", forgetful.folder, "--again")
    for flags, answer in (((), ""), ((), "n\n"), (("--dry-run",), "")):
        done = forgetful.run(*again, *flags, input=answer)
        assert ("The code is 4417" in done.stderr, "Likes tea" in done.stderr) == (True, False)
        assert forgetful.current() == ["Likes tea"]
    for _ in range(2):
        assert "Wrote 1 record; 1 already there" in forgetful.text(*again, input="y\n")
        for machine in (forgetful, forgetful.elsewhere(f"laptop{_}")):
            assert counts(machine.load({"Ada.md": NOTES})) == {"already_present": 2}
        forgetful.forget("The code is 4417")
        assert counts(forgetful.load({})) == KNOWN


def test_a_note_that_was_loaded_again_is_followed_like_any_other(forgetful):
    renamed = {"Ada.md": NOTES.replace("Ada", "Countess")}
    forgetful.load(renamed, "--again", "--yes")
    for files in ({"Ada.md": "# Countess\n- Likes tea"}, renamed, {"Ada.md": NOTES}):
        forgetful.load(files, *SYNC)
        assert ("The code is 4417" in forgetful.current()) == ("4417" in files["Ada.md"])


@pytest.mark.parametrize("form", ["jsonl", "archive"])
def test_again_loads_what_was_forgotten_from_the_owners_own_export(owner, tmp_path, form):
    agent = owner.agent
    kept, source = agent.remember("kept"), agent.remember("source")
    agent.remember("derived", sources=citing(source, kept))
    owner.json("export", "--format", form, "--out", tmp_path / "export")
    load = ("remember", "--from", tmp_path / "export")
    ok(agent.forget(source))
    assert counts(owner.json(*load)) == {"already_present": 1, "forgotten": 2}
    assert counts(owner.json(*load, "--again", "--yes")) == {"already_present": 1, "written": 2}
    _, source, derived = owner.records()
    assert derived["sources"] == citing(source, kept)
    assert counts(owner.json(*load)) == {"already_present": 3}
    ok(agent.forget(source))
    assert counts(owner.json(*load)) == {"already_present": 1, "forgotten": 2}


def test_no_export_brings_trashed_records_back_to_life(server, owner, tmp_path):
    source = owner.agent.remember("source")
    owner.agent.remember("derived", sources=citing(source))
    owner.agent.remember("kept")
    owner.json("export", "--out", tmp_path / "before")
    use(owner, "forget", id=source["id"])
    owner.json("export", "--out", tmp_path / "after")
    assert "trash" in json.loads((tmp_path / "after" / "part-0.jsonl").read_text().splitlines()[0])
    assert counts(owner.json("remember", "--from", tmp_path / "before")) == {"already_present": 1, "trashed": 2}
    for muse in (owner, Owner(server.url, tmp_path)):
        result = muse.json("remember", "--from", tmp_path / "after", "--again", "--yes")
        assert (result["skipped"]["records that were in the trash"], muse.current()) == (2, ["kept"])
