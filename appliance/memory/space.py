"""A space is one muse's memory as a whole: its keys, counters, range of row numbers and suppression markers.

A suppression marker is an HMAC of a forgotten record's id, or of the Idempotency-Key that created it. It lets the
server refuse a replay or an import of that record without keeping any of its content.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from appliance.identity.actors import Actor
from appliance.memory.collections.wall import GENERAL_TOKEN, NO_WALL, Tokens, Wall, among
from appliance.protocol.ciphers import StorageKey, keyed_name
from appliance.protocol.errors import Problem
from appliance.protocol.records import GENERAL
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, Transaction

FENCED = Problem(409, "memory_fenced", "This memory is being, or has been, handed to another server. Write there.")
QUOTA_EXCEEDED = Problem(
    413, "memory_quota_exceeded", "This would exceed your quota. Empty the trash or forget something."
)

TOKEN_BYTES = 6
STAND_IN_NAME = re.compile("unnamed-([4-7][0-9a-f]{15})")  # Spells a collection's token; see collections/names.py.

# A memory's history is its events and suppression markers, which outlast its records.
EVENT_BYTES = 64
MARKER_BYTES = 64  # With its copy in the deletion journal.
FREE_HISTORY_BYTES = 16 << 10  # Only what is beyond this counts against the quota.


def tokens_of(index_key: bytes, words: Iterable[str]) -> list[bytes]:
    """The keyed hash of each word. The index stores these tokens instead of words."""
    keyed, tokens = hashlib.blake2b(key=index_key, digest_size=TOKEN_BYTES), []
    for word in words:
        hasher = keyed.copy()
        hasher.update(word.encode())
        tokens.append(hasher.digest())
    return tokens


class MuseKeys:
    """One muse's keys. They are derived per muse, so handing one over exposes no other muse's, nor their root key."""

    def __init__(self, keyring: Keyring, muse_id: str) -> None:
        self.storage = StorageKey(keyring.derive("memory storage", muse_id))
        self.suppression = keyring.derive("memory suppression", muse_id)
        self.index = keyring.derive("memory index", muse_id)
        self.cursors = keyring.derive("memory cursors", muse_id)

    def token(self, word: str) -> bytes:
        return tokens_of(self.index, [word])[0]

    def label(self, field: str, value: str) -> bytes:
        """The token for a subject, thread or tag. No word contains a colon, so it cannot equal a word's token."""
        return self.token(f"{field}:{value.casefold()}")

    def collection(self, name: str) -> int:
        """The token for a collection: 62 keyed bits, and one more that keeps it apart from GENERAL_TOKEN."""
        if name == GENERAL:
            return GENERAL_TOKEN
        if stand_in := STAND_IN_NAME.fullmatch(name):
            return int(stand_in[1], 16)
        return 1 << 62 | int.from_bytes(keyed_name(self.index, "collection", name)[:8]) >> 2

    def id_marker(self, record_id: str) -> bytes:
        return keyed_name(self.suppression, "id", record_id)

    def key_marker(self, idempotency_key: str) -> bytes:
        return keyed_name(self.suppression, "key", idempotency_key)


keys_of = lru_cache(maxsize=2048)(MuseKeys)


@dataclass(slots=True)
class Space:
    """A row of memory_space. A muse that has no row yet gets number 0, whose range is always empty.

    Its counters are always those of the whole memory, so no answer to a limited key may be made from them.
    """

    muse_id: str
    keys: MuseKeys
    number: int = 0
    serial: int = 0  # The last offset used in `span`.
    position: int = 0  # Of the last event in its log.
    records: int = 0
    size: int = 0
    last_forget: str = ""  # A random value that every forget changes.
    epoch: int = 0  # Raised by each handoff.
    fence: str | None = None  # The id of the handoff that has closed this memory to writes.
    sealed_suppression_keys: bytes | None = None
    quarantined_since: str | None = None  # Set while it is closed until its owner decides; see quarantine.py.
    history: int = 0  # In bytes.
    position_floor: int = 0  # The instance's.
    wall: Wall = NO_WALL  # What is beyond it cannot be looked up.
    shown: Tokens = None  # The collections that lists cover: those within the wall that the request has asked for.

    @property
    def is_shown(self) -> str:
        """SQL for a table with the column `collection`."""
        return among(self.shown)

    def behind(self, actor: Actor, collections: Sequence[str] = ()) -> "Space":
        """Narrow it to what the actor's key reaches. Any other collection that is asked for seems empty."""
        if actor.collections is not None:
            tokens = {name: self.keys.collection(name) for name in actor.collections}
            writable = {tokens[name]: name for name, access in actor.collections.items() if access == "write"}
            self.wall = Wall(actor.key_id, frozenset(tokens.values()), writable)
        asked = frozenset(filter(self.wall.may_read, map(self.keys.collection, collections)))
        self.shown = asked if collections else self.wall.readable
        return self

    def require_writable(self, collection: str) -> None:
        self.wall.require_writable(self.keys.collection(collection), collection)

    @property
    def used(self) -> int:
        """The bytes that count against the quota."""
        return self.size + max(0, self.history - FREE_HISTORY_BYTES)

    @property
    def span(self) -> tuple[int, int]:
        """The first and last number that this muse's rows and postings can have, for BETWEEN."""
        return self.number << 32, (self.number << 32) + 2**32 - 1

    def next_row(self) -> int:
        self.serial += 1
        return (self.number << 32) + self.serial

    def save_counters(self, tx: Transaction) -> None:
        sql = "UPDATE memory_space SET serial = ?, position = ?, records = ?, bytes = ?, history = ? WHERE number = ?"
        tx.run(sql, self.serial, self.position, self.records, self.size, self.history, self.number)

    def require_open(self) -> None:
        if self.fence:
            raise FENCED(handoff_id=self.fence)

    def charge(self, db: Reader, size: int) -> None:
        """Count `size` more bytes against the quota, or raise QUOTA_EXCEEDED."""
        self.require_room(db, size)
        self.size += size

    def require_room(self, db: Reader, size: int) -> None:
        quota = db.settings.memory_quota_mb << 20
        if self.used + size <= quota:
            return
        if self.wall.key_id:  # The quota is shared, but how the other collections use it is not this key's to know.
            raise QUOTA_EXCEEDED(quota_bytes=quota, needed_bytes=size)
        message = None
        if self.history > self.size:
            message = "Events and forgotten records' markers take most of your quota. Ask for a higher memory_quota_mb."
        raise QUOTA_EXCEEDED(
            message, quota_bytes=quota, used_bytes=self.used, needed_bytes=size, history_bytes=self.history
        )


