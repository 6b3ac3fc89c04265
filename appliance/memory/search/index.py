"""The FTS5 word index. Changes are queued and applied in batches; a search reads both the index and the queue.

A posting is one revision's entry in the index, and its number is the FTS5 rowid. In the table memory_index_queue,
`leaving` is 0 for a pending insert and 1 for a pending delete.
"""

from collections.abc import Iterator

import msgspec

from appliance.memory.space import TOKEN_BYTES, Space
from appliance.registry.hooks import Sweep
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

INSERT_BATCH = 256
# Overwriting a record's postings takes a millisecond, and several in a large memory.
DELETE_BATCH, BACKGROUND_DELETE_BATCH = 24, 8
BACKGROUND_MUSES = 3
MAX_SCANNED_WORDS = 32  # With more query words, splitting a queued record beats scanning it for each word.

_MAX_INSERTS = 2 * INSERT_BATCH
# In ascending order: FTS5 writes a new segment whenever a rowid goes down.
_FIRST_QUEUED = "FROM memory_index_queue WHERE leaving = {} ORDER BY posting LIMIT {}"
# Each batch merges a number of pages in proportion to its size. FTS5's automerge would save up that work, and stall
# for longer.
_FLUSH_INSERTS_SQL = """
    INSERT INTO memory_index (rowid, tokens) SELECT posting, tokens {0};
    INSERT INTO memory_index (memory_index, rank)
        SELECT 'merge', 16 + sum(length(tokens)) / 1500 FROM (SELECT tokens {0}) HAVING count(*);
    DELETE FROM memory_index_queue WHERE rowid IN (SELECT rowid {0})
""".format(_FIRST_QUEUED.format(0, _MAX_INSERTS))

decode_serials = msgspec.json.Decoder(list[int]).decode


def as_text(tokens: bytes) -> str:
    return tokens.hex(" ", TOKEN_BYTES)


def add(tx: Transaction, posting: int, tokens: bytes) -> None:
    """Queue a posting for insertion."""
    tx.run("INSERT INTO memory_index_queue VALUES (0, ?, ?)", posting, as_text(tokens))
    if tx.connection.last_insert_rowid() % INSERT_BATCH == 0:
        tx.before_commit(_FLUSH_INSERTS_SQL)


def remove(tx: Transaction, posting: int, tokens: bytes) -> None:
    """Queue a posting for deletion, or cancel its pending insert.

    A contentless FTS5 table can delete a row only when it is given the same tokens that were inserted.
    """
    if not tx.run("DELETE FROM memory_index_queue WHERE leaving = 0 AND posting = ?", posting):
        tx.run("INSERT INTO memory_index_queue VALUES (1, ?, ?)", posting, as_text(tokens))


def tokens_in(db: Reader, posting: int) -> bytes:
    """What the index holds for a posting. This reads all of the index, so it is only for a damaged record."""
    db.rows("CREATE VIRTUAL TABLE IF NOT EXISTS temp.memory_terms USING fts5vocab (main, memory_index, instance)")
    return bytes.fromhex("".join(db.column("SELECT term FROM temp.memory_terms WHERE doc = ?", posting)))


def postings(db: Reader, space: Space, token: bytes) -> list[int]:
    """The postings that contain `token`. They may include replaced or forgotten revisions with a pending delete."""
    return [space.span[0] + serial for serial in next(serials(db, space, [token]))]


def serials(db: Reader, space: Space, tokens: list[bytes], first: int = 0) -> Iterator[list[int]]:
    """For each token, its postings as serials (offsets into the muse's range), from the serial `first` on."""
    start, end = space.span
    bounds = (start, start + first, end)
    words = [token.hex() for token in tokens]
    queued = _queued_serials(db, bounds, words)
    # One JSON array, because fetching row by row would release and retake the GIL for each row.
    sql = "SELECT json_group_array(rowid - ?1) FROM memory_index(?4) WHERE rowid BETWEEN ?2 AND ?3"
    for word in words:
        yield decode_serials(db.value(sql, *bounds, word)) + queued[word]


def _queued_serials(db: Reader, bounds: tuple[int, int, int], words: list[str]) -> dict[str, list[int]]:
    sql = "SELECT posting - ?, tokens FROM memory_index_queue WHERE leaving = 0 AND posting BETWEEN ? AND ?"
    found: dict[str, list[int]] = {word: [] for word in words}
    for serial, text in db.connection.execute(sql, bounds):
        for word in found if len(found) <= MAX_SCANNED_WORDS else found.keys() & text.split():
            if word in text:
                found[word].append(serial)
    return found


def has_pending_deletes(db: Reader, space: Space) -> bool:
    return bool(
        db.value("SELECT 1 FROM memory_index_queue WHERE leaving = 1 AND posting BETWEEN ? AND ? LIMIT 1", *space.span)
    )


def _flush_inserts(tx: Transaction) -> bool:
    """Insert one batch of queued postings. Returns True while more may remain."""
    waiting = tx.value(
        "SELECT count(*) FROM (SELECT 1 FROM memory_index_queue WHERE leaving = 0 LIMIT ?)", _MAX_INSERTS
    )
    if waiting:
        tx.before_commit(_FLUSH_INSERTS_SQL)
    return bool(waiting == _MAX_INSERTS)


def flush_deletes(tx: Transaction, space: Space) -> None:
    """Delete and overwrite one batch of the muse's queued postings."""
    _flush_deletes_between(tx, *space.span, DELETE_BATCH)


def _flush_deletes_between(tx: Transaction, first: int, last: int, limit: int) -> None:
    queued = "FROM memory_index_queue WHERE leaving = 1 AND posting BETWEEN ? AND ?"
    if batch := tx.rows(f"SELECT posting, tokens {queued} ORDER BY posting LIMIT ?", first, last, limit):
        tx.run(f"DELETE {queued}", first, batch[-1][0])
        tx.run_many("INSERT INTO memory_index (memory_index, rowid, tokens) VALUES ('delete', ?, ?)", batch)
        tx.after_commit(tx.services[Database].scrub_soon)


def _flush_deletes_in_background(tx: Transaction) -> bool:
    """One batch for each of the first few muses that have any, so that a small forget never waits for a large one."""
    sql, first = "SELECT min(posting) FROM memory_index_queue WHERE leaving = 1 AND posting >= ?", 0
    for _ in range(BACKGROUND_MUSES):
        if (posting := tx.value(sql, first)) is None:
            break
        first = ((posting >> 32) + 1) << 32  # Where the next muse's range begins.
        _flush_deletes_between(tx, posting, first - 1, BACKGROUND_DELETE_BATCH)
    return first > 0


FLUSH_INSERTS = Sweep(_flush_inserts, seconds=1)
FLUSH_DELETES = Sweep(_flush_deletes_in_background, seconds=1, at_start=False)
