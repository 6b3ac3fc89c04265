"""signing-vectors.json was made with Node's crypto module, so these answers owe nothing to our code."""

import json

import pytest

from appliance.client.transport import Credentials, sign
from appliance.protocol.burns import START, BrokenChain, BurnLine, walk
from appliance.protocol.ciphers import StorageKey, Undecryptable
from appliance.protocol.encoding import b64, sha256_hex, unb64
from appliance.protocol.keys import BadSignature, PublicKey, SecretKey
from appliance.protocol.signing import key_proof_text, origin_of, registration_text
from tests.harness import ROOT

VECTORS = json.loads((ROOT / "tests/signing-vectors.json").read_text(encoding="utf-8"))
KEY = SecretKey(unb64(VECTORS["seed"]))


def test_registration_matches_its_known_answer():
    known = VECTORS["registration"]
    issued = [known[name] for name in ("audience", "challenge_id", "server_nonce", "expires_at_ms")]
    text = registration_text(*issued, KEY.public.text, sha256_hex(known["registration_data"].encode()))
    assert (text.decode(), KEY.sign(text)) == (known["text"], known["signature"])


@pytest.mark.parametrize("known", VECTORS["requests"], ids=lambda known: known["target"])
def test_requests_match_their_known_answers(known):
    headers = {
        "Content-Type": known["content_type"],
        "Idempotency-Key": known["idempotency_key"],
        "If-Match": known["if_match"],
    }
    request = (known["audience"], known["method"], known["target"], known["body"].encode(), headers)
    signed = sign(Credentials(known["actor_id"], known["key_id"], KEY), *request, known["timestamp_ms"], known["nonce"])
    assert signed["Musespace-Signature"] == known["signature"]


def test_a_key_proof_matches_its_known_answer_padded_or_not():
    known = VECTORS["key_proof"]
    text = key_proof_text(known["audience"], known["actor_id"], VECTORS["public_key"])
    assert KEY.sign(text) == known["signature"]
    PublicKey.parse(VECTORS["public_key"] + "=").verify(text, known["signature"] + "==")
    with pytest.raises(BadSignature):
        KEY.public.verify(text + b"\n", known["signature"])


def test_a_burn_line_matches_its_known_answer_and_an_altered_one_breaks_the_chain():
    known = VECTORS["burn_line"]
    assert START.followed_by(known["at_ms"], known["kind"], known["reason"], known["subject"]) == BurnLine(**known)
    with pytest.raises(BrokenChain):
        walk([BurnLine(**known | {"reason": "deleted"})])


@pytest.mark.parametrize("text", [b64(bytes(32)), b64(b"\1" + bytes(31)), b64(bytes(31)), "not base64!", "é" * 43])
def test_a_key_that_anyone_could_sign_for_or_that_is_no_key_is_refused(text):
    with pytest.raises(ValueError, match=r"usable|32 bytes|base64url"):
        PublicKey.parse(text)


def test_sealed_bytes_open_only_in_their_own_place():
    key = StorageKey(bytes(32))
    sealed = key.seal(b"words", "here")
    assert key.open(sealed, "here") == b"words"
    for blob, context in ((sealed, "there"), (sealed[:-1], "here"), (b"\2" + sealed[1:], "here"), (b"", "here")):
        with pytest.raises(Undecryptable):
            key.open(blob, context)


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("HTTPS://Muses.Example/", "https://muses.example"),
        ("https://muses.example:443", "https://muses.example"),
        (" http://[::1]:8080/ ", "http://[::1]:8080"),
        ("https://müse.example", "https://xn--mse-hoa.example"),
    ],
)
def test_an_origin_has_one_spelling(typed, origin):
    assert origin_of(typed) == origin
