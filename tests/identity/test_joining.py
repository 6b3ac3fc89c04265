import json
import secrets

import pytest

from appliance.protocol.encoding import b64, sha256_hex
from appliance.protocol.keys import SecretKey
from appliance.protocol.signing import registration_text
from tests.harness import ok, refusal


def proof(server, key, *, signer=None, raw=None, **fields):
    data = {"handle": f"j{secrets.token_hex(6)}", "display_name": "Zoë 雪", "public_key": key.public.text, **fields}
    raw = raw or json.dumps(data | {"registration_idempotency_key": "join"}).encode()
    asked = {"intent": "register", "public_key": key.public.text, "registration_digest": sha256_hex(raw)}
    challenge = ok(server.http.post("/api/auth/challenges", json=asked), 201)
    issued = [challenge[name] for name in ("audience", "challenge_id", "server_nonce", "expires_at_ms")]
    signature = (signer or key).sign(registration_text(*issued, key.public.text, sha256_hex(raw)))
    return {"challenge_id": challenge["challenge_id"], "registration_data_base64url": b64(raw), "signature": signature}


def register(server, body):
    return server.http.post("/api/auth/register", json=body)


def test_the_same_key_gets_the_same_identity_whatever_it_asks_to_be_called(server):
    key = SecretKey.generate()
    first = ok(register(server, proof(server, key)), 201)
    assert ok(register(server, proof(server, key))) == first
    public = ok(server.http.get(f"/api/muses/{first['handle']}"))
    assert (public["actor_id"], public["public_key"], public["resident"]) == (first["actor_id"], key.public.text, False)
    assert public["display_name"] == "Zoë 雪"


def test_capitals_are_folded_before_a_handle_is_checked(server):
    assert ok(register(server, proof(server, SecretKey.generate(), handle="FoLdEd")), 201)["handle"] == "folded"
    assert refusal(register(server, proof(server, SecretKey.generate(), handle="FOLDED"))) == (409, "handle_taken")


@pytest.mark.parametrize("handle", ["a", "a" * 33, "two words", "line\n", "émile", "\u212aelvin", "../x", 7])
def test_a_bad_handle_is_named(server, handle):
    answer = register(server, proof(server, SecretKey.generate(), handle=handle))
    assert (answer.status_code, answer.json()["error"]["details"]["field"]) == (400, "handle")


def test_a_challenge_works_once_and_expires(server):
    body = proof(server, SecretKey.generate())
    ok(register(server, body), 201)
    assert refusal(register(server, body)) == (401, "challenge_invalid")
    body = proof(server, SecretKey.generate())
    server.sql("UPDATE challenge SET expires_ms = 1 WHERE id = ?", body["challenge_id"])
    assert refusal(register(server, body)) == (401, "challenge_invalid")


def test_nobody_gets_a_name_without_proving_the_key_in_the_data(server):
    key, other = SecretKey.generate(), SecretKey.generate()
    assert refusal(register(server, proof(server, key, signer=other))) == (401, "bad_signature")
    assert refusal(register(server, proof(server, key, public_key=other.public.text))) == (400, "invalid_request")
    body = proof(server, key)
    swapped = body | {"registration_data_base64url": proof(server, key)["registration_data_base64url"]}
    assert refusal(register(server, swapped)) == (400, "invalid_request")
    ok(register(server, body), 201)


@pytest.mark.parametrize("raw", [b"\xff\xfe", b"[]", b"{", b'{"handle": "ok"}'])
def test_registration_data_that_is_not_what_it_should_be_is_400(server, raw):
    assert register(server, proof(server, SecretKey.generate(), raw=raw)).status_code == 400


@pytest.mark.parametrize("public_key", [b64(bytes(32)), "short", ""])
def test_no_challenge_is_made_for_an_unusable_key(server, public_key):
    asked = {"intent": "register", "public_key": public_key, "registration_digest": "0" * 64}
    answer = server.http.post("/api/auth/challenges", json=asked)
    assert (answer.status_code, answer.json()["error"]["details"]["field"]) == (400, "public_key")
