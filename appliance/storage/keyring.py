"""The instance's three secrets, each in a file of its own with mode 0600."""

import os
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import msgspec
import pyrage

from appliance import files
from appliance.config.datadir import DataDir
from appliance.protocol.ciphers import StorageKey, derive
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import ArchiveUnreadable, Failure
from appliance.protocol.keys import SecretKey

ARCHIVED_FILES = ("signing.key", "continuity.key")


class _SecretFile(msgspec.Struct):
    version: Literal[1]
    secret: str


class RecoveryKey:
    """An age identity. The authority's keys derive from it, so a restore trusts nothing inside what it restores."""

    def __init__(self, identity: pyrage.x25519.Identity) -> None:
        self.identity = identity
        secret = str(identity).encode()
        self.authority_signer = SecretKey(derive(secret, "authority signing"))
        self.authority_cipher = StorageKey(derive(secret, "authority encryption"))
        self.change_log_cipher = StorageKey(derive(secret, "change log encryption"))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            text = path.expanduser().read_text(encoding="utf-8-sig")
            (secret,) = (line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#"))
            return cls(pyrage.x25519.Identity.from_str(secret))
        except OSError as error:
            raise ArchiveUnreadable(f"The recovery key {path} cannot be read: {error.strerror}.") from None
        except (ValueError, pyrage.IdentityError):
            raise ArchiveUnreadable(
                f"{path} is not a recovery key: it should be UTF-8 text with one AGE-SECRET-KEY-1 line."
            ) from None

    def save(self, path: Path) -> None:
        text = (
            "# MuseSpace recovery key, version 1. No backup opens without it: keep a copy on another machine.\n"
            f"# public key: {self.identity.to_public()}\n{self.identity}\n"
        )
        files.write(path, text.encode(), replace=False)


class Keyring:
    def __init__(self, data: DataDir) -> None:
        signing_seed, self._continuity_master = (_read_secret(data.keys / name) for name in ARCHIVED_FILES)
        self.instance = SecretKey(signing_seed)
        self.recovery = RecoveryKey.load(data.recovery_key)

    @classmethod
    def create(cls, data: DataDir) -> Self:
        """Make whichever secrets are missing. Only for a directory that has no database yet."""
        files.make_folder(data.keys)
        for path in (data.keys / name for name in ARCHIVED_FILES):
            if not path.exists():
                files.write(path, msgspec.json.encode(_SecretFile(1, b64(os.urandom(32)))) + b"\n", replace=False)
        if not data.recovery_key.exists():
            RecoveryKey(pyrage.x25519.Identity.generate()).save(data.recovery_key)
        return cls(data)

    def derive(self, *purpose: str) -> bytes:
        """Derive a key for one purpose from the secret in continuity.key."""
        return derive(self._continuity_master, *purpose)

    @cached_property
    def hmac_key(self) -> bytes:
        """The HMAC key for idempotency records. Session digests, private burn-log subjects and others share it."""
        return self.derive("receipts")


def _read_secret(path: Path) -> bytes:
    try:
        return unb64(msgspec.json.decode(path.read_bytes(), type=_SecretFile).secret, 32)
    except (OSError, ValueError) as error:
        raise Failure(f"{path} cannot be read ({error}); every archive holds it, so restore one.") from None
