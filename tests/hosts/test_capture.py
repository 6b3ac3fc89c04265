"""The hook as it stores conversations, and recalls them in their project."""

import json
import socket

import pytest

from appliance.cli.commands.muse import hook
from appliance.client import identity
from appliance.hosts import waiting
from appliance.hosts.capture import LEFT_OUT
from tests.client.credential_samples import made
from tests.commands import Member
from tests.harness import eventually, free_port
from tests.mcp.test_tools import use
from tests.transcripts.samples import BY_HOST, SESSION, claude, jsonl


class Assistant(Member):
    """One conversation in the project `garden`."""

    def __init__(self, url, folder):
        super().__init__(url, folder)
        self.folder, self.transcript = folder, folder / "transcript.jsonl"

    def fire(self, name, project="garden", **fields):
        event = {"hook_event_name": name, "session_id": SESSION, "transcript_path": str(self.transcript)}
        return self.run("hook", input=json.dumps(event | {"cwd": str(self.folder / project)} | fields))

    def asks(self, prompt, **fields):
        return self.fire("UserPromptSubmit", prompt=prompt, **fields).stdout

    def writes(self, *lines):
        with self.transcript.open("a") as file:
            file.write(jsonl(claude("assistant", line) if isinstance(line, str) else line for line in lines))

    def says(self, *lines, **fields):
        self.writes(*lines)
        return self.fire("Stop", **fields)

    @property
    def turns(self):
        records = self.json("memory", "list", "--limit", 100)["items"][::-1]
        return [record for record in records if "captured" in record["tags"]]

    @property
    def texts(self):
        return [turn["payload"]["text"] for turn in self.turns]

    def point_at(self, url):
        with identity.editing(self.path) as file:
            file.memberships, file.server = {url: file.memberships[file.server]}, url


