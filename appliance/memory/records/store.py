"""Record storage: encrypting revisions, looking them up, and keeping their labels and index postings up to date."""

from collections.abc import Container, Iterable
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from appliance.memory.collections import names
from appliance.memory.collections.wall import among
from appliance.memory.search import index
from appliance.memory.search.terms import index_entry, searchable, subject_token
from appliance.memory.space import MuseKeys, Space, is_suppressed_in_reach, markers_for
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.encoding import from_ms, rfc3339, to_ms
from appliance.protocol.errors import NOT_FOUND, Problem
from appliance.protocol.records import Content, Provenance, Record, State
from appliance.storage.sql import Reader, Transaction, json_list

FORGOTTEN = Problem(410, "memory_forgotten", "That record has been forgotten. The same words can be written anew.")
TRASHED = Problem(
    410, "record_trashed", "That record is in the trash. Its owner can bring it back: appliance muse trash restore ID."
)
DAMAGED = Problem(
    409,
    "record_damaged",
    "That record is damaged on the server's disk. The operator's restore brings it back, or you can forget it.",
)

IS_TRASHED = "row IN (SELECT row FROM memory_trash)"
IN_VIEW = f"NOT {IS_TRASHED}"
COLUMNS = f"""row, id, posting, revision, state, sealed, superseded_ms, coalesce(content_revision, revision),
    expires_ms, {IS_TRASHED}, collection, {names.SEALED_NAME}"""

_decode = msgspec.json.Decoder(Record).decode


class _HasId(Protocol):
    id: str


class _HasRevision(_HasId, Protocol):
    revision: int


WithId = TypeVar("WithId", bound=_HasId)
WithRevision = TypeVar("WithRevision", bound=_HasRevision)


class Stored(NamedTuple):
    """The current revision's row, as selected by COLUMNS."""

    row: int
    id: str
    posting: int
    revision: int
    state: State
    sealed: bytes
    superseded_ms: int | None
    content_revision: int  # A citation of this revision, or of a later one, is current.
    expires_ms: int | None
    trashed: bool
    collection: int
    sealed_collection_name: bytes | None

    @classmethod
    def at(cls, db: Reader, row: int) -> "Stored":
        return cls(*db.row(f"SELECT {COLUMNS} FROM memory_record WHERE row = ?", row))

    def open(self, keys: MuseKeys) -> Record:
        """The current revision, as `revision_or_stand_in` gives it."""
        record = revision_or_stand_in(keys, self.id, self.revision, self.sealed)
        if not record.damaged:  # These change in their columns alone, and not in the encrypted record.
            record.state = self.state
        record.superseded_at = None if self.superseded_ms is None else rfc3339(self.superseded_ms)
        record.expires_at = None if self.expires_ms is None else from_ms(self.expires_ms)
        record.collection = self.collection_name(keys)
        return record

    def collection_name(self, keys: MuseKeys) -> str:
        return names.unseal(keys, self.collection, self.sealed_collection_name)

    def require_writable(self, space: Space, **details: str) -> None:
        space.wall.require_writable(self.collection, self.collection_name(space.keys), id=self.id, **details)


class Prepared(NamedTuple):
    """A revision that is ready to store. Making one needs no database, so an import does it in a thread."""

    revision: int
    kind: str
    status: str | None
    state: State
    time_ms: int
    subject: bytes | None
    thread: bytes | None
    length: int
    sealed: bytes
    tokens: bytes
    labels: list[bytes]
    pinned: bool
    expires_ms: int | None
    collection: str


def prepare(keys: MuseKeys, record: Record, entry: tuple[bytes, int] | None = None) -> Prepared:
    """Tokenise and encrypt a revision. `entry` is the result of `index_entry`, if the caller has it already."""
    tokens, length = entry or index_entry(keys.index, *searchable(record))
    # A record's collection is in its column alone, since all its revisions move together.
    json = msgspec.json.encode(msgspec.structs.replace(record, collection=msgspec.UNSET))
    return Prepared(
        record.revision,
        record.kind,
        record.status,
        record.state,
        to_ms(record.occurred_at or datetime.fromisoformat(record.created_at)),
        subject_token(keys, record.subject) if record.subject else None,
        keys.label("thread", record.thread) if record.thread else None,
        length,
        # Compact JSON has no newline, so the first newline separates the record from its tokens.
        keys.storage.seal(json + b"\n" + tokens, f"{record.id}/{record.revision}"),
        tokens,
        _labels(keys, record) if record.subject or record.thread or record.tags else [],
        record.pinned,
        to_ms(record.expires_at) if record.expires_at else None,
        record.collection,
    )


