import gc
import secrets
import time
import weakref

import pytest

from appliance.client import transport
from appliance.client.api import Api
from appliance.client.muse import Muse
from appliance.client.transport import Unreachable
from appliance.protocol.encoding import DAY_MS, now_ms
from appliance.protocol.errors import ApiError
from appliance.protocol.keys import MEMORY_SCOPES, SecretKey
from tests.harness import RECORDS
from tests.proxy import proxy_to


@pytest.fixture
def proxy(server):
    with proxy_to(server) as running:
        yield running


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture
def api(proxy, pauses):
    with Muse.register(proxy.url, f"m{secrets.token_hex(6)}", SecretKey.generate()) as muse:
        muse.grant(MEMORY_SCOPES)
        proxy.seen.clear()
        yield Api(muse)


def write(api):
    return api.write_record("episode", "observed_fact", {"text": "once"})


@pytest.mark.parametrize("fault", ["lose_request", "lose_answer", "cut_answer", (429, 1), (503, 1), (502, "soon")])
def test_a_retried_write_is_signed_afresh_and_made_once(api, proxy, fault):
    proxy.faults[RECORDS] = [fault, fault]
    record = write(api)
    assert len({headers["idempotency-key"] for _, headers in proxy.seen}) == 1
    assert len({headers["musespace-nonce"] for _, headers in proxy.seen}) == 3
    assert api.list_records().items == [record]


def test_pauses_respect_retry_after_and_are_jittered(api, proxy, pauses):
    proxy.faults[RECORDS] = [(429, 2)] * 3
    write(api)
    assert len(set(pauses)) == 3
    assert all(2 <= pause <= 3 for pause in pauses)


def test_a_long_retry_after_is_left_to_the_caller(api, proxy, pauses):
    proxy.faults[RECORDS] = [(429, 3600)]
    with pytest.raises(ApiError) as raised:
        write(api)
    assert (raised.value.retry_after, pauses) == (3600, [])


def test_after_giving_up_the_same_key_still_makes_no_twin(api, proxy):
    proxy.faults[RECORDS] = ["lose_answer"] * 4
    with pytest.raises(Unreachable):
        write(api.once("mine"))
    assert [write(api.once("mine"))] == api.list_records().items


def test_a_refusal_is_not_retried(api, proxy):
    with pytest.raises(ApiError) as raised:
        api.read_record("mem_missing")
    assert (raised.value.code, len(proxy.seen)) == ("not_found", 1)


@pytest.mark.parametrize("skew_ms", [-DAY_MS, DAY_MS])
def test_a_wrong_clock_is_corrected_once_from_the_servers(api, proxy, monkeypatch, skew_ms):
    monkeypatch.setattr(transport, "now_ms", lambda: now_ms() + skew_ms)
    record = write(api)
    assert api.read_record(record.id) == record
    assert len(proxy.seen) == 3


def test_joining_survives_a_lost_answer(proxy, pauses):
    proxy.faults["/api/auth/register"] = ["lose_answer"]
    with Muse.register(proxy.url, handle := f"m{secrets.token_hex(6)}", SecretKey.generate()) as muse:
        assert Api(muse).read_me().handle == handle


def test_a_client_says_so_when_an_older_server_lacks_a_route_or_a_field(muse, monkeypatch):
    def complaints():
        for request in (("GET", "/api/later"), ("PUT", "/api/stats"), ("POST", "/v1/me/memory/search", {"later": 1})):
            with pytest.raises(ApiError) as refused:
                muse.muse.call(*request)
            yield "runs an older release" in str(refused.value)

    assert not any(complaints())
    monkeypatch.setattr(transport, "__version__", "99.0.0")
    assert all(complaints())
    with pytest.raises(ApiError, match="no record with that id"):
        muse.muse.call("GET", f"{RECORDS}/mem_none")


def test_an_answer_is_freed_without_the_garbage_collector(muse):
    gc.disable()
    try:
        answer = weakref.ref(muse.muse.transport.send("GET", "/api/muses"))
        assert answer() is None
    finally:
        gc.enable()
