import json
import secrets

import pytest

from appliance.api.rates import Limit
from appliance.client.transport import sign
from appliance.memory.space import FREE_HISTORY_BYTES
from tests.harness import RECORDS, citing, note, ok, refusal
from tests.server.wire import limited

BATCH = "/v1/me/memory/batch"
LARGE = " ".join(f"word{number}" for number in range(3000))  # A few of these take more than one commit.


def batch(*records, prefix="k"):
    return {"items": [{"key": f"{prefix}{number}", "record": record} for number, record in enumerate(records)]}


def outcomes(answer):
    return [item["outcome"] for item in ok(answer)["items"]]


def count(muse):
    return ok(muse.get("/v1/me/memory"))["records"]


@pytest.mark.parametrize(("text", "size"), [("", 100), (LARGE, 14)], ids=["one commit", "several"])
def test_a_batch_is_written_in_order_and_a_rerun_adds_nothing(muse, text, size):
    source = muse.remember("source")
    body = batch(*(note(f"item{n} {text}", tags=["loaded"], sources=citing(source)) for n in range(size)))
    first = ok(muse.post(BATCH, body, key="request"))["items"]
    assert {item["outcome"] for item in first} == {"written"}
    assert [record["id"] for record in muse.muse.pages(RECORDS, tag="loaded")][::-1] == [item["id"] for item in first]
    assert muse.find("item7")[0] == first[7]["id"]
    events = ok(muse.get("/v1/me/memory/events?consumer=x&limit=100"))["items"]
    assert [event["record_id"] for event in events[1:]] == [item["id"] for item in first[:99]]

    assert ok(muse.post(BATCH, body, key="request"))["items"] == first
    assert ok(muse.post(BATCH, body))["items"] == [item | {"outcome": "already_present"} for item in first]
    other = batch(*[note(text)] * size, prefix="other")
    assert refusal(muse.post(BATCH, other, key="request")) == (409, "idempotency_conflict")
    assert count(muse) == size + 1

    assert len(ok(muse.forget(source))["forgotten"]) == size + 1
    for key in ("request", None):
        assert ok(muse.post(BATCH, body, key=key))["items"] == [{"id": None, "outcome": "forgotten"}] * size
    usage = ok(muse.get("/v1/me/memory"))
    assert usage["used_bytes"] == max(0, usage["history_bytes"] - FREE_HISTORY_BYTES)


def test_keys_are_shared_with_single_writes(muse):
    kept, gone = muse.remember("kept", key="k0"), muse.remember("gone", key="k1")
    ok(muse.forget(gone))
    ok(muse.post("/v1/me/memory/ack", {"consumer": "x", "position": 0}, key="k2"))
    body = batch(note("other words"), note("gone"), note(), note("new"))
    body["items"].append({"key": "k3", "record": note("twice")})
    *used, new, twice = ok(muse.post(BATCH, body))["items"]
    assert [tuple(item.values()) for item in used] == [
        (kept["id"], "already_present"),
        (None, "forgotten"),
        (None, "already_present"),
    ]
    assert (new["outcome"], twice) == ("written", new | {"outcome": "already_present"})
    assert muse.remember("new", key="k3")["id"] == new["id"] == ok(muse.get("/v1/me/memory/operations/k3"))["id"]
    assert refusal(muse.post(RECORDS, note("changed"), key="k3")) == (409, "idempotency_conflict")
    ok(muse.forget(new))
    assert refusal(muse.post(RECORDS, note("new"), key="k3")) == (410, "memory_forgotten")
    assert count(muse) == 1


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"key": "x", "record": note(kind="dream")}, ".record.kind"),
        ({"key": "x", "record": note(colour="red")}, ".record.colour"),
        ({"key": "x", "record": note(status="paused")}, ".record.status"),
        ({"key": "x", "record": note("x" * 33_000)}, ".record.payload"),
        ({"key": "x", "record": note("x" * 300_000)}, ""),
        ({"key": "x", "record": note(sources=[{"id": "mem_none", "revision": 1}])}, ".record.sources[0]"),
        ({"key": "", "record": note()}, ".key"),
        ({"key": "é\n", "record": note()}, ".key"),
        ({"key": "request", "record": note()}, ".key"),
        ({"record": note()}, ".key"),
        (None, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("text", ["small", LARGE], ids=["one commit", "several"])
def test_one_bad_item_is_named_and_nothing_is_written(muse, text, bad, field):
    body = batch(*[note(text)] * 8)
    answer = muse.post(BATCH, {"items": [*body["items"], bad]}, key="request")
    assert answer.status_code == 400
    assert answer.json()["error"]["details"]["field"] == f"items[8]{field}"
    assert "items[8]" in answer.json()["error"]["message"]
    assert count(muse) == 0


def test_a_batch_is_bounded(muse):
    assert refusal(muse.post(BATCH, batch(*[note()] * 101))) == (400, "invalid_request")
    assert refusal(muse.post(BATCH, batch(note("x" * (4 << 20))))) == (413, "too_large")
    assert refusal(muse.post(BATCH, {"items": {}})) == refusal(muse.post(BATCH)) == (400, "invalid_request")
    deep = b'{"items": [' + b"[" * 100_000
    assert refusal(muse.post(BATCH, deep, headers={"Content-Type": "application/json"})) == (400, "invalid_json")
    assert outcomes(muse.post(BATCH, batch())) == []


def test_a_batch_gets_round_neither_the_quota_nor_the_rate_limit(new_appliance):
    env = limited(muse_requests_per_minute=60, memory_quota_mb=1)
    site = new_appliance("--hosted-memory", env=env).start()
    muse = site.join()
    assert refusal(muse.post(BATCH, batch(*[note(LARGE)] * 30))) == (413, "memory_quota_exceeded")
    assert count(muse) == 0

    muse, body = site.join(), json.dumps(batch(*[note()] * 20)).encode()
    headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(8)}
    headers |= sign(muse.credentials, site.url, "POST", BATCH, body, headers)
    assert site.http.post(BATCH, content=body, headers=headers).is_success
    for _ in range(3):
        assert refusal(site.http.post(BATCH, content=body, headers=headers)) == (401, "nonce_reused")
    assert outcomes(muse.post(BATCH, batch(*[note()] * 30, prefix="b"))) == ["written"] * 30
    refused = muse.post(BATCH, batch(*[note()] * 40, prefix="c"))
    assert refusal(refused) == (429, "rate_limited")
    assert 20 <= int(refused.headers["retry-after"]) <= 35
    assert count(muse) == 50


def test_a_batch_larger_than_the_bucket_is_paid_for_afterwards(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 1000.0)
    limit = Limit("muse", 10)
    limit.take("a", 1000.0)
    limit.add("a", 99, {})
    assert [limit.take("a", now) for now in (1100.0, 1200.0, 1300.0, 1545.0, 1546.0)] == [-1, -1, -1, -1, 0]
