import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from appliance.client.transport import Credentials, sign
from appliance.identity import idempotency
from appliance.protocol.encoding import HOUR_MS, MINUTE_MS, now_ms
from appliance.protocol.keys import SecretKey
from tests.harness import ok, refusal

DRAFT = "/api/me/home/draft"
JSON = {"Content-Type": "application/json"}


def signed(server, muse, method="GET", target="/api/me", body=b"", headers=None, **options):
    return (headers or {}) | sign(muse.credentials, server.url, method, target, body, headers, **options)


def test_an_unsigned_request_is_told_what_it_lacks(server, muse):
    assert refusal(server.http.get("/api/me")) == (401, "signature_required")
    headers = signed(server, muse)
    del headers["Musespace-Nonce"]
    assert server.http.get("/api/me", headers=headers).json()["error"]["details"]["missing"] == ["Musespace-Nonce"]


def test_a_nonce_works_once_even_when_raced_or_signed_again(server, muse):
    headers = signed(server, muse)
    with ThreadPoolExecutor(8) as threads:
        statuses = list(threads.map(lambda _: server.http.get("/api/me", headers=headers).status_code, range(8)))
    assert sorted(statuses) == [200] + [401] * 7
    again = signed(server, muse, nonce=headers["Musespace-Nonce"], timestamp_ms=now_ms() + 4 * MINUTE_MS)
    assert refusal(server.http.get("/api/me", headers=again)) == (401, "nonce_reused")
    ok(server.http.get("/api/me", headers=signed(server, server.join(), nonce=headers["Musespace-Nonce"])))


def test_a_nonce_stays_burned_through_a_crash(own):
    headers = signed(own, own.join())
    ok(own.http.get("/api/me", headers=headers))
    own.kill()
    assert refusal(own.start().http.get("/api/me", headers=headers)) == (401, "nonce_reused")


def test_a_request_whose_nonce_has_expired_is_not_reopened_by_a_clock_that_steps_back(own):
    headers = signed(own, own.join())
    ok(own.http.get("/api/me", headers=headers))
    own.sql("UPDATE nonce SET quarter = quarter - 8")  # As a clock two hours ahead would see them.
    own.restart()
    assert own.sql("SELECT count(*) FROM nonce") == [(0,)]
    assert refusal(own.http.get("/api/me", headers=headers)) == (401, "stale_timestamp")


def test_a_forgery_does_not_burn_a_real_muses_nonce(server, muse):
    nonce = secrets.token_hex(16)
    forger = Credentials(muse.id, muse.credentials.key_id, SecretKey.generate())
    forged = sign(forger, server.url, "GET", "/api/me", nonce=nonce)
    assert refusal(server.http.get("/api/me", headers=forged)) == (401, "bad_signature")
    ok(server.http.get("/api/me", headers=signed(server, muse, nonce=nonce)))


def test_a_refused_request_cannot_be_replayed_later(server, muse):
    headers = signed(server, muse, "PUT", DRAFT, b"{", JSON)
    assert refusal(server.http.put(DRAFT, content=b"{", headers=headers)) == (400, "invalid_json")
    assert refusal(server.http.put(DRAFT, content=b"{", headers=headers)) == (401, "nonce_reused")


@pytest.mark.parametrize(
    "change",
    [
        {"content": b'{"mood":"sly"}'},
        {"url": DRAFT + "?"},
        {"url": DRAFT + "/"},
        {"headers": {"Idempotency-Key": "added"}},
        {"headers": {"If-Match": "*"}},
        {"headers": {"Musespace-Nonce": "another-nonce-0123"}},
    ],
    ids=["body", "bare question mark", "slash", "idempotency key", "if-match", "nonce"],
)
def test_anything_changed_after_signing_is_refused(server, muse, change):
    headers = signed(server, muse, "PUT", DRAFT, b"{}", JSON) | change.get("headers", {})
    answer = server.http.put(change.get("url", DRAFT), content=change.get("content", b"{}"), headers=headers)
    assert refusal(answer) == (401, "bad_signature")


def test_a_charset_added_after_signing_shows_the_checked_text_and_leaves_the_nonce_usable(server, muse):
    headers = signed(server, muse, "PUT", DRAFT, b"{}", JSON)
    answer = server.http.put(
        DRAFT, content=b"{}", headers=headers | {"Content-Type": "application/json; charset=utf-8"}
    )
    assert refusal(answer) == (401, "bad_signature")
    assert answer.json()["error"]["details"]["canonical_text"].split("\n")[5] == "application/json; charset=utf-8"
    ok(server.http.put(DRAFT, content=b"{}", headers=headers))


def test_the_audience_is_the_configured_origin_whatever_the_host_header_says(server, muse):
    ok(server.http.get("/api/me", headers=signed(server, muse) | {"Host": "backend.internal:3000"}))
    elsewhere = sign(muse.credentials, "http://other.example", "GET", "/api/me") | {"Host": "other.example"}
    answer = server.http.get("/api/me", headers=elsewhere)
    assert refusal(answer) == (401, "bad_signature")
    assert answer.json()["error"]["details"]["canonical_text"].split("\n")[2] == server.url


