import asyncio
from pathlib import Path

import pytest
from mcp import Client
from mcp.types import ListRootsResult, Root

from appliance.mcp.server import create_server
from appliance.mcp.workspace import Workspace
from tests.commands import Member


@pytest.fixture
def ada(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("WORKSPACE_FOLDER_PATHS", raising=False)
    monkeypatch.chdir(tmp_path)
    member = Member(server.url, tmp_path)
    for name in ("my garden", "shop", "general"):
        (tmp_path / name).mkdir()
        member.agent.remember(f"Deploy {name}", collection=name)
    return member


def reads_and_writes(member, **options):
    async def session():
        async with Client(create_server(member.path, workspace=Workspace()), **options) as client:
            hits = (await client.call_tool("recall", {"query": "deploy"})).structured_content["untrusted_content"]
            written = [
                (await client.call_tool("remember", {"text": "Tea", **more})).structured_content
                for more in ({}, {"collection": "general"})
            ]
            return sorted(hit["collection"] for hit in hits["items"]), [one and one["collection"] for one in written]

    return asyncio.run(session())


@pytest.mark.filterwarnings("ignore:.*roots")
@pytest.mark.parametrize("way", ["folder", "variable", "root"])
def test_an_assistant_in_a_project_reads_it_and_general_and_writes_to_it(ada, tmp_path, monkeypatch, way):
    project, options = tmp_path / "my garden", {}

    async def roots(_context):
        return ListRootsResult(roots=[Root(uri=project.as_uri())])

    if way == "folder":
        monkeypatch.chdir(project)
    elif way == "variable":
        monkeypatch.setenv("WORKSPACE_FOLDER_PATHS", f"{project},{tmp_path / 'shop'}")
    else:
        options = {"list_roots_callback": roots, "mode": "legacy"}
    assert reads_and_writes(ada, **options) == (["general", "my garden"], ["my garden", "general"])


@pytest.mark.parametrize("started_in", ["~", "/"])
def test_an_assistant_with_no_project_reads_no_projects_memory(ada, monkeypatch, started_in):
    ada.agent.remember("Deploy, as said in the home folder", collection="~")
    monkeypatch.chdir(Path(started_in).expanduser())
    assert reads_and_writes(ada) == (["general", "~"], ["general", "general"])


@pytest.mark.parametrize("started_in", [".", "my garden"])
def test_a_key_that_is_limited_to_other_collections_decides(ada, monkeypatch, started_in):
    ada.text("grant", "--memory", "--collection", "shop")
    monkeypatch.chdir(started_in)
    assert reads_and_writes(ada) == (["shop"], ["shop", None])
