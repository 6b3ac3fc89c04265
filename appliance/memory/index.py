"""The word index. Changes wait in a queue and reach FTS5 in batches; a search reads both."""

from collections.abc import Iterator

import msgspec

from appliance.memory.space import TOKEN_BYTES, Space
from appliance.registry.hooks import Sweep
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

ENTERING_BATCH = 256
LEAVING_BATCH = 24  # Overwriting a record's postings takes about a millisecond.
FEW_WORDS = 32  # For more, splitting a queued record is quicker than scanning it for each.

_MAX_ENTERING = 2 * ENTERING_BATCH
# In ascending order: FTS5 writes a new segment whenever a rowid goes down.
_FIRST_QUEUED = "FROM memory_index_queue WHERE leaving = {} ORDER BY posting LIMIT {}"
# Each batch pays for its own share of merging, in pages. FTS5's automerge would save that up for a longer stall.
_ENTER = """
    INSERT INTO memory_index (rowid, tokens) SELECT posting, tokens {0};
    INSERT INTO memory_index (memory_index, rank)
        SELECT 'merge', 16 + sum(length(tokens)) / 1500 FROM (SELECT tokens {0}) HAVING count(*);
    DELETE FROM memory_index_queue WHERE rowid IN (SELECT rowid {0})
""".format(_FIRST_QUEUED.format(0, _MAX_ENTERING))

decode_serials = msgspec.json.Decoder(list[int]).decode


def as_text(tokens: bytes) -> str:
    return tokens.hex(" ", TOKEN_BYTES)


def add(tx: Transaction, posting: int, tokens: bytes) -> None:
    tx.run("INSERT INTO memory_index_queue VALUES (0, ?, ?)", posting, as_text(tokens))
    if tx.connection.last_insert_rowid() % ENTERING_BATCH == 0:
        tx.before_commit(_ENTER)


def remove(tx: Transaction, posting: int, tokens: bytes) -> None:
    """A contentless table can delete only when it is told the very tokens that it was given."""
    if not tx.run("DELETE FROM memory_index_queue WHERE leaving = 0 AND posting = ?", posting):
        tx.run("INSERT INTO memory_index_queue VALUES (1, ?, ?)", posting, as_text(tokens))


def postings(db: Reader, space: Space, token: bytes) -> list[int]:
    """The revisions that hold a word. Some may be replaced or forgotten ones, whose postings have yet to leave."""
    return [space.span[0] + serial for serial in next(serials(db, space, [token]))]


def serials(db: Reader, space: Space, tokens: list[bytes], first: int = 0) -> Iterator[list[int]]:
    """The postings of each token, counted from the start of the muse's range, without those before `first`."""
    start, end = space.span
    bounds = (start, start + first, end)
    words = [token.hex() for token in tokens]
    queued = _queued(db, bounds, words)
    # As JSON, because every row that is fetched on its own hands the GIL to and fro.
    sql = "SELECT json_group_array(rowid - ?1) FROM memory_index(?4) WHERE rowid BETWEEN ?2 AND ?3"
    for word in words:
        yield decode_serials(db.value(sql, *bounds, word)) + queued[word]


def _queued(db: Reader, bounds: tuple[int, int, int], words: list[str]) -> dict[str, list[int]]:
    sql = "SELECT posting - ?, tokens FROM memory_index_queue WHERE leaving = 0 AND posting BETWEEN ? AND ?"
    found: dict[str, list[int]] = {word: [] for word in words}
    for serial, text in db.connection.execute(sql, bounds):
        for word in found if len(found) <= FEW_WORDS else found.keys() & text.split():
            if word in text:
                found[word].append(serial)
    return found


def has_leftovers(db: Reader, space: Space) -> bool:
    return bool(
        db.value("SELECT 1 FROM memory_index_queue WHERE leaving = 1 AND posting BETWEEN ? AND ? LIMIT 1", *space.span)
    )


def _enter(tx: Transaction) -> bool:
    waiting = tx.value(
        "SELECT count(*) FROM (SELECT 1 FROM memory_index_queue WHERE leaving = 0 LIMIT ?)", _MAX_ENTERING
    )
    if waiting:
        tx.before_commit(_ENTER)
    return bool(waiting == _MAX_ENTERING)


def leave(tx: Transaction) -> bool:
    """One slice of the postings that wait to be overwritten. True while more remain."""
    batch = tx.rows(f"SELECT posting, tokens {_FIRST_QUEUED.format(1, LEAVING_BATCH)}")
    if batch:
        tx.run("DELETE FROM memory_index_queue WHERE leaving = 1 AND posting <= ?", batch[-1][0])
        tx.run_many("INSERT INTO memory_index (memory_index, rowid, tokens) VALUES ('delete', ?, ?)", batch)
        tx.after_commit(tx.services[Database].scrub_soon)
    return len(batch) == LEAVING_BATCH


ENTER = Sweep(_enter, seconds=1)
LEAVE = Sweep(leave, seconds=1, at_start=False)
