"""The drill's direct reads of the database, which give the results to expect from the restored server."""

from dataclasses import dataclass, field

import msgspec

from appliance.deletion.entries import Shipped
from appliance.deletion.erasers import Erasers, RowMarkers
from appliance.identity.keys import KEY
from appliance.memory import index, purging, store
from appliance.memory.space import TOKEN_BYTES, space_of
from appliance.memory.store import Stored
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.records import Record
from appliance.recovery.drill.report import CheckFailed
from appliance.storage.sql import Reader

SAMPLE = 200


@dataclass
class DeletedInArchive:
    """The records and keys in the archive that the deletion journal says are deleted, as (muse id, id) pairs."""

    records: list[tuple[str, str]] = field(default_factory=list)
    keys: list[tuple[str, str]] = field(default_factory=list)


def deleted_in_archive(db: Reader, journal: list[Shipped]) -> DeletedInArchive:
    deleted = DeletedInArchive()
    for _, entry in journal:
        if entry.kind == purging.FORGET.kind:
            markers = msgspec.json.decode(entry.markers, type=purging.ForgetMarkers)
            # If the archive had applied a forget-everything, the records that it holds were written afterwards.
            markers.everything &= not _is_applied(db, entry.id)
            rows = purging.rows_to_purge(db, space_of(db, markers.muse), markers)
            deleted.records += [(markers.muse, record_id) for record_id, *_ in purging.identities(db, rows)]
        elif entry.kind == KEY.kind:
            key_id = msgspec.json.decode(entry.markers, type=RowMarkers).id
            deleted.keys += db.rows("SELECT muse_id, id FROM muse_key WHERE id = ?", key_id)
    return deleted


def _is_applied(db: Reader, entry_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM journal_entry WHERE id = ?", entry_id))


def require_none_survive(db: Reader, journal: list[Shipped]) -> None:
    if survivor := db.services[Erasers].first_survivor(db, journal):
        line = survivor.line
        raise CheckFailed(f"The {line.kind} deleted at line {line.seq} is still in the restored database.")


def decrypt_everything(db: Reader) -> tuple[int, list[tuple[str, Record]]]:
    """Decrypt every revision. Returns the number of records, and an evenly spaced sample of (muse id, record)."""
    total = db.value("SELECT count(*) FROM memory_record")
    sample: list[tuple[str, Record]] = []
    seen = 0
    for muse_id in db.column("SELECT muse_id FROM memory_space"):
        space = space_of(db, muse_id)
        for row in purging.all_rows(db, space):
            stored = Stored(*db.row(f"SELECT {store.COLUMNS} FROM memory_record WHERE row = ?", row))
            try:
                record, tokens = store.unseal(space.keys, stored.id, stored.revision, stored.sealed)
                if stored.revision > 1:
                    store.earlier_revisions(db, space, stored)
            except Undecryptable:
                raise CheckFailed(f"A record of {muse_id} does not decrypt.") from None
            if seen % (total // SAMPLE + 1) == 0 and stored.state == "active":
                if tokens and stored.posting not in index.postings(db, space, tokens[:TOKEN_BYTES]):
                    raise CheckFailed(f"A record of {muse_id} is missing from the search index.")
                sample.append((muse_id, record))
            seen += 1
    if seen != total:
        raise CheckFailed(f"{total - seen} records belong to no muse.")
    return total, sample
