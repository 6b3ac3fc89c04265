"""Rebuilding the word index after a replay. The change log leaves it out, since it would be most of the log."""

from collections.abc import Iterator
from contextlib import suppress

from appliance.memory.records import store
from appliance.memory.search import index
from appliance.memory.space import space_of
from appliance.protocol.ciphers import Undecryptable
from appliance.registry.hooks import Unlogged
from appliance.storage.sql import Reader, Transaction


def _rebuild(tx: Transaction) -> None:
    tx.run("DELETE FROM memory_index_queue")
    tx.run("INSERT INTO memory_index (memory_index) VALUES ('delete-all')")
    tx.connection.executemany("INSERT INTO memory_index (rowid, tokens) VALUES (?, ?)", _postings(tx))
    tx.run("INSERT INTO memory_index (memory_index) VALUES ('optimize')")


def index_matches_records(db: Reader) -> bool:
    """Whether each record is in the index or its queue under its own tokens, and no others. It compares checksums."""
    current, expected = set(), 0
    for posting, tokens in _postings(db):
        current.add(posting)
        expected += sum(hash((token, posting)) for token in tokens.split())
    db.rows("CREATE VIRTUAL TABLE temp.indexed USING fts5vocab(main, memory_index, instance)")
    indexed = db.connection.execute("SELECT term, doc FROM temp.indexed")
    found = sum(hash(pair) for pair in indexed if pair[1] in current)
    for posting, tokens in db.connection.execute("SELECT posting, tokens FROM memory_index_queue WHERE leaving = 0"):
        found += sum(hash((token, posting)) for token in tokens.split()) if posting in current else 0
    return found == expected


def _postings(db: Reader) -> Iterator[tuple[int, str]]:
    """In ascending order, which FTS5 needs to write large segments. Each record is sealed with its own tokens."""
    for muse_id in db.column("SELECT muse_id FROM memory_space ORDER BY number"):
        space = space_of(db, muse_id)
        for row in db.column("SELECT row FROM memory_record WHERE row BETWEEN ? AND ? ORDER BY posting", *space.span):
            stored = store.Stored.at(db, row)
            with suppress(Undecryptable):  # One damaged record must not stop a restore. The drill reports it.
                _, tokens = store.unseal(space.keys, stored.id, stored.revision, stored.sealed)
                yield stored.posting, index.as_text(tokens)


UNLOGGED = Unlogged(["memory_index", "memory_index_queue"], _rebuild)