def unseal(keys: MuseKeys, record_id: str, revision: int, sealed: bytes) -> tuple[Record, bytes]:
    """Decrypt a revision. Returns the record and its index tokens."""
    json, _, tokens = keys.storage.open(sealed, f"{record_id}/{revision}").partition(b"\n")
    record = _decode(json)
    # Only this server may say these, whatever an import held.
    record.withheld = record.damaged = record.notice = msgspec.UNSET
    return record, tokens


def revision_or_stand_in(keys: MuseKeys, record_id: str, revision: int, sealed: bytes) -> Record:
    """A damaged revision becomes one with no content that says so. A list then names it, and still serves the rest."""
    try:
        return unseal(keys, record_id, revision, sealed)[0]
    except Undecryptable:
        never = rfc3339(0)
        return Record(
            id=record_id,
            revision=revision,
            kind="episode",
            assertion="interpretation",
            payload={},
            state="invalidated",
            untrusted=False,
            created_at=never,
            provenance=Provenance("", "", "", never),
            damaged=DAMAGED.meaning,
        )


def require_whole(record: Record) -> Record:
    if record.damaged:
        raise DAMAGED(id=record.id)
    return record


def _labels(keys: MuseKeys, content: Content) -> list[bytes]:
    pairs = [("subject", content.subject), ("thread", content.thread), *(("tag", tag) for tag in content.tags)]
    return list({keys.label(field, value) for field, value in pairs if value})


def lookup(db: Reader, space: Space, record_id: str) -> Stored | None:
    """None too for a record beyond the wall."""
    row = db.row(f"SELECT {COLUMNS} FROM memory_record WHERE marker = ?", space.keys.id_marker(record_id))
    return stored if row and space.wall.may_read((stored := Stored(*row)).collection) else None


def was_forgotten(db: Reader, space: Space, record_id: str) -> bool:
    return is_suppressed_in_reach(db, space, markers_for(space, "id", record_id))


def require(db: Reader, space: Space, record_id: str) -> Stored:
    """A record that is in view."""
    if stored := lookup(db, space, record_id):
        if stored.trashed:
            raise TRASHED(id=record_id)
        return stored
    if was_forgotten(db, space, record_id):
        raise FORGOTTEN()
    raise NOT_FOUND("You have no record with that id. GET /v1/me/memory/records lists yours.")


def row_of(db: Reader, space: Space, record_id: str) -> int | None:
    sql = f"SELECT row FROM memory_record WHERE marker = ? AND {among(space.wall.readable)}"
    row: int | None = db.value(sql, space.keys.id_marker(record_id))
    return row


def rows_of(db: Reader, space: Space, record_ids: Iterable[str], *, refuses_forgotten: bool = False) -> list[int]:
    """The rows of records that are to be changed, trashed or not. An id that was never the muse's is NOT_FOUND."""
    rows = []
    for record_id in record_ids:
        if row := row_of(db, space, record_id):
            rows.append(row)
        elif not was_forgotten(db, space, record_id):
            raise NOT_FOUND(f"You have no record with the id {record_id}. GET /v1/me/memory/records lists yours.")
        elif refuses_forgotten:
            message = f"{record_id} is forgotten for good, by itself or with a source of it. Nothing has changed."
            raise FORGOTTEN(message, id=record_id)
    if read_only := set(rows).difference(writable(db, space, rows)):
        Stored.at(db, min(read_only)).require_writable(space)
    return rows


def readable(db: Reader, space: Space, rows: Iterable[int]) -> list[int]:
    """Those of these rows that are within the wall, in their order."""
    return list(rows) if space.wall.readable is None else _rows_where(db, rows, among(space.wall.readable))


def writable(db: Reader, space: Space, rows: Iterable[int]) -> list[int]:
    return list(rows) if space.wall.writable is None else _rows_where(db, rows, among(space.wall.writable))


def _rows_where(db: Reader, rows: Iterable[int], condition: str) -> list[int]:
    sql = f"SELECT row FROM json_each(?) CROSS JOIN memory_record ON row = value WHERE {condition}"
    return db.column(sql, json_list(rows))


def hide_links(db: Reader, space: Space, row: int, *revisions: Record) -> None:
    """Take the ids of records beyond the wall out of `sources` and `supersedes`, in these revisions of one record."""
    if space.wall.readable is None or not any(record.sources or record.supersedes for record in revisions):
        return
    sql = "SELECT id FROM memory_citation CROSS JOIN memory_record ON row = source WHERE derived = ? AND {}"
    cited = set(db.column(sql.format(among(space.wall.readable)), row))
    older = {record_id for record in revisions for record_id in record.supersedes}
    known = {record_id for record_id in older if row_of(db, space, record_id) or was_forgotten(db, space, record_id)}
    for record in revisions:
        record.sources = [source for source in record.sources if source.id in cited]
        record.supersedes = [record_id for record_id in record.supersedes if record_id in known]


