"""An identity notices a server that has gone backwards, or is another instance. Both command lines are tried."""

import json
import shutil

import pytest

from appliance.client import joining
from appliance.client.adapters.langgraph_store import MuseStore
from appliance.client.muse import Muse
from appliance.protocol.errors import ApiError, BadUsage
from appliance.protocol.witness import SEEN_HEADER
from tests.commands import Member
from tests.harness import RECORDS, ok
from tests.mcp.test_tools import quoted, result_of
from tests.proxy import proxy_to
from tests.web.test_sdk import Node

SECRET = "the kettle is stolen"
PROMPT = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "kettle"})


@pytest.fixture
def ada(own, tmp_path):
    return Member(own.url, tmp_path)


def roll_back(own, restored, forget):
    """Restores the journal and the backups as they both were before `forget`."""
    own.saved().stop()
    backups = shutil.copytree(own.data / "backups", own.folder / "old-backups")
    journal = shutil.copytree(own.authority, own.folder / "old-journal")
    own.start()
    forget()
    own.stop()
    own.authority = journal
    return restored(own, backups)


def test_the_client_that_forgot_a_record_is_not_given_it_again_until_its_owner_accepts(own, restored, ada):
    record = ada.json("remember", SECRET)
    long_lived = MuseStore(Muse.load(ada.path))
    old = roll_back(own, restored, lambda: ada.json("forget", record["id"], "--yes"))
    assert ok(ada.agent.read(record))["payload"] == {"text": SECRET}  # What a client that is no witness gets.
    for _ in range(5):  # The journal grows past the line that was seen, and the client goes on using the site.
        ada.json("guestbook", "delete", ada.json("guestbook", "sign", ada.handle, "Hi")["id"])

    commands = [("recall", "kettle"), ("brief",), ("remember", "more"), ("export", "--format", "jsonl"), ("hook",)]
    for words in commands:
        with pytest.raises(ApiError, match="accept-journal"):
            ada.run(*words, input=PROMPT)
    for tool, arguments in (("recall", {"query": "kettle"}), ("brief", {}), ("browse", {"what": "memories"})):
        assert "journal_rolled_back" in result_of(ada, tool, **arguments).content[0].text
    for read in (
        lambda: long_lived.search(("any",)),
        lambda: joining.join(ada.path, old.url, "a").call("GET", RECORDS),
    ):
        with pytest.raises(ApiError, match="accept-journal"):
            read()

    with pytest.raises(BadUsage, match="--yes"):
        ada.run("accept-journal", input="n\n")
    assert "may be back" in ada.run("accept-journal", "--yes").stderr
    assert [hit["id"] for hit in quoted(ada, "recall", query="kettle")["items"]] == [record["id"]]
    assert long_lived.search(("any",)) == []
    assert ada.json("accept-journal") == {"accepted": None}


def test_the_javascript_command_line_is_a_witness_too_and_shares_its_notes(own, restored, tmp_path, system_programs):
    node = Node(own, tmp_path)
    node.json("join", own.url, "--handle", "juniper", "--memory")
    record = node.json("remember", SECRET)
    old = roll_back(own, restored, lambda: node.json("call", "DELETE", f"{RECORDS}/{record['id']}"))
    assert "journal_rolled_back" in node.refusal("recall", "kettle", exits=1)
    assert "journal_rolled_back" in old.run("muse", "recall", "kettle", "--identity", node.identity, exits=1).stderr
    assert "--yes" in node.refusal("accept-journal", exits=2)
    node.json("accept-journal", "--yes")
    assert node.json("recall", "kettle")["items"][0]["id"] == record["id"]


