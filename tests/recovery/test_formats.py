"""The formats in docs/reference/formats.md, read with none of the appliance's code."""

import base64
import hashlib
import io
import json
import tarfile
from pathlib import Path

import pyrage
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.harness import ok


def lines(*parts):
    return "\n".join(map(str, parts)).encode()


def unb64(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.mark.fast
def test_the_journal_and_an_archive_open_by_their_documented_formats(live):
    muse = live.join()
    receipt = ok(muse.forget(muse.remember()))["receipt"]
    (secret,) = (line for line in live.key.read_text().splitlines() if not line.startswith("#"))
    seed, key = (
        HKDF(SHA256(), 32, None, lines("musespace", 1, purpose)).derive(secret.encode())
        for purpose in ("authority signing", "authority encryption")
    )
    signer = Ed25519PrivateKey.from_private_bytes(seed).public_key()

    head = json.loads((live.authority / "head.json").read_bytes())
    signed = lines("musespace-burn-head", 1, *(head[name] for name in ("journal_id", "seq", "at_ms", "hash")))
    signer.verify(unb64(head["signature"]), signed)
    name = f"{receipt['seq']:012}.segment"
    sealed = (live.authority / name).read_bytes()
    plain = ChaCha20Poly1305(key).decrypt(sealed[1:13], sealed[13:], f"\x01{head['journal_id']}/{name}".encode())
    ((line, entry),) = json.loads(plain)["entries"]
    fields = (line[name] for name in ("seq", "at_ms", "kind", "reason", "subject", "prev"))
    assert line == receipt
    assert hashlib.sha256(lines("musespace-burn", 1, *fields)).hexdigest() == line["hash"] == head["hash"]
    assert set(entry) == {"id", "at_ms", "kind", "reason", "subject", "markers"}

    packed = pyrage.decrypt(Path(live.backup()).read_bytes(), [pyrage.x25519.Identity.from_str(secret)])
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        manifest, signature = (tar.extractfile(name).read().decode() for name in ("manifest.json", "manifest.sig"))
    signer.verify(unb64(signature), lines("musespace-archive", 1, manifest))
    assert json.loads(manifest)["journal_id"] == head["journal_id"]