def surviving(db: Reader, space: Space, items: list[WithId], *, with_trashed: bool = False) -> list[WithId]:
    """The items whose records are still in view."""
    sql = f"SELECT 1 FROM memory_record WHERE marker = ? AND (? OR {IN_VIEW}) AND {space.is_shown}"
    return [item for item in items if db.value(sql, space.keys.id_marker(item.id), with_trashed)]


def still_current(
    db: Reader, space: Space, items: list[WithRevision], history: Container[str] = ()
) -> list[WithRevision]:
    """Of the revisions that a thread has read, those that may still be served. Those in `history` may be superseded."""
    sql = f"""SELECT 1 FROM memory_record
              WHERE marker = ? AND revision = ? AND state = 'active' AND (superseded_ms IS NULL OR ?) AND {IN_VIEW}
                  AND {space.is_shown}"""
    return [item for item in items if db.value(sql, space.keys.id_marker(item.id), item.revision, item.id in history)]


def earlier_revisions(
    db: Reader, space: Space, stored: Stored, first_revision: int = 1, limit: int = -1
) -> list[Record]:
    sql = "SELECT revision, sealed FROM memory_revision WHERE row = ? AND revision >= ? ORDER BY revision LIMIT ?"
    rows, collection = db.rows(sql, stored.row, first_revision, limit), stored.collection_name(space.keys)
    revisions = (revision_or_stand_in(space.keys, stored.id, *row) for row in rows)
    return [msgspec.structs.replace(record, collection=collection) for record in revisions]


def insert(
    tx: Transaction, space: Space, record_id: str, new: Prepared, creation: bytes, key_digest: bytes | None
) -> int:
    """Store a new record, and return its row.

    `creation` is the suppression marker of the Idempotency-Key that created it, and `key_digest` identifies that key's
    idempotency record.
    """
    space.charge(tx, len(new.sealed))
    space.records += 1
    row = space.next_row()
    tx.run(
        "INSERT INTO memory_record (row, posting, marker, id, creation, key_digest,"
        " revision, kind, status, state, time_ms, subject, thread, length, sealed, pinned, expires_ms, collection)"
        " VALUES (?1, ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        row,
        space.keys.id_marker(record_id),
        record_id,
        creation,
        key_digest,
        *new[:9],
        new.pinned,
        new.expires_ms,
        names.keep(tx, space, new.collection),
    )
    _link(tx, row, row, new)
    return row


def replace(tx: Transaction, space: Space, old: Stored, new: Prepared, *, same_content: bool) -> None:
    """Make `new` the current revision, and keep the one that it replaces."""
    space.charge(tx, len(new.sealed))
    unlink(tx, space, old)
    tx.run("INSERT INTO memory_revision VALUES (?, ?, ?)", old.row, old.revision, old.sealed)
    posting = space.next_row()  # A new number, because the old posting's delete may still be pending.
    tx.run(
        "UPDATE memory_record SET (posting, revision, kind, status, state, time_ms, subject, thread, length, sealed,"
        " pinned, expires_ms, content_revision) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE row = ?",
        posting,
        *new[:9],
        new.pinned,
        new.expires_ms,
        old.content_revision if same_content else None,
        old.row,
    )
    _link(tx, old.row, posting, new)


def _link(tx: Transaction, row: int, posting: int, new: Prepared) -> None:
    """Add a revision's labels and its posting, so that filters and searches find it."""
    if new.labels:
        tx.run_many("INSERT INTO memory_label VALUES (?, ?)", [(label, row) for label in new.labels])
    index.add(tx, posting, new.tokens)


def unlink(tx: Transaction, space: Space, stored: Stored) -> None:
    """Remove the current revision's labels and its posting."""
    try:
        record, tokens = unseal(space.keys, stored.id, stored.revision, stored.sealed)
    except Undecryptable:  # Only the record said where they are, so they have to be searched for.
        tx.run("DELETE FROM memory_label WHERE row = ?", stored.row)
        index.remove(tx, stored.posting, index.tokens_in(tx, stored.posting))
        return
    labels = [(label, stored.row) for label in _labels(space.keys, record)]
    tx.run_many("DELETE FROM memory_label WHERE token = ? AND row = ?", labels)
    index.remove(tx, stored.posting, tokens)
