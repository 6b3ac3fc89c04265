"""What the drill learns from the live database, when it runs beside one."""

from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import now_ms, to_ms
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.staging import Staging
from appliance.services import Services
from appliance.storage import outbox
from appliance.storage.sql import Reader, connect


class LiveDatabase(NamedTuple):
    journal_id: str
    last_line: BurnLine
    backlog: int
    change_log: outbox.State | None
    unsaved_seconds: float | None  # None with the change log off.


def read_live(data: DataDir) -> LiveDatabase:
    """Call this before reading the backups and the authority, which then cannot seem to be behind it."""
    with closing(connect(data.database)) as connection:
        db = Reader(connection, Services())
        with db.snapshot():
            return LiveDatabase(
                entries.journal_id(db),
                entries.last_line(db),
                entries.backlog(db),
                outbox.state_of(db),
                outbox.unsaved_seconds(db),
            )


def unsaved_seconds(live: LiveDatabase | None, staged: Staging) -> float:
    """The seconds of writes that a dead disk would cost now. With no live change log to ask, it is an upper bound."""
    if live and live.unsaved_seconds is not None:
        return live.unsaved_seconds
    return max(0, now_ms() - to_ms(datetime.fromisoformat(staged.data_as_of))) / 1000


def require_all_shipped_found(live: LiveDatabase | None, staged: Staging) -> None:
    """A change log that has lost its end verifies like a whole one. Only the database that shipped it can tell."""
    state, replay = live and live.change_log, staged.replay
    if state and replay and staged.source.at_ms is None:
        is_same_log = (state.place, state.branch) == (staged.source.place, replay.branch)
        if is_same_log and replay.position < state.shipped:
            raise ArchiveUnreadable(
                f"The change log ends at change {replay.position:,}, but the live database has shipped"
                f" {state.shipped:,}; `appliance backup` mends that."
            )
