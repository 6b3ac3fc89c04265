"""The state file, beside the identity: which idempotency keys each note of each imported file has had.

Each collection has a file of its own, since a key makes a record in each.

It holds hashes and no text, not even a path. Short text can be guessed from a hash, so it is encrypted under the note
secret. It does not say what has been written, which only the server knows. So it is saved before the first write, and
stays true however far that run gets, and through a restore or a handoff.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath

import msgspec
from msgspec import Struct

from appliance import files
from appliance.client import note_secret
from appliance.client.identity import Identity
from appliance.client.notebook import Notebook
from appliance.importer.labels import Marks
from appliance.protocol import ciphers
from appliance.protocol.errors import BadUsage
from appliance.protocol.records import GENERAL

VERSION = 2
NO_RECORD = ""  # In place of the key of a version that was kept out of memory, because its note is forgotten.
_PURPOSE = "import state"

HashedPath = tuple[bytes, ...]


class Version(Struct, array_like=True, frozen=True, gc=False):
    """One wording of a note. Version 1 of the file has a fourth field here, which decoding passes over."""

    key: str  # That it is written under.
    note: bytes  # The note's digest. In a version from 0.2.0, it is the digest of the key that the note had there.
    words: bytes


class Entry(Struct, array_like=True, eq=False):
    """A note through all its edits."""

    versions: list[Version]  # The last is current.
    section: bytes = b""
    is_removed: bool = False  # From its file. The entry is kept, so that the note is known if it returns.
    was_trashed: bool = False  # A sync does that once, so that what the owner restores stays.
    labels: Marks = ()
    given_subject: bytes = b""  # The digest of the --subject that it was last imported with, if that applied to it.
    sketch: bytes = b""  # Of its text. Once the record is forgotten, nothing else can show that a new text repeats it.


class FollowedFile(Struct, array_like=True, eq=False):
    path: HashedPath
    entries: list[Entry]  # In the file's order.
    modified_ns: int = 0  # As it was when it was last read.


class Labelled(Struct, array_like=True, frozen=True, gc=False):
    """The labels that a record was last given from the files."""

    marks: Marks
    revision: int = 1  # The last that an import made. A record at an earlier one has lost that in a restore.


class State(Struct):
    files: list[FollowedFile] = []
    labelled: dict[str, Labelled] = {}  # By key.


class _Envelope(Struct):
    version: int
    sealed: bytes = b""


def hashed(path: PurePath) -> HashedPath:
    return tuple(map(_hashed_name, path.parts[1:]))


def _hashed_name(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()[:12]


class Disk:
    """Follows a hashed path, by hashing the names in each folder on the way."""

    def __init__(self) -> None:
        self._names_in = cache(lambda folder: {_hashed_name(path.name): path for path in folder.iterdir()})

    def modified_ns(self, path: HashedPath) -> int | None:
        """None if there is no such file."""
        here = Path("/")
        try:
            for name in path:
                here = self._names_in(here)[name]
        except KeyError:
            return None
        except OSError:  # A zip, or a folder that may not be listed.
            pass
        with suppress(OSError):
            return here.stat().st_mtime_ns
        return 0


class StateFile:
    def __init__(self, identity_path: Path, identity: Identity, collection: str = GENERAL) -> None:
        suffix = _keyed_name(note_secret.of(identity), collection)
        self.path = identity_path.with_name(f"{identity_path.name}.imports" + f"-{suffix}" * (collection != GENERAL))
        self._lock = self.path.with_name(f"{self.path.name}.lock")
        # Version 1 was sealed under the key that the identity had then.
        self._secrets = [note_secret.of(identity), *(key.seed for key in (identity.key, *identity.former_keys))]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Imports take turns, or one would lose the other's entries and trash what the other has just brought back."""
        with ExitStack() as stack:
            with suppress(OSError):  # In a folder that cannot be written, there is nothing to lose.
                self._lock.touch(mode=0o600)
                stack.enter_context(files.locked(self._lock, wait=True))
            yield

    def load(self, warnings: list[str]) -> State:
        try:
            envelope = msgspec.json.decode(self.path.read_bytes(), type=_Envelope)
        except FileNotFoundError:
            return State()
        except ValueError:
            advice = "Delete it; earlier edits and renames will then not be known."
            raise BadUsage(f"{self.path} is damaged. {advice}") from None
        if envelope.version > VERSION:
            raise BadUsage(f"{self.path} is from a later release; use that one. Nothing was written.")
        for secret in self._secrets:
            with suppress(ciphers.Undecryptable):
                plain = _cipher(secret).open(envelope.sealed, _PURPOSE)
                if envelope.version == 1:
                    return State(msgspec.msgpack.decode(plain, type=list[FollowedFile]))
                return msgspec.msgpack.decode(plain, type=State)
        warnings.append(f"{self.path} was made with another key, so earlier edits and renames are not known.")
        return State()

    def save(self, state: State) -> None:
        sealed = _cipher(self._secrets[0]).seal(msgspec.msgpack.encode(state), _PURPOSE)
        files.write(self.path, msgspec.json.encode(_Envelope(VERSION, sealed)) + b"\n", replace=True)


class UsedCollections:
    """Those that this identity file has imported into, with their names encrypted.

    The server drops a collection's name with its last record, and says which notes were forgotten there only to a
    caller that names it.
    """

    def __init__(self, identity_path: Path, identity: Identity) -> None:
        self._notebook = Notebook(identity_path.with_name(f"{identity_path.name}.collections"), bytes)
        self._secret = note_secret.of(identity)

    def names(self) -> list[str]:
        names = [GENERAL]
        for sealed in self._notebook.read().values():
            with suppress(ciphers.Undecryptable):
                names.append(_cipher(self._secret).open(sealed, "collection").decode())
        return names

    def add(self, name: str) -> None:
        if name not in self.names():
            sealed = _cipher(self._secret).seal(name.encode(), "collection")
            with suppress(OSError):  # Saving the state file warns of a folder that cannot be written.
                self._notebook.update({_keyed_name(self._secret, name): sealed})


def _keyed_name(secret: bytes, collection: str) -> str:
    return ciphers.keyed_name(secret, "collection", collection).hex()[:16]


def _cipher(secret: bytes) -> ciphers.StorageKey:
    return ciphers.StorageKey(ciphers.derive(secret, _PURPOSE))
