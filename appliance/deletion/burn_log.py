"""The journal's public face."""

from typing import Annotated

from msgspec import Meta, Struct

from appliance.api.paging import Page, Paging
from appliance.api.routes import route
from appliance.deletion import entries
from appliance.protocol.burns import BurnHead, BurnLine
from appliance.storage.database import Database


class Deleted(Struct):
    receipt: Annotated[BurnLine | None, Meta(description="Its burn-log line; null while the authority is down.")]


@route("GET", "/api/burn-log")
async def list_burn_log(query: Paging, db: Database) -> Page[BurnLine]:
    """One line for every deletion, oldest first.

    `hash` is the hex SHA-256 of `musespace-burn`, `1`, seq, at_ms, kind, reason, subject and prev, joined by LF.
    A cursor is a line's number, so `cursor=41` starts at line 42.
    """
    sql = f"SELECT seq AS cursor, {entries.LINE_COLUMNS} FROM journal_entry WHERE seq > ? ORDER BY seq"
    return query.select(db.reader, BurnLine, sql, query.after)


@route("GET", "/api/burn-log/head")
async def read_burn_log_head(db: Database) -> BurnHead:
    """The newest line, signed with the authority's key.

    The signed text is `musespace-burn-head`, `1`, journal_id, seq, at_ms and hash, joined by LF.
    """
    signer = db.reader.keyring.recovery.authority_signer
    return BurnHead.sign(signer, entries.journal_id(db.reader), entries.last_line(db.reader))
