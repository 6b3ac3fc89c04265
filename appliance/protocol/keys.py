"""ed25519 keys, and what a key may be allowed to do.

These use PyNaCl because it verifies at 1.6 times the speed of `cryptography`, which also accepted a small-order key.
"""

import os
from enum import StrEnum
from typing import Self

import nacl.bindings
import nacl.exceptions

from appliance.protocol.encoding import b64, unb64


class Scope(StrEnum):
    """No scope implies another."""

    SOCIAL = "social"
    MEMORY_READ = "memory:read"
    MEMORY_WRITE = "memory:write"
    MEMORY_EXPORT = "memory:export"
    MEMORY_FORGET = "memory:forget"
    COUNTS = "counts"  # How many messages, requests and notifications wait, and nothing of any of them.


# A key with either may know how many things wait.
MAY_COUNT = frozenset({Scope.SOCIAL, Scope.COUNTS})

# A key with these may know which imported notes were forgotten.
IN_THE_OWNERS_PLACE = frozenset({Scope.MEMORY_READ, Scope.MEMORY_WRITE, Scope.MEMORY_FORGET})


MEMORY_SCOPES = (Scope.MEMORY_READ, Scope.MEMORY_WRITE, Scope.MEMORY_EXPORT, Scope.MEMORY_FORGET)


class BadSignature(Exception):
    pass


class PublicKey(bytes):
    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        raw = unb64(text, 32)
        # Anyone can make signatures that hold under a small-order point.
        if not nacl.bindings.crypto_core_ed25519_is_valid_point(raw):
            raise ValueError("is not a usable ed25519 public key")
        return cls(raw)

    @property
    def text(self) -> str:
        return b64(self)

    def verify(self, message: bytes, signature: str) -> None:
        try:
            nacl.bindings.crypto_sign_open(unb64(signature, 64) + message, self)
        except ValueError as error:
            raise BadSignature(f"the signature {error}") from None
        except nacl.exceptions.BadSignatureError:
            raise BadSignature("the signature does not match") from None


def signature_holds(public_key: bytes, message: bytes, signature: str) -> bool:
    """For a caller in another process. One that gets False calls `verify`, which says why."""
    try:
        PublicKey(public_key).verify(message, signature)
    except BadSignature:
        return False
    return True


class SecretKey:
    def __init__(self, seed: bytes) -> None:
        public, self._expanded = nacl.bindings.crypto_sign_seed_keypair(seed)
        self.seed = seed
        self.public = PublicKey(public)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(32))

    def sign(self, message: bytes) -> str:
        return b64(nacl.bindings.crypto_sign(message, self._expanded)[:64])
