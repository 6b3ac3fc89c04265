"""The trash, for records that arrive by an import or a handoff.

A restore can lose imported records while the journal keeps that they were trashed or rescued. The eraser notes those in
`memory_trash_absent`, and the note holds for the other copy of them, whichever way the memory then moves.
"""

from appliance.memory.space import Space
from appliance.memory.trash import moving
from appliance.memory.trash.moving import TrashChange
from appliance.memory.trash.settling import Stay
from appliance.protocol.ciphers import keyed_name
from appliance.protocol.encoding import now_ms
from appliance.protocol.transfer import LostRecord, Suppression
from appliance.storage.sql import Reader, Transaction


def settle_imported(tx: Transaction, space: Space, last_row: int) -> None:
    """Give the records after `last_row`, which an import has just added, the place that they have here.

    One that cites a trashed record joins it. One that a restore had lost takes the state that the journal last gave it,
    unless another handoff has arrived since.
    """
    wanted: dict[int, Stay | None] = dict.fromkeys(
        tx.column(
            """SELECT derived FROM memory_trash CROSS JOIN memory_citation ON source = row
               WHERE row BETWEEN ? AND ? AND derived > ? AND derived NOT IN (SELECT row FROM memory_trash)""",
            *space.span,
            last_row,
        )
    )
    tx.run(
        "DELETE FROM memory_trash_absent WHERE space = ? AND handoffs != ?", space.number, moving.handoffs_of(tx, space)
    )
    returned = tx.rows(
        """SELECT row, marker, at_ms, reason, forgets_ms
           FROM memory_trash_absent CROSS JOIN memory_record USING (marker) WHERE space = ?""",
        space.number,
    )
    wanted |= {row: moving.stay_from(reason, forgets_ms) for row, _, _, reason, forgets_ms in returned}
    sql = "DELETE FROM memory_trash_absent WHERE space = ? AND marker = ?"
    tx.run_many(sql, [(space.number, marker) for _, marker, *_ in returned])
    moving.settle(tx, space, wanted, max((at_ms for _, _, at_ms, *_ in returned), default=0))


def listed(db: Reader, space: Space) -> list[LostRecord]:
    sql = "SELECT marker, reason, forgets_ms FROM memory_trash_absent WHERE space = ? AND handoffs = ?"
    return [LostRecord(*row) for row in db.rows(sql, space.number, moving.handoffs_of(db, space))]


def change_to_copy(db: Reader, space: Space, arriving: Suppression) -> TrashChange | None:
    """What a handoff back does to the copy that stayed here, if the other server had lost its own."""
    if not (arriving.lost and arriving.keys):
        return None
    stays = {lost.marker: moving.stay_from(lost.reason, lost.forgets_ms) for lost in arriving.lost}
    wanted = {
        row: stays[marker]
        for row, record_id in db.rows("SELECT row, id FROM memory_record WHERE row BETWEEN ? AND ?", *space.span)
        if (marker := keyed_name(arriving.keys[0], "id", record_id)) in stays
    }
    return moving.work_out(db, space, wanted, now_ms()) if wanted else None
