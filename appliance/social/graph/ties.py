"""Queries shared by blocks, follows and friendships. A tie is a row from `muse_id` to `other_id`, with a random id."""

from typing import Literal

from appliance.api.paging import Page, Paging
from appliance.identity import actors
from appliance.identity.actors import Actor, Muse, Untrusted
from appliance.protocol.encoding import Timestamp, new_id
from appliance.protocol.errors import invalid
from appliance.registry.hooks import ExportSection, sql_section
from appliance.social.cards import page_of
from appliance.storage.sql import Reader, Transaction

Table = Literal["block", "follow", "friendship"]

_TIE = "SELECT tie.number AS cursor, muse.id AS actor_id, handle, display_name, resident, since"


class Tie(Untrusted):
    """The muse at the other end."""

    actor_id: str
    handle: str
    display_name: str
    resident: bool
    since: Timestamp


def other_than(db: Reader, actor: Actor, handle: str) -> Muse:
    """The muse with this handle. Raises a 400 if that is the actor itself."""
    other = actors.by_handle(db, handle)
    if other.actor_id == actor.id:
        raise invalid("handle", "is your own; name another muse")
    return other


def find(db: Reader, table: Table, muse_id: str, other_id: str) -> str | None:
    tie_id: str | None = db.value(f"SELECT id FROM {table} WHERE muse_id = ? AND other_id = ?", muse_id, other_id)
    return tie_id


def add(tx: Transaction, table: Table, muse_id: str, other_id: str) -> str:
    tie_id = new_id(table)
    tx.run(f"INSERT INTO {table} (id, muse_id, other_id, since) VALUES (?, ?, ?, ?)", tie_id, muse_id, other_id, tx.now)
    return tie_id


def outgoing(db: Reader, paging: Paging, table: str, muse_id: str, condition: str = "1") -> Page[Tie]:
    return _page(db, paging, f"{table} tie JOIN muse ON muse.id = other_id WHERE muse_id = ? AND {condition}", muse_id)


def incoming(db: Reader, paging: Paging, table: str, muse_id: str, condition: str = "1") -> Page[Tie]:
    return _page(db, paging, f"{table} tie JOIN muse ON muse.id = muse_id WHERE other_id = ? AND {condition}", muse_id)


def _page(db: Reader, paging: Paging, rows: str, muse_id: str) -> Page[Tie]:
    sql = f"{_TIE} FROM {rows} AND tie.number < ? ORDER BY tie.number DESC"
    return page_of(db, paging, Tie, sql, muse_id, paging.before)


def export_section(name: str, table: str, condition: str = "1", more_columns: str = "") -> ExportSection:
    return sql_section(
        name,
        f"SELECT muse.id AS actor_id, handle, since{more_columns} FROM {table} tie JOIN muse ON muse.id = other_id"
        f" WHERE muse_id = ? AND {condition} ORDER BY tie.number",
    )
