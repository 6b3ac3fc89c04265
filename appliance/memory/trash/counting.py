"""How much is in the trash. The briefs and the Memory page say so, for the owner to notice in time."""

from appliance.memory.collections.wall import row_among
from appliance.memory.space import Space
from appliance.protocol.encoding import rfc3339
from appliance.protocol.records import TrashCount
from appliance.storage.sql import Reader


def trash_count(db: Reader, space: Space) -> TrashCount | None:
    """None if the trash is empty."""
    is_shown = row_among("memory_trash", space.shown)
    sql = f"SELECT count(*), min(forgets_ms) FROM memory_trash WHERE row >> 32 = ? AND {is_shown}"
    records, first_ms = db.row(sql, space.number)
    return TrashCount(records, rfc3339(first_ms)) if records else None
