"""Claude Code's and Codex's conversation files."""

import pytest

from appliance.cli.commands.muse import hook
from tests.hosts.test_capture import Assistant
from tests.importer.owners import FORCED, counts
from tests.importer.samples import Read, save
from tests.transcripts.samples import SESSION, claude, claude_code, codex, jsonl


@pytest.mark.parametrize(("format_name", "texts"), [(None, 4), ("claude-code", 2), ("codex", 2)])
def test_a_folder_of_projects_gives_its_turns_and_no_tool_output(tmp_path, format_name, texts):
    project = tmp_path / "projects" / "-code-garden"
    save(project / f"{SESSION}.jsonl", jsonl(claude_code("Which bed?", "The second.")))
    save(project / SESSION / "tool-results" / "a.txt", "NOISE")
    save(project / SESSION / "subagents" / "agent-a.meta.json", {"description": "NOISE"})
    save(tmp_path / "sessions" / "rollout-1.jsonl", jsonl(codex("Which seed?", "Leek.")))
    read = Read(tmp_path, format_name)
    said = ["Which bed?", "The second.", "Which seed?", "Leek."]
    assert read.texts == (said[texts:] if format_name == "codex" else said[:texts])
    assert ({record.collection for record in read.records}, read.unknown) == ({"/code/garden"}, {})


def test_a_damaged_line_and_a_message_of_a_new_shape_are_not_understood(tmp_path):
    lines = [claude("user", "Tea"), claude("user", "", message={"role": "user", "blocks": ["Gone"]})]
    read = Read(save(tmp_path / "a.jsonl", jsonl(lines) + '{"type": "us'))
    assert (read.texts, list(read.unknown.values())) == (["Tea"], [1, 1])


def test_each_turn_goes_to_its_project_once_and_outlives_its_file(owner):
    lines = [claude("user", "Which bed?"), claude("user", "Which tyre?", cwd="/code/bike"), claude("user", "Secret")]
    files = {"a.jsonl": jsonl(lines), "Ada.md": "Tea"}
    assert owner.load(files)["files"] == {"markdown": 1, "claude-code": 1}
    owner.forget("Secret")
    loaded = [("Tea", "general"), ("Which bed?", "/code/garden"), ("Which tyre?", "/code/bike")]
    assert owner.current("collection") == loaded
    assert counts(owner.load({})) == {"already_present": 3, "forgotten": 1}
    assert owner.json("remember", "--from", owner.folder / "a.jsonl", "--collection", "all")["written"] == 0
    owner.load({"a.jsonl": None}, *FORCED)
    assert owner.current("collection") == loaded


def test_a_turn_that_the_hook_captured_is_not_loaded_twice(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(hook, "CAPTURE_SECONDS", 30)
    ada, garden, bike = Assistant(server.url, tmp_path), str(tmp_path / "garden"), str(tmp_path / "bike")
    ada.says(claude("user", "Which tyre?", cwd=bike), claude("assistant", "The wide one.", cwd=garden))
    ada.writes(claude("user", "Thanks", cwd=garden))
    assert counts(ada.json("remember", "--from", ada.transcript)) == {"already_present": 2, "written": 1}
    ada.says()
    assert ada.texts == ["Which tyre?", "The wide one.", "Thanks"]
