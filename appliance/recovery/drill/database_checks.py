"""The drill's direct reads of the database, which give the results to expect from the restored server."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from appliance.deletion import entries
from appliance.deletion.authority import Authority
from appliance.deletion.entries import Shipped
from appliance.deletion.erasers import Erasers, RowMarkers
from appliance.identity.keys import KEY
from appliance.memory.forgetting import purging
from appliance.memory.records import store
from appliance.memory.records.store import Stored
from appliance.memory.search import index, vectors
from appliance.memory.space import TOKEN_BYTES, keys_of, space_of
from appliance.memory.transfer import fence
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.records import Record
from appliance.recovery.archives.archive import Manifest
from appliance.recovery.drill.report import CheckFailed
from appliance.storage.sql import Reader

SAMPLE = 200
PROBED_DELETIONS = 500
OWN_SEGMENT_ENTRIES = 2_000


@dataclass
class DeletedInBackup:
    """The records and keys that the backup holds although they are deleted. The first few are (muse id, id) pairs."""

    records: list[tuple[str, str]] = field(default_factory=list)
    keys: list[tuple[str, str]] = field(default_factory=list)
    record_count: int = 0
    key_count: int = 0

    def add_records(self, records: Iterable[tuple[str, str]]) -> None:
        for record in records:
            self.record_count += 1
            if self.record_count <= PROBED_DELETIONS:
                self.records.append(record)

    def add_key(self, muse_id: str, key_id: str) -> None:
        self.key_count += 1
        if self.key_count <= PROBED_DELETIONS:
            self.keys.append((muse_id, key_id))


def deleted_in_backup(
    db: Reader, since_archive: Iterable[Shipped], manifest: Manifest, archived_keys: Mapping[str, str]
) -> DeletedInBackup:
    """`db` has had the change log replayed, but not the deletion journal. `archived_keys` gives each key's muse."""
    deleted = DeletedInBackup()
    replayed = """SELECT muse_id, record_id FROM memory_event JOIN memory_space ON number = space
        WHERE type = 'forgotten' AND at_ms > ?"""
    deleted.add_records(db.connection.execute(replayed, (manifest.as_of_ms,)))
    for _, entry in since_archive:
        if entry.kind == purging.FORGET.kind:
            markers = msgspec.json.decode(entry.markers, type=purging.ForgetMarkers)
            if (markers.everything or purging.FORGET.survives(db, markers)) and not entries.has(db, entry.id):
                rows = purging.rows_to_purge(db, space_of(db, markers.muse), markers)
                deleted.add_records((markers.muse, record_id) for record_id, *_ in purging.identities(db, rows))
        elif entry.kind == KEY.kind:
            key_id = msgspec.json.decode(entry.markers, type=RowMarkers).id
            if muse_id := archived_keys.get(key_id) or db.value("SELECT muse_id FROM muse_key WHERE id = ?", key_id):
                deleted.add_key(muse_id, key_id)
    return deleted


def require_none_survive(db: Reader, journal: Iterable[Shipped]) -> None:
    if survivor := db.services[Erasers].first_survivor(db, journal):
        line = survivor.line
        raise CheckFailed(f"What line {line.seq} took away ({line.kind}) is still in the restored database.")


def require_no_stray_vectors(db: Reader) -> int:
    """Every vector must open as that of a stored record's current revision. Returns how many there are."""
    sql = """SELECT muse_id, posting, vector.sealed FROM memory_vector vector
        LEFT JOIN memory_record USING (row) LEFT JOIN memory_space ON number = row >> 32"""
    count = 0
    with closing(db.connection.execute(sql)) as rows:
        for muse_id, posting, sealed in rows:
            if muse_id is None or posting is None:
                raise CheckFailed("The vector of a deleted record is still in the restored database.")
            try:
                vectors.unseal(keys_of(db.keyring, muse_id), posting, sealed)
            except Undecryptable:
                raise CheckFailed(f"A vector of {muse_id} is damaged, or is that of a replaced text.") from None
            count += 1
    return count


def require_no_segments(db: Reader) -> None:
    """A segment has the words and vectors of many records, and is made anew from those that a restore keeps."""
    if db.value("SELECT 1 FROM memory_segment LIMIT 1"):
        raise CheckFailed("A stored copy of search's words and vectors came back with the backup.")


def write_own_journal(authority: Authority, db: Reader) -> None:
    """Write the database's copy of the deletion journal as segments, with no head."""
    seq = 0
    while segment := entries.shipped(db, after_seq=seq, limit=OWN_SEGMENT_ENTRIES):
        authority.write_segment(segment)
        seq = segment[-1].line.seq


class Sampled(NamedTuple):
    muse_id: str
    row: int
    record: Record
    is_trashed: bool


def sampled(db: Reader, muse_id: str, row: int) -> Sampled:
    stored = Stored.at(db, row)
    return Sampled(muse_id, row, stored.open(keys_of(db.keyring, muse_id)), stored.trashed)


def decrypt_everything(db: Reader) -> tuple[int, list[Sampled]]:
    """Decrypt every revision. Returns the number of records, and an even sample from the memories that are open."""
    total = db.value("SELECT count(*) FROM memory_record")
    sample: list[Sampled] = []
    seen = 0
    for muse_id in db.column("SELECT muse_id FROM memory_space"):
        space = space_of(db, muse_id)
        is_open = not (space.quarantined_since or fence.committed(db, space))
        for row in purging.all_rows(db, space):
            stored = Stored.at(db, row)
            try:
                _, tokens = store.unseal(space.keys, stored.id, stored.revision, stored.sealed)
                if stored.revision > 1:
                    for revision, sealed in db.rows("SELECT revision, sealed FROM memory_revision WHERE row = ?", row):
                        store.unseal(space.keys, stored.id, revision, sealed)
            except Undecryptable:
                raise CheckFailed(f"The record {stored.id} of {muse_id} does not decrypt.") from None
            if is_open and seen % (total // SAMPLE + 1) == 0:
                if tokens and stored.posting not in index.postings(db, space, tokens[:TOKEN_BYTES]):
                    raise CheckFailed(f"The record {stored.id} of {muse_id} is missing from the search index.")
                sample.append(sampled(db, muse_id, row))
            seen += 1
    if seen != total:
        raise CheckFailed(f"{total - seen} records belong to no muse.")
    return total, sample
