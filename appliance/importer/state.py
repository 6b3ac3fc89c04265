"""The state file, beside the identity: which idempotency keys each note of each imported file has had.

It holds hashes and no text, not even a path. Short text can be guessed from a hash, so it is encrypted under the
identity's secret. It never says what has been written, which only the server knows. So it is saved once, before the
first write, and stays true however far that run gets, and through a restore or a handoff.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

import msgspec
from msgspec import Struct

from appliance import files
from appliance.client.muse import Muse
from appliance.importer.notes import key_of
from appliance.protocol import ciphers
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import SecretKey

VERSION = 1
_PURPOSE = "import state"

HashedPath = tuple[bytes, ...]


class Version(Struct, array_like=True, frozen=True, gc=False):
    """One wording of a note."""

    key: str  # That it is written under: its own, the one that 0.1.0 gave it, or after a revert a random one.
    note: bytes  # The digest of its own key.
    words: bytes
    unnamed: bytes


class Entry(Struct, array_like=True, eq=False):
    """A note through all its edits."""

    versions: list[Version]  # The last is current.
    section: bytes
    is_removed: bool = False  # It is kept, so that a later sync can forget it, and so that it stays forgotten.


class FollowedFile(Struct, array_like=True, eq=False):
    path: HashedPath
    entries: list[Entry]  # In the file's order.


class _Envelope(Struct):
    version: int
    sealed: bytes = b""


def digest(value: object) -> bytes:
    return bytes.fromhex(key_of(value)[-24:])


def hashed(path: PurePath) -> HashedPath:
    return tuple(map(_hashed_name, path.parts[1:]))


def _hashed_name(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()[:12]


class Disk:
    """Tells whether a hashed path still leads to a file, by hashing the names in each folder on the way."""

    def __init__(self) -> None:
        self._names_in = cache(lambda folder: {_hashed_name(path.name): path for path in folder.iterdir()})

    def has(self, path: HashedPath) -> bool:
        here = Path("/")
        for name in path:
            try:
                here = self._names_in(here)[name]
            except KeyError:
                return False
            except OSError:  # A zip, or a folder that may not be listed.
                break
        return True


def path_beside(identity: Path) -> Path:
    return identity.with_name(f"{identity.name}.imports")


def _cipher(key: SecretKey) -> ciphers.StorageKey:
    return ciphers.StorageKey(ciphers.derive(key.seed, _PURPOSE))


def load(path: Path, muse: Muse, warnings: list[str]) -> list[FollowedFile]:
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
    except FileNotFoundError:
        return []
    except ValueError:
        raise BadUsage(f"{path} is damaged. Delete it; earlier edits and renames will then not be known.") from None
    if envelope.version != VERSION:
        raise BadUsage(f"{path} is from a later release; use that one. Nothing was written.")
    for key in (muse.key, *muse.former_keys):
        with suppress(ciphers.Undecryptable):
            return msgspec.msgpack.decode(_cipher(key).open(envelope.sealed, _PURPOSE), type=list[FollowedFile])
    warnings.append(f"{path} was made with another key, so earlier edits and renames are not known.")
    return []


def save(path: Path, muse: Muse, followed: list[FollowedFile]) -> None:
    sealed = _cipher(muse.key).seal(msgspec.msgpack.encode(followed), _PURPOSE)
    files.write(path, msgspec.json.encode(_Envelope(VERSION, sealed)) + b"\n", replace=True)
