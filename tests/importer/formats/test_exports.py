"""Other products' exports."""

import json

import pytest

from appliance.client.namespaces import tags_of
from appliance.protocol.errors import BadUsage
from tests.importer.samples import Read, chatgpt_conversation, chatgpt_node, save, zipped

ENTITIES = [
    {"name": "Ada", "entityType": "person", "observations": ["Likes tea", "Plays go"]},
    {"name": "Loom Co", "entityType": "company", "observations": []},
]
IN_ADAS_NAMESPACE = ["mem0", *tags_of(("ada", "memories"))]
RELATION = {"from": "Ada", "to": "Loom Co", "relationType": "works_at"}
MEMORY = {
    "id": "m1",
    "memory": "Likes tea",
    "user_id": "ada",
    "run_id": "monday",
    "categories": ["food"],
    "metadata": {"source": "chat"},
    "created_at": "2026-03-04T04:00:00.123456-08:00",
}


def test_the_mcp_memory_servers_file_and_its_graph_give_the_same_records(tmp_path):
    lines = [*({"type": "entity"} | entity for entity in ENTITIES), {"type": "relation"} | RELATION]
    file = Read(save(tmp_path / "memory.json", "\n".join(map(json.dumps, lines))))
    assert file.rows("kind", "subject", "tags") == [
        ("Likes tea", "claim", "Ada", ["person"]),
        ("Plays go", "claim", "Ada", ["person"]),
        ("Loom Co (company)", "claim", "Loom Co", ["company"]),
        ("Ada works at Loom Co", "relationship", "Ada", []),
    ]
    assert Read(save(tmp_path / "graph", {"entities": ENTITIES, "relations": [RELATION]})).keys == file.keys


@pytest.mark.parametrize("export", [[MEMORY], {"results": [MEMORY]}, {"memories": [MEMORY]}, json.dumps(MEMORY)])
def test_mem0s_memories_keep_who_when_tags_and_run(tmp_path, export):
    read = Read(save(tmp_path / "out.json", export))
    assert read.rows("subject", "thread", "tags") == [("Likes tea", "ada", "monday", [*IN_ADAS_NAMESPACE, "food"])]
    assert (read.days, read.records[0].payload["metadata"]) == (["2026-03-04"], {"source": "chat"})


def test_mem0s_graph_is_read_and_a_missing_page_is_pointed_out(tmp_path):
    edge = {"source": "ada", "relationship": "lives_in", "target": "porto"}
    read = Read(save(tmp_path / "out.json", {"results": [MEMORY], "relations": [edge], "next": "?page=2"}))
    assert read.texts == ["Likes tea", "ada lives in porto"]
    assert "one page of several" in read.warnings[0]


def test_a_mem0_export_to_the_users_own_schema_needs_its_format_named(tmp_path):
    path = save(
        tmp_path / "out.json", {"full_name": "Ada", "work": {"skills": ["go", "proofs"], "years": 3}, "x": None}
    )
    with pytest.raises(BadUsage, match=r"has full_name, work.*--format"):
        Read(path)
    assert Read(path, "mem0").texts == ["full name: Ada", "work skills: go", "work skills: proofs", "work years: 3"]


def test_what_openmemory_deleted_is_not_brought_in(tmp_path):
    memories = [
        {"id": state, "content": state, "state": state, "category_ids": ["c"]} for state in ("active", "deleted")
    ]
    export = {"user": {"user_id": "ada"}, "categories": [{"id": "c", "name": "food"}], "memories": memories}
    members = {"memories.json": export | {"export_meta": {"version": "1"}}, "memories.jsonl.gz": b"\x1f\x8b"}
    read = Read(save(tmp_path / "export.zip", zipped(members)))
    assert read.rows("subject", "tags") == [("active", "ada", [*IN_ADAS_NAMESPACE, "food"])]
    assert read.skipped["memories that were deleted"] == 1


def test_both_of_lettas_schemas_give_blocks_and_what_was_said(tmp_path):
    def message(second, role, text, **more):
        return {
            "role": role,
            "content": [{"type": "text", "text": text}],
            "created_at": f"2026-03-04T12:00:0{second}",
        } | more

    blocks = [{"label": "persona", "value": "I am terse."}, {"label": "human", "value": "- Is Ada\n- Likes tea"}]
    send = {"function": {"name": "send_message", "arguments": '{"message": "Hello, Ada"}'}}
    messages = [
        message(0, "system", "You are…"),
        message(1, "user", '{"type": "login", "time": "noon"}'),
        message(2, "user", '{"type": "user_message", "message": "Hello"}'),
        message(3, "assistant", "I should greet her.", tool_calls=[send]),
        message(4, "tool", '{"status": "OK"}'),
        message(5, "assistant", "Tea?"),
    ]
    agent = {"name": "Sam", "messages": messages, "tool_exec_environment_variables": {"TOKEN": "secret"}}
    first = Read(save(tmp_path / "old.af", agent | {"core_memory": blocks}))
    assert first.rows("kind", "subject") == [
        ("I am terse.", "self_model", "Sam"),
        ("Is Ada", "claim", "human"),
        ("Likes tea", "claim", "human"),
        ("Hello", "episode", "user"),
        ("Hello, Ada", "episode", "Sam"),
        ("Tea?", "episode", "Sam"),
    ]
    assert first.records[-1].occurred_at.isoformat() == "2026-03-04T12:00:05+00:00"
    assert first.skipped == {"system and tool messages": 3}
    shared = [block | {"id": f"block-{number}"} for number, block in enumerate(blocks)]
    current = {"agents": [agent | {"block_ids": ["block-0", "block-1"]}], "blocks": shared}
    assert Read(save(tmp_path / "new.af", current)).records == first.records
    assert Read(save(tmp_path / "twice.af", json.dumps(json.dumps(current)))).records == first.records


