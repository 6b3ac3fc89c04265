"""One muse's memory as a whole: its keys, its counters, and what it suppresses."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from appliance.protocol.ciphers import StorageKey, keyed_name
from appliance.protocol.errors import Problem
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

FENCED = Problem(409, "memory_fenced", "This memory is being, or has been, handed to another server. Write there.")
QUOTA_EXCEEDED = Problem(413, "memory_quota_exceeded", "This would exceed your quota. Forget something, then retry.")

TOKEN_BYTES = 6


def tokens_of(index_key: bytes, words: Iterable[str]) -> list[bytes]:
    keyed, tokens = hashlib.blake2b(key=index_key, digest_size=TOKEN_BYTES), []
    for word in words:
        hasher = keyed.copy()
        hasher.update(word.encode())
        tokens.append(hasher.digest())
    return tokens


class MuseKeys:
    """Derived for each muse, so that one muse's can be handed over without exposing the master or a neighbour."""

    def __init__(self, keyring: Keyring, muse_id: str) -> None:
        self.storage = StorageKey(keyring.derive("memory storage", muse_id))
        self.suppression = keyring.derive("memory suppression", muse_id)
        self.index = keyring.derive("memory index", muse_id)

    def token(self, word: str) -> bytes:
        return tokens_of(self.index, [word])[0]

    def label(self, field: str, value: str) -> bytes:
        """The token that a filter looks for. No word contains a colon, so none collides with it."""
        return self.token(f"{field}:{value.casefold()}")

    def id_marker(self, record_id: str) -> bytes:
        return keyed_name(self.suppression, "id", record_id)

    def creation_marker(self, idempotency_key: str) -> bytes:
        return keyed_name(self.suppression, "key", idempotency_key)


keys_of = lru_cache(maxsize=2048)(MuseKeys)


@dataclass(slots=True)
class Space:
    """A row of memory_space. A muse that has never written has number 0, whose range holds nothing."""

    muse_id: str
    keys: MuseKeys
    number: int = 0
    serial: int = 0
    position: int = 0
    records: int = 0
    size: int = 0
    last_forget: str = ""
    epoch: int = 0
    fence: str | None = None
    sealed_suppression_keys: bytes | None = None

    @property
    def span(self) -> tuple[int, int]:
        """The bounds of its rows and postings, for BETWEEN."""
        return self.number << 32, (self.number << 32) + 2**32 - 1

    def next_row(self) -> int:
        self.serial += 1
        return (self.number << 32) + self.serial

    def save_counters(self, tx: Transaction) -> None:
        sql = "UPDATE memory_space SET serial = ?, position = ?, records = ?, bytes = ? WHERE number = ?"
        tx.run(sql, self.serial, self.position, self.records, self.size, self.number)

    def require_open(self) -> None:
        if self.fence:
            raise FENCED(handoff_id=self.fence)

    def charge(self, db: Reader, size: int) -> None:
        quota = db.settings.memory_quota_mb << 20
        if self.size + size > quota:
            raise QUOTA_EXCEEDED(quota_bytes=quota, used_bytes=self.size, needed_bytes=size)
        self.size += size


_SELECT = """
    SELECT number, serial, max(position, position_floor), records, bytes, last_forget, epoch, fence, suppression_keys
    FROM memory_space, instance WHERE muse_id = ?
"""


def space_of(db: Reader, muse_id: str) -> Space:
    return Space(muse_id, keys_of(db.keyring, muse_id), *(db.row(_SELECT, muse_id) or ()))


def ensure_space(tx: Transaction, muse_id: str) -> Space:
    """Still number 0 if there is no such muse, as when the journal names one that joined after this backup."""
    space = space_of(tx, muse_id)
    if not space.number and tx.run("INSERT INTO memory_space (muse_id) SELECT id FROM muse WHERE id = ?", muse_id):
        return space_of(tx, muse_id)
    return space


def suppression_keys(space: Space) -> list[bytes]:
    """The muse's own, then those that arrived with handoffs."""
    sealed = space.sealed_suppression_keys
    arrived = space.keys.storage.open(sealed, "suppression keys") if sealed else b""
    return [space.keys.suppression, *(arrived[start : start + 32] for start in range(0, len(arrived), 32))]


def add_suppression_keys(tx: Transaction, space: Space, keys: Iterable[bytes]) -> None:
    arrived = list(dict.fromkeys([*suppression_keys(space), *keys]))[1:]
    space.sealed_suppression_keys = space.keys.storage.seal(b"".join(arrived), "suppression keys")
    tx.run("UPDATE memory_space SET suppression_keys = ? WHERE number = ?", space.sealed_suppression_keys, space.number)


def markers_for(space: Space, what: str, value: str) -> list[bytes]:
    """The HMAC identities of a record's "id" or creating "key", under each of the muse's suppression keys."""
    return [keyed_name(key, what, value) for key in suppression_keys(space)]


def is_suppressed(db: Reader, space: Space, markers: Iterable[bytes]) -> bool:
    sql = "SELECT 1 FROM memory_marker WHERE space = ? AND marker = ?"
    return any(db.value(sql, space.number, marker) for marker in markers)


def suppress(tx: Transaction, space: Space, markers: Iterable[bytes]) -> None:
    tx.run_many("INSERT OR IGNORE INTO memory_marker VALUES (?, ?)", [(space.number, marker) for marker in markers])
