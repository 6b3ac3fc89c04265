"""Dates, time zones, pins and superseding, on the command line and in MCP."""

import time

import pytest
import tzlocal

from appliance.client.api import Api
from appliance.protocol.errors import BadUsage
from tests.commands import Member
from tests.harness import ok
from tests.mcp.test_tools import quoted, result_of, use


@pytest.fixture
def ada(server, tmp_path):
    return Member(server.url, tmp_path)


@pytest.fixture
def in_singapore():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Singapore")
        time.tzset()
        patch.setattr(tzlocal, "get_localzone_name", tzlocal.unix._get_localzone_name)  # Without its cache.
        yield
    time.tzset()


def ids(hits):
    return [hit["id"] for hit in hits["items"]]


def test_every_client_reads_and_shows_dates_in_this_machines_zone(ada, in_singapore):
    third = ada.json("remember", "breakfast", "--occurred-at", "2024-05-03T07:00")
    use(ada, "remember", text="breakfast", occurred_at="2024-05-04T07:00", thread="meals")
    assert third["occurred_at"] == "2024-05-02T23:00:00Z"
    assert [hit.id for hit in Api(ada.agent.muse).search_memory("3 May 2024").items] == [third["id"]]
    day = {"since": "2024-05-03", "until": "2024-05-03"}
    for hits in (
        ada.json("recall", "3 May 2024"),
        ada.json("recall", "breakfast", "--since", day["since"], "--until", day["until"]),
        ada.json("memory", "list", "--until", day["until"]),
        quoted(ada, "recall", query="3 May 2024"),
        quoted(ada, "recall", query="breakfast", **day),
    ):
        assert ids(hits) == [third["id"]]
    assert third["id"] not in ids(ada.json("recall", "3 May 2024", "--timezone", "UTC"))
    assert third["id"] not in ids(quoted(ada, "recall", query="breakfast", thread="meals"))
    for command in (["recall", "breakfast"], ["memory", "list"], ["brief"], ["brief", "--prompt"]):
        assert "2024-05-03" in next(line for line in ada.text(*command).splitlines() if third["id"] in line)


def test_a_zone_that_the_server_refuses_is_left_out_unless_it_was_asked_for(ada, monkeypatch):
    monkeypatch.setattr("appliance.client.local_time.zone_name", lambda: "Mars/Olympus")
    record = ada.json("remember", "kettle")
    assert ids(ada.json("recall", "kettle")) == ids(quoted(ada, "recall", query="kettle")) == [record["id"]]
    for option, value in (("--timezone", "Mars/Olympus"), ("--since", "soon")):
        with pytest.raises(BadUsage, match=value):
            ada.text("recall", "kettle", option, value)
    assert "Mars/Olympus" in result_of(ada, "recall", query="kettle", timezone="Mars/Olympus").content[0].text


def test_remember_shows_the_nearest_records_so_that_one_can_be_superseded(ada, server):
    old = ada.text("remember", "Dana lives in Leeds").strip()
    assert [hit["id"] for hit in ada.json("remember", "Dana lives in York", "--dry-run")["nearest"]] == [old]
    done = server.run("muse", "remember", "Dana lives in York", "--identity", ada.path)
    new = done.stdout.strip()
    assert old in done.stderr and f"memory correct {new} --supersedes ID" in done.stderr
    ada.text("memory", "correct", new, "--supersedes", old)
    assert ids(ada.json("recall", "Dana")) == [new]
    assert "(superseded)" in ada.text("recall", "Leeds", "--include-superseded")
    assert "(pinned)" in ada.text("memory", "mark", old, "--reinstate", "--pin")
    assert ada.json("brief", "--max-bytes", 100)["ids"] == [old]


def test_mcp_offers_the_same(ada):
    old = use(ada, "remember", text="Dana lives in Leeds", kind="claim")["id"]
    nearest = use(ada, "remember", text="Dana lives in York", dry_run=True)["nearest"]["untrusted_content"]
    assert [hit["id"] for hit in nearest] == [old]
    new = use(ada, "remember", text="Dana lives in York", supersedes=[old], pinned=True)["id"]
    assert quoted(ada, "brief", focus="Dana")["ids"] == ids(quoted(ada, "recall", query="Dana")) == [new]
    assert quoted(ada, "correct_memory", id=new, pinned=False)["pinned"] is False
    assert ids(quoted(ada, "browse", what="mentions", of="dana")) == [old, new]
    assert use(ada, "forget", id=old, more_ids=[new])["trashed"] == [old, new]


def test_a_key_that_cannot_read_can_still_remember(ada):
    ada.text("grant", "--scopes", "memory:write")
    assert ada.json("remember", "kettle")["nearest"] == []


def test_a_notes_pin_is_a_label_and_any_other_value_stays_its_data(ada, tmp_path):
    (notes := tmp_path / "notes.jsonl").write_text('{"text": "a", "pinned": true}\n{"text": "b", "pinned": "wall"}\n')
    loaded = ada.json("remember", "--from", notes, "--occurred-at", "2024-05-03T07:00Z")["items"]
    first, second = (ok(ada.agent.read(item)) for item in loaded)
    assert (first["pinned"], first["payload"], first["occurred_at"]) == (True, {"text": "a"}, "2024-05-03T07:00:00Z")
    assert (second["pinned"], second["payload"]) == (False, {"text": "b", "pinned": "wall"})
