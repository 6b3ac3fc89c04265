"""Superseding, pins and statuses. tests/taking_away follows superseding through restores."""

import json

import pytest

from appliance.client import exports
from tests.commands import Member
from tests.harness import RECORDS, citing, note, ok, refusal
from tests.memory.transfer.test_imports import Exported

CONTEXT = "/v1/me/memory/context"


def mark(muse, record, **marks):
    return muse.send("PATCH", f"{RECORDS}/{record['id']}", {"expected_revision": record["revision"], **marks})


def briefed(muse):
    memory = ok(muse.get("/v1/me/brief?include=continuity"))["continuity"]
    ids = {item["id"] for name, items in memory.items() if name not in ("more", "truncated") for item in items}
    assert ids == set(ok(muse.post(CONTEXT, {}))["ids"])
    return ids


@pytest.fixture
def moved(muse):
    muse.old = muse.remember("lives in Leeds", kind="claim", pinned=True)
    assert muse.find("lives") == [muse.old["id"]]
    muse.new = muse.remember("lives in York", kind="claim", supersedes=[muse.old["id"]])
    return muse


def test_a_superseded_record_leaves_search_and_both_briefs_and_stays_as_history(moved):
    old, new = moved.old["id"], moved.new["id"]
    assert (moved.find("lives in Leeds"), briefed(moved)) == ([new], {new})
    kept = ok(moved.read(moved.old))
    assert (kept["state"], kept["payload"], bool(kept["superseded_at"])) == ("active", moved.old["payload"], True)
    hits = ok(moved.post("/v1/me/memory/search", {"query": "lives in Leeds", "include_superseded": True}))["items"]
    assert [(hit["id"], hit["superseded_at"]) for hit in hits] == [(old, kept["superseded_at"]), (new, None)]


def test_it_stays_superseded_when_the_newer_is_forgotten_until_it_is_reinstated(moved):
    ok(moved.forget(moved.new))
    assert (moved.find("lives"), briefed(moved)) == ([], set())
    assert ok(mark(moved, moved.old, superseded=False))["superseded_at"] is None
    assert (moved.find("lives"), briefed(moved)) == ([moved.old["id"]], {moved.old["id"]})


def test_a_correction_keeps_the_fields_that_it_leaves_out(moved):
    pinned = ok(mark(moved, moved.new, pinned=True))
    corrected = moved.correct(pinned, "lives in Hull")
    assert (corrected["pinned"], corrected["supersedes"]) == (True, [moved.old["id"]])
    assert moved.find("Leeds") == []
    moved.correct(corrected, "lives in Hull", supersedes=[])
    assert moved.find("Leeds") == [moved.old["id"]]


def test_a_foreign_record_or_a_cycle_is_named_and_changes_nothing(server, moved):
    other = server.join()
    foreign, before = other.remember("foreign"), ok(moved.get(RECORDS))
    answer = moved.post(RECORDS, note(supersedes=[moved.new["id"], foreign["id"]]))
    assert (answer.status_code, answer.json()["error"]["details"]["field"]) == (400, "supersedes[1]")
    for older in (moved.new, moved.old):
        correction = note(expected_revision=1, supersedes=[older["id"]])
        assert refusal(moved.put(f"{RECORDS}/{moved.old['id']}", correction)) == (409, "supersession_cycle")
    assert (ok(moved.get(RECORDS)), other.find("foreign")) == (before, [foreign["id"]])


def test_only_a_change_of_content_invalidates_and_the_answer_says_what(muse):
    task = muse.remember("find the leak", kind="intention")
    finding = muse.remember("it was the gasket", sources=citing(task))
    task = ok(mark(muse, task, status="completed", pinned=True))
    assert refusal(mark(muse, {**task, "revision": 1}, pinned=False)) == (409, "revision_conflict")
    assert refusal(mark(muse, finding, status="completed")) == (400, "invalid_request")
    task = muse.correct(task, "find the leak", kind="intention", status="abandoned")
    assert (task["invalidated"], muse.find("gasket")) == ([], [finding["id"]])
    task = muse.correct(task, "find the leak", kind="claim", assertion="interpretation", tags=["roof"], thread="May")
    assert (task["invalidated"], muse.find("gasket"), muse.find("roof")) == ([], [finding["id"]], [task["id"]])
    assert muse.correct(task, "find the draught", kind="intention")["invalidated"] == [finding["id"]]
    assert muse.find("gasket") == []


def test_a_restore_withholds_a_record_that_lost_a_label_and_not_one_that_gained_one(live):
    muse = live.join()
    lost, gained = (muse.remember("a visit", tags=["clinic"]) for _ in range(2))
    archive = live.backup()
    muse.correct(lost, "a visit")
    muse.correct(gained, "a visit", tags=["clinic", "May"])
    live.restored(archive).start()
    assert muse.find("clinic") == [gained["id"]]


def test_an_import_keeps_pins_superseding_and_citations_of_unchanged_content(server, moved):
    finding = moved.remember("the commute is short", sources=citing(moved.new))
    new = ok(mark(moved, moved.new, pinned=True))
    there = server.join()
    exports.pin_authority(there.muse, moved.muse)
    exported = Exported(moved, there)
    plain_line = next(line for line in map(json.loads, exported.content.splitlines()) if line["id"] == finding["id"])
    assert not plain_line.keys() & {"pinned", "supersedes", "superseded_at", "content_revision"}
    ok(exported.open().upload())
    ok(exported.apply())
    assert (there.find("lives"), there.find("commute")) == ([new["id"]], [finding["id"]])
    assert ok(there.read(moved.old))["superseded_at"] == ok(moved.read(moved.old))["superseded_at"]
    assert ok(there.post(CONTEXT, {}))["text"].startswith(f"{new['created_at'][:10]} {new['id']} [claim, pinned, imp")
    there.correct(new, "lives in York", kind="claim", supersedes=[])
    assert there.find("Leeds") == [moved.old["id"]]


def test_loading_an_export_as_notes_keeps_pins_and_superseding(server, tmp_path):
    ada, bob = Member(server.url, tmp_path), Member(server.url, tmp_path)
    old, orphan = (ada.agent.remember(text)["id"] for text in ("lives in Leeds", "drives a van"))
    ada.agent.remember("lives in York", supersedes=[old], pinned=True)
    ok(ada.agent.forget(ada.agent.remember("sold it", supersedes=[orphan])))
    manifest = exports.create_export(ada.agent.muse)
    (notes := tmp_path / "notes.jsonl").write_bytes(exports.download(ada.agent.muse, manifest, manifest.parts[0]))
    for written in (3, 0):
        assert bob.json("remember", "--from", notes)["written"] == written
        records = {record["payload"]["text"]: record for record in bob.json("memory", "list")["items"]}
        assert bob.agent.find("lives") == [records["lives in York"]["id"]]
        assert (records["lives in York"]["pinned"], records["drives a van"]["tags"]) == (True, ["superseded"])