_SELECT = """
    SELECT number, serial, max(position, position_floor), records, bytes, last_forget, epoch, fence, suppression_keys,
           quarantined_since, history, position_floor
    FROM memory_space, instance WHERE muse_id = ?
"""


def space_of(db: Reader, muse_id: str) -> Space:
    return Space(muse_id, keys_of(db.keyring, muse_id), *(db.row(_SELECT, muse_id) or ()))


def space_for(db: Reader, actor: Actor, collections: Sequence[str] = ()) -> Space:
    """The memory as a request sees it. `space_of` is for work that no key is behind, or that needs an unlimited one."""
    return space_of(db, actor.id).behind(actor, collections)


def ensure_space(tx: Transaction, muse_id: str) -> Space:
    """The muse's space, created if need be.

    Its number is 0 if there is no such muse, as when the deletion journal names one that joined after this database was
    backed up.
    """
    space = space_of(tx, muse_id)
    if not space.number and tx.run("INSERT INTO memory_space (muse_id) SELECT id FROM muse WHERE id = ?", muse_id):
        return space_of(tx, muse_id)
    return space


def suppression_keys(space: Space) -> list[bytes]:
    """The keys that markers are made with: the muse's key on this server, then any that came with handoffs."""
    sealed = space.sealed_suppression_keys
    imported = space.keys.storage.open(sealed, "suppression keys") if sealed else b""
    return [space.keys.suppression, *(imported[start : start + 32] for start in range(0, len(imported), 32))]


def add_suppression_keys(tx: Transaction, space: Space, keys: Iterable[bytes]) -> None:
    imported = list(dict.fromkeys([*suppression_keys(space), *keys]))[1:]
    space.sealed_suppression_keys = space.keys.storage.seal(b"".join(imported), "suppression keys")
    tx.run("UPDATE memory_space SET suppression_keys = ? WHERE number = ?", space.sealed_suppression_keys, space.number)


def markers_for(space: Space, kind: str, value: str) -> list[bytes]:
    """The markers of `value` under each suppression key, this server's first. `kind` is "id", "key" or "handoff"."""
    return [keyed_name(key, kind, value) for key in suppression_keys(space)]


def lapse_marker(creation: bytes) -> bytes:
    """Stored beside a key's marker if time, and no deliberate forget, ended its record."""
    return hashlib.sha256(b"lapsed\n" + creation).digest()[: len(creation)]


def is_suppressed(db: Reader, space: Space, markers: Iterable[bytes]) -> bool:
    sql = "SELECT 1 FROM memory_marker WHERE space = ? AND marker = ?"
    return any(db.value(sql, space.number, marker) for marker in markers)


def is_suppressed_in_reach(db: Reader, space: Space, markers: Iterable[bytes]) -> bool:
    """Whether the record was in one of the key's collections when it was forgotten."""
    sql = f"SELECT 1 FROM memory_marker WHERE space = ? AND marker = ? AND {among(space.wall.readable)}"
    return any(db.value(sql, space.number, marker) for marker in markers)


def suppress(tx: Transaction, space: Space, markers: Iterable[bytes], collection: int | None = None) -> int:
    """Store markers, whatever the quota. Returns how many were new. `collection` is their records', if known."""
    before = tx.connection.total_changes()
    rows = [(space.number, marker, collection) for marker in markers]
    tx.run_many("INSERT OR IGNORE INTO memory_marker VALUES (?, ?, ?)", rows)
    if added := tx.connection.total_changes() - before:
        space.history += added * MARKER_BYTES
        tx.run("UPDATE memory_space SET history = history + ? WHERE number = ?", added * MARKER_BYTES, space.number)
    return added
