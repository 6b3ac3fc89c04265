"""Finding damage in a database. An archive is "verified" only if this finds none in its snapshot.

Each fault is a clause for the operator. It names things by their ids, and never shows what they hold.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import apsw
import msgspec

from appliance.identity import actors, humans
from appliance.memory.search import reindexing
from appliance.memory.space import keys_of
from appliance.protocol.ciphers import StorageKey, Undecryptable
from appliance.registry.hooks import Unlogged
from appliance.services import Services
from appliance.storage.keyring import Keyring
from appliance.storage.sql import Reader, connect

MAX_FAULTS = 20
CHECK_CACHE_KIB = 16_000

# What reading a damaged database can raise, unless it is one of NOT_DAMAGE.
UNREADABLE = (apsw.Error, UnicodeDecodeError, msgspec.DecodeError, Undecryptable)
NOT_DAMAGE = (apsw.FullError, apsw.BusyError, apsw.CantOpenError, apsw.IOError, apsw.ReadOnlyError)

# Each query gives the record's id, the name that the value was sealed under, and the value, for one muse's rows.
# An archive leaves out the schema's other sealed columns, or only their owners hold the keys to them.
_OF_RECORDS = {
    "memory_record": ("the record", "SELECT id, id || '/' || revision, sealed FROM memory_record"),
    "memory_revision": (
        "an earlier revision of the record",
        "SELECT id, id || '/' || old.revision, old.sealed FROM memory_revision old JOIN memory_record USING (row)",
    ),
    "memory_vector": (
        "the vector of the record",
        "SELECT id, 'vector/' || posting, vector.sealed FROM memory_vector vector JOIN memory_record USING (row)",
    ),
}


def structure_faults(database: Path) -> list[str]:
    """What SQLite's full integrity check finds, which compares every index with its table, or a broken reference."""

    def faults(db: Reader) -> Iterator[str]:
        db.connection.pragma("cache_size", -CHECK_CACHE_KIB)
        yield from _verdict_of(db, "integrity_check")
        yield from reference_faults(db)

    return _first(1, database, Services(), faults)


def page_faults(database: Path) -> list[str]:
    """A check of the pages alone, for the live file. A snapshot has new pages, and would simply lack a lost row."""
    return _first(1, database, Services(), lambda db: _verdict_of(db, "quick_check"))


def reference_faults(db: Reader) -> list[str]:
    return [f"a row of {row[0]} has no {row[2]}" for row in db.rows("SELECT * FROM pragma_foreign_key_check LIMIT 1")]


def sealed_faults(database: Path, keyring: Keyring) -> list[str]:
    """The sealed values that do not open. The database may be of any release."""
    return _first(MAX_FAULTS, database, Services(keyring), _unopenable)


def index_faults(database: Path, keyring: Keyring) -> list[str]:
    """Words that the search indexes have lost. SQLite's own check does not compare them with the texts."""

    def faults(db: Reader) -> Iterator[str]:
        db.rows("INSERT INTO search_index (search_index, rank) VALUES ('integrity-check', 1)")
        if not reindexing.index_matches_records(db):
            yield "the search index of memory does not match the records"

    return _first(1, database, Services(keyring), faults)


def empty_derived_tables(connection: apsw.Connection, unlogged: Sequence[Unlogged]) -> None:
    """Empty the tables that a restore can rebuild from the others."""
    kinds = dict(Reader(connection, Services()).rows("SELECT name, type FROM pragma_table_list"))
    for table in (table for one in unlogged if one.rebuild for table in one.tables if table in kinds):
        is_index = kinds[table] == "virtual"
        connection.execute(
            f"INSERT INTO {table} ({table}) VALUES ('delete-all')" if is_index else f"DELETE FROM {table}"
        )


def _first(count: int, database: Path, services: Services, find: Callable[[Reader], Iterator[str]]) -> list[str]:
    try:
        with closing(connect(database)) as connection:
            return list(islice(find(Reader(connection, services)), count))
    except NOT_DAMAGE:
        raise
    except UNREADABLE as error:
        return [explain(error)]


def explain(error: Exception) -> str:
    return " ".join(str(error).split()) if isinstance(error, apsw.Error) else "a value in it is malformed"


def _verdict_of(db: Reader, check: str) -> Iterator[str]:
    if (verdict := db.value(f"PRAGMA {check}(1)")) != "ok":
        yield " ".join(verdict.removeprefix("*** in database main ***").split())


def _unopenable(db: Reader) -> Iterator[str]:
    tables = [table for table in _OF_RECORDS if db.connection.table_exists("main", table)]
    records, has_collections = 0, db.connection.table_exists("main", "memory_collection")
    for number, muse_id, sealed in db.rows("SELECT number, muse_id, suppression_keys FROM memory_space"):
        keys = keys_of(db.keyring, muse_id)
        if sealed is not None and not _opens(keys.storage, sealed, "suppression keys"):
            yield f"the suppression keys of {muse_id} do not open"
        for table in tables:
            what, sql = _OF_RECORDS[table]
            span = (number << 32, (number + 1 << 32) - 1)
            for record_id, name, sealed in db.connection.execute(f"{sql} WHERE row BETWEEN ? AND ?", span):
                records += table == "memory_record"
                if not _opens(keys.storage, sealed, name):
                    yield f"{what} {record_id} of {muse_id} does not open"
        if has_collections:
            for token, sealed in db.rows("SELECT token, sealed FROM memory_collection WHERE space = ?", number):
                if not _opens(keys.storage, sealed, f"collection/{token}"):
                    yield f"the name of a collection of {muse_id} does not open"
    if has_collections:
        for key_id, sealed in db.rows("SELECT id, collections FROM muse_key WHERE collections IS NOT NULL"):
            if not _opens(actors.limit_key(db), sealed, key_id):
                yield f"the limit of the key {key_id} does not open"
    if strays := db.value("SELECT count(*) FROM memory_record") - records:
        yield f"{strays:,} records belong to no muse"
    addresses = humans.address_key(db)
    for public_id, sealed in db.connection.execute("SELECT public_id, address FROM human"):
        if not _opens(addresses, sealed, public_id):
            yield f"the wallet address of {public_id} does not open"


def _opens(key: StorageKey, sealed: bytes, name: str) -> bool:
    try:
        key.open(sealed, name)
    except (Undecryptable, TypeError):  # A flipped bit can also change a value's type.
        return False
    return True
