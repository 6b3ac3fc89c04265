"""Reading again and again what a restore would use. Rot changes no listing, so nothing else would find it in time.

This is for folders. A bucket keeps checksums of its own, and charges for each read.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from appliance.config.datadir import DataDir
from appliance.protocol.encoding import DAY_MS, MINUTE_MS, now_ms
from appliance.recovery.archives.inventory import inventory_of
from appliance.recovery.archives.streams import no_progress
from appliance.recovery.restores import plan
from appliance.recovery.rot import marking, troubles
from appliance.recovery.rot.read_back import ReadBack
from appliance.storage.keyring import RecoveryKey
from appliance.storage.objects.store import S3_SCHEME

SHORTEST_PAUSE_MS = 15 * MINUTE_MS
PAUSE_FACTOR = 1_000  # Times as long as the last reading took, so that a large instance's disk is hardly slowed.


class Pace:
    """When a place is next to be read. The first reading is due at once, or else after the shortest pause."""

    def __init__(self, *, at_once: bool = True) -> None:
        self._read_ms, self._took_ms = 0 if at_once else now_ms(), 0

    def is_due(self, place: str) -> bool:
        pause_ms = min(max(SHORTEST_PAUSE_MS, self._took_ms * PAUSE_FACTOR), DAY_MS)
        return not place.startswith(S3_SCHEME) and abs(now_ms() - self._read_ms) >= pause_ms

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._read_ms = now_ms()
        yield
        self._took_ms = now_ms() - self._read_ms


def finds_damage(place: str, key: RecoveryKey, data: DataDir) -> bool:
    """Read back the archive and the pieces that a restore would use. True if there is damage that a backup may mend."""
    inventory = inventory_of(place, key)
    chosen = plan.choose(inventory, plan.EVERYTHING).chosen
    pieces = inventory.pieces_after(chosen.log_position) if chosen.log_position else []
    marking.read_back(inventory, [chosen.stored], pieces, no_progress)
    inventory = inventory_of(place, key)
    if inventory.is_readable(chosen):
        ReadBack(data).note_verified(place, chosen.stored)
    return any(one.level == "problem" for one in troubles.of_damaged_objects(inventory))
