import json
import socket
from typing import get_args

import pytest

from appliance.protocol.records import Assertion, Kind
from tests.harness import RECORDS, citing, note, ok, refusal


def listed(muse, query=""):
    return [record["id"] for record in ok(muse.get(f"{RECORDS}?{query}"))["items"]]


def test_a_record_reads_back_as_it_was_written(server, muse):
    written = {
        "kind": "intention",
        "assertion": "interpretation",
        "payload": {"text": "雪 \0 🌙", "nested": [1, 2.5, None, True, {"big": 2**70}]},
        "subject": "Ada",
        "tags": ["Garden"],
        "thread": "spring",
        "occurred_at": "2023-05-08T13:56:00Z",
        "status": "paused",
        "sources": citing(muse.remember()),
        "externalSources": [{"type": "document", "id": "notes.md"}],
    }
    record = ok(muse.post(RECORDS, written), 201)
    assert record == ok(muse.read(record))
    assert record.items() >= (written | {"revision": 1, "state": "active", "untrusted": False}).items()
    assert (record["provenance"]["origin"], record["provenance"]["key_id"]) == (server.url, muse.credentials.key_id)


def test_every_kind_label_and_intention_state_is_kept(muse):
    assert (len(get_args(Kind)), len(get_args(Assertion))) == (7, 4)
    for kind in get_args(Kind):
        for assertion in get_args(Assertion):
            record = muse.remember(kind=kind, assertion=assertion)
            assert (record["kind"], record["assertion"]) == (kind, assertion)
            assert record["status"] == ("active" if kind == "intention" else None)
    intention = muse.remember(kind="intention")
    for status in ("paused", "completed", "abandoned"):
        intention = muse.correct(intention, "plan", kind="intention", status=status)
        assert listed(muse, f"status={status}") == [intention["id"]]


def test_external_sources_are_stored_and_never_fetched(muse):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cited = [{"type": "url", "id": f"http://127.0.0.1:{listener.getsockname()[1]}/"}]
        record = muse.remember("cited", externalSources=cited)
        assert muse.find("cited") == [record["id"]]
        assert ok(muse.read(record))["externalSources"] == cited
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_payload_limit_counts_compact_utf8_bytes(muse):
    text = "é" * 16_378 + "x"  # With {"text":""} around it, 32,768 bytes.
    ok(muse.post(RECORDS, json.dumps(note(text), indent=4).encode()), 201)
    assert refusal(muse.post(RECORDS, note(text + "x"))) == (413, "too_large")


def test_a_change_needs_an_idempotency_key_and_a_replay_gives_the_first_answer(muse):
    assert refusal(muse.post(RECORDS, note(), key=False)) == (400, "idempotency_key_required")
    record = muse.remember("once", key="k")
    assert refusal(muse.forget(record, key=False)) == (400, "idempotency_key_required")
    ok(muse.post("/v1/me/memory/search", {"query": "once"}, key=False))
    muse.correct(record, "twice")
    assert muse.remember("once", key="k") == record
    assert listed(muse) == [record["id"]]


def test_another_muses_record_is_not_there_for_any_purpose(server, muse):
    record, other = muse.remember("private"), server.join()
    other.remember("something else")
    target = f"{RECORDS}/{record['id']}"
    answers = [other.get(target), other.get(f"{target}/revisions"), other.delete(target)]
    assert {refusal(answer) for answer in [*answers, other.put(target, note(expected_revision=1))]} == {
        (404, "not_found")
    }
    assert other.find("private") == []
    assert refusal(other.post(RECORDS, note(sources=citing(record)))) == (400, "source_not_found")


def test_lists_give_twenty_newest_first_and_page_to_the_end(muse):
    ids = [muse.remember()["id"] for _ in range(45)][::-1]
    assert listed(muse) == ids[:20]
    assert [record["id"] for record in muse.muse.pages(RECORDS, limit=7)] == ids
    assert ok(muse.get(f"{RECORDS}?limit=45"))["next_cursor"] is None
    assert muse.get(f"{RECORDS}?limit=101").status_code == 400