@pytest.mark.parametrize("current_node", ["last", None])
def test_of_a_chatgpt_conversation_the_branch_that_was_shown_is_read(tmp_path, current_node):
    picture, spoken = (
        {"content_type": "image_asset_pointer"},
        {"content_type": "audio_transcription", "text": "Which tea?"},
    )
    mapping = {
        "last": chatgpt_node("thought", "assistant", "Green.\ue200cite\ue202turn0\ue201", create_time=1772625700),
        "root": {"parent": None, "message": None},
        "system": chatgpt_node("root", "system", ""),
        "ask": chatgpt_node("system", "user", picture, spoken, content_type="multimodal_text"),
        "retried": chatgpt_node("ask", "assistant", "Black."),
        "saved": chatgpt_node("ask", "assistant", "Drinks tea.", recipient="bio"),
        "thought": chatgpt_node("saved", "assistant", content_type="thoughts"),
    }
    conversation = {"title": "Tea", "id": "abc-12345678", "mapping": mapping, "current_node": current_node}
    read = Read(save(tmp_path / "conversations.json", [conversation]))
    assert read.rows("kind", "subject", "thread") == [
        ("Which tea?", "episode", "user", "Tea (12345678)"),
        ("Drinks tea.", "claim", "user", None),
        ("Green.", "episode", "assistant", "Tea (12345678)"),
    ]
    assert set(read.days) == {"2026-03-04"}
    assert read.skipped == {
        "messages on abandoned branches": 1,
        "system and tool messages": 1,
        "attached files": 1,
        "messages with no text, or only reasoning": 1,
    }


def test_a_split_export_is_read_without_its_attachments_and_a_new_title_adds_nothing(tmp_path):
    members = {f"conversations-00{number}.json": [chatgpt_conversation(number, "ok", "ok")] for number in range(2)}
    read = Read(save(tmp_path / "export.zip", zipped(members | {"user.json": {"id": 1}, "files/upload.md": "Theirs"})))
    assert (len(set(read.keys)), read.skipped) == (4, {"other files of a conversation export": 2})
    retitled = [chatgpt_conversation(number, "ok", "ok", title="Other") for number in range(2)]
    assert Read(save(tmp_path / "later.json", retitled)).keys == read.keys


def test_a_message_too_long_for_a_record_is_cut_between_words_and_loses_none(tmp_path):
    words = [f"茶{number}" for number in range(12_000)]
    read = Read(save(tmp_path / "long.json", [chatgpt_conversation(1, " ".join(words))]))
    assert len(read.texts) > 1
    assert " ".join(read.texts).split() == words


def test_a_conversation_that_loops_is_refused(tmp_path):
    conversation = chatgpt_conversation(1, "a", "b")
    conversation["mapping"]["n0"]["parent"] = "n1"
    with pytest.raises(BadUsage, match=r"item 2: message n1 is its own ancestor"):
        Read(save(tmp_path / "conversations.json", [chatgpt_conversation(0, "a"), conversation]))


def test_claudes_export_gives_what_was_said_and_what_it_remembered(tmp_path):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Green."}]
    messages = [
        {"uuid": "1", "sender": "human", "text": "Which tea?", "created_at": "2026-03-04T12:00:00Z", "files": [{}]},
        {"uuid": "2", "sender": "assistant", "text": "Hm. Green.", "content": parts, "created_at": "2026-03-05T12:00Z"},
    ]
    members = {
        "conversations.json": [{"uuid": "abc-12345678", "name": "", "chat_messages": messages}],
        "memories.json": [{"conversations_memory": "**Work**\n\nAda proves things."}],
        "users.json": [{"uuid": "u", "full_name": "Ada"}],
    }
    read = Read(save(tmp_path / "data.zip", zipped(members)))
    assert read.rows("subject", "thread", "assertion") == [
        ("Which tea?", "user", "Untitled (12345678)", "participant_claim"),
        ("Green.", "assistant", "Untitled (12345678)", "participant_claim"),
        ("Ada proves things.", "user", None, "interpretation"),
    ]
    assert read.days == ["2026-03-04", "2026-03-05", None]
