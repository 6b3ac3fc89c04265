"""What time does: a record that has expired goes to the trash, and one that has been there for 30 days is forgotten.

Neither happens to a memory that is being handed off or is quarantined, because its owner may have rescued the record
somewhere else.
"""

import asyncio
from collections.abc import Callable
from weakref import WeakValueDictionary

from appliance.api.limiter import QUERY, Limiter
from appliance.deletion import slices
from appliance.deletion.journal import DeletionJournal
from appliance.memory.forgetting import purging
from appliance.memory.space import Space, space_of
from appliance.memory.trash import moving
from appliance.memory.trash.moving import TrashChange
from appliance.memory.trash.settling import KEPT_MS, Stay
from appliance.protocol.encoding import now_ms
from appliance.registry.hooks import Sweep, Worker
from appliance.services import Services
from appliance.storage.database import Database
from appliance.storage.sql import Reader, Transaction

POLL_SECONDS = 60
CLOCK_SLACK_MS = 10 * 60_000  # A clock that is corrected by less than this brings no expired record back.

_IS_OPEN = "fence IS NULL AND quarantined_since IS NULL AND muse_id NOT IN (SELECT muse_id FROM pending_slice)"
_EXPIRED = "FROM memory_record WHERE row >> 32 = {} AND expires_ms <= ?1"
_EXPIRED_EARLY = (
    f"FROM memory_trash WHERE row >> 32 = {{}} AND reason = 'expired' AND expires_ms > ?1 + {CLOCK_SLACK_MS}"
)
_WITH_WORK = f"""SELECT muse_id FROM memory_space WHERE {_IS_OPEN} AND (EXISTS (SELECT 1 {_EXPIRED.format("+number")})
    OR EXISTS (SELECT 1 {_EXPIRED_EARLY.format("+number")}))"""
_HAS_WORK = f"{_WITH_WORK} AND muse_id = ?2"

_working: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def has_expiries_due(db: Reader, muse_id: str) -> bool:
    return bool(db.value(_HAS_WORK, now_ms(), muse_id)) and _may_act(db.services)


async def apply_expiries(db: Database, muse_id: str) -> None:
    """Trash what has expired. The muse's requests call this first, so none of them sees a record past its time.

    The trash is reversible, so this can believe the clock: if that was ahead and is set right, the records come back.
    """
    async with _working.setdefault(muse_id, asyncio.Lock()):
        while has_expiries_due(db.reader, muse_id):
            for plan, reason in ((_plan_expiring, "expired"), (_plan_unexpiring, "restored")):
                if change := await db.reader.services[Limiter].read(muse_id, QUERY, _work_out, muse_id, plan):
                    await db.write(_carry_out, change, reason, caller=muse_id)


def _plan_expiring(db: Reader, space: Space, at_ms: int) -> dict[int, Stay | None]:
    rows = db.column(f"SELECT row {_EXPIRED.format('?2')}", at_ms, space.number)
    return dict.fromkeys(rows, Stay("expired", at_ms + KEPT_MS))


def _plan_unexpiring(db: Reader, space: Space, at_ms: int) -> dict[int, Stay | None]:
    return dict.fromkeys(db.column(f"SELECT row {_EXPIRED_EARLY.format('?2')}", at_ms, space.number))


def _work_out(
    db: Reader, muse_id: str, plan: Callable[[Reader, Space, int], dict[int, Stay | None]]
) -> TrashChange | None:
    space, at_ms = space_of(db, muse_id), now_ms()
    wanted = plan(db, space, at_ms)
    return moving.work_out(db, space, wanted, at_ms) if wanted else None


def _carry_out(tx: Transaction, change: TrashChange, reason: str) -> None:
    space = space_of(tx, change.markers.muse)
    if change.position == space.position and not space.fence and not slices.is_pending(tx, space.muse_id):
        moving.carry_out(tx, change, reason)


def _may_act(services: Services) -> bool:
    """Until the journal is applied, this database may not know that a record was rescued."""
    journal = services[DeletionJournal]
    return journal.caught_up and not journal.superseded


async def _expire_for_absent_muses(services: Services) -> None:
    db = services[Database]
    while True:
        await asyncio.sleep(POLL_SECONDS)
        for muse_id in await db.read_in_thread(lambda reader: reader.column(_WITH_WORK, now_ms())):
            await apply_expiries(db, muse_id)


def _forget_overdue(tx: Transaction) -> bool:
    """The newest go first, so that a batch seldom has derivatives beyond itself."""
    sql = f"""SELECT muse_id FROM memory_trash CROSS JOIN memory_space ON number = row >> 32
              WHERE forgets_ms <= ? AND {_IS_OPEN} LIMIT 1"""
    if not _may_act(tx.services) or not (muse_id := tx.value(sql, tx.now_ms)):
        return False
    space = space_of(tx, muse_id)
    sql = """SELECT row FROM memory_trash WHERE row >> 32 = ? AND forgets_ms <= ?
             ORDER BY forgets_ms DESC, row DESC LIMIT ?"""
    rows = tx.column(sql, space.number, tx.now_ms, slices.SLICE_ROWS)
    purging.purge_and_journal(tx, space, purging.plan_for(tx, space, rows, lapsed=True))
    return True


EXPIRY = Worker(_expire_for_absent_muses)
FORGET_OVERDUE = Sweep(_forget_overdue)