def test_lists_filter_by_what_a_record_is_now(muse):
    tea = muse.remember(subject="Ada", tags=["tea", "green"], thread="t", occurred_at="2020-01-01T02:00:00+02:00")
    claim = muse.remember(kind="claim", subject="Bo", tags=["tea"], sources=citing(tea))
    model = muse.remember(kind="self_model")
    for query, expected in {
        "subject=ada": [tea],
        "tag=tea": [claim, tea],
        "tag=tea&tag=green": [tea],
        "thread=t": [tea],
        "kind=self_model": [model],
        "kind=claim&kind=episode": [claim, tea],
        "until=2020-01-01T00:00:00Z": [tea],
        "since=2020-01-01T00:00:01Z": [model, claim],
        "subject=tea": [],
    }.items():
        assert listed(muse, query) == [record["id"] for record in expected], query
    muse.correct(tea, "moved on", subject="Cy")
    assert (listed(muse, "subject=Ada"), listed(muse, "subject=Cy")) == ([], [tea["id"]])
    assert listed(muse, "state=invalidated") == [claim["id"]]


def test_a_correction_keeps_history_and_never_overwrites_a_newer_head(muse):
    history = [muse.remember("apple")]
    for text in ("banana", "cherry"):
        history.append(muse.correct(history[-1], text))
        assert history[-1].pop("invalidated") == []
    target = f"{RECORDS}/{history[0]['id']}"
    conflict = muse.put(target, note("late", expected_revision=2))
    assert refusal(conflict) == (409, "revision_conflict")
    assert conflict.json()["error"]["details"]["current_revision"] == 3
    assert muse.put(target, note("unsure")).status_code == 400
    assert list(muse.muse.pages(f"{target}/revisions", limit=2)) == history
    assert (muse.find("apple banana"), muse.find("cherry")) == ([], [history[0]["id"]])


def test_a_correction_invalidates_all_that_derives_from_it_until_each_is_corrected(muse):
    a = muse.remember("fact")
    b = muse.remember("summary", sources=citing(a))
    c = muse.remember("procedure", kind="procedure", sources=citing(b))
    a = muse.correct(a, "better fact")
    assert [ok(muse.read(record))["state"] for record in (a, b, c)] == ["active", "invalidated", "invalidated"]
    assert muse.find("summary procedure") == []
    assert muse.correct(b, "summary", sources=citing(a))["state"] == "active"
    assert muse.find("summary procedure") == [b["id"]]


def test_a_record_that_no_longer_cites_its_source_is_not_invalidated_with_it(muse):
    a = muse.remember()
    b = muse.correct(muse.remember(sources=citing(a)), "on its own")
    muse.correct(a, "changed")
    assert ok(muse.read(b))["state"] == "active"


def test_a_bad_citation_is_refused_by_name_and_changes_nothing(muse):
    a = muse.remember()
    b = muse.remember(sources=citing(a))
    gone, old = muse.remember(), muse.remember()
    invalid = muse.remember(sources=citing(old))
    muse.correct(old, "newer")
    ok(muse.forget(gone))
    before = ok(muse.get(RECORDS))
    for source, expected in (
        ({"id": "mem_none", "revision": 1}, (400, "source_not_found")),
        ({"id": b["id"], "revision": 2}, (409, "citation_cycle")),
        (a, (409, "citation_cycle")),
        (b, (409, "citation_cycle")),
        (old, (409, "source_not_current")),
        (old | {"revision": 9}, (409, "source_not_current")),
        (invalid, (409, "source_not_current")),
        (gone, (410, "memory_forgotten")),
    ):
        answer = muse.put(f"{RECORDS}/{a['id']}", note(expected_revision=1, sources=citing(source)))
        assert refusal(answer) == expected
        assert source["id"] in answer.json()["error"]["message"]
    assert ok(muse.get(RECORDS)) == before


def test_nothing_that_a_muse_wrote_is_in_the_files(own):
    muse = own.join()
    words = ["quokka", "zanzibar", "xylophone", "marzipan", "obsidian"]
    fields = {"subject": words[1], "tags": [words[2]], "thread": words[3]}
    record = muse.remember(words[0], externalSources=[{"type": "url", "id": words[4]}], **fields)
    assert muse.find(words[0]) == [record["id"]]
    ok(muse.post("/v1/me/memory/exports", {}), 201)
    everything = b"".join(path.read_bytes() for path in own.folder.rglob("*") if path.is_file())
    assert record["id"].encode() in everything
    assert [word for word in words if word[:6].encode() in everything] == []


def test_a_relationship_or_an_intention_is_only_a_note(server, muse):
    other = server.join()

    def seen_by_others():
        profiles = [ok(server.http.get(f"/api/muses/{each.handle}")) for each in (muse, other)]
        return profiles, ok(other.get("/v1/me/next"))["waiting"]

    before = seen_by_others()
    muse.remember("a close friend", kind="relationship", subject=other.handle)
    muse.remember(f"befriend {other.handle}", kind="intention", occurred_at="2020-01-01T00:00:00Z")
    assert seen_by_others() == before
