"""A record says which file it came from, and `forget --from` undoes an import."""

import pytest

from appliance.importer import origins
from appliance.protocol.errors import BadUsage
from tests.importer.owners import SYNC, counts
from tests.importer.samples import chatgpt_conversation, chatgpt_memory, save, zipped


def file_of(owner, query):
    return owner.json("recall", query)["items"][0].get("file")


def test_a_hit_names_its_file_which_follows_a_move_and_not_a_copy(owner, monkeypatch):
    monkeypatch.setenv("HOME", str(owner.folder.parent))
    owner.load({"b/Ada.md": "# Ada\nLikes tea"})
    derived = owner.json("remember", "Bring oolong", "--source", owner.id_of("Likes tea"))
    assert "Likes tea (from ~/notes/b/Ada.md)" in owner.text("recall", "tea")
    assert file_of(owner, "oolong") is None
    owner.load({"a/Ada.md": "# Ada\nLikes tea"})
    assert file_of(owner, "tea") == "~/notes/b/Ada.md"
    assert counts(owner.load({"b/Ada.md": None}, *SYNC)) == {"already_present": 1}
    assert file_of(owner, "tea") == "~/notes/a/Ada.md"
    assert [record["state"] for record in owner.records() if record["id"] == derived["id"]] == ["active"]


def test_a_word_of_the_path_offers_a_record_to_a_forget_and_never_takes_it_unread(owner):
    owner.load({"quince/Ada.md": "Likes tea"})
    result = owner.json("forget", "--about", "quince", "--yes")
    assert (result["forgotten"], [one["doubt"] for one in result["near"]]) == ([], ["other_name"])


def test_forget_from_trashes_what_a_path_brought_and_importing_again_brings_it_back(owner, tmp_path):
    owner.load({"old/a.md": "Iron 5 mg", "older/b.md": "Stays"})
    owner.load({"old/a.md": "Iron 10 mg"})
    export = save(tmp_path / "export.zip", zipped({"conversations.json": [chatgpt_conversation(1, "Hello")]}))
    owner.json("remember", "--from", export, "--collection", "chats")
    before = owner.current("id")

    assert len(owner.json("forget", "--from", owner.folder / "old", "--dry-run")["trashed"]) == 2
    with pytest.raises(BadUsage, match="Not confirmed"):
        owner.text("forget", "--from", owner.folder / "old", input="n\n")
    assert owner.current("id") == before
    owner.text("forget", "--from", owner.folder / "old", input="y\n")
    assert owner.trash() == ["Iron 10 mg", "Iron 5 mg"]
    owner.load({})
    assert (owner.current("id"), owner.history()) == (before, ["Iron 5 mg"])

    export.unlink()
    owner.json("forget", "--from", export, "--yes")
    assert owner.trash() == ["Hello"]
    with pytest.raises(BadUsage, match="No record came from"):
        owner.json("forget", "--from", export, "--yes")


def test_forget_from_finds_by_the_state_file_a_record_that_names_no_file(owner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(origins, "with_file", lambda content, _file: content)
        owner.load({"a.md": "Tea", "b.md": "Go"})
    owner.json("forget", "--from", owner.folder / "a.md", "--yes")
    assert (owner.trash(), owner.current()) == (["Tea"], ["Go"])


def test_properties_are_searchable_and_stay_out_once_all_their_files_notes_are_forgotten(owner):
    owner.load({"Ada.md": "Secret plan", "Odile.md": "---\nphone: 960111\n---\nClimbs"})
    assert "Odile:  phone: 960111" in owner.text("recall", "960111")
    owner.forget("Secret plan")
    owner.load({"Ada.md": "---\ndescription: Her secret plan\n---\nSecret plan"})
    assert owner.current() == ["Climbs", "phone: 960111"]


def test_a_sync_takes_a_saved_memory_that_a_later_export_withdraws(owner):
    saved = chatgpt_memory(1, "User's locker code is 7702.", "Swims.")
    owner.load({"conversations.json": [saved]})
    assert owner.load({"conversations.json": [chatgpt_memory(2, "Forget the locker code."), saved]})["stale"] == 1
    owner.load({}, *SYNC)
    assert (owner.current(), owner.trash()) == (["Swims."], ["User's locker code is 7702."])
