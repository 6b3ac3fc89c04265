"""The names of collections. Each is stored once, sealed, for as long as the collection has a record.

The deletion journal is for ever, so it names a collection only by its token. A restore can therefore put a record into
a collection whose name it has lost. That one goes by a stand-in, until somebody writes under the real name again.
"""

from contextlib import suppress

from appliance.memory.collections.wall import GENERAL_TOKEN, among
from appliance.memory.space import STAND_IN_NAME, MuseKeys, Space
from appliance.protocol.ciphers import Undecryptable
from appliance.protocol.errors import NOT_FOUND
from appliance.protocol.records import GENERAL, case_notice
from appliance.storage.sql import Reader, Transaction

# For a query of memory_record.
SEALED_NAME = "(SELECT sealed FROM memory_collection WHERE space = row >> 32 AND token = collection)"


def seal(keys: MuseKeys, name: str) -> bytes | None:
    """None for a name that the token gives by itself."""
    if name == GENERAL or STAND_IN_NAME.fullmatch(name):
        return None
    return keys.storage.seal(name.encode(), f"collection/{keys.collection(name)}")


def unseal(keys: MuseKeys, token: int, sealed: bytes | None) -> str:
    if token == GENERAL_TOKEN:
        return GENERAL
    with suppress(Undecryptable):
        if sealed:
            return keys.storage.open(sealed, f"collection/{token}").decode()
    return f"unnamed-{token:x}"


def name_of(db: Reader, space: Space, token: int) -> str:
    sql = "SELECT sealed FROM memory_collection WHERE space = ? AND token = ?"
    return unseal(space.keys, token, db.value(sql, space.number, token))


def all_names(db: Reader, space: Space) -> list[str]:
    """Those of the collections that have a record, besides `general`."""
    rows = db.rows("SELECT token, sealed FROM memory_collection WHERE space = ?", space.number)
    return [unseal(space.keys, *row) for row in rows]


def keep(tx: Transaction, space: Space, name: str) -> int:
    """Store the name of a collection that a record is about to enter. Returns its token."""
    token = space.keys.collection(name)
    if sealed := seal(space.keys, name):
        folded = space.keys.label("collection", name)
        tx.run("INSERT OR IGNORE INTO memory_collection VALUES (?, ?, ?, ?)", space.number, token, folded, sealed)
    return token


def drop_if_empty(tx: Transaction, space: Space, token: int) -> None:
    """After a move. When a record is deleted, a trigger does this."""
    sql = f"""DELETE FROM memory_collection WHERE space = ? AND token = ? AND NOT EXISTS (
                  SELECT 1 FROM memory_record WHERE {among(frozenset([token]))} AND row BETWEEN ? AND ?)"""
    tx.run(sql, space.number, token, *space.span)


def notice_about(db: Reader, space: Space, name: str) -> str | None:
    """A sentence for the writer, if the key can see a collection whose name differs from this one only by case."""
    if name != GENERAL and name.casefold() == GENERAL:
        return case_notice(name, GENERAL)
    sql = "SELECT token, sealed FROM memory_collection WHERE space = ? AND folded = ?"
    rows = db.rows(sql, space.number, space.keys.label("collection", name))
    others = {unseal(space.keys, token, sealed) for token, sealed in rows if space.wall.may_read(token)} - {name}
    return case_notice(name, min(others)) if others else None


def require_records(db: Reader, space: Space, name: str) -> None:
    """For an act on a whole collection, which `space` is narrowed to."""
    if not db.value(f"SELECT 1 FROM memory_record WHERE row BETWEEN ? AND ? AND {space.is_shown} LIMIT 1", *space.span):
        advice = notice_about(db, space, name) or "`appliance muse memory collections` lists yours."
        raise NOT_FOUND(f"No record is in the collection {name!r}. {advice}")
