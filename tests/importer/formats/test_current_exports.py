"""What other products write today, and that a change in it shows."""

import pytest

from appliance.protocol.errors import BadUsage
from tests.importer.samples import (
    MEM0_MARKDOWN,
    NO_PARENT,
    Read,
    chatgpt_conversation,
    chatgpt_memory,
    chatgpt_node,
    save,
    zipped,
)

MEMORIES = {
    "conversations_memory": "Tomas restores bicycles.",
    "memory_files": [{"path": "/people/odile.md", "content": "- Avoids walnuts", "updated_at": "2026-10-02T09:00:00Z"}],
    "account_uuid": "a1",
}
PROJECT = {
    "uuid": "p1",
    "name": "Allotment",
    "description": "Planning the beds",
    "prompt_template": "Use metric units",
    "docs": [{"uuid": "d", "filename": "beds.md", "content": "Bed 2 has leeks"}],
    "creator": {"uuid": "a1", "full_name": "Tomas"},
}


def claude_conversation(*messages, **more):
    listed = [
        {"uuid": uuid, "parent_message_uuid": parent, "sender": "human", "text": uuid} for uuid, parent in messages
    ]
    return {"uuid": "c1", "name": "Dentist", "chat_messages": listed} | more


PARTS = {
    "conversations": {"conversations.json": [claude_conversation(("Hello", NO_PARENT))]},
    "light_metadata": {"users.json": [{"uuid": "a1"}], "login_history.json": {"login_events": []}},
    "memories": {"memories/a1.json": MEMORIES},
    "projects": {"projects/p1.json": PROJECT, "projects/p2.json": PROJECT | {"uuid": "p2", "is_starter_project": True}},
}


@pytest.mark.parametrize("layout", ["zips", "folders", "one folder"])
def test_claudes_split_export_gives_its_memories_and_projects(tmp_path, layout):
    for category, members in PARTS.items():
        if layout == "zips":
            save(tmp_path / f"{category}-000.zip", zipped(members))
        for name, content in members.items() if layout != "zips" else ():
            save(tmp_path / (f"{category}-000" if layout == "folders" else "") / name, content)
    read = Read(tmp_path)
    assert read.rows("kind", "subject") == [
        ("Hello", "episode", "user"),
        ("Tomas restores bicycles.", "claim", "user"),
        ("Avoids walnuts", "claim", "odile"),
        ("Planning the beds", "claim", "Allotment"),
        ("Use metric units", "procedure", "Allotment"),
        ("Bed 2 has leeks", "episode", "beds"),
    ]
    assert (read.unknown, read.problems) == ({}, [])


def test_a_zip_that_claudes_manifest_lists_and_that_is_not_there_is_pointed_out(tmp_path):
    listed = [{"filename": f"{category}-000.zip"} for category in ("memories", "projects", "conversations")]
    save(tmp_path / "manifest-a1.json", {"data_files": listed})
    save(tmp_path / "memories-000.zip", zipped(PARTS["memories"]))
    save(tmp_path / "projects-000" / "projects" / "p1.json", PROJECT)
    (warning,) = Read(tmp_path).warnings
    assert "lists conversations-000.zip, which is not beside it" in warning


def test_a_memory_file_that_claude_has_added_to_keeps_its_other_notes(tmp_path):
    later = {"path": "/people/odile.md", "content": "- Avoids walnuts\n- Swims", "updated_at": "2026-11-02T09:00:00Z"}
    before = Read(save(tmp_path / "a.json", {"memory_files": MEMORIES["memory_files"]}))
    assert Read(save(tmp_path / "a.json", {"memory_files": [later]})).keys[:1] == before.keys


def test_of_a_claude_conversation_only_the_branch_that_was_last_shown_is_read(tmp_path):
    messages = [("Tuesday", NO_PARENT), ("Noted", "Tuesday"), ("Thursday", NO_PARENT), ("Moved", "Thursday")]
    read = Read(save(tmp_path / "a.json", [claude_conversation(*messages)]))
    assert (read.texts, read.skipped) == (["Thursday", "Moved"], {"messages on abandoned branches": 2})
    went_back = claude_conversation(*messages, current_leaf_message_uuid="Noted")
    assert Read(save(tmp_path / "a.json", [went_back])).texts == ["Tuesday", "Noted"]
    assert Read(save(tmp_path / "a.json", [claude_conversation(("a", NO_PARENT), ("b", "lost"))])).texts == ["a", "b"]


@pytest.mark.parametrize(
    "request_",
    [
        "Forget that the user's locker code is 7702.",
        "Forget the user's locker code",
        "The user asked to forget their locker code.",
        "Remove the memory that User's locker code is 7702",
    ],
)
def test_a_memory_that_chatgpt_withdrew_in_any_file_is_no_claim_and_nor_is_the_request(tmp_path, request_):
    save(
        tmp_path / "conversations-000.json",
        [chatgpt_memory(3, "User's locker code is 1234."), chatgpt_memory(2, request_)],
    )
    kept = ["User's door code is 7702.", "User wants to remove the wallpaper."]
    save(tmp_path / "conversations-001.json", [chatgpt_memory(1, "User's locker code is 7702.", *kept)])
    read = Read(tmp_path)
    assert read.texts == ["User's locker code is 1234.", *kept]
    assert read.skipped == {"requests to forget a saved memory": 1, "saved memories that were withdrawn": 1}


