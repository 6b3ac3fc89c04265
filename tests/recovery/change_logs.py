"""Looking into an instance's change log, and at what a restore of it holds."""

import shutil
from contextlib import closing
from pathlib import Path

import apsw

from appliance.protocol.encoding import now_ms, rfc3339
from appliance.recovery.change_log.pieces import PieceStore
from appliance.server.features import REGISTRY
from appliance.storage import outbox
from appliance.storage.keyring import RecoveryKey
from tests.harness import eventually


def backups_of(instance):
    return Path(instance.json("config", "show")["backups"])


def piece_files(place):
    return sorted((Path(place) / "changes").glob("*.changes"))


def piece_store(instance, place=None):
    return PieceStore(str(place or backups_of(instance)), RecoveryKey.load(instance.key))


def logged_bytes(instance):
    """Every patchset of the change log, decrypted."""
    pieces = piece_store(instance)
    return b"".join(change.patchset for piece in pieces.read(pieces.list()) for change in piece.changes)


def moment():
    """A time that is after every change so far, and before any later one."""
    at_ms = now_ms() + 1
    eventually(lambda: now_ms() > at_ms)
    return rfc3339(at_ms)


def in_pieces(instance, muse, *texts):
    """Remembers each text, in a piece of its own. Returns the records."""
    return [(muse.remember(text), instance.saved())[0] for text in texts]


def tables_of(database, but=()):
    """The rows of every table that the change log covers."""
    left_out = {*REGISTRY.unlogged_tables, *outbox.OWN_TABLES, *but}
    with closing(apsw.Connection(str(database))) as connection:
        tables = [table for table in outbox.ordinary_tables(connection) if table not in left_out]
        return {table: set(connection.execute(f"SELECT * FROM {table}")) for table in tables}


def snapshot_of_backups(instance):
    """A copy of the backups' place, as a dead disk would leave it: with no word from the server that it has stopped."""
    return shutil.copytree(backups_of(instance.saved()), instance.folder / "left-behind")
