"""The option --collection, on every command that has it, and in MCP."""

import asyncio
import copy
import json

import click
import pytest
from mcp.server.mcpserver.exceptions import ToolError

from appliance.mcp.server import create_server
from appliance.protocol.errors import ApiError, BadUsage
from tests.commands import Member
from tests.harness import RECORDS, citing, ok


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


def holder(owner, *collections):
    """Whoever has the file of a new key that is limited to these."""
    agent = copy.copy(owner)
    agent.path = owner.path.with_name("agent.json")
    limit = [word for name in collections for word in ("--collection", name)]
    owner.run("grant", "--memory", "--name", "agent", "--out", agent.path, *limit)
    return agent


def counts(member):
    return {one["name"]: one["records"] for one in member.json("memory", "collections")["items"]}


def test_remember_recall_brief_list_and_export_keep_to_a_collection(ada, tmp_path):
    for name in ("garden", "shop"):
        ada.run("remember", f"deploy {name}ward", "--collection", name)
    assert "(in garden)" in ada.text("recall", "deploy") and "(in shop)" in ada.text("brief")
    ada.run("export", "--out", tmp_path / "archive", "--collection", "shop")
    shown = [(tmp_path / "archive" / "part-0.jsonl").read_text()]
    for command in ("recall deploy", "brief", "brief --prompt", "memory list", "export --format markdown"):
        shown.append(ada.text(*command.split(), "--collection", "shop"))
    assert all("shopward" in text and "garden" not in text for text in shown)
    assert ada.text("memory", "collections").split() == ["1", "garden", "1", "shop"]


def test_a_fact_of_one_project_is_not_already_there_for_another(ada):
    said = [ada.json("remember", "Use tabs", "--kind", "claim", "--collection", name) for name in ("a", "b", "b")]
    assert [one.get("already_there") for one in said] == [None, None, True]
    assert said[1]["nearest"] == []


def test_a_new_fact_stays_as_private_as_the_one_that_it_supersedes_and_can_be_moved(ada):
    older = ada.json("remember", "On ten milligrams", "--collection", "health")["id"]
    newer = ada.json("remember", "On five milligrams", "--supersedes", older)["id"]
    ada.run("memory", "correct", newer, "On six milligrams")
    assert counts(ada) == {"health": 2}
    ada.run("memory", "move", older, newer, "--to", "diary")
    assert counts(ada) == {"diary": 2}


@pytest.mark.parametrize(
    "command",
    ["remember x", "recall x", "brief", "memory list", "forget --about x --dry-run", "grant --memory --name other"],
)
def test_a_name_in_another_case_is_pointed_out_and_an_empty_one_is_refused(ada, command):
    ada.run("remember", "a note", "--collection", "work")
    assert "'Work' differs from 'work' only by case" in ada.run(*command.split(), "--collection", "Work").stderr
    with pytest.raises(click.BadParameter, match="1 to 64 characters"):
        ada.run(*command.split(), "--collection", "")


def test_a_grant_limits_a_key_and_says_so(ada):
    ada.run("remember", "a shared fact")
    ada.run("remember", "a secret fact", "--collection", "diary")
    agent = holder(ada, "host:8080", "general:read")
    assert "only in 'host:8080', 'general' (to read)" in ada.text("keys")
    assert "shared" in agent.text("recall", "fact") and "secret" not in agent.text("recall", "fact")
    assert "does not reach the collection 'diary'" in agent.run("recall", "fact", "--collection", "diary").stderr
    with pytest.raises(ApiError, match="It may write in 'host:8080'"):
        agent.run("remember", "its own fact")
    agent.run("remember", "its own fact", "--collection", "host:8080")
    assert len(agent.json("forget", "--about", "fact", "--yes")["forgotten"]) == 1
    assert counts(ada) == {"diary": 1, "general": 1}

    again = ada.run("grant", "--memory", "--name", "agent", "--out", ada.path.with_name("wider.json"))
    assert "With no --collection, the new key reaches all" in again.stderr
    with pytest.raises(click.UsageError, match="add --memory"):
        ada.run("grant", "--collection", "work")


def test_an_identitys_own_limit_outlasts_a_rotation(ada):
    ada.run("grant", "--memory", "--collection", "work:read")
    ada.run("rotate")
    assert ok(ada.agent.get("/api/me"))["collections"] == {"work": "read"}


