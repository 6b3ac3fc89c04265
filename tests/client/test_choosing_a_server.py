import pytest

from appliance.client.muse import Muse
from appliance.protocol.errors import BadUsage
from tests.commands import Member
from tests.mcp.test_tools import use
from tests.web.test_sdk import Node


def test_joining_another_server_moves_no_memory_until_the_owner_uses_it(server, own, tmp_path):
    ada = Member(server.url, tmp_path)
    with pytest.raises(BadUsage, match=f"it has joined {server.url}"):
        ada.run("use", own.url)
    assert f"stays at {server.url}" in ada.text("join", own.url, "--handle", "ada", "--memory")
    record = use(ada, "remember", text="The kettle is blue")
    assert own.sql("SELECT count(*) FROM memory_record") == [(0,)]
    assert ada.json("use") == {"server": server.url, "servers": [server.url, own.url]}

    assert f"{server.url} stays there" in ada.text("use", f"{own.url}/")
    assert ada.json("recall", "kettle")["items"] == []
    ada.json("spare-key", "--out", tmp_path / "spare.key")
    ada.json("recover", server.url, "--handle", ada.handle, "--key-file", tmp_path / "spare.key")
    assert Muse.load(ada.path).transport.url == own.url
    ada.json("use", server.url)
    assert ada.json("recall", "kettle")["items"][0]["id"] == record["id"]


def test_nor_does_joining_from_javascript(server, own, tmp_path, system_programs):
    ada, node = Member(server.url, tmp_path), Node(server, tmp_path)
    joined = node.json("join", own.url, "--handle", "ada", "--memory", "--identity", ada.path)
    assert joined["current_server"] == Muse.load(ada.path).transport.url == server.url
    assert "has not joined" in node.refusal("use", "http://127.0.0.1:9", "--identity", ada.path, exits=2)
    node.json("use", own.url, "--identity", ada.path)
    assert Muse.load(ada.path).transport.url == own.url
