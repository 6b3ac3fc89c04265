"""Canaries are test records that the drill adds to its scratch database.

Without them, a check could pass only because the archive has no records or no deletions.
"""

from dataclasses import dataclass
from pathlib import Path

from appliance.deletion.authority import Authority
from appliance.deletion.entries import Entry
from appliance.deletion.erasers import RowMarkers, new_entry
from appliance.deletion.layout import SEGMENT_SUFFIX
from appliance.identity import actors
from appliance.identity.actors import Actor
from appliance.memory.collections import moves
from appliance.memory.forgetting import purging
from appliance.memory.forgetting import routes as forget_routes
from appliance.memory.records import store, writing
from appliance.memory.search import vectors
from appliance.memory.space import space_of
from appliance.memory.trash import moving
from appliance.memory.trash.settling import KEPT_MS, Stay, Stays
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import new_id
from appliance.protocol.keys import Scope, SecretKey
from appliance.protocol.records import GENERAL, Content, Source
from appliance.storage.objects.directory import DirectoryStore
from appliance.storage.sql import Transaction

WORD = "canary"
SURVIVORS = 5  # The canary records that a restore leaves in the database, in the trash or not.


@dataclass(frozen=True)
class PlannedForget:
    """A record and its derivative, with an unshipped deletion-journal entry that names only the record."""

    ids: list[str]
    entry: Entry


@dataclass(frozen=True)
class PlannedTrash:
    """Unshipped entries that trash two records and rescue one. They do not name what derives from the other."""

    trashed: list[str]
    rescued: str
    entries: list[Entry]


@dataclass(frozen=True)
class PlannedMove:
    """An unshipped entry that moves a record out of `general`, and a key that reaches only that collection."""

    id: str
    key_id: str
    entry: Entry


@dataclass(frozen=True)
class Canaries:
    key: SecretKey
    key_ids: dict[str, str]  # For each muse that has memory, a read-only key that exists only in the scratch folder.
    muse_id: str
    survivor: str  # The id of a record that is never forgotten.
    before_restore: PlannedForget
    mid_restore: PlannedForget
    trash: PlannedTrash
    move: PlannedMove
    leaver: Entry  # An unshipped entry that deletes the account of a second muse, which has a record.


def plant(tx: Transaction) -> Canaries:
    """Add a muse with canary records, and a key for the drill to read each muse's memory with."""
    key = SecretKey.generate()
    actor, leaver = _add_muse(tx), _add_muse(tx)
    muse_id = actor.id

    def write(*sources: str, author: Actor = actor) -> str:
        cited = [Source(source, 1) for source in sources]
        content = Content(kind="episode", assertion="observed_fact", payload={"text": WORD}, sources=cited)
        record_id = writing.add_record(tx, author, content, new_id("drill")).id
        space = space_of(tx, author.id)
        stored = store.require(tx, space, record_id)
        vectors.save(tx, space.keys, b"canary", [(stored.row, stored.posting, WORD.encode())])
        return record_id

    def plan_forget() -> PlannedForget:
        source = write()
        markers = forget_routes.plan_of(tx, actor, forget_routes.RecordIds([source])).markers
        return PlannedForget([source, write(source)], new_entry(tx, purging.FORGET.kind, "forgotten", markers))

    def plan_trash() -> PlannedTrash:
        source, rescued, space = write(), write(), space_of(tx, muse_id)
        rows = [store.require(tx, space, record_id).row for record_id in (source, rescued)]
        changes: dict[str, Stays] = {
            "trashed": dict.fromkeys(rows, Stay("asked", tx.now_ms + KEPT_MS)),
            "restored": {rows[1]: None},
        }
        entries = [
            new_entry(tx, moving.TRASH.kind, reason, moving.work_out(tx, space, wanted, tx.now_ms).markers)
            for reason, wanted in changes.items()
        ]
        return PlannedTrash([source, write(source)], rescued, entries)

    def plan_move() -> PlannedMove:
        record_id, keys = write(), space_of(tx, muse_id).keys
        to = moves.Destination(keys.id_marker(record_id), keys.collection(WORD))
        entry = new_entry(tx, moves.MOVE.kind, "moved", moves.MoveMarkers(muse_id, 0, [to], new_id("fgt")))
        key_id = actors.add_key(tx, muse_id, "console", key.public, [Scope.MEMORY_READ], collections={GENERAL: "read"})
        return PlannedMove(record_id, key_id, entry)

    trash, move = plan_trash(), plan_move()
    survivor, before_restore, mid_restore = write(), plan_forget(), plan_forget()
    write(author=leaver)
    leaving = new_entry(tx, purging.ACCOUNT.kind, "deleted", RowMarkers(leaver.id))
    key_ids = {
        owner: actors.add_key(tx, owner, "console", key.public, [Scope.MEMORY_READ])
        for owner in tx.column("SELECT muse_id FROM memory_space")
    }
    return Canaries(key, key_ids, muse_id, survivor, before_restore, mid_restore, trash, move, leaving)


def _add_muse(tx: Transaction) -> Actor:
    return actors.actor_of(tx, *actors.add_muse(tx, new_id("drill"), "Restore drill", SecretKey.generate().public))


def ship(authority: Authority, last: BurnLine, *entries: Entry) -> BurnLine:
    """Append entries after the line `last`, as the instance that is being replaced would. Returns the new last line."""
    line = authority.append(last, entries)[-1].line
    authority.advance_head(line)
    return line


class RacedStore(DirectoryStore):
    """A store that simulates a race: a deletion is shipped after the restore's read, just before its claim."""

    def __init__(self, path: Path, other_writer: Authority, last: BurnLine, entry: Entry) -> None:
        super().__init__(path)
        self._other_writer = other_writer
        self._last = last
        self._entry = entry
        self.landed = False

    def write(self, name: str, content: bytes, *, replace: bool) -> None:
        if name.endswith(SEGMENT_SUFFIX) and not self.landed:
            self.landed = True
            ship(self._other_writer, self._last, self._entry)
        super().write(name, content, replace=replace)