def test_one_command_forgets_a_collection_but_only_once_it_is_confirmed(ada):
    muse = ada.agent
    older = muse.remember("an older form")
    record = muse.remember("a fact", collection="customer", supersedes=[older["id"]])
    derived, kept = muse.remember(sources=citing(record)), muse.remember("a fact", collection="shop")
    going = [record["id"], derived["id"]]
    assert ada.json("forget", "--collection", "customer", "--dry-run")["forgotten"] == going
    for slip, error in (
        (["--collection", "customer"], BadUsage),
        (["--collection", "Customer", "--yes"], ApiError),
        (["--collection", "customer", "--collection", "shop", "--yes"], click.UsageError),
        (["--collection", "customer", "--everything", "--confirm", ada.handle], click.UsageError),
        ([kept["id"], "--collection", "customer", "--yes"], BadUsage),
    ):
        with pytest.raises(error):
            ada.run("forget", *slip)
    assert ada.json("forget", "--about", "fact", "--collection", "shop", "--dry-run")["forgotten"] == [kept["id"]]
    assert counts(ada) == {"customer": 1, "general": 2, "shop": 1}

    done = ada.run("forget", "--collection", "customer", input="y\n")
    assert "1 record of the collection 'customer' for good, and 1 in other collections" in done.stderr
    assert [one["id"] for one in ok(muse.get(RECORDS))["items"]] == [kept["id"]]
    assert [one["id"] for one in ada.json("trash", "list")["items"]] == [older["id"]]


@pytest.fixture
def notes(tmp_path):
    (path := tmp_path / "notes.md").write_text("- The fern is by the window.\n- Ana owes me ten euros.\n")
    return path


def test_an_import_follows_its_files_within_its_collection(ada, notes):
    agent = holder(ada, "home")
    agent.run("remember", "--from", notes, "--collection", "home")
    notes.write_text("- The fern is by the big window.\n- Ana owes me ten euros.\n")
    again = agent.json("remember", "--from", notes, "--collection", "home", "--sync")
    assert [one["outcome"] for one in again["items"]] == ["written", "already_present"]
    assert counts(ada) == {"home": 3} and len(ada.json("memory", "list", "--superseded")["items"]) == 1


def test_importing_again_without_the_collection_copies_nothing_to_general(ada, notes):
    ada.run("remember", "--from", notes, "--collection", "home")
    with pytest.raises(BadUsage, match="imported into the collection 'home'"):
        ada.run("remember", "--from", notes)
    assert counts(ada) == {"home": 2}


@pytest.mark.parametrize("first", ["general", "home"])
def test_a_note_that_was_forgotten_in_one_collection_stays_out_of_the_next(ada, notes, first):
    ada.run("remember", "--from", notes, "--collection", first)
    ada.run("forget", "--about", "Ana", "--yes")
    done = ada.run("remember", "--from", notes, "--collection", "next")
    assert f"in the collection '{first}' too" in done.stderr
    assert counts(ada) == {first: 1, "next": 1}


@pytest.mark.parametrize("next_", [(), ("--collection", "next")])
def test_the_notes_of_a_collection_that_was_forgotten_whole_stay_out_of_the_next(ada, notes, next_):
    ada.run("remember", "--from", notes, "--collection", "diary")
    ada.run("forget", "--collection", "diary", "--yes")
    assert ada.json("remember", "--from", notes, *next_)["forgotten"] == 2
    assert counts(ada) == {}
    assert not any(b"diary" in path.read_bytes() for path in ada.path.parent.glob(f"{ada.path.name}.*"))


def test_an_export_that_is_loaded_as_new_records_keeps_each_in_its_collection(ada, server, tmp_path):
    ada.run("remember", "a plain fact")
    ada.run("remember", "a secret fact", "--collection", "diary")
    ada.run("export", "--format", "jsonl", "--out", tmp_path / "all.jsonl")
    bob = Member(server.url, tmp_path)
    for _ in range(2):
        bob.run("remember", "--from", tmp_path / "all.jsonl", "--collection", "from ada")
    assert counts(bob) == {"diary": 1, "from ada": 1}


def tools_of(member, *collections):
    server = create_server(member.path, collections=collections)
    return lambda tool, **arguments: json.dumps(asyncio.run(server.call_tool(tool, arguments)).structured_content)


def test_mcp_uses_only_its_collections_and_writes_to_the_first(ada):
    other = ada.agent.remember("deploy with npm", collection="shop")["id"]
    use = tools_of(ada, "garden", "general")
    assert other not in use("remember", text="deploy with make")
    use("remember", text="never deploy on Fridays", collection="general")
    for shown in (
        use("recall", query="deploy"),
        use("brief"),
        use("brief", focus="deploy"),
        use("browse", what="memories"),
        use("browse", what="mentions", of="deploy"),
    ):
        assert "make" in shown and "Fridays" in shown and other not in shown
    for tool, arguments in (
        ("read", {"what": "memory", "id": other}),
        ("correct_memory", {"id": other, "text": "x"}),
        ("forget", {"id": other}),
        ("remember", {"text": "x", "supersedes": [other]}),
        ("remember", {"text": "x", "collection": "shop"}),
        ("recall", {"query": "x", "collection": "shop"}),
    ):
        with pytest.raises(ToolError, match="Nothing was done"):
            use(tool, **arguments)
    assert counts(ada) == {"garden": 1, "general": 1, "shop": 1}
    assert "only by case" in tools_of(ada, "Shop")("recall", query="deploy")
    assert "only by case" in tools_of(ada, "Shop")("remember", text="a slip")


def test_mcp_with_a_key_for_one_collection_writes_there(ada):
    tools_of(holder(ada, "phone", "general:read"))("remember", text="Call Ana")
    assert counts(ada) == {"phone": 1}
