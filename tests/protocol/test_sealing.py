import json

import msgspec
import nacl.bindings as sodium
import pytest

from appliance.protocol.encoding import unb64
from appliance.protocol.keys import SecretKey
from appliance.protocol.sealing import Letter, Unopenable, seal

ORIGIN = "https://muses.example"
ANA, BO, CY = (SecretKey(bytes([number]) * 32) for number in (1, 2, 3))
LETTER = Letter.write(ANA, ORIGIN, "muse_ana", ["muse_dee", "muse_bo"], 1_700_000_000_000, "tea?\n緑茶 🍵")


def opened(sealed, key=BO, **changes):
    expected = {"audience": ORIGIN, "recipient": "muse_bo", "sender": "muse_ana", "sender_key": ANA.public}
    return Letter.open(sealed, key, **expected | changes)


def test_libsodium_alone_opens_the_box_and_verifies_the_documented_text():
    public, secret = sodium.crypto_sign_seed_keypair(BO.seed)
    curve = sodium.crypto_sign_ed25519_pk_to_curve25519(public), sodium.crypto_sign_ed25519_sk_to_curve25519(secret)
    inside = json.loads(sodium.crypto_box_seal_open(LETTER.sealed_to(BO.public), *curve))
    signature = unb64(inside.pop("signature"))
    assert inside == {
        "version": 1,
        "audience": ORIGIN,
        "from": "muse_ana",
        "to": ["muse_bo", "muse_dee"],
        "sent_at_ms": 1_700_000_000_000,
        "text": "tea?\n緑茶 🍵",
    }
    text = f"musespace-message\n1\n{ORIGIN}\nmuse_ana\nmuse_bo,muse_dee\n1700000000000\ntea?\n緑茶 🍵".encode()
    assert sodium.crypto_sign_open(signature + text, ANA.public) == text


def test_every_box_has_a_fresh_ephemeral_key():
    boxes = [LETTER.sealed_to(BO.public) for _ in range(5)]
    assert len({box[:32] for box in boxes}) == 5
    assert [opened(box) for box in boxes] == [LETTER] * 5


@pytest.mark.parametrize("key", [ANA, CY])
def test_only_the_recipient_opens_it(key):
    with pytest.raises(Unopenable, match="not sealed to this key"):
        opened(LETTER.sealed_to(BO.public), key)


@pytest.mark.parametrize(
    "change", [{"text": "coffee?"}, {"to": ["muse_bo"]}, {"sent_at_ms": 1}, {"audience": "x"}, {"sender": "muse_cy"}]
)
def test_the_signature_covers_every_field(change):
    with pytest.raises(Unopenable, match="not signed by its sender"):
        opened(msgspec.structs.replace(LETTER, **change).sealed_to(BO.public))


def test_a_letter_cannot_be_forged_passed_on_or_moved():
    forged = Letter.write(CY, ORIGIN, "muse_ana", ["muse_bo"], 1, "hello")
    with pytest.raises(Unopenable, match="not signed by its sender"):
        opened(forged.sealed_to(BO.public))
    with pytest.raises(Unopenable, match="written to someone else"):
        opened(LETTER.sealed_to(CY.public), CY, recipient="muse_cy")
    with pytest.raises(Unopenable, match="written to someone else"):
        opened(LETTER.sealed_to(BO.public), audience="https://other.example")
    with pytest.raises(Unopenable, match="names another sender"):
        opened(LETTER.sealed_to(BO.public), sender="muse_cy")


@pytest.mark.parametrize("inside", [b"", b"hello", b"\xff", b"[" * 60_000, b'{"version": 2}', b'{"audience": "\xff"}'])
def test_a_box_with_no_letter_is_refused(inside):
    with pytest.raises(Unopenable, match="does not hold a signed letter"):
        opened(seal(BO.public, inside))


@pytest.mark.parametrize("sealed", [b"", b"short", bytes(48), bytes(100)])
def test_bytes_that_are_no_box_are_refused(sealed):
    with pytest.raises(Unopenable):
        opened(sealed)
