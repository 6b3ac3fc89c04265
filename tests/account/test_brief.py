"""The brief, events, and operation receipts."""

import json
from urllib.parse import quote

import pytest

from appliance.protocol.keys import Scope
from tests.harness import RECORDS, citing, ok, refusal

MEMORY = "/v1/me/memory"
SECTIONS = ("self_model", "intentions", "relationships", "episodes")


def events(muse, consumer="main", query=""):
    return ok(muse.get(f"{MEMORY}/events?consumer={consumer}{query}"))


def ack(muse, position, consumer="main"):
    return muse.post(f"{MEMORY}/ack", {"consumer": consumer, "position": position})


def test_the_brief_says_who_i_am_and_next_says_what_waits(server, muse):
    brief = ok(muse.master.get("/v1/me/brief"))
    assert (brief["handle"], brief["home_url"]) == (muse.handle, f"{server.url}/u/{muse.handle}")
    assert (brief["restored"], brief["continuity"], any(brief["new"].values())) == (None, None, False)
    ok(server.join().put(f"/api/me/friends/{muse.handle}"))
    waiting = ok(muse.get("/v1/me/next"))["waiting"]
    assert {item["name"]: item["count"] for item in waiting}.items() <= ok(muse.get("/v1/me/brief"))["new"].items()
    assert waiting
    for item in waiting:
        assert len(ok(muse.send(*item["call"].split()))["items"]) == item["count"]
    assert ok(muse.get("/v1/me/next"))["waiting"] == waiting


@pytest.mark.parametrize("path", ["/v1/me/brief", "/v1/me/next"])
def test_continuity_has_what_is_current_each_with_its_label(muse, path):
    source = muse.remember(kind="claim")
    expected = [
        muse.remember("I am patient", kind="self_model", assertion="interpretation"),
        muse.remember("plant beans", kind="intention"),
        muse.remember("Ada is kind", kind="relationship", assertion="participant_claim"),
        muse.remember("it rained"),
    ]
    muse.remember("done", kind="intention", status="completed")
    muse.remember("outdated", kind="self_model", sources=citing(source))
    muse.correct(source, "changed", kind="claim")
    continuity = ok(muse.get(f"{path}?include=continuity"))["continuity"]
    shown = [[(item["id"], item["assertion"], item["text"]) for item in continuity[name]] for name in SECTIONS]
    assert shown == [[(record["id"], record["assertion"], record["payload"]["text"])] for record in expected]
    assert (continuity["truncated"], continuity["more"]) == (False, [])


@pytest.mark.parametrize("path", ["/v1/me/brief", "/v1/me/next"])
def test_without_the_grant_the_ordinary_context_still_comes_with_the_reason(muse, path):
    muse.remember("private")
    answer = muse.master.get(f"{path}?include=continuity")
    assert (ok(answer)["continuity"], ok(answer)["continuity_reason"]) == (None, "scope_required")
    assert "private" not in answer.text


@pytest.mark.parametrize("text", ["short", "雪" * 9000, "\1" * 5000], ids=["many", "long", "escaped"])
def test_continuity_adds_at_most_12_kib_and_names_the_calls_that_fetch_the_rest(muse, text):
    for number, kind in enumerate(("self_model", "intention", "relationship", "episode") * 25):
        muse.remember(f"{text} {number}", kind=kind, subject="é" * 100)
    plain, full = muse.get("/v1/me/brief"), muse.get("/v1/me/brief?include=continuity")
    continuity = ok(full)["continuity"]
    assert 8 * 1024 < len(full.content) - len(plain.content) <= 12 * 1024
    assert continuity["truncated"]
    assert all(continuity[name] for name in SECTIONS)
    assert [len(ok(muse.send(*call.split()))["items"]) for call in continuity["more"]] == [20] * 4


def test_reading_changes_nothing(own):
    muse = own.join()
    intention = muse.remember("plan", kind="intention")
    tables = ("memory_space", "memory_record", "memory_event", "memory_consumer", "idempotency_record")
    before = [own.sql(f"SELECT * FROM {table}") for table in tables]
    for target in ("/v1/me/brief?include=continuity", "/v1/me/next?include=continuity", f"{MEMORY}/events?consumer=a"):
        ok(muse.get(target))
    assert muse.find("plan") == [intention["id"]]
    assert [own.sql(f"SELECT * FROM {table}") for table in tables] == before


def test_an_ack_moves_only_the_named_consumer_and_only_forward(muse):
    source = muse.remember("private words")
    derived = muse.remember(sources=citing(source))
    muse.correct(source, "other words")
    ok(muse.forget(derived))
    everything = events(muse)
    assert [(event["type"], event["record_id"]) for event in everything["items"]] == [
        ("created", source["id"]),
        ("created", derived["id"]),
        ("corrected", source["id"]),
        ("invalidated", derived["id"]),
        ("forgotten", derived["id"]),
    ]
    assert "words" not in json.dumps(everything)
    page = events(muse, query="&limit=2")
    assert events(muse, query=f"&cursor={page['next_cursor']}")["items"] == everything["items"][2:]
    assert ok(ack(muse, page["position"]))["position"] == page["position"]
    assert ok(ack(muse, 0))["position"] == page["position"]
    assert events(muse)["items"] == everything["items"][2:]
    assert events(muse, "another") == everything
    assert refusal(ack(muse, everything["position"] + 1)) == (400, "invalid_request")


def test_after_a_restore_the_brief_says_so_and_a_lost_position_is_reset(own, restored):
    muse = own.join()
    muse.remember("kept")
    kept = events(muse)["position"]
    backup = own.json("backup")
    muse.remember("lost")
    lost = events(muse)["position"]
    restored(own, backup["archive"])
    assert ok(muse.get("/v1/me/brief"))["restored"]["data_as_of"] == backup["data_as_of"]
    new = muse.remember("new")
    assert refusal(ack(muse, lost)) == (409, "cursor_reset")
    ok(ack(muse, kept))
    assert [event["record_id"] for event in events(muse)["items"]] == [new["id"]]


@pytest.mark.parametrize("key", ["plain", "a/b//c d?%41"])
def test_a_client_that_lost_an_answer_finds_its_receipt(server, muse, key):
    target = f"{MEMORY}/operations/{quote(key, safe='')}"
    assert refusal(muse.get(target)) == (404, "not_found")
    record = muse.remember("private words", key=key)
    answer = muse.get(target)
    assert (ok(answer)["status"], ok(answer)["id"], ok(answer)["operation"]) == (201, record["id"], "write_record")
    assert "words" not in answer.text
    assert refusal(server.join().get(target)) == (404, "not_found")
    forgotten = ok(muse.forget(record, key="forget"))
    assert refusal(muse.get(target)) == (410, "memory_forgotten")
    assert ok(muse.get(f"{MEMORY}/operations/forget"))["receipt"] == forgotten["receipt"]


def test_a_receipt_needs_the_scope_of_its_operation(muse):
    muse.remember(key="write")
    assert refusal(muse.with_scopes(Scope.MEMORY_READ).get(f"{MEMORY}/operations/write")) == (403, "scope_required")
    writer = muse.with_scopes(Scope.MEMORY_WRITE)
    ok(writer.get(f"{MEMORY}/operations/write"))
    assert refusal(writer.get(RECORDS)) == (403, "scope_required")