def test_a_restore_a_move_and_a_rebuild_raise_no_alarm(own, restored, ada, tmp_path):
    def forgets_and_recalls():
        ada.json("forget", ada.json("remember", SECRET)["id"], "--yes")
        assert [hit["excerpt"] for hit in ada.json("recall", "kettle")["items"]] == ["the kettle is blue"]

    ada.json("remember", "the kettle is blue")
    archive = own.backup()
    forgets_and_recalls()
    new = restored(own, archive)
    forgets_and_recalls()
    new.json("authority", "move", tmp_path / "moved")
    forgets_and_recalls()
    shutil.rmtree(tmp_path / "moved")
    new.json("authority", "rebuild", tmp_path / "rebuilt", "--yes")
    forgets_and_recalls()


def test_it_costs_no_request_and_holds_against_a_server_that_does_not_check(server, tmp_path, monkeypatch):
    with proxy_to(server) as proxy:
        ada = Member(proxy.url, tmp_path)
        ada.json("forget", ada.json("remember", SECRET)["id"], "--yes")
        proxy.seen.clear()
        ada.json("recall", "kettle")
        [(_, headers)] = proxy.seen
        assert headers[SEEN_HEADER].split()[1] in {line["hash"] for line in server.burn_log()}

    ada = Member(server.url, tmp_path)
    monkeypatch.setattr("appliance.client.transport.headers_for", lambda _: {})  # As 0.2.0 ignores the header.
    ada.json("recall", "kettle")
    notes = ada.path.with_suffix(".witness.json")
    kept = json.loads(notes.read_text())
    kept["entries"][ada.id]["hash"] = "0" * 64
    notes.write_text(json.dumps(kept))
    with pytest.raises(ApiError, match="accept-journal"):
        ada.json("recall", "kettle")


def test_a_server_started_from_another_folder_is_called_another_instance(
    own, ada, new_appliance, tmp_path, system_programs
):
    node, record = Node(own, tmp_path), ada.json("remember", "the kettle is blue")
    from_0_2_0 = shutil.copy(ada.path, tmp_path / "never-a-witness.json")
    own.stop()
    mistaken = new_appliance("--hosted-memory", name="elsewhere", port=own.port, kind=type(own)).start()
    join = ("join", own.url, "--handle", ada.handle, "--memory")
    for words in (("recall", "kettle"), ("keys",), join, ("accept-journal", "--yes")):
        with pytest.raises(ApiError, match="is another instance") as refused:
            ada.run(*words)
        assert "revoked" not in refused.value.message
    for words in (("recall", "kettle"), join):
        assert "is another instance" in node.refusal(*words, "--identity", ada.path, exits=1)
    assert "another instance" in node.refusal("recall", "kettle", "--identity", from_0_2_0, exits=1)
    assert "another instance" in mistaken.run("muse", "recall", "kettle", "--identity", from_0_2_0, exits=1).stderr

    assert ada.json(*join, "--anew")["actor_id"] != ada.id
    mistaken.stop()
    own.start()
    assert node.json(*join, "--anew", "--identity", ada.path)["actor_id"] == ada.id
    assert ada.json("recall", "kettle")["items"][0]["id"] == record["id"]


def test_a_revoked_key_is_still_called_revoked(server, tmp_path):
    ada = Member(server.url, tmp_path)
    key_id = ada.json("grant", "--name", "scout", "--memory", "--out", tmp_path / "scout.json")["key_id"]
    ada.json("keys", "--revoke", key_id)
    with pytest.raises(ApiError, match="revoked"):
        Muse.load(tmp_path / "scout.json").call("GET", RECORDS)


def test_reclaiming_a_quarantined_memory_counts_as_accepting_its_new_journal(own, ada, new_appliance):
    record = ada.json("remember", "the kettle is blue")
    archive = own.backup()
    own.stop()
    new = new_appliance(name="new", port=own.port, kind=type(own))
    new.json("restore", archive, "--key", own.key, "--authority", new.authority, "--quarantine-memory")
    new.start()
    assert "appliance muse memory reclaim" in ada.text("brief")
    ada.json("memory", "reclaim", "--yes")
    ada.json("grant", "--memory")
    assert ada.json("recall", "kettle")["items"][0]["id"] == record["id"]
