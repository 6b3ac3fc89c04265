import io

import pytest

from appliance.transcripts.formats import Conversation
from appliance.transcripts.turns import TranscriptReader
from tests.client.credential_samples import made
from tests.transcripts.samples import BY_HOST, SESSION, claude, codex, jsonl


def read(text):
    reader = TranscriptReader(Conversation(SESSION))
    return list(reader.turns(io.BytesIO(text if isinstance(text, bytes) else text.encode()))), reader


def said(*lines):
    return [turn.text for turn in read(jsonl(lines))[0]]


@pytest.mark.parametrize("host", BY_HOST)
def test_only_what_the_user_and_the_assistant_said_is_read(host):
    text = jsonl(BY_HOST[host]("How do we <b>deploy</b>?", "With make ship."))
    turns, _ = read(text)
    assert [(turn.host, turn.conversation, turn.speaker, turn.text) for turn in turns] == [
        (host, SESSION, "user", "How do we <b>deploy</b>?"),
        (host, SESSION, "assistant", "With make ship."),
    ]
    assert read(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())[0] == turns


def test_a_half_written_transcript_is_read_up_to_its_last_whole_line():
    first, second = (jsonl([claude("user", text)]).encode() for text in ("one", "two"))
    for cut in range(len(second) - 1):
        turns, reader = read(first + second[:cut])
        assert ([turn.text for turn in turns], reader.bytes_read) == (["one"], len(first))
    assert len(read(first + second[:-1])[0]) == 2


def test_a_damaged_or_strange_line_costs_only_itself():
    strange = [[], {"type": "user", "message": 1}, claude("user", [1, {"text": 2}]), {"type": "session_meta"}]
    turns, reader = read(b"\0\xff{\n" + jsonl([*strange, claude("user", "Half \ud83d", timestamp=7)]).encode())
    assert ([(turn.text, turn.when) for turn in turns], reader.damaged_lines) == ([("Half \ufffd", None)], 2)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d <PRIVATE>e</Private>", ["a  d"]),
        ("a <private>b <private>c</private> d</private> e", ["a  e"]),
        ("a <private>never closed", ["a"]),
        ("<private>all of it</private>", []),
        (f"The key is ghp_{made(36)}.", ["The key is [masked]."]),
        ("<div>My page</div> is broken<system-reminder>NOISE</system-reminder>", ["<div>My page</div> is broken"]),
        ("<command-name>/plan</command-name><command-args>a shed</command-args>", ["a shed"]),
    ],
)
def test_private_text_and_credentials_are_left_out(text, kept):
    assert said(claude("user", text)) == kept


def test_a_prompt_typed_while_a_tool_ran_is_a_turn_and_a_subagents_conversation_has_none():
    queued = {"type": "queued_command", "prompt": "Use tabs", "commandMode": "prompt"}
    assert said({"attachment": queued}, {"attachment": queued | {"commandMode": "task-notification"}}) == ["Use tabs"]
    assert said(*codex("Search the code", "Found it", source={"subagent": "review"})) == []


def test_a_turn_keeps_its_id_in_a_fork_and_the_same_words_said_again_get_another():
    line = claude("user", "yes")
    first, forked, again = read(jsonl([line, line | {"sessionId": "fork"}, claude("user", "yes")]))[0]
    assert first.id == forked.id != again.id
