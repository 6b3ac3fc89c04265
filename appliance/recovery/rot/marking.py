"""Reading back what lies in the backups' place, since it too can rot, and marking what no longer does."""

from collections.abc import Iterable

from appliance.protocol.errors import ArchiveUnreadable
from appliance.recovery.archives import archive_store
from appliance.recovery.archives.archive import ArchiveDamaged
from appliance.recovery.archives.archive_store import StoredArchive
from appliance.recovery.archives.inventory import Inventory
from appliance.recovery.archives.streams import Progress
from appliance.recovery.change_log.pieces import StoredPiece
from appliance.storage.objects.places import uncache


def read_back_all(inventory: Inventory, progress: Progress) -> None:
    read_back(inventory, [one.stored for one in inventory.archives], inventory.pieces, progress)


def read_back(
    inventory: Inventory, archives: Iterable[StoredArchive], pieces: Iterable[StoredPiece], progress: Progress
) -> None:
    """A mark is taken away again if the object reads back, as when the operator has put a good copy in its place."""
    uncache(inventory.store)
    uncache(inventory.log.store)
    for stored in archives:
        try:
            archive_store.fetch(f"{inventory.place}/{stored.name}", inventory.key, None, progress)
        except ArchiveDamaged:
            inventory.mark_damaged(stored.name)
        except ArchiveUnreadable:
            if stored not in archive_store.archives(inventory.store, inventory.key):  # It has just expired.
                continue
            raise
        else:
            inventory.unmark(stored.name)
    mark_damaged_pieces(inventory, pieces)


def mark_damaged_pieces(inventory: Inventory, pieces: Iterable[StoredPiece]) -> None:
    for name, is_sound in inventory.log.check(list(pieces)):
        (inventory.unmark if is_sound else inventory.mark_damaged)(name)
