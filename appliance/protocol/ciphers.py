"""Key derivation, authenticated encryption and keyed names, each a thin wrapper on a library primitive."""

import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from appliance.protocol.encoding import lines

_VERSION = b"\x01"
SEAL_BYTES = 29  # What sealing adds: the version, a nonce and a tag.


class Undecryptable(Exception):
    pass


def derive(secret: bytes, *purpose: str) -> bytes:
    return HKDF(SHA256(), 32, None, lines("musespace", 1, *purpose)).derive(secret)


def keyed_name(key: bytes, *parts: object) -> bytes:
    """An HMAC that identifies something to the key's holder, and to nobody else."""
    mac = _keyed(key).copy()
    mac.update(lines(*parts))
    return mac.finalize()[:16]


@lru_cache(maxsize=4096)
def _keyed(key: bytes) -> HMAC:
    """Keying takes as long as the rest of a short HMAC."""
    return HMAC(key, SHA256())


class StorageKey:
    """Seals bytes for one place: `context` names it, so a blob moved to another row or file does not open."""

    def __init__(self, key: bytes) -> None:
        self._aead = ChaCha20Poly1305(key)

    def seal(self, plain: bytes, context: str) -> bytes:
        nonce = os.urandom(12)
        return _VERSION + nonce + self._aead.encrypt(nonce, plain, _VERSION + context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        try:
            return self._aead.decrypt(sealed[1:13], sealed[13:], sealed[:1] + context.encode())
        except (InvalidTag, ValueError):
            raise Undecryptable(f"{context} does not decrypt") from None