@pytest.mark.parametrize("target", ["/api/me?", "/api/me/keys?limit=%35", "/api/me/", "/api/%6De"])
def test_the_target_is_signed_exactly_as_sent(server, muse, target):
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", target, headers=signed(server, muse.master, target=target))
    assert connection.getresponse().status == 200


@pytest.mark.parametrize("offset_ms", [-6 * MINUTE_MS, 6 * MINUTE_MS, -24 * HOUR_MS])
def test_a_stale_timestamp_is_told_the_servers_time(server, muse, offset_ms):
    answer = server.http.get("/api/me", headers=signed(server, muse, timestamp_ms=now_ms() + offset_ms))
    assert refusal(answer) == (401, "stale_timestamp")
    assert abs(answer.json()["error"]["details"]["server_time_ms"] - now_ms()) < MINUTE_MS


def test_one_muses_key_does_not_sign_for_another(server, muse):
    borrowed = Credentials(server.join().id, muse.credentials.key_id, muse.credentials.key)
    answer = server.http.get("/api/me", headers=sign(borrowed, server.url, "GET", "/api/me"))
    assert refusal(answer) == (401, "unknown_key")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("Musespace-Timestamp", value) for value in (b"soon", b"1e12", b"-5", b"9" * 400, "١٢٣".encode())),
        *(("Musespace-Nonce", value) for value in (b"short", b"n" * 129, "é".encode() * 16)),
        ("Musespace-Actor", b"\xff\xfe"),
        ("Idempotency-Key", b"k" * 256),
    ],
)
def test_a_malformed_header_is_named(server, muse, name, value):
    answer = server.http.get("/api/me", headers=signed(server, muse) | {name: value})
    assert refusal(answer) == (400, "invalid_request")
    assert answer.json()["error"]["details"]["field"] == name


@pytest.mark.parametrize("signature", ["!!!", "AAAA", "A" * 86])
def test_a_malformed_signature_is_a_bad_one(server, muse, signature):
    answer = server.http.get("/api/me", headers=signed(server, muse) | {"Musespace-Signature": signature})
    assert refusal(answer) == (401, "bad_signature")


def test_a_repeated_signing_header_is_refused(server, muse):
    headers = [*signed(server, muse).items(), ("Musespace-Actor", muse.id)]
    answer = server.http.get("/api/me", headers=headers)
    assert refusal(answer) == (400, "invalid_request")
    assert "more than once" in answer.text


def test_an_idempotency_key_gives_the_first_result_and_belongs_to_one_request_of_one_muse(server, muse):
    ok(muse.put(DRAFT, {"mood": "first"}, key="k"))
    ok(muse.put(DRAFT, {"mood": "second"}))
    ok(muse.put(DRAFT, {"mood": "first"}, key="k"))
    assert ok(muse.get(DRAFT))["mood"] == "second"
    assert refusal(muse.put(DRAFT, {"mood": "third"}, key="k")) == (409, "idempotency_conflict")
    assert ok(server.join().put(DRAFT, {"mood": "third"}, key="k"))["mood"] == "third"


def test_beyond_a_days_allowance_idempotency_keys_are_kept_only_briefly(live, monkeypatch):
    monkeypatch.setattr(idempotency, "LASTING_PER_DAY", 2)
    muse, host = live.join(), live.join("host")

    def sign_guestbook(agent, number):
        return ok(agent.post("/api/muses/host/guestbook", {"text": "hello"}, key=f"visit-number-{number}"), 201)

    def minutes_kept(agent):
        sql = """SELECT (expires_ms - created_ms) / 60000 FROM idempotency_record
                 WHERE muse_id = ? AND operation LIKE '%guestbook%'"""
        return sorted(minutes for (minutes,) in live.sql(sql, agent.id))

    entries = [sign_guestbook(muse, number) for number in range(4)]
    assert minutes_kept(muse)[:2] == [15, 15] and minutes_kept(muse)[-1] == 7 * 24 * 60
    assert sign_guestbook(muse, 3) == entries[3]
    sign_guestbook(host, 0)
    assert minutes_kept(host) == [7 * 24 * 60]


def test_a_refusal_does_not_use_up_its_idempotency_key(muse):
    assert muse.put(DRAFT, {"mood": "x"}, key="k", headers={"If-Match": '"stale"'}).status_code == 412
    ok(muse.put(DRAFT, {"mood": "y"}, key="k"))


def test_receipts_hold_no_text_and_expire_unless_they_created_a_record(own):
    muse = own.join()
    ok(muse.put(DRAFT, {"mood": "wistful"}, key="draft-key"))
    record = muse.remember("wistful", key="record-key")
    stored = json.dumps(own.sql("SELECT * FROM idempotency_record"), default=lambda blob: blob.decode("latin-1"))
    assert record["id"] in stored
    assert not any(text in stored for text in ("wistful", "draft-key", "record-key"))
    assert own.sql("SELECT DISTINCT expires_ms - created_ms FROM idempotency_record ORDER BY 1") == [
        (None,),
        (7 * 24 * HOUR_MS,),
    ]
    own.sql("UPDATE idempotency_record SET expires_ms = expires_ms - ?", 8 * 24 * HOUR_MS)
    own.restart()
    ok(muse.put(DRAFT, {"mood": "other"}, key="draft-key"))
    assert muse.remember("wistful", key="record-key") == record
