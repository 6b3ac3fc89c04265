import re

import pytest

from appliance.api.rates import Limit
from appliance.client.transport import Credentials, sign
from appliance.config.settings import Settings
from appliance.protocol.keys import SecretKey
from appliance.server.http.addresses import Addresses
from tests.harness import Appliance, refusal
from tests.server.wire import limited


@pytest.fixture(scope="module")
def strict(tmp_path_factory, program):
    """Loopback is a trusted proxy here, so each test can come from an address of its own."""
    env = limited(
        address_requests_per_minute=30,
        muse_requests_per_minute=4,
        unsigned_reads_per_minute=3,
        unsigned_writes_per_minute=12,
        trusted_proxies="127.0.0.1",
    )
    appliance = Appliance(tmp_path_factory.mktemp("strict"), program=program, env=env).start()
    yield appliance
    appliance.stop()


def via(address):
    return {"x-forwarded-for": address}


def until_refused(send):
    """The answers up to and including the first 429."""
    answers = [send()]
    while answers[-1].status_code != 429:
        assert len(answers) < 200
        answers.append(send())
    return answers


def test_a_bucket_holds_a_minute_and_refills_evenly():
    limit = Limit("muse", 6000)
    assert [limit.take("a", 1000.0) for _ in range(6001)] == list(range(5999, -2, -1))
    assert limit.take("b", 1000.0) == 5999
    assert limit.take("a", 1000.0 + limit.pause) == 99
    assert limit.take("a", 1100.0) == 5999


def test_an_empty_bucket_outlasts_the_forgetting_of_idle_ones():
    limit = Limit("forms", 2)
    limit.take("idle", 1000.0)
    assert [limit.take("busy", now) for now in (1059.0, 1059.0, 1061.0)] == [1, 0, -1]
    limit.take("other", 1200.0), limit.take("other", 1300.0)
    assert [*limit._full_at, *limit._older] == ["other", "other"]


def test_reads_count_down_and_then_say_when_to_return(strict):
    first, *_, refused = until_refused(lambda: strict.http.get("/muse.txt", headers=via("192.0.2.1")))
    assert first.headers["ratelimit-policy"] == '"unsigned-reads";q=3;w=60'
    assert first.headers["ratelimit"] == '"unsigned-reads";r=2;t=20'
    assert refusal(refused) == (429, "rate_limited")
    assert (refused.headers["retry-after"], refused.headers["ratelimit"]) == ("20", '"unsigned-reads";r=0;t=20')
    assert strict.http.get("/muse.txt", headers=via("192.0.2.2")).is_success
    page = strict.http.get("/", headers=via("192.0.2.1") | {"accept": "text/html"})
    assert (page.status_code, page.headers["content-type"]) == (429, "text/html; charset=utf-8")


@pytest.mark.parametrize(
    ("method", "path", "policy", "address"),
    [
        ("GET", "/no/such/page", "address", "192.0.2.3"),
        ("GET", "/api/me", "address", "192.0.2.4"),
        ("POST", "/api/auth/challenges", "unsigned-writes", "192.0.2.5"),
        ("POST", "/report", "forms", "192.0.2.7"),
    ],
)
def test_requests_that_fail_are_counted_too(strict, method, path, policy, address):
    refused = until_refused(lambda: strict.http.request(method, path, headers=via(address)))[-1]
    assert refused.json()["error"]["details"]["policy"] == policy
    assert int(refused.headers["retry-after"]) >= 1


def test_a_muse_has_one_allowance_whatever_its_address_or_key(strict):
    muse, neighbour = strict.join(), strict.join()
    addresses = (f"198.51.100.{number}" for number in range(200))
    refused = until_refused(lambda: muse.get("/api/me", headers=via(next(addresses))))[-1]
    assert refused.json()["error"]["details"] == {"policy": "muse", "limit": 4}
    assert refusal(muse.master.get("/api/me")) == (429, "rate_limited")
    assert neighbour.get("/api/me").is_success


def test_forgeries_and_replays_do_not_spend_a_muses_allowance(strict):
    muse = strict.join(scopes=None)
    real = sign(muse.credentials, strict.url, "GET", "/api/me") | via("192.0.2.6")
    forged = sign(Credentials(muse.id, muse.credentials.key_id, SecretKey.generate()), strict.url, "GET", "/api/me")
    assert strict.http.get("/api/me", headers=real).is_success
    for _ in range(6):
        assert refusal(strict.http.get("/api/me", headers=real)) == (401, "nonce_reused")
        assert refusal(strict.http.get("/api/me", headers=forged | via("192.0.2.6"))) == (401, "bad_signature")
    assert muse.get("/api/me").is_success


def test_limits_are_on_by_default_and_a_stranger_cannot_name_its_own_address(new_appliance):
    site = new_appliance()
    site.env = {}
    site.start()
    assert re.fullmatch(r'"muse";r=59\d\d;t=1', site.join().get("/api/me").headers["ratelimit"])
    addresses = (f"198.51.100.{number}" for number in range(200))
    until_refused(lambda: site.http.post("/api/auth/challenges", headers=via(next(addresses))))
    assert site.log.read_text().count("add it to trusted_proxies") == 1


def test_off_lifts_them(server):
    assert "ratelimit" not in server.http.get("/healthz").headers


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("203.0.113.9", ["192.0.2.1"], "203.0.113.9"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.66, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.66", "192.0.2.1"], "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.66, unknown\xff"], "10.0.0.1"),
        ("::ffff:10.0.0.1", ["2001:db8:1:2:3:4:5:6"], "2001:db8:1:2::/64"),
        ("fe80::1%eth0", [], "fe80::/64"),
    ],
)
def test_an_address_is_believed_only_from_a_trusted_proxy(peer, forwarded, address):
    scope = {"client": (peer, 0), "headers": [(b"x-forwarded-for", hops.encode("latin-1")) for hops in forwarded]}
    assert Addresses(Settings(trusted_proxies="10.0.0.0/8")).of(scope) == address