@pytest.mark.parametrize(
    ("memory", "request_", "kept"),
    [
        ("Vive en Madrid.", "Olvida que el usuario vive en Madrid.", "Olvida las llaves a menudo."),
        ("Habite à Lyon.", "Oublier que l'utilisateur habite à Lyon.", "Oublie souvent ses clés."),
        ("Der Nutzer wohnt in Bonn.", "Vergiss, dass der Nutzer in Bonn wohnt.", "Vergisst oft Namen."),
        ("Mora no Porto.", "Esqueça que o usuário mora no Porto.", "Esquece as chaves."),
        ("Vive a Roma.", "Dimentica che l'utente vive a Roma.", "Dimentica spesso le chiavi."),
        ("Woont in Gent.", "Vergeet dat de gebruiker in Gent woont.", "Vergeet vaak sleutels."),
        ("Mieszka w Łodzi.", "Zapomnij, że użytkownik mieszka w Łodzi.", "Zapomina kluczy."),
        ("Живёт в Туле.", "Забудь, что пользователь живёт в Туле.", "Забывает ключи."),
        ("يسكن في عمان", "انس أن المستخدم يسكن في عمان", "انسان هادئ"),
        ("住在上海。", "请忘记用户住在上海。", "忘记带钥匙是常事。"),
        ("京都に住んでいる。", "ユーザーが京都に住んでいることを忘れてください。", "よく鍵を忘れる。"),
        ("부산에 산다.", "사용자가 부산에 산다는 것을 잊어 주세요.", "열쇠를 자주 잊는다."),
    ],
)
def test_a_request_to_forget_is_known_in_other_languages_and_a_forgetful_user_is_none(tmp_path, memory, request_, kept):
    read = Read(save(tmp_path / "a.json", [chatgpt_memory(1, memory, kept), chatgpt_memory(2, request_)]))
    assert (read.texts, read.warnings) == ([kept], [])


def test_a_request_to_forget_everything_does_and_one_that_matches_nothing_is_pointed_out(tmp_path):
    saved = chatgpt_memory(1, "Has a cat.")
    assert Read(save(tmp_path / "a.json", [saved, chatgpt_memory(2, "Forget everything about the user.")])).texts == []
    read = Read(save(tmp_path / "a.json", [saved, chatgpt_memory(2, "Forget that the user has a dog.")]))
    assert read.texts == ["Has a cat."]
    assert "item 2, message 1 withdraws a saved memory that was not found" in read.warnings[0]


def test_chatgpts_markers_become_plain_text(tmp_path):
    text = (
        'Go to \ue200entity\ue202["city","Ghent","Belgium"]\ue201 by \ue200url\ue202rail\ue202https://rail.example\ue201.'
        '\ue200cite\ue202turn0\ue201\n\ue200image_group\ue202{"query":["canal"]}\ue201\ue200hologram\ue202x\ue201'
    )
    read = Read(save(tmp_path / "a.json", [chatgpt_conversation(1, text)]))
    assert read.texts == ["Go to Ghent by rail (https://rail.example)."]
    assert read.unknown == {"ChatGPT's marker 'hologram'": 1}


def test_the_latest_custom_instructions_and_each_saved_memory_load_once(tmp_path):
    def conversation(number, instructions):
        wrapped = (
            f"The user provided the additional info about how they would like you to respond:\n```{instructions}```"
        )
        contents = [
            {"content_type": "user_editable_context", "user_profile": "I keep bees", "user_instructions": wrapped},
            {"content_type": "model_editable_context", "model_set_context": "1. [2026-03-01]. Has a dog.\n\n2. Swims."},
        ]
        hidden = {"metadata": {"is_visually_hidden_from_conversation": True}, "create_time": 1772625600 + number}
        mapping = {f"n{n}": chatgpt_node(f"n{n - 1}", "user", content=one, **hidden) for n, one in enumerate(contents)}
        return {"id": str(number), "mapping": mapping, "current_node": "n1"}

    export = [conversation(3, "Be brief"), conversation(2, "Be florid"), conversation(1, "Be brief")]
    read = Read(save(tmp_path / "a.json", [*export, chatgpt_memory(0, "Swims.")]))
    assert sorted(read.rows("kind")) == [
        ("Be brief", "procedure"),
        ("Has a dog.", "claim"),
        ("I keep bees", "claim"),
        ("Swims.", "claim"),
    ]
    assert read.days[read.texts.index("Has a dog.")] == "2026-03-01"


