"""The operator's switch, the quota, and admission."""

import asyncio
import contextlib

import apsw
import pytest

from appliance.client.transport import sign
from appliance.memory.access import admission
from appliance.memory.access.admission import Admission
from appliance.protocol.errors import ApiError
from tests.harness import RECORDS, note, ok, refusal

MEMORY = "/v1/me/memory"


def test_memory_is_off_until_the_operator_turns_it_on_and_the_rest_works_without_it(new_appliance):
    appliance = new_appliance().start()
    muse = appliance.join()
    assert ok(appliance.http.get("/api/memory-policy"))["hosted"] is False
    for answer in (muse.post(RECORDS, note()), muse.get(RECORDS), muse.post(f"{MEMORY}/exports", {})):
        assert refusal(answer) == (404, "memory_not_hosted")
    brief = ok(muse.get("/v1/me/brief?include=continuity"))
    assert (brief["continuity"], brief["continuity_reason"]) == (None, "memory_not_hosted")
    ok(muse.post("/api/me/home/publish"))


def test_what_is_stored_can_still_be_exported_and_forgotten_once_hosting_stops(own):
    muse = own.join()
    record = muse.remember("stranded")
    own.restart("--no-hosted-memory")
    assert refusal(muse.read(record)) == (404, "memory_not_hosted")
    export = ok(muse.post(f"{MEMORY}/exports", {}), 201)
    assert "stranded" in muse.get(f"{MEMORY}/exports/{export['id']}/parts/0").text
    assert ok(muse.forget(record))["forgotten"] == [record["id"]]


def test_the_stated_quota_holds_for_each_muse_and_forgetting_works_at_it(new_appliance):
    appliance = new_appliance("--hosted-memory", env={"APPLIANCE_MEMORY_QUOTA_MB": "1"}).start()
    assert ok(appliance.http.get("/api/memory-policy"))["terms"]["quota_bytes"] == 1 << 20
    muse, large = appliance.join(), "x" * 32_000
    records = [muse.remember(large) for _ in range(32)]
    assert refusal(muse.post(RECORDS, note(large))) == (413, "memory_quota_exceeded")
    correction = muse.put(f"{RECORDS}/{records[0]['id']}", note(large, expected_revision=1))
    assert refusal(correction) == (413, "memory_quota_exceeded")
    appliance.join().remember(large)
    ok(muse.forget(records[0]))
    muse.remember(large)


def test_writing_and_forgetting_in_turn_cannot_grow_the_database_beyond_the_quota(new_appliance):
    appliance = new_appliance("--hosted-memory", env={"APPLIANCE_MEMORY_QUOTA_MB": "1"}).start()
    muse, large = appliance.join(), "x" * 32_000
    for _ in range(31):
        muse.remember(large)
    for turn in range(30):
        items = [{"key": f"small-{turn}-{number}", "record": note("a")} for number in range(25)]
        answer = muse.post("/v1/me/memory/batch", {"items": items})
        if answer.status_code != 200:
            break
        ok(muse.post("/v1/me/memory/forget", {"ids": [item["id"] for item in answer.json()["items"]]}))
    assert refusal(answer) == (413, "memory_quota_exceeded") and turn > 2
    assert ok(muse.get("/v1/me/memory"))["history_bytes"] > 16 << 10


def at_once(server, requests):
    """Sends every GET while the database is locked, so that they are all in progress together."""

    async def send(muse, target):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        headers = sign(muse.credentials, server.url, "GET", target) | {"Host": "x", "Connection": "close"}
        lines = [f"GET {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        writer.write("\r\n".join(lines).encode())
        return reader, writer

    async def run():
        with contextlib.closing(apsw.Connection(str(server.database))) as lock:
            lock.set_busy_timeout(10_000)
            lock.execute("BEGIN IMMEDIATE")
            connections = [await send(*request) for request in requests]
            await asyncio.to_thread(server.http.get, "/healthz")
            await asyncio.sleep(0.3)
        return [(await reader.read()).decode() for reader, _ in connections]

    return asyncio.run(run())


def test_a_flood_gets_429_with_jitter_while_its_plain_brief_and_other_muses_are_served(server, muse):
    flood = [(muse, RECORDS)] * 80 + [(muse, "/v1/me/brief?include=continuity")]
    served = [(muse, "/v1/me/brief")] + [(server.join(), RECORDS) for _ in range(32)]
    answers = at_once(server, flood + served)
    refused = [answer for answer in answers[: len(flood)] if answer.startswith("HTTP/1.1 429")]
    assert len(refused) == len(flood) - admission.MAX_WEIGHT_PER_MUSE
    assert all("memory_capacity_exceeded" in answer for answer in refused)
    assert len({answer.split("retry-after: ")[1][0] for answer in refused}) > 1
    assert all(answer.startswith("HTTP/1.1 200") for answer in answers[len(flood) :])


def test_muses_that_fill_the_shared_capacity_cannot_shut_out_a_newcomer():
    gate = Admission()
    with contextlib.ExitStack() as held:
        for number in range(admission.SHARED):
            held.enter_context(gate.slot(f"busy{number % 8}"))
        with pytest.raises(ApiError, match="busy"):
            held.enter_context(gate.slot("busy0"))
        for number in range(admission.MUSES - 8):
            held.enter_context(gate.slot(f"quiet{number}"))
        with pytest.raises(ApiError, match="busy"):
            held.enter_context(gate.slot("one too many"))
    with gate.slot("busy0"), gate.slot("busy0"):
        pass
