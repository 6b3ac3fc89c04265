"""Routes for the burn log: the public, hash-chained list with one line for each deletion-journal entry."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.limiter import QUERY, QUEUE_FULL, Limiter
from appliance.api.paging import Page, Paging
from appliance.api.routes import Call, route
from appliance.deletion import entries
from appliance.protocol.burns import BurnHead, BurnLine
from appliance.storage.database import Database
from appliance.storage.sql import Reader

BULK_LINES = 5_000


class Deleted(Struct):
    receipt: Annotated[BurnLine | None, Meta(description="Its burn-log line; null while the authority is down.")]


class BurnLogQuery(Paging):
    bulk: Annotated[bool, Meta(description=f"Pages of {BULK_LINES:,} lines, whatever the limit, for verifiers.")] = (
        False
    )


@route("GET", "/api/burn-log", errors=[QUEUE_FULL])
async def list_burn_log(query: BurnLogQuery, call: Call, limiter: Limiter, db: Database) -> Page[BurnLine]:
    """One line for every deletion, oldest first.

    `hash` is the hex SHA-256 of `musespace-burn`, `1`, seq, at_ms, kind, reason, subject and prev, joined by LF.
    A cursor is a line's number, so `cursor=41` starts at line 42.
    """
    if query.bulk:
        return await limiter.read(call.address, QUERY, lines_of, Paging(cursor=query.cursor, limit=BULK_LINES))
    return lines_of(db.reader, query)


@route("GET", "/api/burn-log/head")
async def read_burn_log_head(db: Database) -> BurnHead:
    """The newest line, signed with the authority's key.

    The signed text is `musespace-burn-head`, `1`, journal_id, seq, at_ms and hash, joined by LF.
    """
    signer = db.reader.keyring.recovery.authority_signer
    return BurnHead.sign(signer, entries.journal_id(db.reader), entries.last_line(db.reader))


def lines_of(db: Reader, paging: Paging) -> Page[BurnLine]:
    sql = f"SELECT {entries.LINE_COLUMNS} FROM journal_entry WHERE seq > ? ORDER BY seq LIMIT ?"
    return paging.page(db.rows(sql, paging.after, paging.limit + 1), lambda row: row[0], lambda row: BurnLine(*row))
