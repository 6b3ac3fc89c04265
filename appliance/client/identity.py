"""The identity file: a muse's secret key, and where it is a member.

A secret is written before it is ever used, and is never dropped: a rotation moves it to `former_secrets`. The file
changes under a lock, by atomic replacement, so concurrent runs lose nothing.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from appliance import files
from appliance.client.own_instance import OwnInstance
from appliance.protocol.encoding import b64, unb64
from appliance.protocol.errors import BadUsage
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.records import Access

DEFAULT_PATH = Path("~/.config/musespace/identity.json")


class Membership(Struct, kw_only=True):
    audience: str
    actor_id: str
    handle: str
    master_key_id: str | None = None  # None in an agent's file, whose owner keeps the master key.
    console_key_id: str | None = None
    scopes: list[str] = []  # the console key's
    console_key_name: str | None = None
    collections: dict[str, Access] | None = None  # those that the console key is limited to
    former_key: str | None = None  # the public key that this server has, until it confirms a rotation

    def use_console_key(
        self,
        key_id: str | None,
        scopes: Iterable[str] = (),
        name: str | None = None,
        collections: Mapping[str, Access] | None = None,
    ) -> None:
        self.console_key_id, self.scopes, self.console_key_name = key_id, list(scopes), name
        self.collections = None if collections is None else dict(collections)

    @property
    def exports_all_memory(self) -> bool:
        return {Scope.MEMORY_READ, Scope.MEMORY_EXPORT} <= set(self.scopes) and self.collections is None

    @property
    def writable_collections(self) -> list[str] | None:
        """None if the console key reaches every collection."""
        return None if self.collections is None else [name for name, to in self.collections.items() if to == "write"]


class Identity(Struct, kw_only=True):
    version: Literal[1]
    secret: str
    former_secrets: list[str] = []  # oldest first
    server: str | None = None  # the one that commands talk to
    memberships: dict[str, Membership] = {}
    note_secret: str | None = None  # See note_secret.py.
    separate_note_secret: bool = False  # Whether it is another than the one that the muse began with.
    own_instance: OwnInstance | None = None  # The server that this machine starts when it is down.

    @property
    def key(self) -> SecretKey:
        return SecretKey(unb64(self.secret, 32))

    @property
    def former_keys(self) -> list[SecretKey]:
        return [SecretKey(unb64(secret, 32)) for secret in self.former_secrets]

    def key_at(self, url: str) -> SecretKey:
        """The key that this server is known to accept."""
        former = self.memberships[url].former_key if url in self.memberships else None
        return next((key for key in self.former_keys if key.public.text == former), self.key)


def _encoded(identity: Identity) -> bytes:
    return msgspec.json.format(msgspec.json.encode(identity)) + b"\n"


def create(path: Path, key: SecretKey) -> bool:
    """False if the file is already there, in which case it is left alone."""
    files.make_folder(path.parent)
    with suppress(FileExistsError):
        files.write(path, _encoded(Identity(version=1, secret=b64(key.seed))), replace=False)
        return True
    return False


def load(path: Path) -> Identity:
    try:
        identity = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Identity)
        for secret in (identity.secret, *identity.former_secrets, *filter(None, [identity.note_secret])):
            unb64(secret, 32)
    except FileNotFoundError:
        raise BadUsage(f"There is no identity at {path}; make one with `appliance muse join URL`.") from None
    except ValueError as error:
        raise BadUsage(f"{path} is not an identity file ({error}); a key of your own goes in --key-file.") from None
    return identity


@contextmanager
def editing(path: Path) -> Iterator[Identity]:
    """Saved when the block ends without an error, and only if something changed."""
    path = path.resolve()
    load(path)
    with _locked(path):
        identity = load(path)
        before = _encoded(identity)
        yield identity
        if (after := _encoded(identity)) != before:
            files.write(path, after, replace=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    while True:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # Else it was replaced while we waited.
                yield
                return
