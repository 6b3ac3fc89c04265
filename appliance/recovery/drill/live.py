"""What the drill learns from the live database, when it runs beside one."""

from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from appliance.config.datadir import DataDir
from appliance.deletion import entries
from appliance.protocol.burns import BurnLine
from appliance.protocol.encoding import now_ms, to_ms
from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.restores.staging import Staging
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


def require_live_branch(live: LiveDatabase | None, staged: Staging) -> None:
    """Another copy's backups, or a log that has lost its end, verify like the real ones. Only the database can tell."""
    state, replay = live and live.change_log, staged.replay
    if not (state and state.branch and staged.plan.wanted.is_everything):
        return
    if not replay or replay.branch != state.branch or staged.watched[state.shipped] not in (None, state.digest):
        raise _not_live(staged)
    if state.place == staged.plan.inventory.place and replay.position < state.shipped:
        moment = staged.data_as_of
        raise ArchiveUnreadable(
            f"The change log ends at change {replay.position:,}, but the live database has shipped"
            f" {state.shipped:,}; `appliance backup` mends that. To restore what is there, add --at {moment}"
        )


def require_other_instance(live: LiveDatabase, staged: Staging) -> None:
    """An archive with another journal is no fault, unless it is what a restore of the live place would take."""
    is_live_place = live.change_log and live.change_log.place == staged.plan.inventory.place
    if is_live_place and staged.plan.wanted.is_everything:
        raise _not_live(staged)


def _not_live(staged: Staging) -> ArchiveUnreadable:
    return ArchiveUnreadable(
        f"A restore from {staged.plan.archive} would not give the live database's writes, since its change log is on"
        " another branch. Stop any other copy of this instance, and run `appliance backup`."
    )