@pytest.fixture
def ada(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for patience in ("CAPTURE_SECONDS", "PATIENCE_SECONDS"):
        monkeypatch.setattr(hook, patience, 30)
    return Assistant(server.url, tmp_path)


@pytest.mark.parametrize(
    ("host", "event"),
    [
        ("claude-code", "PreCompact"),
        ("codex", "SessionEnd"),
        ("gemini", "AfterAgent"),
        ("cursor", "stop"),
        ("vscode", "Stop"),
    ],
)
def test_each_hosts_turns_are_stored_once_in_their_project(ada, host, event):
    token = f"ghp_{made(36)}"
    ada.writes(*BY_HOST[host](f"Deploy with {token}<private> and my PIN</private>", "With make ship."))
    place = {"cwd": None, "workspace_roots": [str(ada.folder / "garden")]} if host == "cursor" else {}
    assert [ada.fire(event, **place).output for _ in range(2)] == ["", ""]
    assert [(turn["subject"], turn["payload"], turn["collection"], turn["tags"]) for turn in ada.turns] == [
        ("user", {"text": "Deploy with [masked]"}, "garden", ["captured", host]),
        ("assistant", {"text": "With make ship."}, "garden", ["captured", host]),
    ]


def test_a_project_hears_its_own_collection_and_general_and_no_other(ada):
    ada.says("The garden deploys with make ship.")
    ada.agent.remember("Never deploy on a Friday", kind="procedure")
    for name in ("UserPromptSubmit", "SessionStart"):
        here, there = (
            ada.fire(name, project, prompt="How do we deploy?", session_id=name + project).stdout
            for project in ("garden", "shop")
        )
        assert "make ship" in here and "Friday" in here and "Friday" in there and "make ship" not in there


def test_reading_a_transcript_again_revives_nothing_wherever_it_lies(ada):
    ada.says("Odile keeps bees.", "The shed leaks.")
    ada.text("forget", "--about", "Odile", "--yes")
    ada.transcript = ada.transcript.rename(ada.folder / "copy.jsonl")
    ada.says("The gate squeaks.", project="shop", session_id="a fork")
    assert ada.texts == ["The shed leaks.", "The gate squeaks."]


def test_a_line_that_is_half_written_waits_and_a_file_that_is_written_anew_is_read_anew(ada):
    line = jsonl([claude("user", "Second")])
    ada.transcript.write_text(jsonl([claude("user", "First")]) + line[:40])
    ada.fire("Stop")
    assert ada.texts == ["First"]
    ada.transcript.write_text(ada.transcript.read_text() + line[40:])
    ada.fire("Stop")
    ada.transcript.write_text(jsonl([claude("user", "Third"), claude("user", "Long " * 10_000)]))
    ada.fire("Stop")
    assert ada.texts[:3] == ["First", "Second", "Third"] and " ".join(ada.texts[3:]).split() == ["Long"] * 10_000


def test_what_could_not_be_sent_is_sent_next_time_each_turn_to_its_own_project(ada, server):
    ada.point_at(f"http://127.0.0.1:{free_port()}")
    assert ada.says("The garden deploys with make ship.").output == ""
    assert ada.says("The shop deploys with a van.", project="shop").output == ""
    assert not any(b"deploys" in file.read_bytes() for file in ada.path.with_suffix(".captures").rglob("*/*"))
    ada.point_at(server.url)
    found = ada.asks("How do we deploy?", session_id="the next day", transcript_path=None)
    assert "make ship" in found and "van" not in found and len(ada.turns) == 2


def test_a_silent_server_is_left_to_another_process(ada, monkeypatch):
    monkeypatch.setattr(hook, "CAPTURE_SECONDS", 0.1)
    monkeypatch.setattr(waiting, "start_in_background", (started := []).append)
    url = identity.load(ada.path).server
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ada.point_at(f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert ada.says("The shed leaks.").output == ""
    ada.point_at(url)
    ((_, *command, _, _),) = started
    eventually(lambda: ada.text(*command) == "" and ada.texts == ["The shed leaks."])


def test_a_refusal_never_fails_the_host_and_the_next_session_hears_of_it(ada):
    ada.text("grant", "--scopes", "memory:read")
    done = ada.says("The shed leaks.")
    assert (done.exit_code, done.stdout) == (0, "") and "memory:write" in done.stderr
    assert "could not store an earlier conversation" in ada.fire("SessionStart").stdout
    for path in (None, "/no/such/file", str(ada.folder)):
        assert ada.fire("Stop", transcript_path=path).exit_code == 0


def test_what_the_hook_injected_is_never_captured(ada):
    ada.agent.remember("The kettle is blue", kind="claim")
    injected = [ada.asks("Which kettle?"), ada.fire("SessionStart").stdout, f"{hook.UNAVAILABLE}\n{hook.NOT_STORED} x"]
    assert all("MuseSpace" in text for text in injected)
    ada.says(*(claude("user", f"Look:\n{text}") for text in injected))
    assert ada.texts == ["Look:"] * 3


RECORD = "The side door of the studio opens with 4417, and the spare hangs behind Odile's marmalade shelf"
REPEATS = [
    "It is 4417.",
    "Marmalade.",
    "Ask Odile about that shelf, and then we can get on with the release notes today.",
]
OTHERS = ["I will open a pull request on the side, once the tests pass.", "Done."]


@pytest.mark.parametrize("way", ["prompt", "brief", "tool", "shell"])
def test_a_turn_that_repeats_a_recalled_record_goes_with_it(ada, way):
    record = ada.agent.remember(RECORD, kind="claim")["id"]
    if way == "prompt":
        ada.asks("How does the studio door open?")
    elif way == "brief":
        ada.fire("SessionStart")
    elif way == "tool":
        use(ada, "recall", query="studio door")
    else:
        ada.writes(claude("user", [{"type": "tool_result", "content": ada.text("recall", "studio door")}]))
    ada.says(*REPEATS, *OTHERS)
    assert ada.texts == REPEATS + OTHERS
    ada.text("forget", record, "--yes")
    assert ada.texts == OTHERS


def test_everyday_words_join_no_two_turns(ada):
    small_talk = ["Let me look.", "Noted.", "Understood, I will check that now."]
    ada.says(*small_talk)
    assert "Let me look" in ada.fire("SessionStart").stdout
    ada.says(*small_talk)
    assert [turn["sources"] for turn in ada.turns] == [[]] * 6


def test_a_turn_that_repeats_a_record_which_is_already_gone_is_never_stored(ada):
    record = ada.agent.remember(RECORD)["id"]
    ada.asks("Forget how the studio door opens")
    use(ada, "forget", id=record)
    ada.says("I have forgotten 4417.", OTHERS[0])
    ada.transcript = ada.transcript.rename(ada.folder / "copy.jsonl")
    ada.fire("Stop", session_id="a fork")
    assert ada.texts == [LEFT_OUT, OTHERS[0]]
    notes = [file.read_text() for file in ada.path.with_suffix(".recalled").iterdir()]
    assert notes and not any("marmal" in text for text in notes)


def test_a_credential_that_was_remembered_on_purpose_is_given_only_when_asked_for(ada):
    body = "\n".join(made(64) for _ in range(25))
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY----- signs the zeppelin's manifest"
    token = f"ghp_{made(36)}"
    for text in (key, f"The zeppelin's token is {token}"):
        ada.agent.remember(text)
    unasked = [ada.asks("Where is the zeppelin?"), use(ada, "remember", text="The zeppelin is red", dry_run=True)]
    for text in map(str, unasked):
        assert text.count("[masked]") == 2 and token not in text and body[-64:] not in text
    assert token in str(use(ada, "recall", query="zeppelin token"))


def test_each_host_gets_its_own_form_and_none_runs_anothers_hook(ada):
    ada.agent.remember("The kettle is blue")

    def answer(host, name, **fields):
        event = json.dumps({"hook_event_name": name, "prompt": "kettle \ud83d", "cwd": str(ada.folder)} | fields)
        return ada.text("hook", "--json", "--host", host, input=event)

    assert "is blue" in json.loads(answer("gemini", "BeforeAgent"))["hookSpecificOutput"]["additionalContext"]
    assert "is blue" in json.loads(answer("cursor", "beforeSubmitPrompt", cursor_version="3"))["additional_context"]
    assert answer("claude-code", "beforeSubmitPrompt", cursor_version="3") == ""
    assert answer("claude-code", "SessionStart", transcript_path="/w/GitHub.copilot-chat/transcripts/a.jsonl") == ""
