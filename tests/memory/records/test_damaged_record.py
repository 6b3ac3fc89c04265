"""One flipped bit in a record takes nothing else down."""

import json

import pytest

from appliance.client import exports
from tests.harness import RECORDS, citing, note, ok, refusal

MEMORY = "/v1/me/memory"
DAMAGED = (409, "record_damaged")


@pytest.fixture
def spoiled(live):
    """A muse, its sound record, and a later one that is damaged."""
    muse = live.join()
    sound, damaged = (muse.remember(f"{word} plums", subject="Fruit") for word in ("sound", "spoiled"))
    live.stop()
    ((sealed,),) = live.sql("SELECT sealed FROM memory_record WHERE id = ?", damaged["id"])
    live.sql("UPDATE memory_record SET sealed = ? WHERE id = ?", sealed[:-1] + bytes([sealed[-1] ^ 1]), damaged["id"])
    live.start()
    return muse, sound, damaged


@pytest.mark.fast
def test_the_rest_is_served_and_the_damaged_record_is_named(spoiled):
    muse, sound, damaged = spoiled
    assert refusal(muse.read(damaged)) == DAMAGED
    assert refusal(muse.put(f"{RECORDS}/{damaged['id']}", note(expected_revision=1))) == DAMAGED
    for listing in (muse.get(RECORDS), muse.post(f"{MEMORY}/browse", {})):
        assert {item["id"]: bool(item.get("damaged")) for item in ok(listing)["items"]} == {
            sound["id"]: False,
            damaged["id"]: True,
        }
    assert muse.find("plums") == ok(muse.post(f"{MEMORY}/context", {"focus": "plums"}))["ids"] == [sound["id"]]
    assert "sound plums" in json.dumps(ok(muse.get("/v1/me/brief?include=continuity")))
    assert [item["subject"] for item in ok(muse.post(f"{MEMORY}/subjects", {}))["items"]] == ["Fruit"]
    mentions = ok(muse.post(f"{MEMORY}/mentions", {"text": "plums", "with_doubtful": True}))["items"]
    assert [mention["doubt"] for mention in mentions] == [None, "damaged"]
    assert exports.create_export(muse.muse).damaged == [damaged["id"]]
    assert [record.payload for record in exports.current_records(muse.muse)] == [sound["payload"], {}]


@pytest.mark.fast
def test_forgetting_it_leaves_no_label_or_posting(live, spoiled):
    muse, sound, damaged = spoiled
    derived = muse.remember(sources=citing(damaged))
    assert set(ok(muse.forget(damaged))["forgotten"]) == {damaged["id"], derived["id"]}
    ok(muse.forget(sound))
    assert (
        live.sql("SELECT count(*) FROM memory_label") == live.sql("SELECT count(*) FROM memory_index_queue") == [(0,)]
    )
    terms = "CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, memory_index, row); SELECT count(*) FROM terms"
    assert live.sql(terms) == [(0,)]


@pytest.mark.fast
def test_it_is_not_handed_off_since_that_would_purge_what_a_restore_can_mend(spoiled):
    muse, _, damaged = spoiled
    target = {"origin": "https://new.example", "instance_key": muse.muse.key.public.text, "actor_id": "other"}
    ok(muse.master.post(f"{MEMORY}/handoffs", {"target": target}), 201)
    refused = muse.post(f"{MEMORY}/exports", {})
    assert (refusal(refused), refused.json()["error"]["details"]["id"]) == (DAMAGED, damaged["id"])