def test_the_privacy_portals_zip_gives_its_conversations_and_no_invoice(tmp_path):
    inner = zipped({"conversations-000.json": [chatgpt_conversation(1, "I keep bees")], "user.json": {"id": 1}})
    members = {
        "Financial/Invoice Items.csv": "description,amount\nPlus,20\n",
        "User Online Activity/Conversations__abc-chatgpt-0001.zip": inner,
    }
    read = Read(save(tmp_path / "export.zip", zipped(members)))
    assert (read.texts, read.skipped) == (["I keep bees"], {"other files of a conversation export": 2})


def test_each_of_mem0s_memories_keeps_its_own_labels_in_javascript_and_in_markdown(tmp_path):
    memory = {"id": "m1", "memory": "Is vegetarian", "userId": "odile", "createdAt": "2025-03-04T10:00:00.000Z"}
    read = Read(save(tmp_path / "a.json", {"results": [memory | {"runId": "monday"}]}))
    assert (read.rows("subject", "thread"), read.days) == ([("Is vegetarian", "odile", "monday")], ["2025-03-04"])
    read = Read(save(tmp_path / "garden.md", MEM0_MARKDOWN))
    assert Read(save(tmp_path / "garden.md", MEM0_MARKDOWN.replace("\n", " \r\n"))).records == read.records
    assert read.rows("tags") == [("Use compost", ["soil"]), ("Water at dawn", ["water", "time"])]
    assert read.days == ["2025-03-04", "2026-08-09"]
    assert [record.payload["type"] for record in read.records] == ["decision", "convention"]


@pytest.mark.parametrize(
    ("agent_type", "replies"), [("letta_v1_agent", ["At 9:40."]), ("memgpt_agent", []), ("react_agent", [])]
)
def test_text_beside_a_tool_call_is_a_reply_only_from_lettas_newer_agents(tmp_path, agent_type, replies):
    messages = [
        {"role": "user", "content": "<system-reminder>It is noon.</system-reminder>\nWhen is the ferry?"},
        {"role": "user", "content": "<system-reminder>Reflect.</system-reminder>"},
        {"role": "assistant", "content": "At 9:40.", "tool_calls": [{"function": {"name": "memory_replace"}}]},
    ]
    file = {"agents": [{"name": "pim", "agent_type": agent_type, "messages": messages}], "blocks": []}
    assert Read(save(tmp_path / "a.af", file)).texts == ["When is the ferry?", *replies]


def in_every_format(**more):
    conversation = chatgpt_conversation(1, "Tea")
    conversation["mapping"]["n0"]["message"] |= more
    return [
        {"id": "m", "memory": "Tea"} | more,
        {"type": "entity", "name": "Ada", "observations": ["Tea"]} | more,
        {"chat_messages": [{"sender": "human", "text": "Tea"} | more]},
        {"memory_files": [{"path": "a.md", "content": "Tea"} | more]},
        {"agents": [], "blocks": [{"value": "Tea"} | more]},
        {"agents": [{"messages": [{"role": "user", "content": "Tea"} | more]}], "blocks": []},
        conversation,
    ]


@pytest.mark.parametrize("number", range(len(in_every_format())))
def test_a_field_that_no_reader_knows_stays_in_the_payload_and_makes_no_new_note(tmp_path, number):
    before = Read(save(tmp_path / "a.json", [in_every_format()[number]]))
    read = Read(save(tmp_path / "a.json", [in_every_format(mood="wistful")[number]]))
    assert ([record.payload for record in read.records], read.keys) == (
        [{"text": "Tea", "mood": "wistful"}],
        before.keys,
    )
    read = Read(save(tmp_path / "a.json", [in_every_format(mood="x" * 40_000)[number]]))
    assert (read.texts, read.unknown) == (["Tea"], {"unknown fields that are too large for their record": 1})


def test_the_next_change_of_format_shows_as_not_understood(tmp_path):
    conversation = chatgpt_conversation(1, "Tea", "Gone") | {"notes": ["Kept elsewhere"]}
    conversation["mapping"]["n1"]["message"]["content"]["content_type"] = "rich_text"
    members = {
        "conversations.json": [conversation],
        "user.json": {},
        "memories.json": MEMORIES | {"facts": ["Swims"]},
        "diaries/1.json": {"text": "Dear diary"},
        "projects/1.json": {"id": "p", "files": [{}]},
    }
    read = Read(save(tmp_path / "export.zip", zipped(members)))
    assert set(read.unknown) == {
        "the field 'notes' of a conversation",
        "messages of the type 'rich_text'",
        "the field 'facts' of Claude's memories",
        "files of an export such as 'diaries'",
    }
    assert ["projects/1.json" in problem for problem in read.problems] == [True]
    with pytest.raises(BadUsage, match="not understood: parts of a message of the type 'prose'"):
        Read(save(tmp_path / "a.json", [{"chat_messages": [{"sender": "human", "content": [{"type": "prose"}]}]}]))
